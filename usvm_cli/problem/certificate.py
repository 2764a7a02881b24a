"""How good a set of multipliers is, whichever engine found it."""

from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints, fields_of
from usvm_cli.kernels import ROUNDING_SAFETY
from usvm_cli.problem.hinge import (
    W_ERROR_PER_GAP,
    ZERO,
    Goal,
    HingeProblem,
    Solution,
    w_error_limit,
)
from usvm_cli.problem.thresholds import optimal_intervals

# Up to this many support vectors, computing all their scores again costs next to nothing.
_FEW_SUPPORT_VECTORS = 2000

# The error of approximate scores is measured on the free terms and on this many from all over.
_ERROR_SAMPLE = 64

# The relative error that the remaining approximate scores may be expected to leave in an objective.
_OBJECTIVE_ERROR = 1e-6

# A float for one problem, or an array with one entry for each problem of a batch.
Value = Any


class Certificate(NamedTuple):
    """Evidence of how near the optimum some multipliers are.

    For feasible multipliers, |w - w*|^2 <= 2 * (primal - dual).
    """

    thresholds: Floats
    lowest: Floats  # the least optimal value of each threshold
    highest: Floats  # the greatest optimal value of each threshold
    squared_norm: Value  # |w|^2
    primal: Value
    dual: Value
    kkt_violation: Value
    infeasibility: Value = 0.0  # as a fraction of the multipliers' sum
    hard_shortfall: Value = 0.0  # the most that a term of infinite cost is inside its margin

    @classmethod
    def batch(cls, certificates: list[Self]) -> Self:
        """Join several certificates into one whose fields have an entry for each."""
        return cls(*map(np.array, fields_of(certificates)))

    @property
    def size(self) -> Value:
        """The magnitude of the optimal objective, which for one class is below 0."""
        return np.where(self.primal > 0, self.primal, -self.dual)

    @property
    def gap(self) -> Value:
        """The relative duality gap."""
        # Only rounding puts the dual above the primal, and then the excess measures the error.
        gap = abs(self.primal - self.dual)
        return _as_value(np.where(gap == 0, 0.0, _ratio(gap, self.size)))

    @property
    def bias_intervals(self) -> list[list[float]]:
        """The optimal interval of each bias b = -theta."""
        return (0.0 - np.column_stack([self.highest, self.lowest])).tolist()

    @property
    def w_error_bound(self) -> Value:
        """The error of w that the relative gap can hide, when most of the objective is a constant.

        It is the lesser of two bounds: on |w - w*| / |w|, and on how far the margins would
        have to move for w to be exactly optimal. The second serves where w* is 0.
        """
        gap = abs(self.primal - self.dual) + 1e-15 * self.size
        return _as_value(np.minimum(self.kkt_violation, _ratio(2 * gap, self.squared_norm) ** 0.5))

    @property
    def distance(self) -> Value:
        """The least tolerance at which the certificate holds, or infinity if there is none."""
        w_error = self.w_error_bound
        needed_for_w = np.where(w_error <= w_error_limit(0), 0.0, w_error / W_ERROR_PER_GAP)
        worst = np.maximum(np.maximum(self.gap, self.hard_shortfall), needed_for_w)
        return _as_value(np.where((self.infeasibility <= ZERO) & (worst >= 0), worst, np.inf))

    def holds(self, tolerance: float) -> Value:
        """Say whether the multipliers are feasible and optimal to within the tolerance."""
        return self.distance <= tolerance

    def meets(self, goal: Goal) -> Value:
        """Say whether an engine has reached its goal, which asks for more than `holds`."""
        is_near = (self.kkt_violation <= goal.violation) & self.holds(goal.gap)
        return is_near & (self.w_error_bound <= goal.w_error_bound)

    def shifted(self, offset: Value) -> Self:
        """Return the certificate for scores that are all greater by `offset`."""
        return self._replace(
            thresholds=self.thresholds + offset,
            lowest=self.lowest + offset,
            highest=self.highest + offset,
        )

    def scaled(self, unit: float) -> Self:
        """Return the certificate for margins, costs and multipliers `unit` times as large."""
        return self._replace(
            thresholds=self.thresholds * unit,
            lowest=self.lowest * unit,
            highest=self.highest * unit,
            kkt_violation=self.kkt_violation * unit,
            squared_norm=self.squared_norm * unit**2,
            primal=self.primal * unit**2,
            dual=self.dual * unit**2,
        )


