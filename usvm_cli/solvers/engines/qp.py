"""The engine that hands the problem to a qpsolvers back end."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats
from usvm_cli.data import Points
from usvm_cli.data import points as layout
from usvm_cli.errors import EngineError, InputError
from usvm_cli.problem import HingeProblem, Solution
from usvm_cli.runtime import memory
from usvm_cli.solvers.engines import Task, backend
from usvm_cli.solvers.engines.finishing import balanced, polished

# The most terms in a dual, whose matrix is dense.
_MAX_DENSE_TERMS = 15_000

# The memory for each entry of the matrix, with its sparse copies and the back end's factors.
_BYTES_PER_ENTRY = 80

# This many entries are about a second's work. More go to a process that can be stopped.
_QUICK_ENTRIES = 700**2

# A multiplier this near a bound, relatively, is put on it. It is ten times the back ends' accuracy.
_AT_BOUND = 1e-5

# Up to this many terms, the dual is solved even where the primal would be smaller.
_ALWAYS_DUAL_TERMS = 100


def solve(task: Task, name: str) -> Iterator[Solution]:
    """Yield polished solutions of the dual, or of a linear problem's primal if that is smaller."""
    problem, monitor = task.problem, task.monitor
    count = len(problem)
    entries = count**2
    if problem.is_linear and count > _ALWAYS_DUAL_TERMS:
        nonzeros = problem.linear_matrix.embedding.row_lengths[problem.row].sum()
        entries = min(entries, 8 * (nonzeros + 3 * count))
    use_primal = entries < count**2
    _check_size(name, count, entries, use_primal)
    if use_primal:
        matrices = primal_matrices(problem, problem.matrix.points[problem.row])
    else:
        matrices, unit = _dual_matrices(problem)
    outcome = backend.call(name, matrices, entries > _QUICK_ENTRIES, monitor)
    if isinstance(outcome, str):
        raise EngineError(f"{name} gave no solution ({outcome})")
    variables, multipliers = outcome
    alpha = multipliers if use_primal else variables * unit
    if alpha is not None and len(alpha) >= count and np.isfinite(alpha).all():
        steps = polished(problem, _snapped(problem, alpha[:count]), monitor)
        # One step takes it from the back end's accuracy to rounding, so this one is a last resort.
        unpolished = next(steps)
        yield from steps
        yield unpolished


def _check_size(name: str, count: int, entries: float, use_primal: bool) -> None:
    """Refuse a problem that is too large for the memory, or for a dense matrix."""
    size = entries * _BYTES_PER_ENTRY
    purpose = f"[[solver={name}]] on {count:,} terms"
    remedy = "use [[solver=auto]]"
    memory.require(size, purpose, remedy)
    if not use_primal and count > _MAX_DENSE_TERMS:
        raise InputError(
            f"{purpose} would need a dense matrix and about {memory.format_bytes(size)} of memory; "
            f"the limit is {_MAX_DENSE_TERMS:,} terms, so {remedy}."
        )


def _dual_matrices(problem: HingeProblem) -> tuple[dict[str, Any], Floats]:
    """Return the dual in the variables alpha / unit, as qpsolvers takes it, and that unit.

    The unit is chosen so that a back end's absolute tolerances suit any cost.
    """
    gram = problem.matrix.block(problem.row, np.float64)
    if problem.matrix.hints.may_be_indefinite:  # A back end needs an objective that is convex.
        gram[np.diag_indices_from(gram)] -= 2 * min(np.linalg.eigvalsh(gram)[0], 0)
    typical_alpha = 30 / max(float(np.diag(gram).mean()), 1e-100)
    unit = np.minimum(problem.cost, max(typical_alpha, np.sqrt(typical_alpha * problem.cost.max())))
    signed_unit = problem.sign * unit / unit.max()
    gram *= signed_unit[:, None] * unit.max()
    gram *= signed_unit
    prefixes = signed_unit * (problem.threshold <= np.arange(problem.threshold_count)[:, None])
    matrices = {
        "P": gram,
        "q": -problem.target * signed_unit,
        "A": prefixes[-1:],
        "b": np.array([problem.total / unit.max()]),
        "lb": np.zeros(len(problem)),
        "ub": problem.cost / unit,
    }
    if len(prefixes) > 1:
        matrices["G"] = prefixes[:-1]
        matrices["h"] = np.zeros(len(prefixes) - 1)
    return matrices, unit


def primal_matrices(problem: HingeProblem, features: Points) -> dict[str, Any]:
    """Return the primal over (w, theta, slack variables), given each term's row of `features`.

    The first inequalities are the terms', so their multipliers are alpha.
    """
    count, width, groups = len(problem), features.shape[1], problem.threshold_count
    soft = np.flatnonzero(np.isfinite(problem.cost))
    signs = sparse.diags_array(problem.sign)
    membership = sparse.eye_array(groups, format="csr")[problem.threshold]
    slacks = sparse.eye_array(count, format="csc")[:, soft]
    order = sparse.eye_array(groups - 1, groups) - sparse.eye_array(groups - 1, groups, k=1)
    inequalities = sparse.block_array(
        [
            [-signs @ layout.as_sparse(features), signs @ membership, -slacks],
            [None, None, -sparse.eye_array(len(soft))],
            [None, order, None],
        ]
    )
    return {
        "P": sparse.diags_array(np.repeat([1.0, 0.0], [width, groups + len(soft)])),
        "q": np.concatenate([np.zeros(width), np.full(groups, -problem.total), problem.cost[soft]]),
        "G": inequalities,
        "h": np.concatenate([-problem.margin, np.zeros(len(soft) + groups - 1)]),
    }


def _snapped(problem: HingeProblem, alpha: Floats) -> Floats:
    """Return feasible multipliers, with those that are nearly on a bound put exactly on it.

    Back ends stop a little off the bounds, which would make every row a support vector.
    """
    alpha = np.clip(alpha, 0, problem.cost)
    near = _AT_BOUND * np.minimum(problem.cost, alpha.max())
    alpha = np.where(alpha < near, 0, np.where(problem.cost - alpha < near, problem.cost, alpha))
    return balanced(problem, alpha, problem.slack(alpha) < _AT_BOUND * alpha.sum())
