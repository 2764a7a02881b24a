"""The one optimisation problem behind every model."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask, fields_of
from usvm_cli.kernels import AnchoredLinear, KernelMatrix, Linear, LinearMatrix
from usvm_cli.runtime import load

# A sum counts as 0 within this fraction of the magnitudes that were added.
ZERO = 1e-9

# The error bound of w may be this many times the tolerance. At the default tolerance, that gives
# LIBLINEAR's own limit on the KKT violation.
W_ERROR_PER_GAP = 100


def w_error_limit(tolerance: float) -> float:
    """Return the largest `Certificate.w_error_bound` that a tolerance allows.

    It is never lower than at the default tolerance: on stiff problems, rounding allows no less.
    """
    return W_ERROR_PER_GAP * max(tolerance, 1e-3)


class Terms(NamedTuple):
    """Rows that a formulation wants on one side of one threshold."""

    rows: Ints
    sign: int
    margin: float | Floats  # one number, or one for each row; the same form in all of a problem
    cost: Floats  # one for each row
    threshold: int = 0
    total: float = 0.0  # what beta must add up to; only the problem's first Terms is read


@dataclass(frozen=True, eq=False)
class HingeProblem:
    """What every formulation builds and every engine solves.

    minimise  |w|^2 / 2 + sum_t cost[t] * max(0, margin[t] - sign[t] * (score[t] - theta[g[t]]))
    where     score[t] = <w, phi(point[row[t]])>,  g = threshold,  and theta ascends.

    Its dual has a multiplier alpha for each term. With beta = sign * alpha:

    maximise  sum_t margin[t] * alpha[t] - |w|^2 / 2,   w = sum_t beta[t] * phi(point[row[t]])
    where     0 <= alpha <= cost,  sum(beta) = total,  and sum(beta[g <= k]) <= 0 for every other k.

    The total is 0 except for one class, whose primal gains -total * theta.

    In a batch of small problems, each vector below has one row for each problem, so that they
    can all be certified at once.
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
        _, row, sign, margin, cost, threshold = _concatenate(parts)
        problem = cls(matrix, row, sign, margin, cost, threshold, parts[0].total)
        return problem if problem.cost.all() else problem.only(problem.cost > 0)

    @classmethod
    def batch(cls, matrix: KernelMatrix, problems: Iterable[list[Terms]]) -> Self:
        """Return a batch of problems of one threshold. Terms of cost 0 pad the shorter ones."""
        parts: list[Terms] = []
        last_parts = []
        for problem in problems:
            parts += problem
            last_parts.append(len(parts) - 1)
        counts, *vectors = _concatenate(parts)
        ends = counts.cumsum()[last_parts, None]
        starts = np.vstack([0, ends[:-1]])
        indices = starts + np.arange((ends - starts).max())
        padded = [vector.take(indices, mode="clip") for vector in vectors]
        row, sign, margin, cost, threshold = padded
        return cls(matrix, row, sign, margin, cost * (indices < ends), threshold, parts[0].total)

    def __len__(self) -> int:
        """Return the number of terms, which for a batch is that of its longest problem."""
        return self.row.shape[-1]

    def only(self, terms: Mask) -> Self:
        """Return the problem with only these terms."""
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
        """Return the same problem over explicit features, as many as the kernel matrix's rank."""
        if self.is_linear:
            return self
        pivoted_cholesky = load("scipy.linalg.lapack").dpstrf
        gram = self.matrix.block(self.points, np.float64)
        # With a unit diagonal, the rank is judged relative to each point's own size.
        size = np.sqrt(np.abs(gram.diagonal()) + 1e-300)
        normalised = gram / size / size[:, None]
        factor, order, rank, _ = pivoted_cholesky(normalised, tol=1e-15, lower=True)
        features = np.tril(factor[:, : max(rank, 1)])[np.argsort(order)] * size[:, None]
        kernel = AnchoredLinear() if self.total else Linear()
        matrix = LinearMatrix(features, kernel, self.matrix.compiled)
        return replace(self, matrix=matrix, row=np.searchsorted(self.points, self.row))

    @property
    def threshold_count(self) -> int:
        return int(self.threshold.flat[-1]) + 1

    @cached_property
    def edges(self) -> Ints:
        """Terms edges[g] to edges[g + 1] are those of threshold g."""
        thresholds = self.threshold.ravel()[: len(self)]
        return np.searchsorted(thresholds, np.arange(self.threshold_count + 1))

    @cached_property
    def groups(self) -> list[slice]:
        """The terms of each threshold."""
        return [slice(start, stop) for start, stop in pairwise(self.edges.tolist())]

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
    def is_universum_term(self) -> Mask:
        """The terms that are one side of a tube, whose other side the same row has."""
        is_in_tube = (np.bincount(self.row) == 2) & (np.bincount(self.row, self.margin) <= 0)
        return is_in_tube[self.row]

    def feasible_multipliers(self, order: Ints | slice = slice(None)) -> Floats:
        """Return multipliers that are at their cost, in that order, until they make the total."""
        alpha = np.zeros(self.cost.shape)
        if self.total:
            cost = self.cost[..., order]
            alpha[..., order] = np.clip(self.total - (cost.cumsum(-1) - cost), 0, cost)
        return alpha

    @property
    def is_trivial(self) -> bool:
        """Whether `feasible_multipliers` are optimal: no others exist, or all rows fit one tube."""
        if self.total:
            return bool(self.total >= (1 - ZERO / 2) * self.cost.sum())
        floors, ceilings = self.target[self.sign > 0], self.target[self.sign < 0]
        return bool(floors.max(initial=-np.inf) <= ceilings.min(initial=np.inf))

    def weights(self, alpha: Floats) -> Floats:
        """Return each point's coefficient in w."""
        return np.bincount(self.row, self.sign * alpha, self.matrix.count)

    def scores(self, alpha: Floats) -> Floats:
        """Return each term's score, computed in float64."""
        return self.matrix.exact_matvec(self.weights(alpha), self.row)

    def shortfalls(self, scores: Floats, theta: Floats) -> Floats:
        """Return how far each term is from meeting its margin, which is negative if it does."""
        term_theta = theta[self.threshold] if theta.shape[-1] > 1 else theta
        return self.margin - self.sign * (scores - term_theta)

    def prefix_sums(self, alpha: Floats) -> Floats:
        """Return sum(beta[threshold <= k]) - total for each k, with rounding errors taken for 0."""
        sums = np.add.reduceat(self.sign * alpha, self.edges[:-1], -1).cumsum(-1) - self.total
        return np.where(np.abs(sums) <= ZERO * np.abs(alpha).sum(-1, keepdims=True), 0.0, sums)

    def slack(self, alpha: Floats) -> Floats:
        """Return the multiplier of the constraint theta[k] <= theta[k + 1], for each k."""
        return np.maximum(-self.prefix_sums(alpha)[:-1], 0)


def _concatenate(parts: list[Terms]) -> list[np.ndarray]:
    """Return each part's number of terms, and then every term's row, sign, margin, cost and g."""
    rows, signs, margins, costs, thresholds, _ = fields_of(parts)
    counts = np.fromiter(map(len, rows), np.int64)
    sign = np.array(signs, float).repeat(counts)
    threshold = np.array(thresholds).repeat(counts)
    if isinstance(margins[0], np.ndarray):
        margin = np.concatenate(margins)
    else:
        margin = np.array(margins, float).repeat(counts)
    return [counts, np.concatenate(rows), sign, margin, np.concatenate(costs), threshold]


class Goal(NamedTuple):
    """How near the optimum an engine should get."""

    gap: float  # the relative duality gap
    violation: float  # of the KKT conditions; infinite for an engine that goes by the gap alone

    @property
    def w_error_bound(self) -> float:
        """The error bound of w to aim at, which is a third of what the certificate allows."""
        return w_error_limit(self.gap) / 3


@dataclass(frozen=True, slots=True, eq=False)
class Solution:
    """An engine's multipliers, and each term's score if the engine has kept track of it."""

    alpha: Floats
    approximate_scores: Floats | None = None
