"""Cross-validation: the automatic cost, generated universa, probabilities, compare and tune."""

import numpy as np
import pytest
from references import ranks, two_classes
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_predict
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
    X, y[:40] = X * [1, 2, 3, 4], 1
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
    usvm.write("x", X, y)
    line = "tune x --grid cost=0.01 --class-weight 1=4"
    assert usvm.json(line)["score"] < 0.78
    assert usvm.json(f"{line} --probability")["score"] > 0.8
