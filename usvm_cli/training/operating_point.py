"""Where to put two classes' boundary, by the scores of held-out rows."""

from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.errors import InputError
from usvm_cli.formulations import Decision
from usvm_cli.model import Metric, metrics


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
        scores, hits, misses = metrics.curve(
            self.truth == self.positive, sign * self.scores, self.weights
        )
        recall, precision = hits / hits[-1], hits / (hits + misses)
        if name == "f1":
            merit = hits / (hits + misses + hits[-1])
        elif name == "balanced_accuracy":
            merit = recall - misses / misses[-1]
        else:
            held, other = (recall, precision) if name == "recall" else (precision, recall)
            merit = np.where(held >= float(bound) - 1e-12, other + 1e-9 * held, -1)
            if merit.max() < 0:
                raise InputError(
                    f"no boundary gives the held-out rows a precision of {bound}; the most is "
                    f"{held.max():.3g}. Lower [[operating_point]], or tune the model."
                )
        best = int(merit.argmax())
        return float(sign * (scores[best] + np.append(scores, scores[-1] - 1)[best + 1]) / 2)

    def merits(self, boundary: float) -> dict[str, float]:
        decision = Decision((self.scores >= boundary).astype(int), self.scores)
        name = self.wish.partition("=")[0]
        return {
            one: Metric(one, 2, self.positive).measure(self.truth, decision, self.weights)
            for one in dict.fromkeys([name, "precision", "recall"])
        }

    def shortfall(self, boundary: float) -> float:
        """Of that boundary from the best one, in what was wished for."""
        own, best = self.merits(boundary), self.merits(self.boundary())
        names = ["precision", "recall"] if "=" in self.wish else [self.wish]
        return max(0.0, *(best[name] - own[name] for name in names))
