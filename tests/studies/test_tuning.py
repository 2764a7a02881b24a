"""tune."""

from itertools import product

import numpy as np
import pytest
from references import amounts, ranks, splits, two_classes
from sklearn.metrics import accuracy_score, balanced_accuracy_score, f1_score, roc_auc_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR


@pytest.mark.parametrize(
    ("metric", "measure"),
    [
        ("accuracy", accuracy_score),
        ("balanced-accuracy", balanced_accuracy_score),
        ("f1", f1_score),
        ("auc", roc_auc_score),
    ],
)
@pytest.mark.parametrize("scale", ["none", "standard"])
def test_tune_scores_the_pooled_predictions_of_its_folds(usvm, metric, measure, scale):
    X, y, _ = two_classes(3, rows=150)
    X, y[:40] = X * [1, 2, 3, 4], -1
    usvm.write("x", X, y)
    found = usvm.json(
        f"tune x -t rbf --scale {scale} --grid cost=10,1 --grid gamma=0.01,0.3 "
        f"--metric {metric} --tolerance 1e-6"
    )

    def peer(cost, gamma):
        scaler = StandardScaler() if scale == "standard" else "passthrough"
        return make_pipeline(scaler, SVC(C=cost, gamma=gamma, tol=1e-7))

    method = "decision_function" if metric == "auc" else "predict"
    expected = {
        point: measure(y, cross_val_predict(peer(*point), X, y, cv=splits(X, y), method=method))
        for point in product([10, 1], [0.01, 0.3])
    }
    assert {
        tuple(trial["settings"].values()): trial["score"] for trial in found["trials"]
    } == pytest.approx(expected)
    best = peer(*max(expected, key=expected.get)).fit(X, y)
    assert usvm.scores("x") == pytest.approx(best.decision_function(X), abs=1e-3)


def test_tune_chooses_among_universum_files_and_shows_the_plain_svm(usvm):
    files = "data/digits-test.txt,data/blanks.txt"
    line = f"tune data/digits.txt --grid universum={files} --grid universum_cost=0.001"
    found = usvm.json(line)
    assert found["best"]["universum"] == "data/blanks.txt"
    assert found["score"] > found["plain"]["score"]
    assert f"{found['plain']['score']:.4f}" in usvm(line).stdout
    usvm("dual-check data/digits.txt -U data/blanks.txt --model-file model.json")


def test_tune_over_models_and_kernels_by_rank_error(usvm):
    usvm.write("x", *ranks(0, rows=80, count=5))
    found = usvm.json(
        "tune x --grid model=svm,ksvcr,svorm --grid kernel=linear,rbf --grid gamma=0.1,1 "
        "--metric mae"
    )
    assert len(found["trials"]) == 3 * (1 + 2)
    assert found["best"]["model"] == "svorm"
    assert found["trials"][0]["score"] == min(trial["score"] for trial in found["trials"])


def test_the_default_grid_suits_the_scale_and_spares_what_was_given(usvm):
    X, y, _ = two_classes(0, rows=100)
    usvm.write("x", 1000 * X, y)
    found = usvm.json("tune x -t rbf -c 2")
    assert found["score"] > 0.8
    searched = {key for trial in found["trials"] for key in trial["settings"]}
    assert searched == {"gamma", "column_weights"}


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
    assert found["trials"][0]["score"] >= best_scaled > 0.7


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
    predicted = cross_val_predict(SVC(C=10, gamma=0.3), X, y, cv=splits(X, y))
    expected = f1_score(y, predicted, pos_label=rare)
    assert (found["positive"], found["score"]) == (rare, pytest.approx(expected))


def test_f1_stays_a_mean_over_classes_in_a_fold_that_lacks_one(usvm):
    X, y, _ = two_classes(3, rows=90)
    y[:30], y[-2:], X[-2:] = -1, 5, 9
    usvm.write("x", X, y)
    found = usvm.json("tune x --grid cost=1 --metric f1 --tolerance 1e-6")
    predicted = cross_val_predict(SVC(kernel="linear"), X, y, cv=splits(X, y))
    assert found["score"] == pytest.approx(f1_score(y, predicted, average="macro"))


