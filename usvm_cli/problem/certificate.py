"""How good a set of multipliers is, whichever engine found it."""

from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints, fields_of
from usvm_cli.kernels import ROUNDING_SAFETY
from usvm_cli.problem.hinge import DOUBT_A_GAP, ZERO, Goal, HingeProblem, Solution, w_doubt_limit
from usvm_cli.problem.thresholds import optimal_intervals

_FEW_SUPPORT_VECTORS = 2000  # computing all their scores again costs next to nothing
_SAMPLE = 64  # terms from all over, whose errors are measured beside the free terms'
_OBJECTIVE_ERROR = 1e-6  # relative; what the other rough scores may be expected to leave


Figure = Any  # a float; for a stack of problems, an array with one a line


class Certificate(NamedTuple):
    """For feasible multipliers, |w - w*|^2 <= 2 * (primal - dual)."""

    thresholds: Floats
    lowest: Floats  # each threshold is optimal from here ...
    highest: Floats  # ... to here
    squared_norm: Figure  # of w
    primal: Figure
    dual: Figure
    kkt_violation: Figure
    infeasibility: Figure = 0.0  # as a share of the multipliers' sum
    hard_shortfall: Figure = 0.0  # the most that a term of infinite cost is inside its margin

    @classmethod
    def stacked(cls, certificates: list[Self]) -> Self:
        return cls(*map(np.array, fields_of(certificates)))

    @property
    def size(self) -> Figure:
        """Of the optimum, which for one class is below 0."""
        return np.where(self.primal > 0, self.primal, -self.dual)

    @property
    def gap(self) -> Figure:
        # Only rounding puts the dual above the primal, and then that is the measure of the doubt.
        gap = abs(self.primal - self.dual)
        return _plain(np.where(gap == 0, 0.0, _ratio(gap, self.size)))

    @property
    def bias_intervals(self) -> list[list[float]]:
        """Those of b = -theta."""
        return (0.0 - np.column_stack([self.highest, self.lowest])).tolist()

    @property
    def w_doubt(self) -> Figure:
        """What the relative gap can hide, when most of the objective is a constant.

        It is the lesser of two bounds: on |w - w*| / |w|, and on how far the margins would
        have to move for w to be exactly optimal. The second serves where w* is 0.
        """
        gap = abs(self.primal - self.dual) + 1e-15 * self.size
        return _plain(np.minimum(self.kkt_violation, _ratio(2 * gap, self.squared_norm) ** 0.5))

    @property
    def distance(self) -> Figure:
        """The least tolerance at which it holds."""
        doubt = np.where((doubt := self.w_doubt) <= w_doubt_limit(0), 0.0, doubt / DOUBT_A_GAP)
        worst = np.maximum(np.maximum(self.gap, self.hard_shortfall), doubt)
        return _plain(np.where((self.infeasibility <= ZERO) & (worst >= 0), worst, np.inf))

    def holds(self, tolerance: float) -> Figure:
        return self.distance <= tolerance

    def meets(self, goal: Goal) -> Figure:
        near = (self.kkt_violation <= goal.violation) & self.holds(goal.gap)
        return near & (self.w_doubt <= goal.w_doubt)

    def shifted(self, offset: Figure) -> Self:
        """For scores that are all greater by `offset`."""
        names = ("thresholds", "lowest", "highest")
        return self._replace(**{name: getattr(self, name) + offset for name in names})

    def scaled(self, unit: float) -> Self:
        """For margins, costs and multipliers that are all `unit` times as large."""
        powers = dict.fromkeys(("thresholds", "lowest", "highest", "kkt_violation"), 1)
        powers |= dict.fromkeys(("squared_norm", "primal", "dual"), 2)
        return self._replace(**{name: getattr(self, name) * unit**k for name, k in powers.items()})


def _ratio(part: Figure, whole: Figure) -> Figure:
    """Infinite where it has no meaning."""
    with np.errstate(all="ignore"):
        ratio = np.divide(part, whole)
    return _plain(np.where(ratio >= 0, ratio, np.inf))


def _plain(figure: Figure) -> Figure:
    return figure if figure.ndim else float(figure)


def totals(stacked: Certificate | None) -> dict[str, float | None]:
    """Over several machines, objectives add up and the worst gap and violation count."""
    joins: Any = {"primal": np.sum, "dual": np.sum, "gap": np.max, "kkt_violation": np.max}
    if stacked is None:
        return dict.fromkeys(joins)
    return {name: float(join(getattr(stacked, name))) for name, join in joins.items()}


