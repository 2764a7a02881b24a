"""A second opinion on a small problem: its primal, solved by a general QP solver."""

from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.problem import HingeProblem, primal_objective
from usvm_cli.runtime import Monitor
from usvm_cli.solvers.engines import backend
from usvm_cli.solvers.engines.qp import primal_matrices

MOST_ENTRIES = 250_000  # of the constraint matrices, over all machines


class PrimalCheck(NamedTuple):
    solver: str
    objective: float  # at the point that the solver returned; infinite if it returned none
    distance: float  # between its w and the model's


def is_small(problem: HingeProblem, machine_count: int) -> bool:
    if problem.is_linear:
        entries = (problem.linear_matrix.embedding.row_lengths[problem.row] + 10).sum()
    else:
        entries = len(problem) * len(problem.points)
    return bool(machine_count * (entries + 1000) <= MOST_ENTRIES)


def solve_primal(problem: HingeProblem, alpha: Floats, monitor: Monitor) -> PrimalCheck:
    name = next((name for name in ("clarabel", "piqp") if name in backend.installed()), "osqp")
    problem = problem.made_linear()
    features = problem.matrix.points[problem.row]
    answer = backend.call(name, primal_matrices(problem, features), False, monitor)
    if isinstance(answer, str) or not np.isfinite(np.array(answer[0], dtype=float)).all():
        return PrimalCheck(name, np.inf, np.inf)
    width = features.shape[1]
    w, theta = answer[0][:width], np.sort(answer[0][width : width + problem.threshold_count])
    objective, _ = primal_objective(
        problem, problem.shortfalls(features @ w, theta), theta, float(w @ w)
    )
    return PrimalCheck(
        name, objective, float(np.linalg.norm(w - (problem.sign * alpha) @ features))
    )
