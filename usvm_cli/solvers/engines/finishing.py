"""From nearly right multipliers to feasible ones that sit exactly on their bounds."""

from collections.abc import Iterator

import numpy as np

from usvm_cli.arrays import Floats, Mask
from usvm_cli.problem import HingeProblem, Solution
from usvm_cli.problem.certificate import violations
from usvm_cli.runtime import Monitor
from usvm_cli.solvers.engines.block import Block

# The most steps of polishing. Beyond it, the working-set engine is quicker.
_MAX_STEPS = 400

# The most free terms in a step, for the same reason.
_MAX_FREE_TERMS = 2000

# The most work in all the steps, as the sum of the cubes of their numbers of free terms.
_MAX_WORK = 2e10


def balanced(problem: HingeProblem, alpha: Floats, apart: Mask | None = None) -> Floats:
    """Return feasible multipliers near `alpha`, with no slack between thresholds that are `apart`.

    `apart` has an entry for each pair of neighbouring thresholds.
    """
    lower, upper = problem.bounds
    beta = np.clip(problem.sign * _cancel_walls(problem, alpha), lower, upper)
    prefix_sums = np.minimum(np.cumsum(np.add.reduceat(beta, problem.edges[:-1])), 0)
    prefix_sums[-1] = problem.total
    if apart is not None:
        prefix_sums[:-1][apart] = 0
    for group, wanted_sum in zip(problem.groups, np.diff(prefix_sums, prepend=0), strict=True):
        _move_to_sum(beta[group], lower[group], upper[group], wanted_sum)
    return np.abs(np.clip(beta, lower, upper))


def _move_to_sum(beta: Floats, lower: Floats, upper: Floats, wanted_sum: float) -> None:
    """Move `beta` in place to the wanted sum, taking as few terms off their bounds as it can."""
    for movers in ("free terms", "support vectors", "all terms"):
        missing = wanted_sum - beta.sum()
        if movers == "free terms":
            room = np.minimum(upper - beta, beta - lower)
        else:
            room = upper - beta if missing > 0 else beta - lower
        if movers == "support vectors":
            room = room * (beta != 0)
        total_room = room.sum()
        if total_room > 0:
            beta += room * np.clip(missing / total_room, -1, 1)
        if total_room >= abs(missing):
            return


def _cancel_walls(problem: HingeProblem, alpha: Floats) -> Floats:
    """Subtract what a row's two walls of a tube have in common, which only lowers the dual."""
    walls, positive = problem.is_universum_term, problem.sign > 0
    if not walls.any():
        return alpha
    on_positive_wall = np.bincount(problem.row, alpha * (walls & positive))
    on_negative_wall = np.bincount(problem.row, alpha * (walls & ~positive))
    return alpha - np.minimum(on_positive_wall, on_negative_wall)[problem.row] * walls


def polished(problem: HingeProblem, alpha: Floats, monitor: Monitor) -> Iterator[Solution]:
    """Yield `alpha`, then refine it by an active-set method for as long as that moves it.

    Each step solves for the free terms and the pair that most violates the KKT conditions. This
    costs little when `alpha` has nearly the right terms on their bounds.
    """
    lower, upper = problem.bounds
    slack = problem.slack(alpha)
    work = 0.0
    for _step in range(_MAX_STEPS):
        yield Solution(alpha)
        beta = problem.sign * alpha
        gradient = problem.target - problem.scores(alpha)
        rise, _ = violations(gradient, beta, lower, upper, problem.edges, slack)
        riser = int(rise.argmax())
        faller = _best_partner(problem, riser, np.where(beta > lower, gradient, np.inf), slack)
        terms = np.union1d(np.flatnonzero((beta > lower) & (beta < upper)), [riser, faller])
        work += len(terms) ** 3
        is_too_costly = len(terms) > _MAX_FREE_TERMS or work > _MAX_WORK
        if not rise[riser] > 0 or is_too_costly or monitor.expired:
            return
        gram = problem.matrix.block(problem.row[terms], np.float64)
        block = Block.of(problem, terms, gram, (gradient, beta, slack))
        joined = slack > 0
        joined[problem.threshold[faller] : problem.threshold[riser]] = True
        # The pair alone always gains, whereas with the free terms it may be pinned at once.
        block.advance(np.searchsorted(terms, np.union1d([riser], [faller])), joined)
        block.take_newton_steps()
        if np.array_equal(block.beta, beta[terms]):
            return
        beta[terms] = block.beta
        alpha = np.abs(beta)


def _best_partner(problem: HingeProblem, riser: int, gradient: Floats, slack: Floats) -> int:
    """Return the term of least gradient in the riser's run of thresholds or in an earlier one."""
    last_of_run = problem.threshold[riser]
    while last_of_run < len(slack) and slack[last_of_run] > 0:
        last_of_run += 1
    return int(gradient[: problem.edges[last_of_run + 1]].argmin())
