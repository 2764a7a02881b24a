"""evaluate, operating points, intervals and inspect."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import amounts, blobs, ranks, splits
from scipy import stats
from sklearn import metrics
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.svm import SVC

from usvm_cli import SVORM, USVM
from usvm_cli.formulations import Decision
from usvm_cli.model import Metric


def unbalanced(seed, rows=600):
    """The rare class is the lesser label."""
    random = np.random.default_rng(seed)
    y = np.where(np.arange(rows) % 8 == 0, 1.0, 2.0)
    return random.normal(size=(rows, 3)) + (y == 1)[:, None], y


@pytest.fixture
def files(usvm):
    usvm.write("x", *unbalanced(0))
    usvm.write("test", *unbalanced(1, 2000))
    return unbalanced(1, 2000)[1]


@given(
    st.lists(st.tuples(st.integers(0, 1), st.integers(-3, 3), st.integers(1, 3)), min_size=1),
    st.integers(0, 1),
)
def test_each_metric_is_scikit_learns_with_ties_and_weights(rows, positive):
    truth, scores, weights = np.array([(0, 0, 1), (1, 1, 1), *rows]).T
    decision, own = Decision((scores > 0) + 0, scores + 0.0), {"sample_weight": weights}
    about = own | {"pos_label": positive, "zero_division": 0}
    expected = {
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, decision.classes, **own),
        "precision": metrics.precision_score(truth, decision.classes, **about),
        "recall": metrics.recall_score(truth, decision.classes, **about),
        "f1": metrics.f1_score(truth, decision.classes, **about),
        "auc": metrics.roc_auc_score(truth, scores, **own),
        "average_precision": metrics.average_precision_score(
            truth == positive, (2 * positive - 1) * scores, **own
        ),
    }
    found = {
        name: Metric(name, 2, positive).measure(truth, decision, weights + 0.0) for name in expected
    }
    assert found == pytest.approx(expected)


def test_the_report_is_about_the_rare_class_and_gates(usvm, files):
    usvm("train x --probability")
    answers, found = np.array(usvm.labels("test"), float), usvm.json("evaluate model.json test")
    assert (found["positive"], found["passed"]) == (1, True)
    assert found["recall"] == pytest.approx(metrics.recall_score(files, answers))
    assert found["confusion"] == metrics.confusion_matrix(files, answers).tolist()
    chances = usvm.scores("test", column="--probabilities")
    assert found["log_loss"] == pytest.approx(metrics.log_loss(files, chances))
    assert usvm.json("evaluate model.json test --positive 2")["f1"] == found["classes"][1]["f1"]
    usvm("evaluate model.json test --require accuracy>=0.85 --require log_loss<1 --plot a.png")
    failed = usvm("evaluate model.json test --require accuracy>=0.85 --require recall>=0.9", 1)
    assert "recall>=0.9" in failed.stderr
    assert "always predicting 2 gets 87.50%" in failed.stdout
    usvm.put("common", "2 1:1 / 2 2:1")
    for line, phrase in [
        ("test --require recall", "in quotes"),
        ("test --require recall>=90", "as 0.9"),
        ("test --require rmse<=1", "for regression"),
        ("test --metric f1", "--baseline"),
        ("test --positive 3", "1, 2"),
        ("common --require auc>=0.5", "undefined"),
        ("common --require balanced_accuracy>=0.5", "undefined"),
    ]:
        usvm.refuses(f"evaluate model.json {line}", phrase)


@pytest.mark.parametrize(
    ("rows", "flags", "metric"),
    [
        (blobs(0, count=40, rows=200), "", "f1"),
        (blobs(0), "--probability --reject 0.1", "log_loss"),
        (ranks(0, count=7), "--model svorm", "mae"),
        (amounts(0), "--model svr", "r2"),
        ((amounts(0)[0], np.resize([1, 1, -1], 50)), "--model one-class", "auc"),
    ],
)
def test_every_kind_of_model_is_judged_drawn_and_inspected(usvm, rows, flags, metric):
    usvm.write("x", *rows)
    usvm(f"train x {flags}")
    line = f"evaluate model.json x --baseline model.json --metric {metric}"
    found = usvm.json(f"{line} --plot a.png")
    assert found[metric] == found["baseline"]["value"]
    assert [found["baseline"][key] for key in ("difference", "low", "high")] == [0, 0, 0]
    assert "no clear difference" in usvm(line).stdout
    assert "certified" in usvm("inspect model.json").stdout
    if not flags:
        answers = np.array(usvm.labels("x"), float)
        assert found["f1"] == pytest.approx(metrics.f1_score(rows[1], answers, average="macro"))


def test_the_baselines_interval_is_the_paired_one(usvm, files):
    X, y = unbalanced(1, 400)
    usvm.write("test", X, y)
    usvm("train x -o old.json")
    usvm("train x --class-weight 1=20")
    new, old = (
        (np.array(usvm.labels("test", name), float) == y) + 0.0
        for name in ("model.json", "old.json")
    )
    found = usvm.json("evaluate model.json test --baseline old.json", 1)["baseline"]
    assert (found["low"], found["high"]) == pytest.approx(
        stats.ttest_rel(new, old).confidence_interval()
    )
    assert (
        usvm.json("evaluate model.json test --baseline old.json --metric recall")["baseline"][
            "verdict"
        ]
        == "better"
    )


@pytest.mark.parametrize("wish", ["f1", "balanced_accuracy", "recall=0.9", "precision=0.6"])
def test_an_operating_point_is_the_best_on_held_out_rows(usvm, files, wish):
    X, y = unbalanced(0)
    trained = usvm.json(f"train x --operating-point {wish} --tolerance 1e-7 --class-weight none")
    scores = -cross_val_predict(
        SVC(kernel="linear", tol=1e-5), X, y, cv=splits(X, y), method="decision_function"
    )
    precision, recall, _ = metrics.precision_recall_curve(y == 1, scores)
    false, true, _ = metrics.roc_curve(y == 1, scores)
    name, best = {
        "f1": ("f1", np.max(2 * precision * recall / (precision + recall + 1e-300))),
        "balanced_accuracy": (wish, np.max(true + 1 - false) / 2),
        "recall=0.9": ("precision", precision[recall >= 0.9 * 76 / 75][-1]),
        "precision=0.6": ("recall", recall[precision >= 0.6].max()),
    }[wish]
    assert trained["held_out"][name] == pytest.approx(best, abs=0.02)
    assert usvm.json("evaluate model.json test")[name] == pytest.approx(best, abs=0.12)
    answers = np.array(usvm.labels("test"), float)
    assert ((usvm.scores("test") >= 0) == (answers == 2)).all()
    assert (USVM.load("model.json").predict(unbalanced(1, 2000)[0]) == answers).all()
    usvm("dual-check x --model-file model.json")
    usvm.edit(lambda model: model.update(boundary=model["boundary"] - 1))
    checks = usvm.json("dual-check x --model-file edited.json", 1)["checks"]
    assert {one["name"] for one in checks if not one["passed"]} == {"checksum", "operating point"}
    if shutil.which("svm-predict"):
        usvm("export model.json -o model.libsvm")
        subprocess.run(["svm-predict", "-q", "test", "model.libsvm", "out"], check=True)
        assert (np.loadtxt("out") == answers).all()


def test_an_operating_point_in_python_and_its_refusals(usvm, files):
    X, y = unbalanced(0)
    words = np.where(y == 1, "rare", "common")
    model = USVM(operating_point="recall=0.99", positive="common").fit(X, words)
    assert metrics.recall_score(words, model.predict(X), pos_label="common") >= 0.98
    model.save("model.json")
    assert USVM.load("model.json").positive == "common"
    usvm.refuses("train data/iris.txt --operating-point f1", "two classes")
    usvm.refuses("train x --operating-point recall=90", "up to 1")
    usvm.refuses("train x --positive 3", "1, 2")


def test_compare_allows_for_overlapping_folds(usvm):
    X, y = ranks(0, rows=100, noise=1)
    usvm.write("x", X, y)
    line = "compare x --models svorm --tolerance 1e-7 --metric mae"
    found = usvm.json(line)["models"]["svorm"]
    own, plain = (
        -cross_val_score(
            kind(tolerance=1e-7), X, y, cv=splits(X, y), scoring="neg_mean_absolute_error"
        )
        for kind in (SVORM, USVM)
    )
    reach = stats.t.ppf(0.975, 4) * np.std(own - plain, ddof=1) * np.sqrt(1 / 5 + 1 / 4)
    assert (found["low"], found["high"]) == pytest.approx(
        np.mean(own - plain) + np.array([-reach, reach])
    )
    again = usvm.json(f"{line} --repeats 4")["models"]["svorm"]
    assert 0 < again["high"] - again["low"] < 2 * reach
    helped = usvm.json("compare data/digits.txt -U data/blanks.txt --test data/digits-test.txt")
    assert helped["models"]["usvm"]["verdict"] == "better"
    tuned = usvm("tune x --model svorm").stdout
    assert " mae " in tuned
    assert "The plain SVM did as well" in tuned


def test_inspect_names_each_classs_heaviest_features(usvm):
    usvm("train data/flowers.csv --label species --id tag --class-weight setosa=2")
    found = usvm.json("inspect model.json --top 1")["heaviest"]
    assert (found["setosa"][0]["feature"], found["virginica"][0]["feature"][:5]) == (
        "sepal width",
        "petal",
    )
    assert "--class-weight setosa=2" in usvm("inspect model.json").stdout
    X, y = unbalanced(0)
    usvm.write("x", X, y)
    usvm("train x --class-weight balanced")
    w = -SVC(kernel="linear", class_weight="balanced").fit(X, y).coef_[0]
    (first,) = usvm.json("inspect model.json --top 1")["heaviest"]["1"]
    assert first == {
        "feature": f"feature {w.argmax() + 1}",
        "weight": pytest.approx(w.max(), abs=0.01),
    }


def test_labels_that_the_model_never_saw_are_errors_or_outsiders(usvm):
    X, y = blobs(0, rows=300, count=6)
    usvm.write("x", X[y < 4], y[y < 4])
    usvm.write("test", X, y)
    usvm("train x")
    answers, found = np.array(usvm.labels("test"), float), usvm.json("evaluate model.json test")
    assert found["recall"] == pytest.approx(metrics.recall_score(y, answers, average="macro"))
    assert usvm.json("predict model.json test")["balanced_accuracy"] == found["recall"]
    usvm("train x -t rbf --reject 0.1")
    answers = np.array(usvm.labels("test"), float)
    assert usvm.json("evaluate model.json test")["accuracy"] == np.mean(answers == y * (y < 4))


def test_a_baseline_answers_the_same_question_in_the_same_ranks(usvm):
    flowers, ranked = "data/flowers.csv --id tag", ["versicolor", "setosa", "virginica"]
    usvm(f"train {flowers} --label species -o old.json")
    usvm(f"train {flowers} --label species --model svorm --ranks {','.join(ranked)}")
    found = usvm.json("evaluate model.json data/flowers.csv --baseline old.json", 1)["baseline"]
    old = np.array(list(map(ranked.index, usvm.labels("data/flowers.csv", "old.json"))))
    assert found["value"] == pytest.approx(np.abs(old - np.repeat([1, 0, 2], 50)).mean())
    for name, column in (("old", "petal_width"), ("model", "sepal_width")):
        usvm(f"train {flowers} --label {column} --model svr -o {name}.json")
    usvm.refuses("evaluate model.json data/flowers.csv --baseline old.json", "something else")
    for name, labels in (("old", [-1, 1]), ("model", [0, 1])):
        usvm.write("x", amounts(0)[0], np.resize(labels, 50))
        usvm(f"train x -o {name}.json")
    usvm.refuses("evaluate model.json x --baseline old.json", "something else")


def test_a_gate_that_cannot_be_judged_does_not_pass(usvm):
    X, y = blobs(0, rows=80, count=2)
    usvm.write("x", X, y)
    usvm("train x -o old.json")
    usvm.write("test", X, np.where(np.arange(80) < 40, 7, y))
    for metric in ("auc", "recall", "average_precision"):
        usvm.refuses(f"evaluate old.json test --require {metric}>=0.9", "never saw (40 of 80)")
    usvm("evaluate old.json test --require accuracy>=0.9", status=1)
    usvm("train x --class-weight 2=1e-9")
    usvm.write("test", X[(y == 1) | (np.arange(80) == 1)], [1, 2, *[1] * 39])
    usvm.refuses("evaluate model.json test --baseline old.json --metric recall", "too few")


@pytest.mark.parametrize(("wish", "metric"), [("f1", "f1"), ("recall=0.8", "recall")])
def test_a_baseline_is_held_to_the_operating_point_of_either_model(usvm, files, wish, metric):
    usvm("train x -c 1e-4 -o nothing.json")
    usvm(f"train x --operating-point {wish}")
    found = usvm.json("evaluate model.json test --baseline nothing.json")["baseline"]
    assert (found["metric"], found["value"], found["verdict"]) == (metric, 0, "better")
    usvm("evaluate nothing.json test --baseline model.json", status=1)


def test_where_both_models_reach_the_recall_precision_decides(usvm, files):
    usvm("train x --operating-point recall=1 -o eager.json")
    usvm("train x --operating-point recall=0.5")
    found = usvm.json("evaluate model.json x --baseline eager.json")["baseline"]
    assert (found["metric"], found["verdict"]) == ("precision", "better")


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(1, 3)), min_size=1))
def test_means_over_classes_are_scikit_learns(rows):
    truth, predicted, weights = np.array(rows).T
    options = {"average": "macro", "sample_weight": weights, "zero_division": 0}
    expected = metrics.precision_recall_fscore_support(truth, predicted, **options)[:3]
    decision = Decision(predicted, np.empty(0))
    names = ("precision", "recall", "f1")
    found = [Metric(name, 4).measure(truth, decision, weights + 0.0) for name in names]
    assert found == pytest.approx(expected)


def test_the_weights_of_test_rows_count(usvm):
    X, y = unbalanced(0, 200)
    weights = np.where(y == 1, 30.0, 1.0)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y, w=weights)
    frame.to_csv("x.csv", index=False)
    frame.drop(columns="w").to_csv("bare.csv", index=False)
    np.savetxt("weights", weights)
    usvm("train x.csv --label y --weights w")
    predicted = np.array(usvm.labels("x.csv"), float)
    expected = metrics.accuracy_score(y, predicted, sample_weight=weights)
    assert expected > metrics.accuracy_score(y, predicted) + 0.1
    for source in ("x.csv --weights w", "bare.csv --weights weights"):
        assert usvm.json(f"evaluate model.json {source}")["accuracy"] == pytest.approx(expected)
    line = "compare x.csv --label y --weights w --models svm --test"
    for source in ("x.csv", "bare.csv --test-weights weights"):
        assert usvm.json(f"{line} {source}")["models"]["svm"]["accuracy"] == pytest.approx(expected)
    assert "counts once" in usvm.json(f"{line} bare.csv")["warnings"][0]
    usvm.refuses("evaluate model.json bare.csv --weights w", "neither a column nor a file")


def test_under_reject_average_precision_is_about_the_rarer_class(usvm, files):
    usvm("train x --reject 0.05")
    expected = metrics.average_precision_score(files == 1, -usvm.scores("test"))
    assert usvm.json("evaluate model.json test")["average_precision"] == pytest.approx(expected)
