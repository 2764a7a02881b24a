"""A second opinion on a small problem: its primal, solved by a general QP solver."""

from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.problem import HingeProblem, primal_objective
from usvm_cli.runtime import Monitor
from usvm_cli.solvers.engines import backend
from usvm_cli.solvers.engines.qp import primal_matrices

# The second opinion is skipped if all the machines' constraint matrices have more entries.
MOST_ENTRIES = 250_000

# The fixed work for each term of a linear problem, counted as so many entries.
_ENTRIES_PER_TERM = 10

# The fixed work for each machine, counted as so many entries.
_ENTRIES_PER_MACHINE = 1000


class PrimalCheck(NamedTuple):
    """What a general QP solver made of one machine's primal."""

    solver: str
    objective: float  # at the point that the solver returned; infinite if it returned none
    distance: float  # between its w and the model's


def is_small(problem: HingeProblem, machine_count: int) -> bool:
    """Return whether so many problems like this one are within reach of a general QP solver."""
    if problem.is_linear:
        row_lengths = problem.linear_matrix.embedding.row_lengths[problem.row]
        entries = (row_lengths + _ENTRIES_PER_TERM).sum()
    else:
        entries = len(problem) * len(problem.points)
    return bool(machine_count * (entries + _ENTRIES_PER_MACHINE) <= MOST_ENTRIES)


def solve_primal(problem: HingeProblem, alpha: Floats, monitor: Monitor) -> PrimalCheck:
    """Solve the primal, and measure how far its w is from that of the multipliers `alpha`."""
    solver = next((name for name in ("clarabel", "piqp") if name in backend.installed()), "osqp")
    problem = problem.made_linear()
    points = problem.matrix.points[problem.row]
    result = backend.call(solver, primal_matrices(problem, points), False, monitor)
    if isinstance(result, str) or not np.isfinite(np.array(result[0], dtype=float)).all():
        return PrimalCheck(solver, np.inf, np.inf)
    variables = result[0]
    width = points.shape[1]
    w = variables[:width]
    thresholds = np.sort(variables[width : width + problem.threshold_count])
    shortfalls = problem.shortfalls(points @ w, thresholds)
    objective, _ = primal_objective(problem, shortfalls, thresholds, float(w @ w))
    distance = float(np.linalg.norm(w - (problem.sign * alpha) @ points))
    return PrimalCheck(solver, objective, distance)
