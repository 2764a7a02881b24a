"""From nearly right multipliers to feasible ones that sit exactly on their bounds."""

from collections.abc import Iterator

import numpy as np

from usvm_cli.arrays import Floats, Mask
from usvm_cli.problem import HingeProblem, Solution
from usvm_cli.problem.certificate import violations
from usvm_cli.runtime import Monitor
from usvm_cli.solvers.engines.block import Block

_MOST_STEPS, _MOST_FREE = 400, 2000  # beyond either, the working-set engine is quicker
_MOST_WORK = 2e10  # in cubes of the number of free terms


def balanced(problem: HingeProblem, alpha: Floats, apart: Mask | None = None) -> Floats:
    """Feasible multipliers near `alpha`, with no slack between the thresholds that are `apart`."""
    lower, upper = problem.bounds
    beta = np.clip(problem.sign * _netted(problem, alpha), lower, upper)
    prefix = np.minimum(np.cumsum(np.add.reduceat(beta, problem.edges[:-1])), 0)
    prefix[-1] = problem.total
    if apart is not None:
        prefix[:-1][apart] = 0
    for group, wanted in zip(problem.groups, np.diff(prefix, prepend=0), strict=True):
        part, low, high = beta[group], lower[group], upper[group]
        for stage in range(3):  # the free terms, then the other support vectors, then any term
            missing = wanted - part.sum()
            room = high - part if missing > 0 else part - low
            if stage == 0:
                room = np.minimum(high - part, part - low)
            elif stage == 1:
                room = room * (part != 0)
            total = room.sum()
            if total > 0:
                part += room * np.clip(missing / total, -1, 1)
            if total >= abs(missing):
                break
    return np.abs(np.clip(beta, lower, upper))


def _netted(problem: HingeProblem, alpha: Floats) -> Floats:
    """What a row's two walls of a tube have in common cancels in w, and only lowers the dual."""
    walls, positive = problem.walls, problem.sign > 0
    if not walls.any():
        return alpha
    sides = [np.bincount(problem.row, alpha * (walls & side)) for side in (positive, ~positive)]
    return alpha - np.minimum(*sides)[problem.row] * walls


def polished(problem: HingeProblem, alpha: Floats, monitor: Monitor) -> Iterator[Solution]:
    """Yield `alpha`, then refine it by an active-set method for as long as that moves it.

    This costs little when `alpha` has nearly the right terms on their bounds.
    """
    lower, upper = problem.bounds
    slack, work = problem.slack(alpha), 0.0
    for _step in range(_MOST_STEPS):
        yield Solution(alpha)
        beta, gradient = problem.sign * alpha, problem.target - problem.scores(alpha)
        rise, _ = violations(gradient, beta, lower, upper, problem.edges, slack)
        riser = int(rise.argmax())
        reach = problem.threshold[riser]
        while reach < len(slack) and slack[reach] > 0:
            reach += 1
        faller = int(np.where(beta > lower, gradient, np.inf)[: problem.edges[reach + 1]].argmin())
        terms = np.union1d(np.flatnonzero((beta > lower) & (beta < upper)), [riser, faller])
        work += len(terms) ** 3
        if not rise[riser] > 0 or len(terms) > _MOST_FREE or work > _MOST_WORK or monitor.expired:
            return
        gram = problem.matrix.block(problem.row[terms], np.float64)
        block = Block.of(problem, terms, gram, (gradient, beta, slack))
        joined = slack > 0
        joined[problem.threshold[faller] : problem.threshold[riser]] = True
        # The pair alone always gains; with the free terms, it may be pinned at once.
        block.advance(np.searchsorted(terms, np.union1d([riser], [faller])), joined)
        block.take_newton_steps()
        if np.array_equal(block.beta, beta[terms]):
            return
        beta[terms] = block.beta
        alpha = np.abs(beta)
