"""Rules that turn the machines' scores into predictions.

A rule is plain data, which the exports read too. Its methods take scores with a column for each
machine, and f is a score minus its machine's centre. Every rule has these methods:

`decide` returns the predictions.

`are_uncertain` returns which rows could change class if each score were off by up to its error.

`margins` returns the scores measured from the boundary, so that those of different fits can be
compared.

`confidences` returns, for each row and class, how firmly the row belongs to that class.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, Mask
from usvm_cli.targets import untransformed

# The largest size of a score, so that no sum or product of two of them overflows.
LARGEST_SCORE = 1e150

# The index of a three-way model's neutral prediction, which comes after its two classes.
NEITHER = 2

# Up to this many classes, sums over the machines are quicker by a dense product than a sparse one.
_FEW_CLASSES = 50


class Decision(NamedTuple):
    """The predictions for some rows."""

    classes: Ints  # indices into the labels that the model can predict
    scores: Floats  # f(x) for one machine, the score for ranks, or else a column for each class
    log_probabilities: Floats | None = None  # a column for each class


class Intervals(NamedTuple):
    """One machine, whose f is divided into intervals that each have a prediction.

    An f that equals a threshold belongs to the interval above it.
    """

    centre: float
    thresholds: tuple[float, ...] = (0.0,)  # ascending values of f
    predictions: tuple[int, ...] = (0, 1)  # the class index of each interval
    unit: float = 1.0  # what the margins are measured in

    def decide(self, scores: Floats) -> Decision:
        f = scores[:, 0] - self.centre
        intervals = np.searchsorted(self.thresholds, f, side="right")
        return Decision(np.take(self.predictions, intervals), f)

    def are_uncertain(self, scores: Floats, error: Floats) -> Mask:
        return self.decide(scores - error).classes != self.decide(scores + error).classes

    def margins(self, scores: Floats) -> Floats:
        return (scores - self.centre - np.mean(self.thresholds)) / self.unit

    def confidences(self, scores: Floats) -> Floats:
        """Return how far inside each class's interval each row is. Outside it, this is negative."""
        f = scores - self.centre
        ends = np.array([-np.inf, *self.thresholds, np.inf])
        return np.minimum(f - ends[:-1], ends[1:] - f)[:, np.argsort(self.predictions)]


class Votes(NamedTuple):
    """Each pair's machine votes for one of its classes, or inside a `tube` against both."""

    class_count: int
    centres: Floats
    tube: float | None = None

    def decide(self, scores: Floats) -> Decision:
        f = scores - self.centres
        sums = f @ sides(self.class_count)[0]
        # The summed scores are squashed to under a third, to break ties but never outweigh a vote.
        values = self._votes(f) + sums / (3 * (np.abs(sums) + 1))
        return Decision(values.argmax(axis=1), values)

    def are_uncertain(self, scores: Floats, error: Floats) -> Mask:
        """Return the rows where the leader's fewest possible votes do not beat a rival's most."""
        if self.tube is not None:
            return np.ones(len(scores), dtype=bool)
        f = scores - self.centres
        # A vote that the error could turn is counted as half, and may be half more or half less.
        half_votes = (np.abs(f) <= error) / 2
        signs, members = sides(self.class_count)
        votes = ((f > error) + half_votes) @ signs + np.arange(self.class_count)[::-1]
        error_bound = half_votes @ members
        fewest, most = votes - error_bound, votes + error_bound
        rows = np.arange(len(scores))
        leader = fewest.argmax(axis=1)
        most[rows, leader] = -1
        return fewest[rows, leader] <= most.max(axis=1)

    def margins(self, scores: Floats) -> Floats:
        return scores - self.centres

    def confidences(self, scores: Floats) -> Floats:
        """Return each class's worst margin against any other."""
        f = self.margins(scores)
        lesser, greater = np.triu_indices(self.class_count, 1)
        worst_margins = []
        for class_index in range(self.class_count):
            margins = np.hstack([f[:, greater == class_index], -f[:, lesser == class_index]])
            worst_margins.append(margins.min(axis=1))
        return np.column_stack(worst_margins)

    def _votes(self, f: Floats) -> Floats:
        """Return each class's votes. A machine whose f is inside the tube gives -1 to both."""
        signs, members = sides(self.class_count)
        # A class starts with a vote against each greater class, and loses it to them where f >= 0.
        votes = (f >= 0).astype(float) @ signs + np.arange(self.class_count)[::-1]
        if self.tube is None:
            return votes
        # Inside the tube, the winner's 1 and the loser's 0 both become -1: they lose 2 and 1.
        inside = (np.abs(f) < self.tube).astype(float)
        return votes - (3 * inside @ members + np.where(f >= 0, inside, -inside) @ signs) / 2


class Greatest(NamedTuple):
    """Each class has a machine against the rest, and the class with the greatest f wins."""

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
    """The machines of `rule`, followed by a guard machine for each class against the universum.

    The guards have no vote. They lower the confidence in a class for rows that are like the
    universum.
    """

    rule: Intervals | Votes
    centres: Floats  # one for each guard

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
        """Return each class's confidence against the other classes, and against the universum."""
        voting, guarding = np.split(scores, [-len(self.centres)], axis=1)
        return self.rule.confidences(voting), self.centres - guarding


class Value(NamedTuple):
    """One machine, whose f is itself the prediction, or else is its logarithm."""

    centre: float
    transform: str = "none"  # the setting `target_transform`

    def decide(self, scores: Floats) -> Decision:
        return Decision(
            np.zeros(len(scores), np.int64),
            untransformed(scores[:, 0] - self.centre, self.transform),
        )

    def are_uncertain(self, scores: Floats, error: Floats) -> Mask:
        return np.ones(len(scores), dtype=bool)

    def margins(self, scores: Floats) -> Floats:
        return scores - self.centre

    def confidences(self, scores: Floats) -> Floats:
        return self.margins(scores)


Rule = Intervals | Votes | Greatest | Guarded | Value


@lru_cache(maxsize=2)
def sides(class_count: int) -> list[Any]:
    """Return two tables, each with a row for each pair of classes and a column for each class.

    The first holds -1 at the pair's lesser class and 1 at its greater. The second holds 1 at both.
    """
    if class_count <= _FEW_CLASSES:
        identity = np.eye(class_count)
    else:
        identity = sparse.eye_array(class_count, format="csr")
    lesser, greater = (identity[classes] for classes in np.triu_indices(class_count, 1))
    return [greater - lesser, greater + lesser]
