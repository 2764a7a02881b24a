"""One block of the dual, and Newton's method on it."""

from dataclasses import dataclass

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask


@dataclass(slots=True, eq=False)
class Block:
    """Some terms, with the others held fixed. `pull`, `beta` and `slack` change in place."""

    gram: Floats
    pull: Floats  # target - score: the dual's gradient in beta
    beta: Floats
    lower: Floats
    upper: Floats
    threshold: Ints
    slack: Floats  # the multipliers of the order; kept as state, since recomputing them stalls

    @property
    def free(self) -> Ints:
        return np.flatnonzero((self.beta > self.lower) & (self.beta < self.upper))

    def take_newton_steps(self, free: Ints, joined: Mask) -> None:
        """Head for the optimum over the `free` terms; pin each that meets a bound, and go on.

        Multipliers may pass between neighbouring thresholds that are `joined`.
        """
        if len(free) < 2:
            return
        gram = self.gram[np.ix_(free, free)].astype(np.float64)
        threshold, lower, upper = self.threshold[free], self.lower[free], self.upper[free]
        run = np.concatenate([[0], np.cumsum(~joined)])[threshold]
        run = np.unique(run, return_inverse=True)[1]
        noise = 30 * np.finfo(self.gram.dtype).eps * np.sqrt(len(free))
        try:
            inverse = _constrained_inverse(gram, run, noise)
        except np.linalg.LinAlgError:
            return
        pull, beta, slack = self.pull[free], self.beta[free], self.slack.copy()
        pull = pull - (np.bincount(run, pull) / np.bincount(run))[run]
        first_pull, moving = pull, np.ones(len(free), dtype=bool)
        pinned = np.empty((len(free), len(free)))  # each row takes one term out of the inverse
        direction = inverse @ pull
        for count in range(len(free) - 1):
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
            column = inverse[first] - pinned[:count, first] @ pinned[:count]
            if not column[first] > 0:
                break
            pinned[count] = column / np.sqrt(column[first])
            direction = (1 - length) * (direction - column * (direction[first] / column[first]))
        change = beta - self.beta[free]
        if change @ (first_pull - gram @ change / 2) > 0:
            self.pull -= change @ self.gram[free]
            self.beta[free], self.slack[:] = beta, slack


def _constrained_inverse(gram: Floats, run: Ints, ridge: float) -> Floats:
    """The inverse of the Gram matrix over the directions that keep each run's sum."""
    inverse = np.linalg.inv(
        gram + np.diag(ridge * (np.diag(gram) + 1e-3 * np.diag(gram).mean() + 1e-100))
    )
    members = (run[:, None] == np.arange(run.max() + 1)).astype(float)
    response = inverse @ members
    return inverse - response @ np.linalg.solve(members.T @ response, response.T)
