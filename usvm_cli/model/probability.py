"""Turning a rule's margins into probabilities, with one form for each multiclass scheme.

Every form's `log_probabilities` takes a column of margins for each machine, and returns a column
for each class. The forms' field names are keys in model files, so they cannot change.
"""

import math
from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats, spans
from usvm_cli.runtime import parallel_map

# A pair's log odds are clipped to this size, which the coupling can still resolve in float64.
LARGEST_LOG_ODDS = 20

# A coupled probability is raised to at least this, for the same reason.
LEAST_PROBABILITY = 1e-12

# The coupling solves systems with this many entries at a time, which stay in the CPU's cache.
_ENTRIES_AT_ONCE = 2**17


class Sigmoid(NamedTuple):
    """For two classes, the log odds of the greater are slope * f + offset, with slope > 0."""

    slope: float
    offset: float

    @property
    def boundary(self) -> float:
        """The decision threshold: the f from which the greater class is the more probable."""
        return -self.offset / self.slope

    def log_probabilities(self, margins: Floats) -> Floats:
        odds = self.slope * margins + self.offset
        return -np.logaddexp(0, np.hstack([odds, -odds]))


class Coupling(NamedTuple):
    """Each pair of classes has a sigmoid, and the probabilities are those that best fit all."""

    slopes: Floats
    offsets: Floats
    sharpness: float  # an inverse temperature: the power to which the probabilities are raised

    def log_probabilities(self, margins: Floats) -> Floats:
        # There are k (k - 1) / 2 machines for k classes.
        class_count = math.isqrt(2 * margins.shape[1]) + 1
        batches = spans(len(margins), max(1, _ENTRIES_AT_ONCE // class_count**2))
        coupled = parallel_map(lambda rows: self._coupled(margins[rows], class_count), batches)
        return Softmax(self.sharpness).log_probabilities(np.log(np.concatenate(coupled)))

    def _coupled(self, margins: Floats, class_count: int) -> Floats:
        """Return a multiple of the p that minimises the sum of (r_ji p_i - r_ij p_j)^2 over pairs.

        r_ij is the chance of i against j alone (Wu, Lin and Weng, 2004, their second method).
        """
        odds = np.clip(self.slopes * margins + self.offsets, -LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)
        lesser, greater = np.triu_indices(class_count, 1)
        wins = np.zeros((len(margins), class_count, class_count))  # r, for each row
        wins[:, greater, lesser], wins[:, lesser, greater] = 1 / (1 + np.exp([-odds, odds]))
        quadratic_form = -wins * wins.transpose(0, 2, 1)
        diagonal = np.arange(class_count)
        quadratic_form[:, diagonal, diagonal] = (wins**2).sum(axis=1)
        # Adding 1 to every entry keeps the solution's direction, and makes the matrix invertible.
        ones = np.ones((len(margins), class_count, 1))
        solution = np.linalg.solve(quadratic_form + 1, ones)[..., 0]
        return np.maximum(solution, LEAST_PROBABILITY)


class Softmax(NamedTuple):
    """Each class has a machine, and its probability is proportional to exp(sharpness * f)."""

    sharpness: float  # an inverse temperature

    def log_probabilities(self, margins: Floats) -> Floats:
        logits = self.sharpness * (margins - margins.max(axis=1, keepdims=True))
        return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


class Cumulative(NamedTuple):
    """For ranks, the log odds of being above rank k are slope * f + offsets[k].

    The offsets descend. Ranks are seldom alike in spread, so each one's log probability is then
    multiplied by its entry of `powers`, and its entry of `biases` is added.
    """

    slope: float
    offsets: Floats
    powers: Floats
    biases: Floats

    def log_probabilities(self, margins: Floats) -> Floats:
        ends = np.array([np.inf, *self.offsets, -np.inf])
        odds = self.slope * margins + ends
        # The difference of two sigmoids is written as a product, to keep its digits in the tails.
        widths = np.log(-np.expm1(np.diff(ends)))
        logs = widths - np.logaddexp(0, -odds[:, :-1]) - np.logaddexp(0, odds[:, 1:])
        return Softmax(1.0).log_probabilities(self.powers * logs + self.biases)


Probabilities = Sigmoid | Coupling | Softmax | Cumulative

# The form of the probabilities for each `Scheme` that has any.
PROBABILITY_TYPES: dict[str, type[Probabilities]] = {
    "sign": Sigmoid,
    "pairs": Coupling,
    "rest": Softmax,
    "ranks": Cumulative,
}
