"""Learnt column weights find the columns that matter, and see no held-out row."""

import numpy as np
import pandas as pd
import pytest
from references import file_scores, splits

from usvm_cli import SVR, USVM


def two_of_many(seed, rows=300):
    """Rows of twelve columns, and a target that depends on the first two alone."""
    X = np.random.default_rng(seed).uniform(-2, 2, size=(rows, 12))
    return X, np.sin(X[:, 0]) + X[:, 1] ** 2


@pytest.mark.parametrize("kernel", ["laplace", "rbf"])
def test_the_columns_that_matter_weigh_most_and_halve_the_error(kernel):
    (X, y), (new, truth) = two_of_many(0), two_of_many(1)
    plain, learnt = (
        SVR(kernel=kernel, cost=10, column_weights=way).fit(X, y) for way in ("none", "learn")
    )
    names, weights = zip(*learnt.column_weights_.items(), strict=True)
    assert (set(names[:2]), weights[1] > 1.5 * weights[2]) == ({"feature 1", "feature 2"}, True)
    assert (learnt.predict(new) - truth).std() < (plain.predict(new) - truth).std() / 2


def test_the_file_keeps_them_and_inspect_lists_them_by_column(usvm):
    X, y = two_of_many(0)
    frame = pd.DataFrame({"noise": X[:, 2], "curve": X[:, 1], "y": np.where(y > 1.3, "hi", "lo")})
    frame["town"] = np.array(["Oslo", "Bath", "Lima"])[np.arange(len(y)) % 3]
    frame.to_csv("x.csv", index=False)
    usvm("train x.csv --label y -t laplace --column-weights learn")
    weights = usvm.json("inspect model.json")["column_weights"]
    assert (set(weights), max(weights, key=weights.get)) == ({"noise", "curve", "town"}, "curve")
    usvm("dual-check x.csv --model-file model.json")

    usvm.write("x", X, y > 1.3)
    usvm("train x -t laplace --scale rank --column-weights learn")
    assert usvm.scores("x") == pytest.approx(file_scores("model.json", X)[:, 0], abs=1e-4)


def test_each_fold_learns_its_own(usvm):
    X, y = two_of_many(0, rows=120)
    y = (y + np.random.default_rng(1).normal(size=len(y)) > 1.3).astype(float)
    usvm.write("x", X, y)
    flags = "-t laplace -g 0.06 --column-weights learn --tolerance 1e-6 --metric accuracy"
    (trial,) = usvm.json(f"tune x {flags} --grid cost=10")["trials"]
    model = USVM(kernel="laplace", gamma=0.06, cost=10, column_weights="learn", tolerance=1e-6)
    right = [model.fit(X[kept], y[kept]).predict(X[out]) == y[out] for kept, out in splits(X, y)]
    assert trial["score"] == pytest.approx(np.concatenate(right).mean(), abs=0.01)


@pytest.mark.parametrize("flags", ["", "-t poly", "-t rbf --model one-class"])
def test_they_need_labels_and_a_kernel_of_distances(usvm, flags):
    usvm.refuses(f"train data/iris.txt --column-weights learn {flags}", "--column-weights")