def test_the_universum_ranks_between_the_classes(usvm):
    usvm.put("x", "-1 1:-9 / -1 1:-8 / 1 1:8 / 1 1:9 / 0 1:-8.5 / 0 1:-8.5")
    line = "--universum-label 0 --three-way --universum-cost 1e-3 --metric mae --folds 2"
    assert usvm.json(f"tune x --grid cost=9 {line}")["score"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("command", ["tune", "compare"])
def test_a_class_too_rare_for_folds_is_named(usvm, command):
    usvm.put("x", "1 1:1 / 1 1:2 / 2 1:3 / 2 1:4 / 3 1:5")
    usvm.refuses(f"{command} x --folds 2", "class 3")


def test_the_first_fold_rules_out_hopeless_points_and_leaves_the_winner(usvm):
    usvm.write("x", *two_classes(0, rows=900)[:2])
    line = "tune x -t rbf --grid cost=0.001,1 --grid gamma=0.1,100 --plot search.png"
    screened, full = usvm.json(line), usvm.json(f"{line} --exhaustive")
    assert [trial["folds"] for trial in full["trials"]] == [5] * 4
    assert screened["trials"][0] == full["trials"][0]
    dropped = [trial["settings"] for trial in screened["trials"] if trial["folds"] == 1]
    assert {"cost": 1, "gamma": 100} in dropped
    assert len(screened["trials"]) == 4
    assert f"the first fold ruled out {len(dropped)} more" in usvm(line).stdout


@pytest.mark.parametrize("command", ["tune x --grid cost=1", "compare x -c 1 --models"])
def test_folds_of_one_row_give_the_f1_and_the_rmse_of_all_the_rows(usvm, command):
    def score(model, metric, flags=""):
        line = f"{command} {model}" if "compare" in command else f"{command} --model {model}"
        found = usvm.json(f"{line} --folds 40 --metric {metric} --tolerance 1e-7 {flags}")
        return found["score"] if "score" in found else found["models"][model][metric]

    X, y, _ = two_classes(1)
    usvm.write("x", X, y)
    predicted = cross_val_predict(SVC(kernel="linear"), X, y, cv=LeaveOneOut())
    assert score("svm", "f1") == pytest.approx(f1_score(y, predicted))
    X, y = amounts(0, rows=40)
    usvm.write("x", X, y := y.round(3))
    errors = cross_val_predict(SVR(kernel="linear", tol=1e-6), X, y, cv=LeaveOneOut()) - y
    expected = np.sqrt(np.mean(errors**2))
    assert score("svr", "rmse", "--epsilon 0.1") == pytest.approx(expected, rel=1e-3)


def test_on_noise_the_estimate_is_chance_though_the_winner_is_lucky(usvm):
    winners, estimates = [], []
    for seed in range(6):
        usvm.write("x", np.random.default_rng(seed).normal(size=(60, 5)), np.resize([0, 1], 60))
        found = usvm.json("tune x -t rbf --grid gamma=0.03,0.3,1,3 --grid cost=1,10,100,1000")
        winners.append(found["trials"][0]["score"])
        estimates.append(found["score"])
    assert np.mean(winners) > 0.55
    assert np.mean(estimates) == pytest.approx(0.5, abs=0.04)


def test_the_first_fold_rules_nothing_out_by_the_rows_of_a_few_groups(usvm):
    usvm.write("x", *two_classes(0, rows=900)[:2])
    usvm.put("groups", " / ".join(str(row // 60) for row in range(900)))
    found = usvm.json("tune x -t rbf --grid cost=1 --grid gamma=0.1,100 --groups groups")
    assert [trial["folds"] for trial in found["trials"]] == [5, 5]


def test_a_regression_searches_the_width_of_its_tube(usvm):
    X, y = amounts(0, rows=100)
    usvm.write("x", X, 40 + 3 * X[:, 0] + y / 100)
    found = usvm.json("tune x --model svr -t linear")
    default = usvm.json("train x --model svr")["settings"]["epsilon"]
    assert found["best"]["epsilon"] < default / 2
    fixed = usvm.json("tune x --model svr -t linear --epsilon 0.2")
    assert {key for trial in fixed["trials"] for key in trial["settings"]} == {"cost"}


def test_a_class_whose_rows_all_have_weight_0_is_left_out(usvm):
    np.savetxt("weights", np.arange(150) < 100)
    found = usvm.json("tune data/iris.txt --weights weights")
    assert (found["refit"]["classes"], found["score"]) == ([1, 2], 1)
    usvm("dual-check data/iris.txt --model-file model.json")
