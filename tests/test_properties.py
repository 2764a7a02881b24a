"""What must not change a score, and problems however degenerate."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from references import KERNELS, ranks, two_classes
from scipy import sparse

from usvm_cli import KSVCR, SVORM, USVM

SEEDS, MODELS, KERNEL_NAMES = (
    st.integers(0, 10_000),
    st.sampled_from([USVM, KSVCR, SVORM]),
    st.sampled_from(list(KERNELS)),
)
COSTS = st.sampled_from([1e-3, 0.1, 1.0, 100.0])


@given(
    SEEDS,
    MODELS,
    KERNEL_NAMES,
    COSTS,
    st.sampled_from(["shuffle", "rename", "sparse", "shift"]),
    st.booleans(),
)
def test_what_changes_no_score(seed, model, kernel, cost, change, with_universum):
    X, y, U = (
        two_classes(seed, fill=0.5) if with_universum else (*ranks(seed, rows=30, count=3), None)
    )
    kernel = "rbf" if change == "shift" else kernel

    def scores(X, y, U, test):
        fitted = model(cost=cost, universum_cost=cost / 2, tolerance=1e-10, **KERNELS[kernel]).fit(
            X, y, U
        )
        return fitted.decision_function(test)

    test, order = X + 0.1, np.random.default_rng(seed).permutation(len(y))
    changed = {
        "shuffle": lambda: (X[order], y[order], U if U is None else U[::-1], test),
        "rename": lambda: (X, 7 * y + 100, U, test),
        "sparse": lambda: (
            sparse.csr_array(X),
            y,
            U if U is None else sparse.csc_matrix(U),
            sparse.coo_array(test),
        ),
        "shift": lambda: (X + 1e5, y, U if U is None else U + 1e5, test + 1e5),
    }[change]()
    assert scores(*changed) == pytest.approx(scores(X, y, U, test), abs=1e-4)


@given(SEEDS, MODELS, KERNEL_NAMES, st.sampled_from(["none", "standard"]))
def test_saving_then_loading_changes_nothing(tmp_path, seed, model, kernel, scale):
    X, y = ranks(seed, rows=24, count=2 + seed % 3)
    fitted = model(kernel=kernel, scale=scale).fit(X * (-0.5 + seed % 2 < X), y)
    fitted.save(tmp_path / "a.json")
    loaded = model.load(tmp_path / "a.json")
    assert np.array_equal(loaded.decision_function(X), fitted.decision_function(X))
    loaded.save(tmp_path / "b.json")
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()


_ROW = st.lists(st.sampled_from([0.0, 0.0, 1.0, -1.0, 2.0, 0.5]), min_size=2, max_size=2)


@settings(max_examples=80)
@given(
    st.lists(_ROW, min_size=3, max_size=12),
    st.lists(_ROW, max_size=5),
    st.integers(2, 3),
    MODELS,
    KERNEL_NAMES,
    COSTS,
    COSTS,
)
@example([[0.0, 0.0]] * 5, [[0.0, 0.0]], 2, SVORM, "linear", 0.1, 0.001)
def test_every_engine_certifies_degenerate_problems_and_they_agree(
    rows, universum, classes, model, kernel, cost, universum_cost
):
    """Few distinct values make for equal rows, zero rows, ties and singular matrices."""
    X, y = np.array(rows), np.arange(len(rows)) % classes
    U = np.array(universum) if universum and classes == 2 else None
    solvers = ["osqp", "working-set"]
    if kernel == "linear":
        solvers += ["interior-point", "coordinate", "newton"]
    certificates = [
        model(
            cost=cost,
            universum_cost=universum_cost,
            solver=solver,
            tolerance=1e-6,
            **KERNELS[kernel],
        )
        .fit(X, y, U)
        .certificate_
        for solver in solvers
    ]
    assert max(one["dual"] for one in certificates) <= min(
        one["primal"] for one in certificates
    ) * (1 + 1e-9)
    assert max(one["gap"] for one in certificates) <= 1e-6
