"""What is added to a rule: probabilities, a decision threshold, a way to reject, or limits."""

from typing import NamedTuple, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.formulations import Decision, Guarded, Rule
from usvm_cli.model.envelope import Envelope, KernelRange
from usvm_cli.model.probability import Coupling, Probabilities, Sigmoid
from usvm_cli.settings import Settings


class Reading(NamedTuple):
    """A rule's decision on some rows, with whatever else calibration needs to know of them."""

    decision: Decision
    margins: Floats | None = None  # one for each machine
    confidences: Floats | None = None  # one for each class, against the other classes
    guards: Floats | None = None  # one for each class, against the universum

    @classmethod
    def of(cls, rule: Rule, scores: Floats, settings: Settings) -> Self:
        """Apply the rule to the scores, computing only the fields that the settings call for."""
        decision = rule.decide(scores)
        margins = rule.margins(scores) if settings.calibrates else None
        if not settings.reject:
            return cls(decision, margins)
        if isinstance(rule, Guarded):
            return cls(decision, margins, *rule.confidences_apart(scores))
        return cls(decision, margins, rule.confidences(scores))


class Calibration(NamedTuple):
    """The corrections to a rule that were fitted after its machines. Each one is optional."""

    probabilities: Probabilities | None = None
    reject_threshold: float | None = None  # the confidence below which a row is rejected
    decision_threshold: float | None = None  # the f from which the greater class wins
    envelope: Envelope | KernelRange | None = None  # beyond it, a row is rejected
    limits: tuple[float, float] | None = None  # the least and the greatest amount to predict

    @property
    def effective_threshold(self) -> float:
        """The decision threshold in effect: the f that separates two classes once calibrated."""
        if self.decision_threshold is not None:
            return self.decision_threshold
        return self.probabilities.boundary if isinstance(self.probabilities, Sigmoid) else 0.0

    def decide(self, reading: Reading) -> Decision:
        """Return the calibrated decision. The envelope is not applied, since it needs the rows.

        A rejected row gets the class index that is one past the last.
        """
        classes, scores, log_probabilities = reading.decision
        if self.limits:
            scores = np.clip(scores, *self.limits)
        if self.probabilities and reading.margins is not None:
            log_probabilities = self.probabilities.log_probabilities(reading.margins)
            # The columns are searched in reverse, so that a tie goes to the greater class.
            last_class = log_probabilities.shape[1] - 1
            classes = last_class - log_probabilities[:, ::-1].argmax(axis=1)
            if isinstance(self.probabilities, Coupling):  # the votes no longer decide
                scores = log_probabilities
        if self.decision_threshold is not None:
            scores = scores - self.decision_threshold
            classes = (scores >= 0).astype(np.int64)
        if self.reject_threshold is not None and reading.confidences is not None:
            is_accepted = self.confidence(reading, classes) >= self.reject_threshold
            classes = np.where(is_accepted, classes, reading.confidences.shape[1])
        return Decision(classes, scores, log_probabilities)

    def confidence(self, reading: Reading, classes: Ints) -> Floats:
        """Return each row's confidence in the class that `classes` gives it."""
        assert reading.confidences is not None
        rows = np.arange(len(classes))
        confidence = reading.confidences[rows, classes]
        if self.decision_threshold is not None:
            confidence = confidence - np.where(
                classes == 1, self.decision_threshold, -self.decision_threshold
            )
        if reading.guards is None:
            return confidence
        return np.minimum(confidence, reading.guards[rows, classes])
