"""One machine for each class against the rest."""

import json
from pathlib import Path

import numpy as np
import pytest
from references import KERNELS, blobs, file_scores
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from usvm_cli import USVM

ENGINES = [(kernel, solver) for kernel in KERNELS for solver in ("osqp", "working-set")]
ENGINES += [("linear", "interior-point"), ("linear", "coordinate"), ("linear", "newton")]


@pytest.mark.parametrize(("kernel", "solver"), ENGINES)
def test_every_engine_agrees_with_libsvm(kernel, solver):
    (X, y), (rows, _) = blobs(0, spread=1), blobs(1, spread=1)
    X, rows = X / 2, rows / 2
    model = USVM(multiclass="rest", solver=solver, tolerance=1e-6, **KERNELS[kernel]).fit(X, y)
    peer = OneVsRestClassifier(SVC(tol=1e-7, **KERNELS[kernel])).fit(X, y)
    assert model.decision_function(rows) == pytest.approx(peer.decision_function(rows), abs=2e-3)
    assert np.array_equal(model.predict(rows), peer.predict(rows))


def test_the_universum_joins_every_rest_at_its_own_cost():
    (X, y), U = blobs(0), blobs(1, rows=20, count=7)[0]
    model = USVM(multiclass="rest", kernel="rbf", gamma=0.1, universum_cost=0.25, tolerance=1e-6)
    found = model.fit(X, y, U).decision_function(X)
    weights = np.append(np.ones(len(y)), np.full(len(U), 0.25))
    for place, label in enumerate(model.classes_):
        peer = SVC(gamma=0.1, tol=1e-7).fit([*X, *U], [*(y == label), *[False] * len(U)], weights)
        assert found[:, place] == pytest.approx(peer.decision_function(X), abs=1e-3)


@pytest.mark.parametrize(
    ("features", "kernel", "machines"), [(41, "linear", 5), (40, "linear", 10), (41, "rbf", 10)]
)
def test_auto_takes_it_for_linear_rows_with_more_features_than_rows(features, kernel, machines):
    X, y = blobs(0, rows=40, count=5, features=features)
    assert len(USVM(kernel=kernel).fit(X, y).intercept_) == machines
    assert len(USVM(kernel=kernel, multiclass="pairs").fit(X, y).intercept_) == 10


def test_coef_has_one_row_for_each_of_classes_in_their_order():
    X, y = blobs(0, rows=30, count=3, features=40)
    names = np.array(["10", "2", "33"])[y.astype(int) - 1]
    model = USVM(scale="standard").fit(X, names)
    scores = X @ model.coef_.T + model.intercept_
    assert scores == pytest.approx(model.decision_function(X))
    assert np.array_equal(model.classes_[scores.argmax(axis=1)], names)


def test_the_file_holds_each_support_vector_once(usvm):
    X, y = blobs(0)
    usvm.write("x", X, y)
    summary = usvm.json("train x -t rbf --multiclass rest")
    stored = json.loads(Path("model.json").read_text())
    assert [machine["classes"] for machine in stored["machines"]] == [[1], [2], [3], [4]]
    assert len(stored["support_vectors"]) == summary["n_support"] <= len(y)
    assert usvm.scores("x") == pytest.approx(file_scores("model.json", X))
    usvm("dual-check x --model-file model.json")


@pytest.mark.parametrize(("features", "schemes"), [(120, {"pairs", "rest"}), (5, {None})])
def test_tune_tries_both_where_rows_are_wide(usvm, features, schemes):
    usvm.write("x", *blobs(0, rows=150, count=5, features=features))
    trials = usvm.json("tune x --folds 2 -t linear")["trials"]
    assert {trial["settings"].get("multiclass") for trial in trials} == schemes
