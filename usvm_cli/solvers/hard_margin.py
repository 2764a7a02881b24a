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

_LEAST_MARGIN = 1e-6  # as a share of the data's radius; anything narrower counts as none
_TIGHT = 1e-7  # tells the rows on the margin from those just beyond it
_SEARCH_GAP, _STALLED = 1e-3, 0.01  # in looking for any margin at all
_COSTS = 100.0 ** np.arange(1, 13)  # in 1 / radius^2
_WAY_OUT = "Drop [[hard_margin]] to allow errors"


def solve_hard(problem: HingeProblem, solver: Solver, tolerance: float) -> Result:
    solver = replace(solver, cost_remedy="dropping [[hard_margin]]")
    labelled = problem.only(np.isinf(problem.cost))
    _refuse_equal_rows(labelled)
    _require_separable(labelled, solver)
    for result in _rising_costs(problem, solver, min(tolerance, _TIGHT), np.inf):
        certificate = assess(problem, result.alpha, result.scores)
        if certificate.holds(min(tolerance, _TIGHT * 10)) or not result.certificate.holds(_TIGHT):
            break
    if not certificate.holds(tolerance):
        raise solver.failure(certificate, tolerance)
    return replace(result, certificate=certificate)


def _refuse_equal_rows(problem: HingeProblem) -> None:
    points = problem.matrix.points
    digests = layout.row_digests(points, np.arange(points.shape[1]))[problem.row]
    for group in problem.groups:
        terms = np.arange(len(problem))[group]
        sides = terms[problem.sign[group] < 0], terms[problem.sign[group] > 0]
        _, below, above = np.intersect1d(digests[sides[0]], digests[sides[1]], return_indices=True)
        for pair in zip(sides[0][below], sides[1][above], strict=True):
            if np.array_equal(*layout.as_dense(points[problem.row[list(pair)]])):
                first, second = np.sort(problem.row[list(pair)]) + 1
                raise NotCertifiedError(
                    f"the data are not separable: rows {first} and {second} are the same point "
                    f"with different labels. {_WAY_OUT}."
                )


def _require_separable(problem: HingeProblem, solver: Solver) -> None:
    """Any feasible multipliers prove that the margin is at most |w| / sum(alpha)."""
    matrix = problem.matrix
    if isinstance(matrix, LinearMatrix):  # a feature's unit must not decide the answer
        scaling = fit_scaling(matrix.points, "standard", shifts_matter=False)
        assert scaling
        matrix = LinearMatrix(
            scaling.apply(matrix.points), matrix.embedding.kernel, matrix.compiled
        )
        problem = replace(problem, matrix=matrix)
        solver = replace(solver, name="auto", cache=RowCache(matrix, 0))
    bound = radius = _radius(problem)
    for result in _rising_costs(problem, solver, _SEARCH_GAP, 1 / _LEAST_MARGIN**2):
        certificate = result.certificate
        if (problem.shortfalls(result.scores, certificate.thresholds) < 1 - _SEARCH_GAP).all():
            return
        if result.alpha.any():
            bound = min(bound, np.sqrt(certificate.squared_norm) / result.alpha.sum())
        if bound < _LEAST_MARGIN * radius:
            raise NotCertifiedError(
                f"the data are not separable with the {matrix.kernel.name} kernel. "
                f"{_WAY_OUT}, or try another kernel."
            )
        if not certificate.holds(_STALLED):
            break
    cause = "the time limit passed" if solver.monitor.expired else "the search ended"
    raise NotCertifiedError(
        f"the data may not be separable: there is no margin above {bound / radius:.2g} of their "
        f"radius, and {cause} there. {_WAY_OUT}, or try another kernel or gamma."
    )


def _radius(problem: HingeProblem) -> float:
    return problem.matrix.radius(problem.row) or 1.0


def _rising_costs(
    problem: HingeProblem, solver: Solver, tolerance: float, highest: float
) -> Iterator[Result]:
    hard, unit, start = np.isinf(problem.cost), 1 / _radius(problem) ** 2, None
    for cost in _COSTS:
        soft = replace(problem, cost=np.where(hard, cost * unit, problem.cost))
        result = solver.best_effort(soft, tolerance, start)
        yield result
        if cost >= highest or solver.monitor.expired:
            return
        start = result.alpha
