"""Problems on which solvers go wrong, and running out of time."""

import importlib

import numpy as np
import pytest
import qpsolvers
from references import two_classes
from sklearn.svm import SVC

from usvm_cli import USVM, NotCertifiedError
from usvm_cli.runtime.monitor import Monitor

LINEAR_SOLVERS = [
    "auto",
    "osqp",
    "clarabel",
    "working-set",
    "interior-point",
    "coordinate",
    "newton",
]


@pytest.mark.parametrize(
    ("rows", "features", "fill", "cost"),
    [
        (300, 5, 1, 1),
        (3000, 20, 1, 1),
        (3000, 200, 0.05, 1),
        (2000, 200, 1, 1),
        (5000, 110, 1, 1),
        (800, 4000, 0.002, 0.1),
    ],
)
def test_a_linear_problem_of_any_shape_is_solved_to_a_tenth_of_the_tolerance(
    rows, features, fill, cost
):
    X, y, _ = two_classes(9, rows, 0, features, fill)
    y[::7] *= -1
    model = USVM(cost=cost).fit(X, y)
    (w,), losses = model.coef_, np.maximum(1 - y * model.decision_function(X), 0)
    assert w @ w / 2 + cost * losses.sum() == pytest.approx(model.certificate_["dual"], rel=1e-4)


@pytest.mark.parametrize(
    "solver", ["auto", "coordinate", "newton", "working-set", "interior-point"]
)
@pytest.mark.parametrize("weight", [1e5, 1e8, 1e11])
def test_a_constant_in_the_objective_hides_no_error_of_w(solver, weight):
    """Two empty rows of unlike labels add twice their weight to the objective, while |b| < 1."""
    X, y, _ = two_classes(0, rows=700, universum=0, features=300, fill=0.02)
    expected = SVC(kernel="linear", tol=1e-6).fit(X, y)
    model = USVM(solver=solver)
    try:
        model.fit(np.vstack([X, 0 * X[:2]]), [*y, -1, 1], sample_weight=[1] * 700 + [weight] * 2)
    except NotCertifiedError:
        assert solver not in ("auto", "working-set")
        return
    assert np.linalg.norm(model.coef_ - expected.coef_) < 0.03 * np.linalg.norm(expected.coef_)
    assert model.intercept_ == pytest.approx(expected.intercept_, abs=0.03)


def test_a_weight_that_drowns_the_others_is_refused():
    X, y, _ = two_classes(0)
    with pytest.raises(ValueError, match="the limit"):
        USVM().fit(X, y, sample_weight=[1e16] * 2 + [1] * 38)


@pytest.mark.parametrize(
    ("solver", "kernel"), [("working-set", "rbf"), ("coordinate", "linear"), ("newton", "linear")]
)
def test_a_solution_within_the_tolerance_is_kept_when_the_time_runs_out(
    monkeypatch, solver, kernel
):
    X, y, _ = two_classes(0, rows=3000, features=60, fill=0.1)
    engine = importlib.import_module(f"usvm_cli.solvers.engines.{solver.replace('-', '_')}")
    solve = engine.solve

    def late(*arguments):
        for solution in solve(*arguments):
            monkeypatch.setattr(Monitor, "remaining", 0)
            yield solution

    monkeypatch.setattr(engine, "solve", late)
    assert USVM(kernel=kernel, solver=solver, time_limit=99).fit(X, y).certificate_["gap"] <= 1e-3


def test_a_back_ends_own_reason_is_passed_on(monkeypatch):
    def refuse(*_, **__):
        raise qpsolvers.ProblemError("matrix P is not positive definite")

    monkeypatch.setattr(qpsolvers, "solve_problem", refuse)
    with pytest.raises(NotCertifiedError, match="not positive definite"):
        USVM(solver="clarabel").fit(*two_classes(0)[:2])


@pytest.mark.parametrize("solver", LINEAR_SOLVERS)
def test_unscaled_rows_are_certified(usvm, solver):
    usvm.put("x", "1 1:1e5 / -1 1:2e5 / 1 1:3e5 / -1 1:4e5")
    assert usvm.json(f"dual-check x --solver {solver}")["primal"] == pytest.approx(8 / 3, rel=1e-3)


def test_a_dense_qp_that_cannot_fit_is_refused_with_its_size(usvm):
    usvm.write("x", *two_classes(0, rows=50_000, features=1)[:2])
    usvm.refuses("train x -t rbf --solver osqp", "50,000 terms", "GB of memory")


def test_a_stall_exits_3_with_the_gap(usvm):
    usvm.refuses(
        "train data/iris.txt -c 1e25", "stalled at a relative duality gap", "--tolerance", status=3
    )


@pytest.mark.parametrize(
    "options",
    [
        "-t rbf -c 1e4",
        "-t rbf --solver osqp",
        "--solver coordinate --time-limit 1e-9",
        "--solver interior-point --time-limit 1e-9",
    ],
)
def test_the_time_limit_exits_3(usvm, options):
    X, y, _ = two_classes(0, rows=4000)
    usvm.write("x", X, np.random.default_rng(0).permutation(y))
    usvm.refuses(f"train x --time-limit 0.1 {options}", "time limit passed", "gap", status=3)


def test_newton_finds_tiny_multipliers():
    X, y = 1e3 * np.random.default_rng(0).normal(size=(30, 300)), np.arange(30) % 2
    expected = SVC(kernel="linear", tol=1e-5).fit(X, y).coef_
    assert USVM(solver="newton").fit(X, y).coef_ == pytest.approx(expected, abs=1e-8)
