"""Default settings on awkward data: wrong targets, skew, offsets and amounts."""

import numpy as np
import pytest
from references import two_classes
from sklearn.svm import SVC

from usvm_cli import SVR, USVM

X = np.random.default_rng(0).normal(size=(1500, 3))
NOISE = np.random.default_rng(1).normal(size=1500)


def mean_error(model, y, spoilt=None):
    model.fit(X[:1000], y[:1000] if spoilt is None else spoilt)
    return np.abs(model.predict(X[1000:]) - y[1000:]).mean()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("wrong", [1, 11, 60, 200])
def test_wrong_targets_do_not_ruin_a_regression(kernel, wrong):
    y = 50 + 10 * X[:, 0] + NOISE
    spoilt = np.where(np.arange(1000) < wrong, 99999, y[:1000])
    assert mean_error(SVR(kernel=kernel), y, spoilt) < 1.6


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(
    ("y", "most"),
    [(np.exp(3 * X[:, 0] + 0.3 * NOISE), 1.0), (100 * (X[:, 0] > 0.4) + 0.01 * NOISE, 0.85)],
    ids=["skewed", "two levels"],
)
def test_uneven_targets_are_predicted_better_than_by_their_median(kernel, y, most):
    assert mean_error(SVR(kernel=kernel), y) < most * np.abs(y[1000:] - np.median(y)).mean()


def test_an_offset_changes_neither_the_default_gamma_nor_the_model():
    rows, y, _ = two_classes(0, rows=200, features=3)
    moved = rows + np.array([2020, 0, 0])
    expected = SVC(gamma=1 / rows.var(axis=0).sum()).fit(rows, y).decision_function(rows)
    assert USVM(kernel="rbf").fit(moved, y).decision_function(moved) == pytest.approx(
        expected, abs=0.01
    )
    as_scikit_learn = USVM(kernel="rbf", gamma="scale").fit(moved, y).model_.settings.gamma
    assert as_scikit_learn == pytest.approx(1 / (3 * moved.var()))


@pytest.mark.parametrize(
    "labels", [(40 + 8 * X[:300, 0]).round(), 100 * (np.arange(300) % 60)], ids=["ages", "prices"]
)
def test_amounts_are_not_taken_for_classes_unless_the_model_is_named(usvm, labels):
    usvm.write("x", X[:300], labels)
    for command in ("train", "tune", "compare"):
        usvm.refuses(f"{command} x", "amounts", "--model svr")
    assert len(usvm.json("train x --model svm")["classes"]) == len(np.unique(labels))


def test_many_numbered_classes_are_classes(usvm):
    usvm.write("x", X[:300], np.arange(300) % 60)
    assert len(usvm.json("train x")["classes"]) == 60
