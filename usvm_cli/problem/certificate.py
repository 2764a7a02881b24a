"""How good a set of multipliers is, whichever engine found it."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.problem.hinge import DOUBT_A_GAP, ZERO, Goal, HingeProblem, Solution, w_doubt_limit
from usvm_cli.problem.thresholds import optimal_intervals

_FEW_SUPPORT_VECTORS = 2000  # computing all their scores again costs next to nothing
_NEAR_MISS = 1.05  # of a score's error; the first pass takes these in, lest the thresholds move
_OBJECTIVE_ERROR = 1e-6  # relative; what the other rough scores may be expected to leave


@dataclass(frozen=True, slots=True, eq=False)
class Certificate:
    """For feasible multipliers, |w - w*|^2 <= 2 * (primal - dual)."""

    thresholds: Floats
    lowest: Floats  # each threshold is optimal from here ...
    highest: Floats  # ... to here
    squared_norm: float  # of w
    primal: float
    dual: float
    kkt_violation: float
    infeasibility: float = 0.0  # as a share of the multipliers' sum
    hard_shortfall: float = 0.0  # the most that a term of infinite cost is inside its margin

    @property
    def gap(self) -> float:
        if not (0 < self.primal < np.inf and np.isfinite(self.dual)):
            return np.inf
        # Only rounding puts the dual above the primal, and then that is the measure of the doubt.
        return abs(self.primal - self.dual) / self.primal

    @property
    def bias_intervals(self) -> list[list[float]]:
        """Those of b = -theta."""
        return (0.0 - np.column_stack([self.highest, self.lowest])).tolist()

    @property
    def w_doubt(self) -> float:
        """What the relative gap can hide, when most of the objective is a constant.

        It is the lesser of two bounds: on |w - w*| / |w|, and on how far the margins would
        have to move for w to be exactly optimal. The second serves where w* is 0.
        """
        gap = abs(self.primal - self.dual) + 1e-15 * self.primal
        bound = 2 * gap / self.squared_norm if self.squared_norm else np.inf
        return min(self.kkt_violation, bound**0.5)

    @property
    def distance(self) -> float:
        """The least tolerance at which it holds."""
        if not self.infeasibility <= ZERO:
            return np.inf
        doubt = 0.0 if self.w_doubt <= w_doubt_limit(0) else self.w_doubt / DOUBT_A_GAP
        return max(self.gap, self.hard_shortfall, doubt)

    def holds(self, tolerance: float) -> bool:
        return self.distance <= tolerance

    def meets(self, goal: Goal) -> bool:
        near = self.kkt_violation <= goal.violation and self.holds(goal.gap)
        return near and self.w_doubt <= goal.w_doubt

    def shifted(self, offset: float) -> Self:
        """For scores that are all greater by `offset`."""
        names = ("thresholds", "lowest", "highest")
        return replace(self, **{name: getattr(self, name) + offset for name in names})


def totals(certificates: list[Certificate]) -> dict[str, float | None]:
    """Over several machines, objectives add up and the worst gap and violation count."""
    joins: dict[str, Any] = {"primal": sum, "dual": sum, "gap": max, "kkt_violation": max}
    return {
        name: float(join(getattr(one, name) for one in certificates)) if certificates else None
        for name, join in joins.items()
    }


def certify(problem: HingeProblem, solution: Solution) -> tuple[Certificate, Floats]:
    """Judge a solution in float64; also return the scores that it was judged on.

    A term at a bound and on the right side of its kink adds exactly 0 to the gap, whatever its
    score. So of an engine's rough scores, only those that its error leaves in doubt are computed
    again.
    """
    alpha = solution.alpha
    if solution.bounded_scores is None:
        scores = problem.scores(alpha)
        return assess(problem, alpha, scores), scores
    scores, error = solution.bounded_scores()
    theta, weights = np.mean(optimal_intervals(problem, scores), axis=0), problem.weights(alpha)
    certificate = None
    rough, first_error = scores.copy(), error.copy()
    # The objectives rest on every support vector's score, so a few are all computed again.
    all_support, leeway = np.count_nonzero(alpha) <= _FEW_SUPPORT_VECTORS, _NEAR_MISS
    while True:
        shortfall = problem.shortfalls(scores, theta)
        at_cost = (alpha == problem.cost) & (not all_support)
        clear = np.where(alpha == 0, -shortfall, np.where(at_cost, shortfall, 0))
        doubtful = np.flatnonzero((clear < leeway * error) & (error > 0))
        if not len(doubtful):
            return certificate or assess(problem, alpha, scores), scores
        scores[doubtful], error[doubtful] = problem.space.scores(weights, problem.row[doubtful]), 0
        certificate = assess(problem, alpha, scores)
        theta, leeway = certificate.thresholds, 1.0
        seen = np.abs(scores - rough)[error < first_error].mean()
        all_support |= (
            3 * seen * np.linalg.norm(alpha[error > 0]) > _OBJECTIVE_ERROR * certificate.primal
        )


def assess(
    problem: HingeProblem, alpha: Floats, scores: Floats, thresholds: Floats | None = None
) -> Certificate:
    """Judge multipliers, given their scores, at `thresholds` or else at the best ones."""
    lowest, highest = optimal_intervals(problem, scores)
    theta = (lowest + highest) / 2 if thresholds is None else thresholds
    beta = problem.sign * alpha
    # Measured from the thresholds, the scores are small however large an offset they share.
    sums = np.add.reduceat(beta, problem.edges[:-1])
    shortfall = problem.shortfalls(scores, theta)
    linear_part = float(problem.margin @ alpha)
    squared_norm = max(linear_part - float(alpha @ shortfall) + float(sums @ theta), 0.0)
    primal, hard_shortfall = primal_objective(problem, shortfall, squared_norm)
    prefix = problem.prefix_sums(alpha)
    outside = max(-alpha.min(), (alpha - problem.cost).max(), abs(prefix[-1]), prefix.max())
    rise, _ = violations(
        problem.target - scores, beta, *problem.bounds, problem.edges, -prefix[:-1]
    )
    objectives = primal if (np.diff(theta) >= 0).all() else np.inf, linear_part - squared_norm / 2
    infeasibility = float(outside / np.abs(alpha).sum()) if outside else 0.0
    faults = max(float(rise.max()), 0.0), infeasibility, hard_shortfall
    return Certificate(theta, lowest, highest, squared_norm, *objectives, *faults)


def primal_objective(
    problem: HingeProblem, shortfall: Floats, squared_norm: float
) -> tuple[float, float]:
    """The objective, and the largest shortfall of a term of infinite cost."""
    if np.isfinite(problem.cost.max()):
        return squared_norm / 2 + float(problem.cost @ np.maximum(shortfall, 0)), 0.0
    # Dividing w and theta by the least margin meets every hard constraint.
    hard = np.isinf(problem.cost)
    reached = problem.margin - shortfall
    least = float(reached[hard].min())
    if not least > 0:
        return np.inf, 1 - least
    loss = problem.cost[~hard] @ np.maximum(problem.margin - reached / least, 0)[~hard]
    return squared_norm / least**2 / 2 + float(loss), max(1 - least, 0.0)


def violations(
    gradient: Floats, beta: Floats, lower: Floats, upper: Floats, edges: Ints, slack: Floats
) -> tuple[Floats, Floats]:
    """How much each term would gain by rising, and by falling, against its best partner.

    The greatest of these is the KKT violation. The gradient is target - score. Thresholds joined
    by slack form a run, and a term may rise against a term of its own run or of an earlier one.
    """
    rising = np.where(beta < upper, gradient, -np.inf)
    falling = np.where(beta > lower, gradient, np.inf)
    if len(slack) == 0:
        return rising - falling.min(), rising.max() - falling
    groups = [slice(*ends) for ends in pairwise(edges.tolist())]
    floor = np.minimum.accumulate([falling[group].min(initial=np.inf) for group in groups])
    ceiling = np.maximum.accumulate([rising[group].max(initial=-np.inf) for group in groups[::-1]])
    run, counts = np.concatenate([[0], np.cumsum(slack <= 0)]), np.diff(edges)
    first, last = np.searchsorted(run, run), np.searchsorted(run, run, side="right") - 1
    floor, ceiling = np.repeat(floor[last], counts), np.repeat(ceiling[::-1][first], counts)
    return rising - floor, ceiling - falling
