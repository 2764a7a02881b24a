"""Cross-validation: the automatic cost, generated universa, probabilities, compare and tune."""

import numpy as np
import pytest
from references import ranks, two_classes
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import f1_score, log_loss, make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from usvm_cli import USVM, equivalence
from usvm_cli.dataset import Dataset
from usvm_cli.points import as_dense
from usvm_cli.settings import Settings
from usvm_cli.universum import generate
from usvm_cli.validation import stratified_folds

PETALS = "data/petals.txt -U data/petals-between.txt"


def splits(X, y):
    folds = stratified_folds(Dataset(X, np.arange(X.shape[1]), y), 5, Settings())
    assert sorted(np.concatenate(folds)) == list(range(len(y)))
    assert np.ptp([np.sum(y[fold] == y[0]) for fold in folds]) <= 1
    return [(np.setdiff1d(np.arange(len(y)), fold), fold) for fold in folds]


def test_a_harmful_universum_is_given_no_weight(usvm):
    X, y, _ = two_classes(0, rows=200)
    usvm.write("x", X, y)
    usvm.write("u", two_classes(1, rows=200)[0][1::2] + 1)
    assert "did not help" in usvm("train x -U u").stdout
    assert usvm.json("train x -U u")["universum_cost"] == 0
    with_it = usvm.scores("x")
    usvm("train x")
    assert with_it == pytest.approx(usvm.scores("x"), abs=1e-3)


def test_too_few_rows_for_folds_take_the_cautious_cost():
    X, y, U = two_classes(0, rows=8)
    plain = np.abs(SVC(kernel="linear", tol=1e-8).fit(X, y).dual_coef_).sum()
    assert USVM().fit(X, y, U).universum_cost_ == pytest.approx(0.3 * plain / len(U), rel=5e-3)


def test_generated_rows_are_what_their_methods_say():
    X, classes = np.array([[0.0, 10], [2, 0], [100, 1000], [400, 0]]), np.array([0, 0, 1, 1])
    assert {*map(tuple, generate(X, classes, "mean", 200, 0))} == {
        (50, 505),
        (200, 5),
        (51, 500),
        (201, 0),
    }
    mixed = as_dense(generate(X, classes, "features", 4000, 0))
    assert len({*map(tuple, mixed)}) == 4 * 3
    assert np.mean(mixed[:, 1] == 0) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("method", ["mean", "features"])
def test_a_generated_universum_leaks_nothing_on_random_labels(usvm, method):
    random = np.random.default_rng(0)
    usvm.write("x", random.normal(size=(120, 200)), np.arange(120) % 2)
    found = usvm.json(f"tune x --make-universum {method} --grid universum_cost=1,10")
    assert all(0.35 < trial["score"] < 0.65 for trial in found["trials"])


def test_probabilities_are_as_good_as_scikit_learns():
    X, y, _ = two_classes(0, rows=3000)
    y[(np.arange(3000) % 5 < 2) & (X[:, 0] < 1)] = -1
    train, test = slice(1000), slice(1000, None)
    model = USVM(kernel="rbf", probability=True).fit(X[train], y[train])
    peer = CalibratedClassifierCV(SVC(), ensemble=False).fit(X[train], y[train])
    assert log_loss(y[test], model.predict_proba(X[test])) < 1.02 * log_loss(
        y[test], peer.predict_proba(X[test])
    )


@pytest.mark.parametrize("seed", range(4))
def test_on_few_unbalanced_rows_the_label_is_the_more_probable_class(usvm, seed):
    X = two_classes(seed, rows=9)[0]
    usvm.write("x", X, [1, 1] + [-1] * 7)
    usvm.write("t", 3 * two_classes(9)[0])
    usvm("train x --probability")
    chances = usvm.scores("t", column="--probabilities")
    assert chances.sum(axis=1) == pytest.approx(1)
    assert usvm.labels("t") == [("-1", "1")[place] for place in chances.argmax(axis=1)]


@pytest.mark.parametrize(
    ("metric", "scoring"),
    [
        ("accuracy", "accuracy"),
        ("balanced-accuracy", "balanced_accuracy"),
        ("f1", "f1"),
        ("auc", "roc_auc"),
    ],
)
@pytest.mark.parametrize("scale", ["none", "standard"])
def test_tune_scores_as_grid_search_does(usvm, metric, scoring, scale):
    X, y, _ = two_classes(3, rows=150)
    X, y[:40] = X * [1, 2, 3, 4], -1
    usvm.write("x", X, y)
    found = usvm.json(
        f"tune x -t rbf --scale {scale} --grid cost=10,1 --grid gamma=0.01,0.3 "
        f"--metric {metric} --tolerance 1e-6"
    )
    steps = make_pipeline(StandardScaler() if scale == "standard" else "passthrough", SVC(tol=1e-7))
    peer = GridSearchCV(
        steps, {"svc__C": [10, 1], "svc__gamma": [0.01, 0.3]}, scoring=scoring, cv=splits(X, y)
    ).fit(X, y)
    expected = {
        tuple(point.values()): score
        for point, score in zip(
            peer.cv_results_["params"], peer.cv_results_["mean_test_score"], strict=True
        )
    }
    assert {
        tuple(trial["settings"].values()): trial["score"] for trial in found["trials"]
    } == pytest.approx(expected)
    assert usvm.scores("x") == pytest.approx(peer.decision_function(X), abs=1e-3)


