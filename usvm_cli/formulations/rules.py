"""From the machines' scores to a class. A rule is plain data, which the exports read too."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, Mask

LARGEST_SCORE = 1e150  # so that no sum or product of two overflows
NEITHER = 2  # the place of a three-way model's neutral answer
_FEW_CLASSES = 50  # up to here, votes are added up quicker by a dense product


class Decision(NamedTuple):
    classes: Ints  # places among the model's answers
    scores: Floats  # f(x) for two classes, the score for ranks, or else one value a class


class Intervals(NamedTuple):
    """One machine. The cuts part the values of score - centre; a cut goes with what is above it."""

    centre: float
    cuts: tuple[float, ...] = (0.0,)
    answers: tuple[int, ...] = (0, 1)

    def decide(self, scores: Floats) -> Decision:
        f = scores[:, 0] - self.centre
        return Decision(np.take(self.answers, np.searchsorted(self.cuts, f, side="right")), f)

    def in_doubt(self, scores: Floats, error: Floats) -> Mask:
        """The rows whose class could change, were each score off by its error."""
        return self.decide(scores - error).classes != self.decide(scores + error).classes


class Votes(NamedTuple):
    """Each machine votes for one of its pair. Inside any `tube`, it votes against both."""

    pairs: list[tuple[int, ...]]
    centres: Floats
    tube: float | None = None

    def decide(self, scores: Floats) -> Decision:
        f = scores - self.centres
        margins = f @ self._side(1) - f @ self._side(0)
        # Below a third in size, the summed scores break ties and never outweigh a vote.
        values = self._votes(f, f) + margins / (3 * (np.abs(margins) + 1))
        return Decision(values.argmax(axis=1), values)

    def in_doubt(self, scores: Floats, error: Floats) -> Mask:
        if self.tube is not None:
            return np.ones(len(scores), dtype=bool)
        f, rows = scores - self.centres, np.arange(len(scores))
        fewest, most = self._votes(f + error, f - error), self._votes(f - error, f + error)
        leader = fewest.argmax(axis=1)
        most[rows, leader] = -1
        return fewest[rows, leader] <= most.max(axis=1)

    def _votes(self, for_lesser: Floats, for_greater: Floats) -> Floats:
        """Each class's votes, given f as each side of the machines is to see it."""
        if self.tube is None:
            lesser, greater = (for_lesser < 0).astype(float), (for_greater >= 0).astype(float)
        else:
            inside = (np.abs(for_lesser) < self.tube).astype(float)
            lesser = ((for_lesser <= -self.tube) & (for_lesser < 0)) - inside
            greater = (for_greater >= self.tube) - inside
        return lesser @ self._side(0) + greater @ self._side(1)

    def _side(self, side: int) -> Floats | sparse.csr_array:
        """A 1 at the lesser (0) or the greater (1) class of each machine."""
        count = self.pairs[-1][1] + 1
        units = np.eye(count) if count <= _FEW_CLASSES else sparse.eye_array(count, format="csr")
        return units[[pair[side] for pair in self.pairs]]


Rule = Intervals | Votes