def certify(problem: HingeProblem, solution: Solution) -> tuple[Certificate, Floats]:
    """Judge a solution in float64; also return the scores that it was judged on.

    A term at a bound and on the right side of its kink adds exactly 0 to the gap, whatever its
    score. So of an engine's rough scores, only those that their error leaves in doubt are computed
    again. The ones computed so far show how large that error is.
    """
    alpha = solution.alpha
    if solution.rough_scores is None or problem.matrix.hints.has_fast_exact_matvec:
        scores = problem.scores(alpha)
        return assess(problem, alpha, scores), scores
    rough, weights = solution.rough_scores, problem.weights(alpha)
    sizes = problem.matrix.sizes[problem.row]
    scores, exact = rough.copy(), np.zeros(len(alpha), dtype=bool)
    # The objectives rest on every support vector's score, so a few are all computed again.
    all_support = np.count_nonzero(alpha) <= _FEW_SUPPORT_VECTORS
    doubtful = (alpha != 0) & ((alpha != problem.cost) | all_support)
    doubtful[:: max(len(alpha) // _SAMPLE, 1)] = doubtful[sizes.argmax()] = True
    while True:
        scores[doubtful] = problem.matrix.exact_matvec(weights, problem.row[doubtful])
        exact |= doubtful
        certificate, errors = assess(problem, alpha, scores), np.abs(scores - rough)[exact]
        shortfall = problem.shortfalls(scores, certificate.thresholds)
        drift = 3 * errors.mean() * np.linalg.norm(alpha[~exact])
        trusts_support = drift <= _OBJECTIVE_ERROR * certificate.size
        clear = np.where(alpha == 0, -shortfall, shortfall * trusts_support)
        worst = (errors / (sizes[exact] + 1e-300)).max()
        doubtful = ~exact & ~(clear > ROUNDING_SAFETY * worst * sizes)
        if not doubtful.any():
            return certificate, scores


def assess(
    problem: HingeProblem, alpha: Floats, scores: Floats, thresholds: Floats | None = None
) -> Certificate:
    """Judge multipliers, given their scores, at `thresholds` or else at the best ones."""
    lowest, highest = optimal_intervals(problem, scores)
    if problem.total:
        lowest, highest = np.array([lowest, highest]) - _leeway(
            problem, alpha, scores, (lowest + highest) / 2
        )
    theta = (lowest + highest) / 2 if thresholds is None else thresholds
    beta = problem.sign * alpha
    # Measured from the thresholds, the scores are small however large an offset they share.
    sums = np.add.reduceat(beta, problem.edges[:-1], -1)
    shortfall = problem.shortfalls(scores, theta)
    if not alpha.any():  # against an optimum of 0, any rounding would be the whole gap
        shortfall -= ZERO
    linear_part = np.vecdot(problem.margin, alpha)
    squared_norm = np.maximum(linear_part - np.vecdot(alpha, shortfall) + np.vecdot(sums, theta), 0)
    primal, hard_shortfall = primal_objective(problem, shortfall, theta, squared_norm)
    primal = np.where((theta[..., 1:] >= theta[..., :-1]).all(-1), primal, np.inf)
    prefix = problem.prefix_sums(alpha)
    excesses = np.maximum(-alpha, alpha - problem.cost), prefix, -prefix[..., -1:]
    outside = np.concatenate(excesses, -1).max(-1)
    infeasibility = np.where(outside == 0, 0.0, _ratio(outside, np.abs(alpha).sum(-1)))
    gradient, slack = problem.target - scores, -prefix[..., :-1]
    rise, _ = violations(gradient, beta, *problem.bounds, problem.edges, slack)
    objectives = squared_norm, primal, linear_part - squared_norm / 2
    figures = map(_plain, (*objectives, rise.max(-1, initial=0), infeasibility))
    return Certificate(theta, lowest, highest, *figures)._replace(hard_shortfall=hard_shortfall)


def _leeway(problem: HingeProblem, alpha: Floats, scores: Floats, theta: Floats) -> Floats:
    """How far to lower one class's threshold, so that the rows on its boundary are all inside."""
    inside = np.where(alpha < (1 - 1e-6) * problem.cost, scores, np.inf).min(-1, keepdims=True)
    return np.clip(theta - inside, 0, np.minimum(1e-3, 1e-4 * abs(theta))) + 1e-11 * abs(theta)


def primal_objective(
    problem: HingeProblem, shortfall: Floats, theta: Floats, squared_norm: Figure
) -> tuple[Figure, float]:
    """The objective, and the largest shortfall of a term of infinite cost."""
    if np.isfinite(problem.cost.max()):
        loss = np.vecdot(problem.cost, np.maximum(shortfall, 0))
        return _plain(
            squared_norm / 2 + loss - (problem.total and problem.total * theta[..., 0])
        ), 0.0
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
    if len(edges) == 2:
        return rising - falling.min(-1, keepdims=True), rising.max(-1, keepdims=True) - falling
    groups = [slice(*ends) for ends in pairwise(edges.tolist())]
    floor = np.minimum.accumulate([falling[group].min(initial=np.inf) for group in groups])
    ceiling = np.maximum.accumulate([rising[group].max(initial=-np.inf) for group in groups[::-1]])
    run, counts = np.concatenate([[0], np.cumsum(slack <= 0)]), np.diff(edges)
    first, last = np.searchsorted(run, run), np.searchsorted(run, run, side="right") - 1
    floor, ceiling = np.repeat(floor[last], counts), np.repeat(ceiling[::-1][first], counts)
    return rising - floor, ceiling - falling