def test_tune_chooses_among_universum_files_and_shows_the_plain_svm(usvm):
    files = "data/digits-test.txt,data/blanks.txt"
    line = f"tune data/digits.txt --grid universum={files} --grid universum_cost=0.001"
    found = usvm.json(line)
    assert found["best"]["universum"] == "data/blanks.txt"
    assert found["score"] > found["plain"]["score"]
    assert "best plain SVM" in usvm(line).stdout
    usvm("dual-check data/digits.txt -U data/blanks.txt --model-file model.json")


def test_tune_over_models_and_kernels_by_rank_error(usvm):
    usvm.write("x", *ranks(0, rows=80, count=5))
    found = usvm.json(
        "tune x --grid model=svm,ksvcr,svorm --grid kernel=linear,rbf --grid gamma=0.1,1 "
        "--metric mae"
    )
    assert len(found["trials"]) == 3 * (1 + 2)
    assert found["best"]["model"] == "svorm"
    assert found["score"] == min(trial["score"] for trial in found["trials"])


def test_the_default_grid_suits_the_scale_and_spares_what_was_given(usvm):
    X, y, _ = two_classes(0, rows=100)
    usvm.write("x", 1000 * X, y)
    found = usvm.json("tune x -t rbf -c 2")
    assert found["score"] > 0.8
    assert {key for trial in found["trials"] for key in trial["settings"]} == {"gamma"}


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ("--grid cots=1", '"cost"'),
        ("--grid cost=1,x", "--grid cost must be"),
        ("--grid cost", "KEY=V1"),
        ("--grid gamma=1", "no effect"),
        ("--grid cost=1 -c 2", "no effect"),
        ("--metric auc", "two classes"),
        ("--plot a.jpg", ".png"),
    ],
)
def test_a_bad_search_is_refused(usvm, options, phrase):
    usvm.refuses(f"tune data/iris.txt {options}", phrase)


def test_compare_scores_held_out_rows(usvm):
    X, y = ranks(1, rows=90, count=3)
    usvm.write("x", X, y)
    found = usvm.json("compare x -t rbf -g 5 -c 100 --models svorm")
    expected = cross_val_predict(SVC(gamma=5, C=100, break_ties=True), X, y, cv=splits(X, y))
    assert found["models"]["svm"]["accuracy"] == pytest.approx(np.mean(expected == y))
    assert found["models"]["svm"]["mae"] == pytest.approx(np.abs(expected - y).mean())
    assert found["equivalence"] is None


@pytest.mark.parametrize(
    "options",
    [
        "-t rbf",
        "-t poly --scale standard",
        "--hard-margin",
        "--class-weight 1=4 --make-universum mean",
    ],
)
def test_the_equivalence_holds(usvm, options):
    assert (
        "by construction"
        in usvm(
            f"compare {PETALS} --universum-cost 2 --test data/petals.txt --check {options}"
        ).stdout
    )


def test_meeting_thresholds_and_a_zero_w_are_no_failures(usvm):
    assert "drops out" in usvm(f"compare {PETALS} --universum-cost 1e-4 -c 1e-3 --check").stdout
    usvm.put("x", "1 1:1 / -1 1:1 / 1 1:2 / -1 1:2")
    usvm.put("u", "1:1.5")
    assert "w is 0" in usvm("compare x -U u --folds 2 --check").stdout


def test_the_check_fails_on_the_costs_as_printed(usvm, monkeypatch):
    fit = equivalence._fit_tightly
    monkeypatch.setattr(
        equivalence,
        "_fit_tightly",
        lambda fitter, settings: fit(fitter, settings.but(cost=1.0, universum_cost=1.0)),
    )
    assert not usvm.json(f"compare {PETALS} --universum-cost 1 --check", status=1)["equivalence"][
        "holds"
    ]


def test_tune_scores_a_calibrated_model_by_its_own_rule(usvm):
    X, y, _ = two_classes(0, rows=300)
    y[:200] = -1
    usvm.write("x", X[150:], y[150:])
    line = "tune x --grid cost=1e-4 --metric balanced_accuracy"
    assert usvm.json(line)["score"] == 0.5
    assert usvm.json(f"{line} --probability")["score"] > 0.6


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("fill", [1, 0.25])
def test_the_default_grid_holds_trains_settings_and_tries_scaling(usvm, kernel, fill):
    X, y, _ = two_classes(0, rows=120, features=12, fill=fill)
    X = np.column_stack([X, np.random.default_rng(0).normal(1e3, 300, len(y))])
    usvm.write("x", X, y)
    found = usvm.json(f"tune x -t {kernel} --folds 3")
    own = usvm.json(f"train x -t {kernel}")["settings"]
    assert any(trial["settings"].items() <= own.items() for trial in found["trials"])
    best_scaled = max(one["score"] for one in found["trials"] if one["settings"]["scale"] != "none")
    assert found["score"] >= best_scaled > 0.7


