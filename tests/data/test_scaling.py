"""Scaling, offsets, and columns that are constant but for rounding."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import KERNELS, file_scores, two_classes
from scipy import sparse
from scipy.stats import rankdata, skew
from sklearn import preprocessing

from usvm_cli import USVM
from usvm_cli.data.scaling import fit_scaling


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("scale", ["standard", "range"])
@pytest.mark.parametrize("fill", [1, 0.2])
@pytest.mark.parametrize(
    "values", [(0.3, 0.1 + 0.2), (-1e20, -1e20 - 16384), np.float32([0.3, 0.30000004])], ids=str
)
def test_a_column_that_is_constant_but_for_rounding_changes_nothing(kernel, scale, fill, values):
    X, y, _ = two_classes(0, rows=60, features=8, fill=fill)
    more = np.column_stack([X, np.where(np.arange(60) % 20, *values)])
    model = USVM(kernel=kernel, scale=scale, gamma=0.2 if kernel == "poly" else None)
    expected = model.fit(X, y).decision_function(X)
    assert model.fit(more, y).decision_function(more) == pytest.approx(expected, abs=1e-2)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("offset", [1e6, 1e12])
def test_an_offset_costs_no_digits(usvm, kernel, offset):
    X, y, _ = two_classes(0)
    X = np.round(X * 64) / 64  # so that adding the offset is exact
    expected = USVM(kernel=kernel, scale="standard").fit(X, y).decision_function(X)
    X[:, 1] += offset
    usvm.write("x", X, y)
    usvm(f"train x --scale standard -t {kernel}")
    assert usvm.scores("x") == pytest.approx(file_scores("model.json", X)[:, 0], abs=1e-12)
    assert usvm.scores("x") == pytest.approx(expected, abs=1e-3)
    usvm("dual-check x --model-file model.json")


def test_an_offset_costs_no_digits_where_a_linear_model_keeps_support_vectors():
    X, y = sparse.random(100, 9000, 0.02, "csr", random_state=0), np.arange(100) // 4
    X = sparse.hstack([X, 1e9 + (np.arange(100) % 3)[:, None]])
    model = USVM(multiclass="pairs").fit(X, y)
    assert model.model_.coefficients is not None
    assert model.score(X, y) == 1


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("fill", [1, 0.2])
@pytest.mark.parametrize(
    ("method", "scaler"),
    [
        ("standard", preprocessing.StandardScaler()),
        ("range", preprocessing.MinMaxScaler((-1, 1))),
        ("maxabs", preprocessing.MaxAbsScaler()),
    ],
)
def test_scaling_is_fitted_on_the_labelled_rows_and_applies_to_the_universum(
    kernel, fill, method, scaler
):
    X, y, U = (part * 50 for part in two_classes(1, rows=60, features=6, fill=fill))
    X[:, 0], U[:, 0], U[:, 1] = X[:, 0] + 1e4, U[:, 0] + 1e4, U[:, 1] * 3
    common = {"kernel": kernel, "universum_cost": 0.3, "tolerance": 1e-9}
    model = USVM(scale=method, **common).fit(X, y, U)
    peer = USVM(**common).fit(scaler.fit_transform(X), y, scaler.transform(U))
    assert model.decision_function(U) == pytest.approx(
        peer.decision_function(scaler.transform(U)), abs=1e-5
    )


def test_scaling_keeps_sparse_rows_sparse_or_names_the_scaling_that_would():
    X, y = sparse.random(1500, 20_000, 0.001, "csr", random_state=0), np.arange(1500) % 2
    assert USVM(kernel="rbf", scale="standard").fit(X, y).model_.vectors.nnz <= X.nnz
    with pytest.raises(ValueError, match='scale="maxabs" keeps them sparse'):
        USVM(kernel="poly", scale="standard").fit(X, y)


@pytest.mark.parametrize("scale", ["standard", "range", "maxabs"])
@pytest.mark.parametrize("pair", [(0.3, 0.30000004), (0, 0.1 + 0.2 - 0.3), (0, 2.0**-25)])
def test_later_rows_may_all_carry_the_rarer_rounding(scale, pair):
    X, y, _ = two_classes(0, rows=200)
    model = USVM(kernel="rbf", scale=scale).fit(np.c_[X, np.repeat(pair, [199, 1])], y)
    usual, rare = (model.decision_function(np.c_[X, np.full(200, value)]) for value in pair)
    assert rare == pytest.approx(usual, abs=1e-5)


@pytest.mark.parametrize("pair", [(3000000.5, 3000001.5), (0, 1.3e-17), (45.0000011, 45.0000012)])
def test_a_small_difference_that_is_no_rounding_counts(pair):
    X, y = np.resize(pair, (20, 1)), np.arange(20) % 2
    assert USVM(scale="standard").fit(X, y).score(X, y) == 1


@given(st.integers(0, 999), st.sampled_from([1, 0.3]), st.sampled_from([1e-9, 1, 1e9]))
def test_rank_scaling_keeps_the_order_draws_in_tails_and_can_be_undone(seed, fill, unit):
    random = np.random.default_rng(seed)
    X = unit * random.lognormal(sigma=2, size=(200, 2)) * (random.random((200, 2)) < fill)
    scaling = fit_scaling(X, "rank", shifts_matter=True)
    scaled = scaling.apply(X)
    assert np.array_equal(rankdata(scaled, axis=0), rankdata(X, axis=0))
    assert scaled.std(axis=0) == pytest.approx(1)
    assert (skew(scaled) < skew(X)).all()
    assert scaling.undo(scaled) == pytest.approx(X, abs=1e-9 * X.max())
