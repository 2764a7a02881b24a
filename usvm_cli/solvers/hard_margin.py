"""Infinite costs, reached by raising a finite one until no multiplier needs more."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from usvm_cli.data import fit_scaling
from usvm_cli.data import points as layout
from usvm_cli.errors import NotCertifiedError
from usvm_cli.kernels import LinearMatrix, RowCache
from usvm_cli.problem import HingeProblem, assess
from usvm_cli.solvers.solver import Result, Solver

# A margin narrower than this fraction of the data's radius counts as none.
_MIN_MARGIN = 1e-6

# This tolerance is tight enough to tell the rows on the margin from those just beyond it.
_TIGHT_TOLERANCE = 1e-7

# The tolerance while looking for any margin at all.
_SEARCH_TOLERANCE = 1e-3

# That search gives up when a solution does not hold even to this tolerance.
_STALLED_TOLERANCE = 0.01

# The finite costs to try in turn, in units of 1 / radius^2.
_COSTS = 100.0 ** np.arange(1, 13)

# The remedy that every refusal offers.
_REMEDY = "Drop [[hard_margin]] to allow errors"


def solve_hard(problem: HingeProblem, solver: Solver, tolerance: float) -> Result:
    """Solve a problem with infinite costs. Raise NotCertifiedError if it is not separable."""
    solver = replace(solver, cost_remedy="dropping [[hard_margin]]")
    hard_terms = problem.only(np.isinf(problem.cost))
    _refuse_equal_rows(hard_terms)
    _require_separable(hard_terms, solver)
    for result in _rising_costs(problem, solver, min(tolerance, _TIGHT_TOLERANCE), np.inf):
        certificate = assess(problem, result.alpha, result.scores)
        if certificate.holds(min(tolerance, _TIGHT_TOLERANCE * 10)):
            break
        if not result.certificate.holds(_TIGHT_TOLERANCE):  # The solver has stalled.
            break
    if not certificate.holds(tolerance):
        raise solver.failure(certificate, tolerance)
    return replace(result, certificate=certificate)


def _refuse_equal_rows(problem: HingeProblem) -> None:
    """Raise an error that names two rows, if one point lies on both sides of a threshold."""
    points = problem.matrix.points
    digests = layout.row_digests(points, np.arange(points.shape[1]))[problem.row]
    for group in problem.groups:
        terms = np.arange(len(problem))[group]
        below, above = terms[problem.sign[group] < 0], terms[problem.sign[group] > 0]
        _, in_below, in_above = np.intersect1d(digests[below], digests[above], return_indices=True)
        for pair in zip(below[in_below], above[in_above], strict=True):
            rows = problem.row[list(pair)]
            first_point, second_point = layout.as_dense(points[rows])
            if np.array_equal(first_point, second_point):
                first, second = np.sort(rows) + 1
                raise NotCertifiedError(
                    f"the data are not separable: rows {first} and {second} are the same point "
                    f"with different labels. {_REMEDY}."
                )


def _require_separable(problem: HingeProblem, solver: Solver) -> None:
    """Raise an error unless some finite cost separates the rows.

    Any feasible multipliers prove that the margin is at most |w| / sum(alpha).
    """
    matrix = problem.matrix
    if isinstance(matrix, LinearMatrix):  # A feature's unit must not decide the outcome.
        scaling = fit_scaling(matrix.points, "standard", shifts_matter=False)
        assert scaling
        scaled_points = scaling.apply(matrix.points)
        matrix = LinearMatrix(scaled_points, matrix.embedding.kernel, matrix.compiled)
        problem = replace(problem, matrix=matrix)
        solver = replace(solver, name="auto", cache=RowCache(matrix, 0))
    radius = _radius(problem)
    margin_bound = radius
    for result in _rising_costs(problem, solver, _SEARCH_TOLERANCE, 1 / _MIN_MARGIN**2):
        certificate = result.certificate
        shortfalls = problem.shortfalls(result.scores, certificate.thresholds)
        if (shortfalls < 1 - _SEARCH_TOLERANCE).all():
            return
        if result.alpha.any():
            margin_bound = min(margin_bound, np.sqrt(certificate.squared_norm) / result.alpha.sum())
        if margin_bound < _MIN_MARGIN * radius:
            raise NotCertifiedError(
                f"the data are not separable with the {matrix.kernel.name} kernel. "
                f"{_REMEDY}, or try another kernel."
            )
        if not certificate.holds(_STALLED_TOLERANCE):
            break
    cause = "the time limit passed" if solver.monitor.expired else "the search ended"
    raise NotCertifiedError(
        f"the data may not be separable: there is no margin above {margin_bound / radius:.2g} of "
        f"their radius, and {cause} there. {_REMEDY}, or try another kernel or gamma."
    )


def _radius(problem: HingeProblem) -> float:
    return problem.matrix.radius(problem.row) or 1.0


def _rising_costs(
    problem: HingeProblem, solver: Solver, tolerance: float, highest_cost: float
) -> Iterator[Result]:
    """Yield solutions with ever greater finite costs in place of the infinite ones."""
    is_hard = np.isinf(problem.cost)
    unit = 1 / _radius(problem) ** 2
    start = None
    for cost in _COSTS:
        soft = replace(problem, cost=np.where(is_hard, cost * unit, problem.cost))
        result = solver.best_effort(soft, tolerance, start)
        yield result
        if cost >= highest_cost or solver.monitor.expired:
            return
        start = result.alpha
