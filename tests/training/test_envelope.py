"""--reject turns away rows that are far from the training rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import blobs
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel

from usvm_cli import KSVCR, SVORM, USVM
from usvm_cli.model import Envelope

KERNELS = ["linear", "poly", "rbf", linear_kernel, rbf_kernel]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("kind", "count"), [(USVM, 2), (USVM, 4), (KSVCR, 3), (SVORM, 3)])
def test_rows_100_deviations_out_get_no_class_and_the_rate_holds(kernel, kind, count):
    X, y = blobs(0, 600, count, spread=0.7)
    model = kind(kernel=kernel, reject=0.05).fit(X, y)
    directions = np.vstack([np.eye(5), -np.eye(5), np.random.default_rng(1).normal(size=(30, 5))])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    assert (model.predict(X[:40] + 100 * X.std(axis=0) * directions) == 0).all()
    known = model.predict(blobs(1, 3000, count, spread=0.7)[0])
    assert np.mean(known == 0) == pytest.approx(0.05, abs=0.035)  # 3 standard errors


@pytest.mark.parametrize("scale", ["none", "standard"])
def test_a_narrow_column_an_offset_and_the_space_between_classes_all_count(scale):
    X, y = blobs(0, 300, 3, features=3, spread=0)
    X = (X + 300 * np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]])[y.astype(int) - 1]) * [1, 1, 1e-3]
    offset = np.array([1e9, 0, 0])
    model = USVM(reject=0.05, scale=scale).fit(X + offset, y)
    rows = np.array([[-2, -2, 0], [-2, -2, 0.1], [290, 200, 0]]) + offset
    assert model.predict(rows).tolist() == [1, 0, 0]


def test_heavy_tails_are_paid_for_out_of_the_rate():
    def rows(seed, count):
        X, y = blobs(seed, count, 2)
        return X + np.random.default_rng(seed).standard_t(1.5, size=X.shape), y

    model = USVM(kernel="rbf", reject=0.05).fit(*rows(0, 3000))
    assert np.mean(model.predict(rows(1, 20_000)[0]) == 0) == pytest.approx(0.05, abs=0.012)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_commands_reject_far_rows_and_unseen_features_and_audit_the_envelope(usvm, kernel):
    usvm(f"train data/petals.txt -t {kernel} --reject 0.05")
    usvm.put("far", "1:1.2 2:0.2 / 1:1000 2:1000 / 1:1.2 2:0.2 7:500")
    assert usvm.labels("far") == ["1", "0", "0"]
    usvm.edit(lambda model: model["envelope"].update(radius=2 * model["envelope"]["radius"]))
    checks = usvm.json("dual-check data/petals.txt --model-file edited.json", 1)["checks"]
    assert {one["name"] for one in checks if not one["passed"]} == {"checksum", "envelope"}


@given(st.integers(0, 1000), st.integers(1, 3), st.floats(0.1, 1))
def test_sparse_and_dense_rows_have_the_distances_of_the_definition(seed, classes, fill):
    random = np.random.default_rng(seed)
    X = random.normal(2, size=(30, 4)) * (random.random((30, 4)) < fill)
    class_of = np.arange(30) % classes
    dense, thin = (Envelope.around(rows, class_of) for rows in (X, sparse.csr_array(X)))
    assert thin.scales == pytest.approx(dense.scales)
    centres = np.array([X[class_of == k].mean(axis=0) for k in range(classes)])
    expected = cdist(X, centres, "seuclidean", V=dense.scales**2).min(axis=1)
    assert dense.distances(X) == pytest.approx(expected, abs=1e-6)
    assert thin.distances(sparse.csr_array(X)) == pytest.approx(expected, abs=1e-6)


def test_a_column_of_a_table_that_was_constant_counts_too(usvm):
    X, y = blobs(0, 90, 2)
    frame = pd.DataFrame(X).add_prefix("x").assign(errors=0, y=y)
    frame.to_csv("x.csv", index=False)
    usvm("train x.csv --label y --reject 0.05")
    pd.concat([frame[:1], frame[:1].assign(errors=9000)]).to_csv("new.csv", index=False)
    assert usvm.labels("new.csv") == ["1.0", "0"]
