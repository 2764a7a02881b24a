"""The one optimisation problem behind every model."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask, fields_of
from usvm_cli.kernels import AnchoredLinear, KernelMatrix, Linear, LinearMatrix
from usvm_cli.runtime import cached_property, load

ZERO = 1e-9  # a sum counts as 0 within this share of the magnitudes added
DOUBT_A_GAP = 100  # at the default tolerance, LIBLINEAR's own limit on the KKT violation


def w_doubt_limit(tolerance: float) -> float:
    """No lower than at the default tolerance: on stiff problems, rounding allows no less."""
    return DOUBT_A_GAP * max(tolerance, 1e-3)


class Terms(NamedTuple):
    """Rows that a formulation wants on one side of one threshold."""

    rows: Ints
    sign: int
    margin: float | Floats  # in all of a problem's parts, one number or one a row
    cost: Floats  # one a row
    threshold: int = 0
    total: float = 0.0  # what beta must add up to, as the first part says


@dataclass(frozen=True, eq=False)
class HingeProblem:
    """What every formulation builds and every engine solves.

    minimise  |w|^2 / 2 + sum_t cost[t] * max(0, margin[t] - sign[t] * (score[t] - theta[g[t]]))
    where     score[t] = <w, phi(point[row[t]])>,  g = threshold,  and theta ascends.

    Its dual has a multiplier alpha for each term. With beta = sign * alpha:

    maximise  sum_t margin[t] * alpha[t] - |w|^2 / 2,   w = sum_t beta[t] * phi(point[row[t]])
    where     0 <= alpha <= cost,  sum(beta) = total,  and sum(beta[g <= k]) <= 0 for every other k.

    The total is 0 except for one class, whose primal gains -total * theta.

    A stack of small problems has one line of each vector for each, and is certified in one go.
    """

    matrix: KernelMatrix
    row: Ints  # a point may appear in several terms
    sign: Floats
    margin: Floats  # 1 for a label, -epsilon for each wall of a tube
    cost: Floats  # above 0; infinite for a hard margin
    threshold: Ints  # ascending, and none is without terms
    total: float = 0.0

    @classmethod
    def of(cls, matrix: KernelMatrix, parts: list[Terms]) -> Self:
        """Join the parts, which come in order of threshold. Terms of cost 0 are left out."""
        _, row, sign, margin, cost, threshold = _joined(parts)
        problem = cls(matrix, row, sign, margin, cost, threshold, parts[0].total)
        return problem if problem.cost.all() else problem.only(problem.cost > 0)

    @classmethod
    def stacked(cls, matrix: KernelMatrix, problems: Iterable[list[Terms]]) -> Self:
        """Problems of one threshold, a line each. Terms of cost 0 fill up the shorter lines."""
        parts: list[Terms] = []
        lasts = []
        for problem in problems:
            parts += problem
            lasts.append(len(parts) - 1)
        counts, *vectors = _joined(parts)
        ends = counts.cumsum()[lasts, None]
        starts = np.vstack([0, ends[:-1]])
        places = starts + np.arange((ends - starts).max())
        row, sign, margin, cost, threshold = (one.take(places, mode="clip") for one in vectors)
        return cls(matrix, row, sign, margin, cost * (places < ends), threshold, parts[0].total)

    def __len__(self) -> int:
        return self.row.shape[-1]

    def only(self, terms: Mask) -> Self:
        vectors = ("row", "sign", "margin", "cost", "threshold")
        return replace(self, **{name: getattr(self, name)[terms] for name in vectors})

    @property
    def is_linear(self) -> bool:
        """Whether the points are explicit, so that w is a vector over their features."""
        return isinstance(self.matrix, LinearMatrix)

    @property
    def linear_matrix(self) -> LinearMatrix:
        """The matrix of a problem that `is_linear`."""
        assert isinstance(self.matrix, LinearMatrix)
        return self.matrix

    def made_linear(self) -> Self:
        """The same problem over explicit features, as many as the kernel matrix's rank."""
        if self.is_linear:
            return self
        dpstrf = load("scipy.linalg.lapack").dpstrf
        gram = self.matrix.block(self.points, np.float64)
        size = np.sqrt(
            np.abs(gram.diagonal()) + 1e-300
        )  # so that the rank is judged point by point
        factor, order, rank, _ = dpstrf(gram / size / size[:, None], tol=1e-15, lower=True)
        features = np.tril(factor[:, : max(rank, 1)])[np.argsort(order)] * size[:, None]
        matrix = LinearMatrix(
            features, AnchoredLinear() if self.total else Linear(), self.matrix.compiled
        )
        return replace(self, matrix=matrix, row=np.searchsorted(self.points, self.row))

    @property
    def threshold_count(self) -> int:
        return int(self.threshold.flat[-1]) + 1

    @cached_property
    def edges(self) -> Ints:
        """Terms edges[g] to edges[g + 1] are those of threshold g."""
        return np.searchsorted(
            self.threshold.ravel()[: len(self)], np.arange(self.threshold_count + 1)
        )

    @cached_property
    def groups(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.edges.tolist())]

    @cached_property
    def target(self) -> Floats:
        """The value of score - theta at which each term starts to cost."""
        return self.sign * self.margin

    @cached_property
    def points(self) -> Ints:
        """The distinct points that have terms."""
        return np.flatnonzero(np.bincount(self.row))

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """The least and the greatest beta of each term."""
        positive = self.sign > 0
        return np.where(positive, 0.0, -self.cost), np.where(positive, self.cost, 0.0)

    @cached_property
    def walls(self) -> Mask:
        """The terms that are one side of a tube, whose other side the same row has."""
        return ((np.bincount(self.row) == 2) & (np.bincount(self.row, self.margin) <= 0))[self.row]

    def filled(self, order: Ints | slice = slice(None)) -> Floats:
        """Feasible multipliers: terms at their cost, in that order, until they make the total."""
        alpha, cost = np.zeros(self.cost.shape), self.cost[..., order]
        if self.total:
            alpha[..., order] = np.clip(self.total - (cost.cumsum(-1) - cost), 0, cost)
        return alpha

    @property
    def is_trivial(self) -> bool:
        """Whether `filled` is optimal: nothing else is feasible, or all rows fit one tube."""
        if self.total:
            return bool(self.total >= (1 - ZERO / 2) * self.cost.sum())
        lower, upper = (self.target[side * self.sign > 0] for side in (1, -1))
        return bool(lower.max(initial=-np.inf) <= upper.min(initial=np.inf))

    def weights(self, alpha: Floats) -> Floats:
        """Each point's coefficient in w."""
        return np.bincount(self.row, self.sign * alpha, self.matrix.count)

    def scores(self, alpha: Floats) -> Floats:
        """Each term's score, in float64."""
        return self.matrix.exact_matvec(self.weights(alpha), self.row)

    def shortfalls(self, scores: Floats, theta: Floats) -> Floats:
        """How far each term is from meeting its margin; negative when it does."""
        return self.margin - self.sign * (
            scores - (theta[self.threshold] if theta.shape[-1] > 1 else theta)
        )

    def prefix_sums(self, alpha: Floats) -> Floats:
        """sum(beta[threshold <= k]) - total for each k, with rounding errors taken for 0."""
        sums = np.add.reduceat(self.sign * alpha, self.edges[:-1], -1).cumsum(-1) - self.total
        return np.where(np.abs(sums) <= ZERO * np.abs(alpha).sum(-1, keepdims=True), 0.0, sums)

    def slack(self, alpha: Floats) -> Floats:
        """The multiplier of theta[k] <= theta[k + 1], for each k."""
        return np.maximum(-self.prefix_sums(alpha)[:-1], 0)


def _joined(parts: list[Terms]) -> list[np.ndarray]:
    """How many terms each part has; then each field, with one entry a term."""
    rows, signs, margins, costs, thresholds, _ = fields_of(parts)
    counts = np.fromiter(map(len, rows), np.int64)
    sign, threshold = np.array(signs, float).repeat(counts), np.array(thresholds).repeat(counts)
    each = isinstance(margins[0], np.ndarray)
    margin = np.concatenate(margins) if each else np.array(margins, float).repeat(counts)
    return [counts, np.concatenate(rows), sign, margin, np.concatenate(costs), threshold]


class Goal(NamedTuple):
    """How near the optimum an engine should get."""

    gap: float  # relative
    violation: float  # of the KKT conditions; infinite for an engine that goes by the gap alone

    @property
    def w_doubt(self) -> float:
        """A third of what the certificate allows."""
        return w_doubt_limit(self.gap) / 3


@dataclass(frozen=True, slots=True, eq=False)
class Solution:
    """An engine's multipliers, and the scores it knows for them."""

    alpha: Floats
    rough_scores: Floats | None = None  # one a term
