"""One block of the dual's terms, and an active-set Newton method that optimises it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask
from usvm_cli.problem import HingeProblem
from usvm_cli.runtime import load

# No further factorisation is started once this much work is done. Factorising n terms counts n^3.
_MAX_WORK = 2e8

# The fixed cost of one factorisation, in the same unit.
_FACTORISATION_OVERHEAD = 1e6

# The ridge allows for rounding errors of this many machine epsilons, times the square root of
# the number of terms, relative to each diagonal entry.
_ROUNDING_EPSILONS = 30

# Where the matrix is singular, the ridge limits a step to about the box's width divided by this.
_RIDGE_FRACTION = 1e-3

# A pivot that has fallen below this fraction of its first value has lost its digits to
# cancellation.
_MIN_PIVOT_FRACTION = 1e-8


@dataclass(slots=True, eq=False)
class Block:
    """The dual restricted to some terms, with the others held fixed.

    `gradient`, `beta` and `slack` change in place as the block is solved.
    """

    gram: Floats
    # The dual's gradient with respect to beta, which is target - score.
    gradient: Floats
    beta: Floats
    lower: Floats
    upper: Floats
    threshold: Ints
    # slack[g] is the multiplier of theta[g] <= theta[g + 1]. It is kept as state, because
    # recomputing it from beta stalls the solver.
    slack: Floats

    @classmethod
    def of(cls, problem: HingeProblem, terms: Ints, gram: Floats, state: Sequence[Floats]) -> Self:
        """Return the block of `terms`, whose kernel matrix is `gram`.

        `state` holds the whole problem's gradient, beta and slack. The block copies its entries of
        the first two, and shares the slack with the caller.
        """
        gradient, beta, slack = state
        lower, upper = problem.bounds
        return cls(
            gram=gram,
            gradient=gradient[terms],
            beta=beta[terms],
            lower=lower[terms],
            upper=upper[terms],
            threshold=problem.threshold[terms],
            slack=slack,
        )

    @property
    def free(self) -> Ints:
        """The indices of the terms that lie strictly between their bounds."""
        return np.flatnonzero((self.beta > self.lower) & (self.beta < self.upper))

    def take_newton_steps(self) -> None:
        """Move towards the optimum over the free terms, pinning each that meets a bound."""
        work = 0.0
        while work < _MAX_WORK and len(free := self.free) > 1:
            work += len(free) ** 3 + _FACTORISATION_OVERHEAD
            if not self.advance(free, self.slack > 0) or len(self.free) == len(free):
                return

    def advance(self, terms: Ints, joined: Mask) -> bool:
        """Move `terms` as far as one factorisation can be trusted; return whether the dual rose.

        If joined[g] is true, multipliers may pass between the thresholds g and g + 1. A run is a
        series of thresholds that are joined in this way, and each run keeps its sum of beta. The
        block is left as it was unless the dual rises.
        """
        gram = self.gram[np.ix_(terms, terms)].astype(np.float64)
        run_of_threshold = np.append(0, np.cumsum(~joined))
        run = np.unique(run_of_threshold[self.threshold[terms]], return_inverse=True)[1]
        # A run's mean gradient has no effect on a step that keeps the run's sum.
        gradient = self.gradient[terms]
        gradient = gradient - (np.bincount(run, gradient) / np.bincount(run))[run]
        ridge = self._ridge(terms, gram, gradient)
        try:
            inverse = _constrained_inverse(gram + np.diag(ridge), run)
        except np.linalg.LinAlgError:
            return False
        beta, slack = self._follow_newton_path(terms, joined, run, gradient, inverse)
        change = beta - self.beta[terms]
        dual_gain = change @ (gradient - gram @ change / 2)
        if not dual_gain > 0:
            return False
        self.gradient -= change @ self.gram[terms]
        self.beta[terms] = beta
        self.slack[:] = slack
        return True

    def _ridge(self, terms: Ints, gram: Floats, gradient: Floats) -> Floats:
        """Return what to add to the diagonal of `gram`, the kernel matrix of `terms`.

        Where the matrix is singular, this ridge sends the step well out of the box and no
        further, which keeps the inverse well conditioned.
        """
        epsilon = np.finfo(self.gram.dtype).eps
        rounding = _ROUNDING_EPSILONS * epsilon * np.sqrt(len(terms)) * np.diag(gram)
        box_width = (self.upper[terms] - self.lower[terms]).max()
        return rounding + _RIDGE_FRACTION * (rounding.mean() + np.abs(gradient).max() / box_width)

    def _follow_newton_path(
        self, terms: Ints, joined: Mask, run: Ints, gradient: Floats, inverse: Floats
    ) -> tuple[Floats, Floats]:
        """Return the beta of `terms` and the slack after a Newton step that bends at the bounds.

        Each term that meets a bound is pinned there, and the others go on in a corrected
        direction. The path ends at the optimum, when a slack reaches 0, or when `inverse` can no
        longer be corrected accurately.
        """
        threshold, lower, upper = self.threshold[terms], self.lower[terms], self.upper[terms]
        beta = self.beta[terms]
        slack = self.slack.copy()
        moving = np.ones(len(terms), dtype=bool)
        # Pinning a term subtracts the outer product of one more row of `factor` from the inverse.
        factor = np.empty((len(terms), len(terms)))
        direction = gradient @ inverse
        for pinned in range(len(terms) - 1):
            # Remove the rounding errors that would move a pinned term or change a run's sum.
            direction[~moving] = 0
            drift = np.bincount(run, direction) / np.maximum(np.bincount(run, moving), 1)
            direction -= drift[run] * moving

            # Go as far as the full step, the nearest bound or the first slack to run out.
            slack_fall = np.cumsum(np.bincount(threshold, direction, len(slack) + 1))[:-1] * joined
            with np.errstate(divide="ignore", invalid="ignore"):
                room = np.where(direction > 0, upper - beta, beta - lower) / np.abs(direction)
                slack_room = np.where(slack_fall > 0, slack / slack_fall, np.inf)
            room[direction == 0] = np.inf
            blocking = int(room.argmin())
            length = min(1.0, room[blocking], slack_room.min(initial=np.inf))
            beta = np.clip(beta + length * direction, lower, upper)
            slack = np.where(slack_room <= length, 0.0, slack - length * slack_fall)
            if length < room[blocking]:
                break

            # Pin the blocking term, and correct the rest of the step for it.
            beta[blocking] = upper[blocking] if direction[blocking] > 0 else lower[blocking]
            moving[blocking] = False
            column = inverse[blocking] - factor[:pinned, blocking] @ factor[:pinned]
            pivot = column[blocking]
            if not pivot > _MIN_PIVOT_FRACTION * inverse[blocking, blocking] > 0:
                break
            factor[pinned] = column / np.sqrt(pivot)
            direction = (1 - length) * (direction - direction[blocking] / pivot * column)
        return beta, slack


def _constrained_inverse(matrix: Floats, run: Ints) -> Floats:
    """Return the inverse of `matrix` over the directions that keep each run's sum.

    run[t] is the run to which term t belongs. `matrix` is overwritten. LinAlgError is raised if
    it is not positive definite.
    """
    lapack = load("scipy.linalg.lapack")
    membership = np.eye(run.max() + 1)[run]
    # This changes nothing in those directions, and leaves no other that is nearly singular.
    matrix += (run[:, None] == run) * (np.diag(matrix).mean() / len(run))
    factor, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError
    # LAPACK fills only one triangle of the inverse.
    inverse = lapack.dpotri(factor, overwrite_c=True)[0].T
    inverse += np.tril(inverse, -1).T
    run_sums = inverse @ membership
    return inverse - run_sums @ np.linalg.solve(membership.T @ run_sums, run_sums.T)