def _ratio(numerator: Value, denominator: Value) -> Value:
    """Divide, and return infinity where the ratio is negative or undefined."""
    with np.errstate(all="ignore"):
        ratio = np.divide(numerator, denominator)
    return _as_value(np.where(ratio >= 0, ratio, np.inf))


def _as_value(array: Value) -> Value:
    """Turn an array of no dimensions into a float, and leave a batch's array as it is."""
    return array if array.ndim else float(array)


def totals(batch: Certificate | None) -> dict[str, float | None]:
    """Summarise several machines: objectives add up, and the worst gap and violation count."""
    reducers: Any = {"primal": np.sum, "dual": np.sum, "gap": np.max, "kkt_violation": np.max}
    if batch is None:
        return dict.fromkeys(reducers)
    return {name: float(reduce(getattr(batch, name))) for name, reduce in reducers.items()}


def certify(problem: HingeProblem, solution: Solution) -> tuple[Certificate, Floats]:
    """Judge a solution in float64, and return its certificate and the scores that this rests on.

    A term at a bound and on the right side of its kink adds exactly 0 to the gap, whatever its
    score. So of an engine's approximate scores, only those that their error leaves uncertain are
    computed again. The ones computed so far show how large that error is.
    """
    alpha, approximate = solution.alpha, solution.approximate_scores
    if approximate is None or problem.matrix.hints.has_fast_exact_matvec:
        scores = problem.scores(alpha)
        return assess(problem, alpha, scores), scores
    weights = problem.weights(alpha)
    sizes = problem.matrix.sizes[problem.row]
    scores = approximate.copy()
    is_exact = np.zeros(len(alpha), dtype=bool)
    uncertain = alpha != 0
    # The objectives rest on every support vector's score, so a few are all computed again.
    if np.count_nonzero(alpha) > _FEW_SUPPORT_VECTORS:
        uncertain &= alpha != problem.cost
    uncertain[:: max(len(alpha) // _ERROR_SAMPLE, 1)] = True
    uncertain[sizes.argmax()] = True
    while True:
        scores[uncertain] = problem.matrix.exact_matvec(weights, problem.row[uncertain])
        is_exact |= uncertain
        certificate = assess(problem, alpha, scores)
        errors = np.abs(scores - approximate)[is_exact]
        shortfall = problem.shortfalls(scores, certificate.thresholds)
        objective_error = 3 * errors.mean() * np.linalg.norm(alpha[~is_exact])
        trusts_support = objective_error <= _OBJECTIVE_ERROR * certificate.size
        # This is how far each term lies on the right side of its kink.
        clearance = np.where(alpha == 0, -shortfall, shortfall if trusts_support else 0.0)
        worst_error = (errors / (sizes[is_exact] + 1e-300)).max()
        uncertain = ~is_exact & ~(clearance > ROUNDING_SAFETY * worst_error * sizes)
        if not uncertain.any():
            return certificate, scores


def assess(
    problem: HingeProblem, alpha: Floats, scores: Floats, thresholds: Floats | None = None
) -> Certificate:
    """Judge multipliers, given their scores, at `thresholds` or else at the best ones."""
    lowest, highest = optimal_intervals(problem, scores)
    if problem.total:
        leeway = _one_class_leeway(problem, alpha, scores, (lowest + highest) / 2)
        lowest, highest = lowest - leeway, highest - leeway
    theta = (lowest + highest) / 2 if thresholds is None else thresholds
    beta = problem.sign * alpha

    # Measured from the thresholds, the scores are small however large an offset they share.
    group_sums = np.add.reduceat(beta, problem.edges[:-1], -1)
    shortfall = problem.shortfalls(scores, theta)
    if not alpha.any():  # Against an optimum of 0, any rounding would be the whole gap.
        shortfall -= ZERO
    linear_part = np.vecdot(problem.margin, alpha)
    squared_norm = linear_part - np.vecdot(alpha, shortfall) + np.vecdot(group_sums, theta)
    squared_norm = np.maximum(squared_norm, 0)
    primal, hard_shortfall = primal_objective(problem, shortfall, theta, squared_norm)
    is_ordered = (theta[..., 1:] >= theta[..., :-1]).all(-1)

    prefix_sums = problem.prefix_sums(alpha)
    gradient, slack = problem.target - scores, -prefix_sums[..., :-1]
    lower, upper = problem.bounds
    rise, _ = violations(gradient, beta, lower, upper, problem.edges, slack)
    return Certificate(
        thresholds=theta,
        lowest=lowest,
        highest=highest,
        squared_norm=_as_value(squared_norm),
        primal=_as_value(np.where(is_ordered, primal, np.inf)),
        dual=_as_value(linear_part - squared_norm / 2),
        kkt_violation=_as_value(rise.max(-1, initial=0)),
        infeasibility=_infeasibility(problem, alpha, prefix_sums),
        hard_shortfall=hard_shortfall,
    )


def _infeasibility(problem: HingeProblem, alpha: Floats, prefix_sums: Floats) -> Value:
    """Return the worst violation of the dual's constraints, over the multipliers' sum."""
    beyond_bounds = np.maximum(-alpha, alpha - problem.cost)
    worst = np.concatenate([beyond_bounds, prefix_sums, -prefix_sums[..., -1:]], -1).max(-1)
    return _as_value(np.where(worst == 0, 0.0, _ratio(worst, np.abs(alpha).sum(-1))))


def _one_class_leeway(
    problem: HingeProblem, alpha: Floats, scores: Floats, theta: Floats
) -> Floats:
    """Return how far to lower one class's threshold, so that the rows on it are all inside."""
    is_inside = alpha < (1 - 1e-6) * problem.cost
    least_inside = np.where(is_inside, scores, np.inf).min(-1, keepdims=True)
    most_leeway = np.minimum(1e-3, 1e-4 * abs(theta))
    return np.clip(theta - least_inside, 0, most_leeway) + 1e-11 * abs(theta)


def primal_objective(
    problem: HingeProblem, shortfall: Floats, theta: Floats, squared_norm: Value
) -> tuple[Value, float]:
    """Return the primal objective, and the largest shortfall of a term of infinite cost."""
    if np.isfinite(problem.cost.max()):
        objective = squared_norm / 2 + np.vecdot(problem.cost, np.maximum(shortfall, 0))
        if problem.total:
            objective = objective - problem.total * theta[..., 0]
        return _as_value(objective), 0.0
    # Dividing w and theta by the least margin meets every hard constraint.
    hard = np.isinf(problem.cost)
    reached = problem.margin - shortfall
    least_margin = float(reached[hard].min())
    if not least_margin > 0:
        return np.inf, 1 - least_margin
    loss = problem.cost[~hard] @ np.maximum(problem.margin - reached / least_margin, 0)[~hard]
    return squared_norm / least_margin**2 / 2 + float(loss), max(1 - least_margin, 0.0)


def violations(
    gradient: Floats, beta: Floats, lower: Floats, upper: Floats, edges: Ints, slack: Floats
) -> tuple[Floats, Floats]:
    """Return how much each term would gain by rising, and by falling, against its best partner.

    The greatest of these is the KKT violation. The gradient is target - score. Thresholds joined
    by slack form a run, and a term may rise against a term of its own run or of an earlier one.
    """
    rising = np.where(beta < upper, gradient, -np.inf)
    falling = np.where(beta > lower, gradient, np.inf)
    if len(edges) == 2:
        return rising - falling.min(-1, keepdims=True), rising.max(-1, keepdims=True) - falling
    groups = [slice(start, stop) for start, stop in pairwise(edges.tolist())]
    floor = np.minimum.accumulate([falling[group].min(initial=np.inf) for group in groups])
    ceiling = np.maximum.accumulate([rising[group].max(initial=-np.inf) for group in groups[::-1]])
    run = np.concatenate([[0], np.cumsum(slack <= 0)])
    first_of_run = np.searchsorted(run, run)
    last_of_run = np.searchsorted(run, run, side="right") - 1
    counts = np.diff(edges)
    floor = np.repeat(floor[last_of_run], counts)
    ceiling = np.repeat(ceiling[::-1][first_of_run], counts)
    return rising - floor, ceiling - falling
