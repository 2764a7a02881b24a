"""What held-out rows add to a rule: probabilities, a cut for outsiders, an operating point."""

from typing import NamedTuple, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.formulations import Decision, Rule
from usvm_cli.model.probability import Coupling, Probabilities, Sigmoid
from usvm_cli.settings import Settings


class Reading(NamedTuple):
    """What a rule makes of some rows: its decision, and as much more as the settings need."""

    decision: Decision
    margins: Floats | None  # one a machine
    confidences: Floats | None  # one a class

    @classmethod
    def of(cls, rule: Rule, scores: Floats, settings: Settings) -> Self:
        margins = rule.margins(scores) if settings.probability else None
        return cls(
            rule.decide(scores), margins, rule.confidences(scores) if settings.reject else None
        )

    def confidence(self, classes: Ints) -> Floats:
        """In each row's one of `classes`."""
        assert self.confidences is not None
        return self.confidences[np.arange(len(classes)), classes]


class Calibration(NamedTuple):
    probabilities: Probabilities | None = None
    cut: float | None = None
    boundary: float | None = None  # the operating point: the f from which the greater class wins

    @property
    def moved(self) -> float:
        """The f at which two classes part."""
        if self.boundary is not None:
            return self.boundary
        return self.probabilities.boundary if isinstance(self.probabilities, Sigmoid) else 0.0

    def decide(self, reading: Reading) -> Decision:
        classes, scores, logs = reading.decision
        if self.probabilities and reading.margins is not None:
            logs = self.probabilities.log_probabilities(reading.margins)
            classes = logs.shape[1] - 1 - logs[:, ::-1].argmax(axis=1)  # a tie goes to the greater
            if isinstance(self.probabilities, Coupling):  # the votes no longer decide
                scores = logs
        if self.boundary is not None:
            scores = scores - self.boundary
            classes = (scores >= 0).astype(np.int64)
        if self.cut is not None and reading.confidences is not None:
            kept = reading.confidence(classes) >= self.cut
            classes = np.where(kept, classes, reading.confidences.shape[1])
        return Decision(classes, scores, logs)
