"""From a rule's margins to probabilities: one form for each way of telling classes apart."""

import math
from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.formulations import sides

_LARGEST_ODDS = 300  # their exponentials, summed, stay in range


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
    """Pairs: each has a sigmoid, and a class goes with 1 / (1 + the sum of the odds against it)."""

    slopes: Floats
    offsets: Floats
    sharpness: float  # the power to which that is raised

    def log_probabilities(self, margins: Floats) -> Floats:
        return Softmax(self.sharpness).log_probabilities(self.support(margins))

    def support(self, margins: Floats) -> Floats:
        lesser, greater = sides(math.isqrt(2 * margins.shape[1]) + 1)
        odds = np.exp(np.clip(self.slopes * margins + self.offsets, -_LARGEST_ODDS, _LARGEST_ODDS))
        return -np.log1p(odds @ lesser + (1 / odds) @ greater)


class Softmax(NamedTuple):
    """One machine a class: a class goes with exp(sharpness * f)."""

    sharpness: float

    def log_probabilities(self, margins: Floats) -> Floats:
        logits = self.sharpness * (margins - margins.max(axis=1, keepdims=True))
        return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


class Cumulative(NamedTuple):
    """Ranks: the log odds of being above rank k are slope * f + offsets[k], which descend."""

    slope: float
    offsets: Floats

    def log_probabilities(self, margins: Floats) -> Floats:
        ends = np.array([np.inf, *self.offsets, -np.inf])
        odds = self.slope * margins + ends
        # The difference of two sigmoids, as a product that keeps its digits in the tails.
        widths = np.log(-np.expm1(np.diff(ends)))
        return widths - np.logaddexp(0, -odds[:, :-1]) - np.logaddexp(0, odds[:, 1:])


Probabilities = Sigmoid | Coupling | Softmax | Cumulative
FORMS: dict[str, type[Probabilities]] = {
    "sign": Sigmoid,
    "pairs": Coupling,
    "rest": Softmax,
    "ranks": Cumulative,
}
