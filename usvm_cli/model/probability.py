"""From a rule's margins to probabilities: one form for each way of telling classes apart."""

import math
from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats, spans
from usvm_cli.runtime import parallel_map

LARGEST_ODDS, LEAST_PROBABILITY = 20, 1e-12  # what the coupling can resolve in float64
_ENTRIES_AT_ONCE = 2**17  # they stay in the CPU's cache


class Sigmoid(NamedTuple):
    """Two classes: the log odds of the greater are slope * f + offset, with slope > 0."""

    slope: float
    offset: float

    @property
    def boundary(self) -> float:
        """The f from which the greater class is the more probable."""
        return -self.offset / self.slope

    def log_probabilities(self, margins: Floats) -> Floats:
        """One column a class."""
        odds = self.slope * margins + self.offset
        return -np.logaddexp(0, np.hstack([odds, -odds]))


class Coupling(NamedTuple):
    """Pairs: each has a sigmoid, and the classes get the probabilities that best agree with all."""

    slopes: Floats
    offsets: Floats
    sharpness: float  # the power to which those are raised

    def log_probabilities(self, margins: Floats) -> Floats:
        count = math.isqrt(2 * margins.shape[1]) + 1
        parts = spans(len(margins), max(1, _ENTRIES_AT_ONCE // count**2))
        coupled = parallel_map(lambda rows: self._coupled(margins[rows], count), parts)
        return Softmax(self.sharpness).log_probabilities(np.log(np.concatenate(coupled)))

    def _coupled(self, margins: Floats, count: int) -> Floats:
        """In proportion to the p that minimise the sum of (r_ji p_i - r_ij p_j)^2 over the pairs.

        r_ij is the chance of i against j alone (Wu, Lin and Weng, 2004, their second method).
        """
        odds = np.clip(self.slopes * margins + self.offsets, -LARGEST_ODDS, LARGEST_ODDS)
        wins, (lesser, greater) = np.zeros((len(margins), count, count)), np.triu_indices(count, 1)
        wins[:, greater, lesser], wins[:, lesser, greater] = 1 / (1 + np.exp([-odds, odds]))
        form = -wins * wins.transpose(0, 2, 1)
        form[:, np.arange(count), np.arange(count)] = (wins**2).sum(axis=1)
        # Adding 1 to every entry leaves the direction of the answer, and makes the matrix regular.
        found = np.linalg.solve(form + 1, np.ones((len(margins), count, 1)))[..., 0]
        return np.maximum(found, LEAST_PROBABILITY)


class Softmax(NamedTuple):
    """One machine a class: a class goes with exp(sharpness * f)."""

    sharpness: float

    def log_probabilities(self, margins: Floats) -> Floats:
        logits = self.sharpness * (margins - margins.max(axis=1, keepdims=True))
        return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


class Cumulative(NamedTuple):
    """Ranks: the log odds of being above rank k are slope * f + offsets[k], which descend.

    Ranks are seldom alike in spread, so each one's log probability then has a power and a bias.
    """

    slope: float
    offsets: Floats
    powers: Floats
    biases: Floats

    def log_probabilities(self, margins: Floats) -> Floats:
        ends = np.array([np.inf, *self.offsets, -np.inf])
        odds = self.slope * margins + ends
        # The difference of two sigmoids, as a product that keeps its digits in the tails.
        widths = np.log(-np.expm1(np.diff(ends)))
        logs = widths - np.logaddexp(0, -odds[:, :-1]) - np.logaddexp(0, odds[:, 1:])
        return Softmax(1.0).log_probabilities(self.powers * logs + self.biases)


Probabilities = Sigmoid | Coupling | Softmax | Cumulative
FORMS: dict[str, type[Probabilities]] = {
    "sign": Sigmoid,
    "pairs": Coupling,
    "rest": Softmax,
    "ranks": Cumulative,
}
