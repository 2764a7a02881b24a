"""Choosing the decision threshold between two classes from the scores of held-out rows."""

from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.errors import InputError
from usvm_cli.formulations import Decision
from usvm_cli.model import Metric, metrics

# How many evenly spaced thresholds `shortfall` tries. The middle one is the model's own.
_AUDITED_THRESHOLDS = 21

# A recall or a precision counts as reaching its bound if it falls short by no more than this.
_ROUNDING = 1e-12

# Among thresholds of equal recall, this much of the precision is added to break the tie.
_TIE_BREAK = 1e-9


class OperatingPoint(NamedTuple):
    """A goal for the decision threshold, and the held-out rows on which to reach it."""

    # The setting's text: "f1", "balanced_accuracy", "recall=BOUND" or "precision=BOUND".
    goal: str

    # The index of the positive class, which is 0 or 1.
    positive: int

    # Each row's class index, score and weight. A greater score favours class 1.
    truth: Ints
    scores: Floats
    weights: Floats

    def decision_threshold(self) -> float:
        """Return the threshold that best meets the goal. It lies midway between two scores."""
        sign = 2 * self.positive - 1
        curve = metrics.Curve.of(self.truth == self.positive, sign * self.scores, self.weights)
        best = int(self._merits(curve).argmax())
        scores = curve.thresholds
        next_lower = np.append(scores, scores[-1] - 1)[best + 1]
        return float(sign * (scores[best] + next_lower) / 2)

    def _merits(self, curve: metrics.Curve) -> Floats:
        """Rate each of the curve's thresholds, so that the best for the goal has the most."""
        name, _, bound = self.goal.partition("=")
        _, true_positives, false_positives = curve
        positives, negatives = true_positives[-1], false_positives[-1]
        recall = true_positives / positives
        precision = true_positives / (true_positives + false_positives)
        if name == "f1":
            return true_positives / (true_positives + false_positives + positives)
        if name == "balanced_accuracy":
            return recall - false_positives / negatives
        if name == "recall":
            # A threshold at the k-th best of n positive rows has a recall of k / n on them, but of
            # k / (n + 1) on new rows. So the held-out rows must exceed the bound by that ratio.
            count = np.count_nonzero(self.truth == self.positive)
            needed = min(float(bound) * (count + 1) / count, 1.0)
            # Flag no more of the other class than that recall needs. The best precision at any
            # higher recall is partly luck, and on weak scores it can lie at flagging every row.
            merits = np.where(recall >= needed - _ROUNDING, -false_positives, -np.inf)
            return np.where(merits == merits.max(), recall, -1)

        # Of the thresholds that reach the precision, the one of most recall is best.
        reaches_bound = precision >= float(bound) - _ROUNDING
        merits = np.where(reaches_bound, recall + _TIE_BREAK * precision, -1)
        if merits.max() < 0:
            raise InputError(
                f"no decision threshold gives the held-out rows a precision of {bound}; the most "
                f"is {precision.max():.3g}. Lower [[operating_point]]."
            )
        return merits

    def shortfall(self, threshold: float, leeway: float) -> float:
        """Return by how much `threshold` falls short of the best one, in the goal's metrics.

        dual-check audits a saved threshold with this. Scores are known only to within `leeway`,
        so the result is the least shortfall of any threshold within that distance.
        """
        best = self.decision_threshold()
        name, _, bound = self.goal.partition("=")
        names = ["precision", "recall"] if bound else [name]
        wanted = self._metrics_at(names, best)
        if bound:  # Reaching the bound is enough.
            wanted[names.index(name)] = float(bound)
        nearby = np.linspace(threshold - leeway, threshold + leeway, _AUDITED_THRESHOLDS).tolist()
        nearby.append(float(np.clip(best, nearby[0], nearby[-1])))
        return min(max(0.0, *(wanted - self._metrics_at(names, moved))) for moved in nearby)

    def _metrics_at(self, names: list[str], threshold: float) -> Floats:
        """Return the value of each named metric at a decision threshold."""
        decision = Decision((self.scores >= threshold).astype(int), self.scores)
        named = [Metric(name, 2, self.positive) for name in names]
        return np.array([metric.measure(self.truth, decision, self.weights) for metric in named])
