"""From the machines' scores to a class. A rule is plain data, which the exports read too."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, Mask

LARGEST_SCORE = 1e150  # so that no sum or product of two overflows
NEITHER = 2  # the place of a three-way model's neutral answer
_FEW_CLASSES = 50  # up to here, sums over the machines are quicker by a dense product


class Decision(NamedTuple):
    classes: Ints  # places among the model's answers
    scores: Floats  # f(x) for one machine, the score for ranks, or else one value a class
    log_probabilities: Floats | None = None  # one a class


class Intervals(NamedTuple):
    """One machine. The cuts part the values of score - centre; a cut goes with what is above it."""

    centre: float
    cuts: tuple[float, ...] = (0.0,)
    answers: tuple[int, ...] = (0, 1)
    unit: float = 1.0  # of the margins

    def decide(self, scores: Floats) -> Decision:
        f = scores[:, 0] - self.centre
        return Decision(np.take(self.answers, np.searchsorted(self.cuts, f, side="right")), f)

    def are_uncertain(self, scores: Floats, error: Floats) -> Mask:
        """The rows whose class could change, were each score off by its error."""
        return self.decide(scores - error).classes != self.decide(scores + error).classes

    def margins(self, scores: Floats) -> Floats:
        """Each machine's score, measured so that those of another fit are comparable."""
        return (scores - self.centre - np.mean(self.cuts)) / self.unit

    def confidences(self, scores: Floats) -> Floats:
        """For each answer, how far the row is from the nearest boundary that could deny it."""
        f, ends = scores - self.centre, np.array([-np.inf, *self.cuts, np.inf])
        return np.minimum(f - ends[:-1], ends[1:] - f)[:, np.argsort(self.answers)]


class Votes(NamedTuple):
    """Each machine votes for one of its pair. Inside any `tube`, it votes against both."""

    class_count: int
    centres: Floats
    tube: float | None = None

    def decide(self, scores: Floats) -> Decision:
        f = scores - self.centres
        sums = f @ sides(self.class_count)[0]
        # Below a third in size, the summed scores break ties and never outweigh a vote.
        values = self._votes(f) + sums / (3 * (np.abs(sums) + 1))
        return Decision(values.argmax(axis=1), values)

    def are_uncertain(self, scores: Floats, error: Floats) -> Mask:
        if self.tube is not None:
            return np.ones(len(scores), dtype=bool)
        f, rows = scores - self.centres, np.arange(len(scores))
        # Each vote in doubt is counted as half, and may be half more or half less.
        unsure = (np.abs(f) <= error) / 2
        signs, members = sides(self.class_count)
        halfway = ((f > error) + unsure) @ signs + np.arange(self.class_count)[::-1]
        fewest, most = halfway - (leeway := unsure @ members), halfway + leeway
        leader = fewest.argmax(axis=1)
        most[rows, leader] = -1
        return fewest[rows, leader] <= most.max(axis=1)

    def margins(self, scores: Floats) -> Floats:
        return scores - self.centres

    def confidences(self, scores: Floats) -> Floats:
        """Each class's worst score against another."""
        f, (lesser, greater) = self.margins(scores), np.triu_indices(self.class_count, 1)
        own = (np.hstack([f[:, greater == k], -f[:, lesser == k]]) for k in range(self.class_count))
        return np.column_stack([margins.min(axis=1) for margins in own])

    def _votes(self, f: Floats) -> Floats:
        signs, members = sides(self.class_count)
        # A class has the votes of all the later ones, until they win them.
        votes = (f >= 0).astype(float) @ signs + np.arange(self.class_count)[::-1]
        if self.tube is None:
            return votes
        inside = (np.abs(f) < self.tube).astype(float)
        return votes - (3 * inside @ members + np.where(f >= 0, inside, -inside) @ signs) / 2


class Greatest(NamedTuple):
    """One machine a class, and the greatest f wins."""

    centres: Floats

    def decide(self, scores: Floats) -> Decision:
        f = self.margins(scores)
        return Decision(f.argmax(axis=1), f)

    def are_uncertain(self, scores: Floats, error: Floats) -> Mask:
        f = self.margins(scores)
        return np.count_nonzero(f + error >= (f - error).max(axis=1, keepdims=True), axis=1) > 1

    def margins(self, scores: Floats) -> Floats:
        return scores - self.centres

    def confidences(self, scores: Floats) -> Floats:
        return self.margins(scores)


class Guarded(NamedTuple):
    """After the machines of `rule`, one for each class against the universum.

    Those have no vote. They lower the confidence in a class for rows that are like the universum.
    """

    rule: Intervals | Votes
    centres: Floats

    def decide(self, scores: Floats) -> Decision:
        return self.rule.decide(scores[:, : -len(self.centres)])

    def are_uncertain(self, scores: Floats, error: Floats) -> Mask:
        return self.rule.are_uncertain(
            scores[:, : -len(self.centres)], error[:, : -len(self.centres)]
        )

    def margins(self, scores: Floats) -> Floats:
        return self.rule.margins(scores[:, : -len(self.centres)])

    def confidences(self, scores: Floats) -> Floats:
        return np.minimum(*self.confidences_apart(scores))

    def confidences_apart(self, scores: Floats) -> tuple[Floats, Floats]:
        """For each class, the confidence against the other classes, and against the universum."""
        voting, guarding = np.split(scores, [-len(self.centres)], axis=1)
        return self.rule.confidences(voting), self.centres - guarding


class Value(NamedTuple):
    """One machine, whose f is the answer."""

    centre: float

    def decide(self, scores: Floats) -> Decision:
        return Decision(np.zeros(len(scores), np.int64), scores[:, 0] - self.centre)

    def are_uncertain(self, scores: Floats, error: Floats) -> Mask:
        return np.ones(len(scores), dtype=bool)

    def margins(self, scores: Floats) -> Floats:
        return scores - self.centre

    def confidences(self, scores: Floats) -> Floats:
        return self.margins(scores)


Rule = Intervals | Votes | Greatest | Guarded | Value


@lru_cache(maxsize=2)
def sides(class_count: int) -> list[Any]:
    """Tables of pairs by classes: -1 at the lesser and 1 at the greater; and 1 at both."""
    few = class_count <= _FEW_CLASSES
    units = np.eye(class_count) if few else sparse.eye_array(class_count, format="csr")
    lesser, greater = (units[classes] for classes in np.triu_indices(class_count, 1))
    return [greater - lesser, greater + lesser]
