"""One block of the dual, and Newton's method on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask
from usvm_cli.problem import HingeProblem
from usvm_cli.runtime import load

_MOST_WORK = 2e8  # in cubes of the number of terms, for the factorisations after the first
_OVERHEAD = 1e6  # of one, in the same unit


@dataclass(slots=True, eq=False)
class Block:
    """Some terms, with the others held fixed. `gradient`, `beta` and `slack` change in place."""

    gram: Floats
    gradient: Floats  # of the dual in beta: target - score
    beta: Floats
    lower: Floats
    upper: Floats
    threshold: Ints
    slack: Floats  # the multipliers of the order; kept as state, since recomputing them stalls

    @classmethod
    def of(cls, problem: HingeProblem, terms: Ints, gram: Floats, state: Sequence[Floats]) -> Self:
        """`state` is the gradient and beta of every term, which are copied, and the slack."""
        gradient, beta, lower, upper = (part[terms] for part in (*state[:2], *problem.bounds))
        return cls(gram, gradient, beta, lower, upper, problem.threshold[terms], state[2])

    @property
    def free(self) -> Ints:
        return np.flatnonzero((self.beta > self.lower) & (self.beta < self.upper))

    def take_newton_steps(self) -> None:
        """Head for the optimum over the free terms, pinning each that meets a bound."""
        work = 0.0
        while work < _MOST_WORK and len(free := self.free) > 1:
            work += len(free) ** 3 + _OVERHEAD
            if not self.advance(free, self.slack > 0) or len(self.free) == len(free):
                return

    def advance(self, terms: Ints, joined: Mask) -> bool:
        """Go as far as one factorisation can be trusted; say whether the dual rose.

        Multipliers may pass between neighbouring thresholds that are `joined`.
        """
        gram = self.gram[np.ix_(terms, terms)].astype(np.float64)
        threshold, lower, upper = self.threshold[terms], self.lower[terms], self.upper[terms]
        run = np.unique(np.append(0, np.cumsum(~joined))[threshold], return_inverse=True)[1]
        gradient, beta, slack = self.gradient[terms], self.beta[terms], self.slack.copy()
        gradient = gradient - (np.bincount(run, gradient) / np.bincount(run))[run]
        # Where the matrix is singular, this ridge sends the step well out of the box and no
        # further, which keeps the inverse well conditioned.
        rounding = 30 * np.finfo(self.gram.dtype).eps * np.sqrt(len(terms)) * np.diag(gram)
        ridge = rounding + 1e-3 * (rounding.mean() + np.abs(gradient).max() / (upper - lower).max())
        try:
            inverse = _constrained_inverse(gram + np.diag(ridge), run)
        except np.linalg.LinAlgError:
            return False
        moving = np.ones(len(terms), dtype=bool)
        # Pinning a term takes the outer product of one more row of `factor` from the inverse.
        factor = np.empty_like(gram)
        direction = gradient @ inverse
        for count in range(len(terms) - 1):
            direction[~moving] = 0
            drift = np.bincount(run, direction) / np.maximum(np.bincount(run, moving), 1)
            direction -= drift[run] * moving
            release = np.cumsum(np.bincount(threshold, direction, len(slack) + 1))[:-1] * joined
            with np.errstate(divide="ignore", invalid="ignore"):
                room = np.where(direction > 0, upper - beta, beta - lower) / np.abs(direction)
                order_room = np.where(release > 0, slack / release, np.inf)
            room[direction == 0] = np.inf
            first = int(room.argmin())
            length = min(1.0, room[first], order_room.min(initial=np.inf))
            beta = np.clip(beta + length * direction, lower, upper)
            slack = np.where(order_room <= length, 0.0, slack - length * release)
            if length < room[first]:
                break
            beta[first] = upper[first] if direction[first] > 0 else lower[first]
            moving[first] = False
            column = inverse[first] - factor[:count, first] @ factor[:count]
            if not column[first] > 1e-8 * inverse[first, first] > 0:  # its digits have cancelled
                break
            factor[count] = column / np.sqrt(column[first])
            direction = (1 - length) * (direction - direction[first] / column[first] * column)
        change = beta - self.beta[terms]
        if not change @ (gradient - gram @ change / 2) > 0:
            return False
        self.gradient -= change @ self.gram[terms]
        self.beta[terms], self.slack[:] = beta, slack
        return True


def _constrained_inverse(matrix: Floats, run: Ints) -> Floats:
    """The inverse over the directions that keep each run's sum."""
    lapack, members = load("scipy.linalg.lapack"), np.eye(run.max() + 1)[run]
    # This changes nothing in those directions, and leaves no other that is nearly singular.
    matrix += (run[:, None] == run) * (np.diag(matrix).mean() / len(run))
    factor, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError
    inverse = lapack.dpotri(factor, overwrite_c=True)[0].T
    inverse += np.tril(inverse, -1).T
    sums = inverse @ members
    return inverse - sums @ np.linalg.solve(members.T @ sums, sums.T)
