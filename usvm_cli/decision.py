"""From the machines' scores to a class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, Mask
from usvm_cli.machine import Machine
from usvm_cli.settings import Settings

LARGEST_SCORE = 1e150  # so that no sum or product of two overflows


class Sigmoid(NamedTuple):
    """The greater class has probability 1 / (1 + exp(-(slope * f + offset))); slope > 0."""

    slope: float
    offset: float

    def classes(self, f: Floats) -> Ints:
        return (self.slope * f + self.offset >= 0).astype(np.int64)

    def log_probabilities(self, f: Floats) -> Floats:
        """One column a class."""
        odds = self.slope * f + self.offset
        return -np.logaddexp(0, np.stack([odds, -odds], axis=1))

    def probabilities(self, f: Floats) -> Floats:
        return np.exp(self.log_probabilities(f))


class Decision(NamedTuple):
    classes: Ints  # places among the classes; one past the last means the universum
    scores: Floats  # f(x) for two classes, the score for ranks, or else one value a class


class Rule:
    """How one model decides, given a table of scores with one column a machine."""

    def __init__(
        self, settings: Settings, machines: Sequence[Machine], sigmoid: Sigmoid | None = None
    ) -> None:
        self._settings, self._machines, self._sigmoid = settings, machines, sigmoid
        self._class_count = machines[-1].classes[-1] + 1
        self._middles = np.array([machine.middle for machine in machines])

    def decide(self, scores: Floats) -> Decision:
        if len(self._machines) > 1:
            f = scores - self._middles
            margins = f @ self._side(1) - f @ self._side(0)
            # Below a third in size, the summed scores break ties and never outweigh a vote.
            values = self._votes(f, f) + margins / (3 * (np.abs(margins) + 1))
            return Decision(values.argmax(axis=1), values)
        score, theta = scores[:, 0], self._machines[0].thresholds
        if self._class_count > 2:
            return Decision(np.searchsorted(theta, score, side="right"), score)
        f, settings = score - self._middles[0], self._settings
        if settings.three_way:
            if settings.model == "svorm":
                lesser, greater = score < theta[0], score >= theta[-1]
            else:
                lesser, greater = f <= -settings.epsilon, f >= settings.epsilon
            return Decision(np.where(greater, 1, np.where(lesser, 0, 2)), f)
        return Decision((self._sigmoid or Sigmoid(1, 0)).classes(f), f)

    def in_doubt(self, scores: Floats, error: Floats) -> Mask:
        """The rows whose class could change, were each score off by its error."""
        if len(self._machines) == 1:
            return self.decide(scores - error).classes != self.decide(scores + error).classes
        if self._by_tube:
            return np.ones(len(scores), dtype=bool)
        f, rows = scores - self._middles, np.arange(len(scores))
        fewest, most = self._votes(f + error, f - error), self._votes(f - error, f + error)
        leader = fewest.argmax(axis=1)
        most[rows, leader] = -1
        return fewest[rows, leader] <= most.max(axis=1)

    @property
    def _by_tube(self) -> bool:
        return self._settings.model == "ksvcr" and self._settings.vote == "tube"

    def _votes(self, for_lesser: Floats, for_greater: Floats) -> Floats:
        """Each class's votes, given f as each side of the machines is to see it."""
        if self._by_tube:
            delta = self._settings.epsilon
            inside = (np.abs(for_lesser) < delta).astype(float)
            lesser = ((for_lesser <= -delta) & (for_lesser < 0)) - inside
            greater = (for_greater >= delta) - inside
        else:
            lesser, greater = (for_lesser < 0).astype(float), (for_greater >= 0).astype(float)
        return lesser @ self._side(0) + greater @ self._side(1)

    def _side(self, side: int) -> Floats | sparse.csr_array:
        """A 1 at the lesser (0) or the greater (1) class of each machine."""
        classes = [machine.classes[side] for machine in self._machines]
        if self._class_count <= 50:
            return np.eye(self._class_count)[classes]
        return sparse.eye_array(self._class_count, format="csr")[classes]
