"""Every engine against the paper's primal QPs and against LIBSVM."""

import numpy as np
import pytest
from references import KERNELS, explicit_features, ordinal_svm, ranks, two_classes, universum_svm
from scipy import sparse
from sklearn.svm import SVC

from usvm_cli import KSVCR, SVORM, USVM

ENGINES = [(solver, kernel) for solver in ("osqp", "working-set") for kernel in KERNELS]
ENGINES += [("interior-point", "linear"), ("clarabel", "rbf"), ("piqp", "poly"), ("auto", "linear")]
WITH_COORDINATE = [*ENGINES, ("coordinate", "linear"), ("newton", "linear")]


@pytest.mark.parametrize(("solver", "kernel"), [*ENGINES, ("newton", "linear")])
@pytest.mark.parametrize("fill", [1.0, 0.3])
@pytest.mark.parametrize(
    ("cost", "universum_cost", "epsilon"),
    [(1, 0.5, 0.1), (1, 1, 0), (3, 0, 0.1), (1e-4, 1e-4, 0.1), (1e5, 1e5, 0.2), (1e3, 1e-2, 0.5)],
)
def test_universum_svm_is_the_primal_optimum(solver, kernel, fill, cost, universum_cost, epsilon):
    X, y, U = two_classes(1, features=4 if fill == 1 else 9, fill=fill)
    features, universum = explicit_features([X, U], **KERNELS[kernel])
    expected = universum_svm(features, y, universum, cost, universum_cost, epsilon)
    stored = np.asarray if fill == 1 else sparse.csr_array
    model = USVM(
        cost=cost,
        universum_cost=universum_cost,
        epsilon=epsilon,
        solver=solver,
        tolerance=1e-8,
        **KERNELS[kernel],
    )
    model.fit(stored(X), y, stored(U))
    assert model.certificate_["primal"] == pytest.approx(expected.objective, rel=1e-7)
    scores = model.decision_function(stored(X)) - model.intercept_
    assert scores == pytest.approx(features @ expected.w, abs=1e-5)


@pytest.mark.parametrize(("solver", "kernel"), WITH_COORDINATE)
def test_epsilon_one_is_libsvm_with_each_universum_row_twice(solver, kernel):
    X, y, U = two_classes(2)
    labels = np.concatenate([y, np.repeat([-1, 1], len(U))])
    weights = np.concatenate([np.ones(len(y)), np.full(2 * len(U), 0.25)])
    peer = SVC(C=2, tol=1e-10, **KERNELS[kernel]).fit(np.vstack([X, U, U]), labels, weights)
    model = USVM(
        cost=2, universum_cost=0.5, epsilon=1, solver=solver, tolerance=1e-10, **KERNELS[kernel]
    )
    # LIBSVM keeps its kernel values in float32.
    assert model.fit(X, y, U).decision_function(X) == pytest.approx(
        peer.decision_function(X), abs=3e-5
    )


@pytest.mark.parametrize(("solver", "kernel"), WITH_COORDINATE)
@pytest.mark.parametrize("thresholds", ["adjacent", "all"])
@pytest.mark.parametrize("inner_cost", [2.0, 0.02])
def test_svorm_is_the_primal_optimum(solver, kernel, thresholds, inner_cost):
    X, y = ranks(3)
    (features,) = explicit_features([X], **KERNELS[kernel])
    groups = [features[y == rank] for rank in (1, 2, 3, 4)]
    expected = ordinal_svm(groups, [1, inner_cost, inner_cost, 1], thresholds == "all")
    model = SVORM(
        universum_cost=inner_cost,
        thresholds=thresholds,
        solver=solver,
        tolerance=1e-9,
        **KERNELS[kernel],
    ).fit(X, y)
    assert model.certificate_["primal"] == pytest.approx(expected.objective, rel=1e-7)
    assert model.project(X) == pytest.approx(features @ expected.w, abs=1e-5)
    assert (np.diff(model.thresholds_) >= 0).all()


@pytest.mark.parametrize(("solver", "kernel"), WITH_COORDINATE)
def test_each_ksvcr_machine_has_the_other_classes_as_universum(solver, kernel):
    X, y = ranks(4, count=3, rows=45)
    (features,) = explicit_features([X], **KERNELS[kernel])
    model = KSVCR(
        universum_cost=0.3, delta=0.2, solver=solver, tolerance=1e-8, **KERNELS[kernel]
    ).fit(X, y)
    for machine, pair in zip(model.model_.machines, [(1, 2), (1, 3), (2, 3)], strict=True):
        own = np.isin(y, pair)
        expected = universum_svm(
            features[own], np.where(y[own] == pair[1], 1, -1), features[~own], 1, 0.3, 0.2
        )
        assert machine.certificate.primal == pytest.approx(expected.objective, rel=1e-7)


@pytest.mark.parametrize(("features", "fill"), [(5, 1.0), (150, 1.0), (400, 0.2), (3000, 0.004)])
def test_thousands_of_rows_match_libsvm(features, fill):
    """Large enough for rounds of blocks, for setting rows aside and, at 1 MB, for a full cache."""
    X, y, _ = two_classes(5, rows=3000, universum=0, features=features, fill=fill)
    y[::17] *= -1
    X = X if fill == 1 else sparse.csr_matrix(X)
    gamma = 0.5 / (features * fill)
    expected = SVC(gamma=gamma, C=3).fit(X, y).decision_function(X[:300])
    for cache in (None, 1):
        model = USVM(kernel="rbf", gamma=gamma, cost=3, cache=cache, solver="working-set").fit(X, y)
        assert model.certificate_["kkt_violation"] <= 1e-3
        assert model.decision_function(X[:300]) == pytest.approx(expected, abs=5e-3)


def test_the_linear_engines_agree_where_the_interior_point_pools_terms():
    X, y = ranks(6, rows=30_000, count=3)
    models = [
        SVORM(cost=0.01, solver=solver).fit(X, y)
        for solver in ("interior-point", "coordinate", "newton", "working-set")
    ]
    for model in models:
        (w,), theta = model.coef_, model.thresholds_
        below = np.maximum(1 + X[y < 3] @ w - theta[y[y < 3].astype(int) - 1], 0)
        above = np.maximum(1 - X[y > 1] @ w + theta[y[y > 1].astype(int) - 2], 0)
        objective = w @ w / 2 + 0.01 * (below.sum() + above.sum())
        assert objective == pytest.approx(models[0].certificate_["dual"], rel=2e-4)


def test_a_large_qp_runs_in_a_child_process_to_the_same_answer():
    X, y, _ = two_classes(8, rows=720)
    model = USVM(kernel="rbf", gamma=0.4, solver="osqp").fit(X, y)
    assert model.decision_function(X) == pytest.approx(
        SVC(gamma=0.4, tol=1e-6).fit(X, y).decision_function(X), abs=1e-3
    )
