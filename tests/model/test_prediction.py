"""Scores and labels of new rows."""

import numpy as np
import pytest
from references import blobs, two_classes
from scipy import sparse

from usvm_cli import USVM

KERNEL_SOLVERS = ["auto", "working-set"]


def test_fast_labels_are_those_of_the_exact_scores():
    X, y, _ = two_classes(1, 1500)
    model = USVM(kernel="rbf", cost=100).fit(X, y)
    inside, outside = X[y < 0][:200], X[y > 0][:200]
    for _ in range(30):  # rows ever nearer the boundary, until float32 cannot tell their side
        middle = (inside + outside) / 2
        positive = (model.decision_function(middle) >= 0)[:, None]
        inside, outside = np.where(positive, inside, middle), np.where(positive, middle, outside)
    rows = np.vstack([inside, outside])
    assert np.array_equal(model.predict(rows) > 0, model.decision_function(rows) >= 0)


def test_thousands_of_wide_linear_machines_keep_support_vectors_in_place_of_w(usvm):
    X = sparse.random(100, 9000, 0.02, "csr", random_state=0)
    y = np.arange(100) // 4
    usvm.write("x", X.toarray(), y)
    usvm("train x --multiclass pairs")
    assert USVM.load("model.json").model_.coefficients is not None
    assert usvm.json("predict model.json x")["accuracy"] == 1
    usvm("dual-check x --model-file model.json")


@pytest.mark.parametrize("solver", KERNEL_SOLVERS)
def test_a_new_feature_counts_in_the_distance(usvm, solver):
    usvm.put("x", "1 1:1 / -1 1:-1")
    usvm.put("t", "1 1:1 / 1 1:1 3:2")
    usvm(f"train x -t rbf -g 1 --solver {solver}")
    assert usvm.scores("t") == pytest.approx([0.98168, 0.01798], abs=1e-5)


def test_overflow_in_predicting(usvm):
    usvm.put("x", "1 1:1 / -1 1:-1")
    usvm.put("t", "1 1:1e200")
    usvm("train x -t poly")
    usvm.refuses("predict model.json t", "poly kernel overflows")


def test_a_rows_answer_does_not_depend_on_its_neighbours(usvm):
    usvm.put("x", "-1 1:0 / 1 1:10")
    usvm.put("t", "1 1:9 / 1 1:10")
    usvm("train x --scale range")
    assert usvm.scores("t") == pytest.approx([0.8, 1])


def test_tied_votes_go_to_the_summed_scores(usvm):
    def cycle(model, biases):
        for machine, b in zip(model["machines"], biases, strict=True):
            machine["w"], machine["b"] = [0.0], b

    usvm.put("x", "1 1:1 / 2 1:2 / 3 1:3")
    usvm("train x")
    for biases, winner in [((1, -5, 1), "1"), ((5, -1, 1), "2"), ((1, -1, 5), "3")]:
        usvm.edit(lambda model, biases=biases: cycle(model, biases))
        assert usvm.labels("x", "edited.json") == [winner] * 3


@pytest.mark.parametrize(
    ("data", "columns", "titles"),
    [
        ("petals", "--scores --distances", "label score distance"),
        ("petals", "--probabilities", "label probability_1 probability_3"),
        ("iris", "--scores", "label score_1 score_2 score_3"),
    ],
)
def test_a_header_names_the_columns(usvm, data, columns, titles):
    usvm(f"train data/{data}.txt --probability")
    line = f"predict model.json data/{data}.txt {columns}"
    assert usvm(f"{line} --header").stdout == f"{titles}\n{usvm(line).stdout}"


@pytest.mark.parametrize("count", [2, 3])
def test_rows_on_a_boundary_get_the_labels_of_float64(count):
    """Wide rows and a large cost make float32 err the most."""
    X, y = blobs(0, 900, count, 400, spread=0.05)
    model = USVM(kernel="rbf", gamma=1e-4, cost=1e4).fit(X, y)
    labels = model.predict(X)
    near, far = X[labels == 1][:200], X[labels == 2][:200]
    for _ in range(25):
        middle = (near + far) / 2
        scores = model.decision_function(middle)
        exact = 1 + (scores >= 0 if count == 2 else scores.argmax(axis=1))
        assert np.array_equal(model.predict(middle), exact)
        near, far = np.where(exact[:, None] == 1, (middle, far), (near, middle))
