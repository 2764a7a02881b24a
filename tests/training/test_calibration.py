"""Probabilities."""

import numpy as np
import pytest
from references import blobs, ranks, two_classes
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss
from sklearn.svm import SVC

from usvm_cli import KSVCR, SVORM, USVM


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


@pytest.mark.parametrize("multiclass", ["pairs", "rest"])
def test_many_classes_get_nearly_the_true_probabilities(multiclass):
    """For normal classes of one spread, those of linear discriminant analysis on endless rows."""
    (X, y), (rows, labels) = blobs(0, 1000, spread=0.8), blobs(1, 20_000, spread=0.8)
    best = log_loss(labels, LinearDiscriminantAnalysis().fit(rows, labels).predict_proba(rows))
    model = USVM(multiclass=multiclass, probability=True).fit(X, y)
    chances = model.predict_proba(rows)
    assert log_loss(labels, chances) < best * (1.05 if multiclass == "pairs" else 1.15)
    assert np.array_equal(model.predict(rows), model.classes_[chances.argmax(axis=1)])


def test_ranks_get_nearly_the_true_probabilities():
    random = np.random.default_rng(0)
    X, cuts = random.normal(size=(6000, 3)), np.array([-2, 0, 1, 3])
    y = np.searchsorted(cuts, 2 * X[:, 0] + random.logistic(size=len(X)))
    truth = np.diff(expit(cuts - 2 * X[:, :1]), prepend=0, append=1)
    model = SVORM(probability=True).fit(X[:2000], y[:2000])
    assert np.abs(model.predict_proba(X) - truth).mean() < 0.02
    assert np.array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))


@pytest.mark.parametrize("model", [USVM(), USVM(multiclass="rest"), KSVCR(), SVORM()], ids=str)
def test_a_heavier_class_of_many_is_the_more_probable(model):
    X, y = ranks(0, rows=300, noise=1.5)
    model.set_params(probability=True)
    before = model.fit(X, y).predict_proba(X).mean(axis=0)
    after = model.fit(X, y, sample_weight=np.where(y == 2, 3, 1)).predict_proba(X).mean(axis=0)
    assert before == pytest.approx([0.25] * 4, abs=0.06)
    assert after[1] > 0.4


@pytest.mark.parametrize("options", ["", "--multiclass rest", "--model svorm", "--model ksvcr"])
def test_a_class_of_one_row_among_many_is_no_obstacle(usvm, options):
    X, y = ranks(0)
    usvm.write("x", X, np.append(y[:-1], 5))
    usvm(f"train x --probability {options}")
    assert usvm.scores("x", column="--probabilities").sum(axis=1) == pytest.approx(1)
    usvm("dual-check x --model-file model.json")
