"""Where to put two classes' boundary, by the scores of held-out rows."""

from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.errors import InputError
from usvm_cli.formulations import Decision
from usvm_cli.model import Metric, metrics

# How many boundaries an audit tries within its leeway. The middle one is the model's own.
_POSITIONS = 21


class OperatingPoint(NamedTuple):
    wish: str  # as the setting spells it
    positive: int
    truth: Ints
    scores: Floats
    weights: Floats

    def boundary(self) -> float:
        """Midway between two rows' scores. Given a bound, the best in the other respect."""
        name, _, bound = self.wish.partition("=")
        sign = 2 * self.positive - 1
        scores, hits, misses = metrics.Curve.of(
            self.truth == self.positive, sign * self.scores, self.weights
        )
        recall, precision = hits / hits[-1], hits / (hits + misses)
        if name == "f1":
            merit = hits / (hits + misses + hits[-1])
        elif name == "balanced_accuracy":
            merit = recall - misses / misses[-1]
        elif name == "recall":
            # Flag no more of the other class than that recall needs. The best precision at any
            # higher recall is partly luck, and on weak scores it can lie at flagging every row.
            # A new row beats the k-th best of n with a chance of k / (n + 1), which is under k / n.
            count = np.count_nonzero(self.truth == self.positive)
            needed = min(float(bound) * (count + 1) / count, 1.0)
            merit = np.where(recall >= needed - 1e-12, -misses, -np.inf)
            merit = np.where(merit == merit.max(), recall, -1)
        else:
            merit = np.where(precision >= float(bound) - 1e-12, recall + 1e-9 * precision, -1)
            if merit.max() < 0:
                raise InputError(
                    f"no boundary gives the held-out rows a precision of {bound}; the most is "
                    f"{precision.max():.3g}. Lower [[operating_point]], or tune the model."
                )
        best = int(merit.argmax())
        return float(sign * (scores[best] + np.append(scores, scores[-1] - 1)[best + 1]) / 2)

    def shortfall(self, boundary: float, leeway: float) -> float:
        """By how much a boundary falls short of the best one, in what was wished for.

        Scores are known only to within `leeway`, so the boundary may first move that far.
        """
        best = self.boundary()
        fixed, _, bound = self.wish.partition("=")
        names = ["precision", "recall"] if bound else [fixed]
        wanted = self._metrics(names, best)
        if bound:  # reaching the bound is enough
            wanted[names.index(fixed)] = float(bound)
        near = np.linspace(boundary - leeway, boundary + leeway, _POSITIONS).tolist()
        near.append(float(np.clip(best, near[0], near[-1])))
        return min(max(0.0, *(wanted - self._metrics(names, each))) for each in near)

    def _metrics(self, names: list[str], boundary: float) -> Floats:
        decision = Decision((self.scores >= boundary).astype(int), self.scores)
        own = (Metric(name, 2, self.positive) for name in names)
        return np.array([metric.measure(self.truth, decision, self.weights) for metric in own])
