"""From scores to probabilities."""

from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats


class Sigmoid(NamedTuple):
    """The greater class has probability 1 / (1 + exp(-(slope * f + offset))); slope > 0."""

    slope: float
    offset: float

    @property
    def boundary(self) -> float:
        """The f from which the greater class is the more probable."""
        return -self.offset / self.slope

    def log_probabilities(self, f: Floats) -> Floats:
        """One column a class."""
        odds = self.slope * f + self.offset
        return -np.logaddexp(0, np.stack([odds, -odds], axis=1))

    def probabilities(self, f: Floats) -> Floats:
        return np.exp(self.log_probabilities(f))
