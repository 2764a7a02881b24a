"""Answers held against the rows' own labels."""

import numpy as np
import pytest
from references import ranks, two_classes
from sklearn import metrics


def test_predicts_metrics_are_scikit_learns(usvm):
    X, y, _ = two_classes(2, rows=200)
    y[:50] = 1
    usvm.write("x", X.round(), y)
    usvm("train x")
    found, labels = usvm.json("predict model.json x"), np.array(usvm.labels("x"), dtype=float)
    assert found["accuracy"] == metrics.accuracy_score(y, labels)
    assert found["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(y, labels))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, usvm.scores("x")))
    assert found["confusion"] == metrics.confusion_matrix(y, labels).tolist()
    usvm(f"predict model.json x --min-accuracy {found['accuracy']}")
    usvm("predict model.json x --min-accuracy 0.999 -o out", status=1)
    assert np.array_equal(np.loadtxt("out"), labels)

    X, y = ranks(0, noise=1.5)
    usvm.write("x", X, y)
    usvm("train x --model svorm")
    error = metrics.mean_absolute_error(y, np.array(usvm.labels("x"), dtype=float))
    assert usvm.json("predict model.json x")["mae"] == pytest.approx(error)


def test_foreign_test_rows_are_said_to_be_so(usvm):
    usvm.put("x", "3 1:1 / 5 1:-1")
    usvm("train x")
    for text, phrase in [
        ("0 1:1 / 1 1:2", "never saw (0, 1"),
        ("3 7:1", "no feature in common"),
        ("3 0:1 1:1", "index 0"),
        ("3 / 5", "labels only"),
    ]:
        usvm.put("t", text)
        assert phrase in usvm("predict model.json t").stderr
    usvm.put("t", "7:1")
    assert "rows of t have no feature in common" in usvm("train x -U t -o other.json").stderr
    usvm.put("t", "0 1:1 / 1 1:2")
    assert usvm.json("predict model.json t")["accuracy"] is None
    usvm.refuses("predict model.json t --min-accuracy 0 -o out", "--min-accuracy needs")
    usvm.put("t", "3 1:1 / 1 1:2")
    assert usvm.json("predict model.json t")["accuracy"] == 0.5
