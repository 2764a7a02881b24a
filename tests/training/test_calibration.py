"""Probabilities."""

import numpy as np
import pytest
from references import two_classes
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.svm import SVC

from usvm_cli import USVM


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