def test_the_default_grid_grows_past_an_edge_that_wins(usvm):
    X = np.random.default_rng(0).uniform(size=(400, 1))
    usvm.write("x", X, np.sign(np.sin(45 * X[:, 0])))
    found = usvm.json("tune x -t rbf -c 1")
    assert found["best"]["gamma"] > 17 / X.var()
    assert found["score"] > 0.9


@pytest.mark.parametrize(
    ("grid", "cause"),
    [
        ("--grid hard_margin=false,true", "not separable"),
        ("--model ksvcr --grid epsilon=0.1,1", "below 1"),
        ("-t poly -g 1 --grid degree=2,900", "overflows"),
    ],
)
def test_a_point_that_fails_is_reported_and_the_search_goes_on(usvm, grid, cause):
    found = usvm.json(f"tune data/iris.txt {grid}")
    assert (len(found["trials"]), len(found["failed"])) == (1, 1)
    assert cause in found["failed"][0]["error"]
    assert cause in usvm(f"tune data/iris.txt {grid} --plot a.png").stderr


def test_a_search_fails_when_every_point_does(usvm):
    usvm.refuses("tune data/iris.txt --hard-margin --grid scale=none,range", "separable", status=3)


@pytest.mark.parametrize("rare", [-1, 1])
def test_f1_is_about_the_rarer_class(usvm, rare):
    X, y, _ = two_classes(3, rows=150)
    y[:100] = -rare
    usvm.write("x", X, y)
    found = usvm.json("tune x -t rbf -g 0.3 --grid cost=10 --metric f1 --tolerance 1e-6")
    scorer = make_scorer(f1_score, pos_label=rare)
    expected = cross_val_score(SVC(C=10, gamma=0.3), X, y, scoring=scorer, cv=splits(X, y))
    assert (found["positive"], found["score"]) == (rare, pytest.approx(expected.mean()))


def test_f1_stays_a_mean_over_classes_in_a_fold_that_lacks_one(usvm):
    X, y, _ = two_classes(3, rows=90)
    y[:30], y[-2:], X[-2:] = -1, 5, 9
    usvm.write("x", X, y)
    found = usvm.json("tune x --grid cost=1 --metric f1 --tolerance 1e-6")
    expected = cross_val_score(SVC(kernel="linear"), X, y, scoring="f1_macro", cv=splits(X, y))
    assert found["score"] == pytest.approx(expected.mean())


def test_the_universum_ranks_between_the_classes(usvm):
    usvm.put("x", "-1 1:-9 / -1 1:-8 / 1 1:8 / 1 1:9 / 0 1:-8.5 / 0 1:-8.5")
    line = "--universum-label 0 --three-way --universum-cost 1e-3 --metric mae --folds 2"
    assert usvm.json(f"tune x --grid cost=9 {line}")["score"] == pytest.approx(1 / 3)


def unbalanced():
    X, y, _ = two_classes(0, rows=4000, features=2)
    kept = (y < 0) | (np.arange(4000) % 20 == 1)
    return X[kept], y[kept]


def test_class_weights_count_in_calibration_as_row_weights_do():
    X, y = unbalanced()
    weighted = USVM(class_weight={1: 10}, probability=True).fit(X, y)
    by_rows = USVM(probability=True).fit(X, y, sample_weight=np.where(y > 0, 10, 1))
    assert weighted.predict_proba(X) == pytest.approx(by_rows.predict_proba(X), abs=1e-6)
    recall = SVC(kernel="linear", class_weight={1: 10}).fit(X, y).score(X[y > 0], y[y > 0])
    assert weighted.score(X[y > 0], y[y > 0]) == pytest.approx(recall, abs=0.03)


@pytest.mark.parametrize("unit", [1 / 200, 1e6])
def test_the_unit_of_the_weights_changes_nothing(unit):
    X, y, U = two_classes(0, rows=200)
    weights = np.full(len(y), unit)
    expected = USVM(probability=True).fit(X, y).predict_proba(X)
    found = USVM(cost=1 / unit, probability=True).fit(X, y, sample_weight=weights)
    assert found.predict_proba(X) == pytest.approx(expected, abs=1e-4)
    expected = USVM(three_way=True).fit(X, y, U).decision_function(X)
    found = USVM(cost=1 / unit, three_way=True).fit(X, y, U, weights)
    assert found.decision_function(X) == pytest.approx(expected, abs=1e-4)
