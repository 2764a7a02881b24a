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

MOST_DENSE_TERMS = 15_000
_BYTES_AN_ENTRY = 80  # the matrix, its sparse copies and the back end's factors
_QUICK_ENTRIES = 700**2  # about a second's work; more goes to a process that can be stopped
_AT_BOUND = 1e-5  # ten times the back ends' accuracy


def solve(task: Task, name: str) -> Iterator[Solution]:
    """The dual, or for the linear kernel the primal when that is the smaller."""
    problem, monitor = task.problem, task.monitor
    count, matrix = len(problem), problem.matrix
    entries = count**2
    if problem.is_linear and count > 100:
        nonzeros = problem.linear_matrix.embedding.row_lengths[problem.row].sum()
        entries = min(entries, 8 * (nonzeros + 3 * count))
    use_primal = entries < count**2
    _check_size(name, count, entries, use_primal)
    if use_primal:
        matrices = primal_matrices(problem, matrix.points[problem.row])
    else:
        matrices, unit = _dual_matrices(problem)
    answer = backend.call(name, matrices, entries > _QUICK_ENTRIES, monitor)
    if isinstance(answer, str):
        raise EngineError(f"{name} gave no answer ({answer})")
    variables, multipliers = answer
    found = multipliers if use_primal else variables * unit
    if found is not None and len(found) >= count and np.isfinite(found).all():
        steps = polished(problem, _snapped(problem, found[:count]), monitor)
        unpolished = next(steps)  # one step takes it from the back end's accuracy to rounding
        yield from steps
        yield unpolished


def _check_size(name: str, count: int, entries: float, use_primal: bool) -> None:
    size, way_out = entries * _BYTES_AN_ENTRY, "use [[solver=auto]]"
    purpose = f"[[solver={name}]] on {count:,} terms"
    memory.require(size, purpose, way_out)
    if not use_primal and count > MOST_DENSE_TERMS:
        raise InputError(
            f"{purpose} would need a dense matrix and about {memory.spell(size)} of memory; "
            f"the limit is {MOST_DENSE_TERMS:,} terms, so {way_out}."
        )


def _dual_matrices(problem: HingeProblem) -> tuple[dict[str, Any], Floats]:
    """The dual in alpha / unit, so that a back end's absolute tolerances suit any cost."""
    gram = problem.matrix.block(problem.row, np.float64)
    if problem.matrix.hints.may_be_indefinite:  # rounding may have left it not quite convex
        gram[np.diag_indices_from(gram)] -= 2 * min(np.linalg.eigvalsh(gram)[0], 0)
    typical = 30 / max(float(np.diag(gram).mean()), 1e-100)
    unit = np.minimum(problem.cost, max(typical, np.sqrt(typical * problem.cost.max())))
    signed = problem.sign * unit / unit.max()
    gram *= signed[:, None] * unit.max()
    gram *= signed
    prefixes = signed * (problem.threshold <= np.arange(problem.threshold_count)[:, None])
    matrices = {"P": gram, "q": -problem.target * signed, "A": prefixes[-1:]}
    matrices["b"] = np.array([problem.total / unit.max()])
    matrices |= {"lb": np.zeros(len(problem)), "ub": problem.cost / unit}
    if len(prefixes) > 1:
        matrices |= {"G": prefixes[:-1], "h": np.zeros(len(prefixes) - 1)}
    return matrices, unit


def primal_matrices(problem: HingeProblem, features: Points) -> dict[str, Any]:
    """The primal over (w, theta, slack variables), given one row of `features` a term.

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
    """Back ends stop a little off the bounds, which would make every row a support vector."""
    alpha = np.clip(alpha, 0, problem.cost)
    near = _AT_BOUND * np.minimum(problem.cost, alpha.max())
    alpha = np.where(alpha < near, 0, np.where(problem.cost - alpha < near, problem.cost, alpha))
    return balanced(problem, alpha, problem.slack(alpha) < _AT_BOUND * alpha.sum())
