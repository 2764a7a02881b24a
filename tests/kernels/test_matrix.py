"""Kernel values and their error bound."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import KERNELS, two_classes
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from usvm_cli import USVM
from usvm_cli.data import Dataset
from usvm_cli.data.points import arranged
from usvm_cli.kernels.computed import ComputedMatrix
from usvm_cli.kernels.kernel import kernel_of
from usvm_cli.kernels.rbf import Gaussian
from usvm_cli.settings import Settings


@given(
    st.integers(0, 999),
    st.integers(1, 300),
    st.sampled_from([3, 120]),
    st.sampled_from([1, 0.1]),
    st.sampled_from(["poly", "rbf", "laplace"]),
    st.booleans(),
)
def test_values_are_scikit_learns(seed, rows, features, fill, name, compiled):
    X = two_classes(seed, rows, 0, features, fill)[0]
    given = KERNELS.get(name, {"kernel": "laplace", "gamma": 0.05})
    parameters = {key: value for key, value in given.items() if key != "kernel"}
    expected = pairwise_kernels(X, metric=name.replace("laplace", "laplacian"), **parameters)
    matrix = kernel_of(Settings(**given)).matrix(
        Dataset(arranged(X), np.arange(features), X[:, 0]), compiled
    )
    everything = np.arange(rows)
    assert matrix.block(everything, np.float64) == pytest.approx(expected, rel=1e-9, abs=1e-9)
    if matrix.hints.precision is np.float32:
        bound = 1e-5 * np.outer(matrix.sizes, matrix.sizes)
        assert (np.abs(matrix.block(everything, np.float32) - expected) <= bound).all()
    weights, some = np.resize([0, 1.5, -2], rows), everything[::2]
    assert matrix.exact_matvec(weights, some) == pytest.approx(
        expected[some] @ weights, rel=1e-8, abs=1e-8
    )


@pytest.mark.parametrize("compiled", [False, True])
def test_near_points_far_from_the_origin_keep_their_distance(compiled):
    X = np.array([[0.0], [1.0], [3e9], [3e9 + 0.5], [-7e9]])
    found = ComputedMatrix(X, Gaussian(1.0), compiled).block(np.arange(5), np.float64)
    assert found == pytest.approx(np.exp(-cdist(X, X, "sqeuclidean")), abs=1e-12)


@pytest.mark.parametrize(
    "options", ["-t rbf", "-t rbf --solver working-set", "", "--solver coordinate"]
)
def test_a_large_offset_changes_nothing(usvm, options):
    usvm.put("near", "1 / -1 1:1")
    usvm.put("far", "1 1:100000 / -1 1:100001")
    usvm(f"train near {options}")
    expected = usvm.scores("near")
    usvm(f"train far {options}")
    assert usvm.scores("far") == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("command", ["train", "dual-check", "compare --folds 2", "tune --folds 2"])
def test_overflow_names_the_kernel(usvm, command):
    usvm.put("x", "1 1:1e10 / -1 1:-2e10 / 1 1:1 / -1 1:2")
    usvm.refuses(f"{command} x -t poly -d 40 -g 1", "poly kernel overflows")


def test_a_narrow_kernel_is_computed_once_and_gives_libsvms_model(usvm, monkeypatch):
    X, y, _ = two_classes(3, rows=1300, features=50)
    counts, each_tile = [], ComputedMatrix.each_tile

    def counted(matrix, rows, columns, *others):
        counts.append(len(rows) * len(columns))
        each_tile(matrix, rows, columns, *others)

    monkeypatch.setattr(ComputedMatrix, "each_tile", counted)
    model = USVM(kernel="rbf", gamma=0.1, cost=10).fit(X, y)
    assert sum(counts) < 0.6 * len(X) ** 2
    peer = SVC(gamma=0.1, C=10, tol=1e-6).fit(X, y)
    assert model.decision_function(X) == pytest.approx(peer.decision_function(X), abs=2e-3)
    model.save("model.json")
    usvm.write("x", X, y)
    usvm("dual-check x --model-file model.json")
