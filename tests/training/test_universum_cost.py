"""The automatic universum cost."""

import numpy as np
import pytest
from references import two_classes
from sklearn.svm import SVC

from usvm_cli import USVM


def test_the_universum_helps_on_the_streaky_digits(usvm):
    accuracies = []
    for universum in ("", "-U data/blanks.txt"):
        usvm(f"train data/digits.txt {universum}")
        accuracies.append(usvm.json("predict model.json data/digits-test.txt")["accuracy"])
    assert accuracies[1] > accuracies[0] + 0.03


def test_a_harmful_universum_is_given_no_weight(usvm):
    X, y, _ = two_classes(0, rows=200)
    usvm.write("x", X, y)
    usvm.write("u", two_classes(1, rows=200)[0][1::2] + 1)
    assert usvm.json("train x -U u")["universum_cost"] == 0
    with_it = usvm.scores("x")
    usvm("train x")
    assert with_it == pytest.approx(usvm.scores("x"), abs=1e-3)


def test_too_few_rows_for_folds_take_the_cautious_cost():
    X, y, U = two_classes(0, rows=8)
    plain = np.abs(SVC(kernel="linear", tol=1e-8).fit(X, y).dual_coef_).sum()
    assert USVM().fit(X, y, U).universum_cost_ == pytest.approx(0.3 * plain / len(U), rel=5e-3)


@pytest.mark.parametrize("method", ["mean", "features"])
def test_a_generated_universum_leaks_nothing_on_random_labels(usvm, method):
    random = np.random.default_rng(0)
    usvm.write("x", random.normal(size=(120, 200)), np.arange(120) % 2)
    found = usvm.json(f"tune x --make-universum {method} --grid universum_cost=1,10")
    assert all(0.35 < trial["score"] < 0.65 for trial in found["trials"])
