"""What `evaluate` measures: a model's predictions for labelled rows, and requirements on them."""

import copy
import operator
import re
from typing import Any, NamedTuple, Self

import numpy as np

from usvm_cli.data import Dataset
from usvm_cli.errors import InputError, quote
from usvm_cli.model import Metric, Model, Predictions, Predictor, Tally, metrics
from usvm_cli.settings import parse_metric
from usvm_cli.words import WordIndex

_OPERATORS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}

# A metric's name, a relation and a number, as in "accuracy >= 0.9".
_REQUIREMENT = re.compile(r"([\w -]+?) *([<>]=?) *([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?) *")


class Requirement(NamedTuple):
    """A bound on a metric, as given to --require."""

    metric: str
    relation: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := _REQUIREMENT.fullmatch(text)):
            raise InputError(
                f"--require takes 'NAME>=X' or 'NAME<=X', in quotes, not {quote(text)}."
            )
        name, bound = parse_metric(match[1]), float(match[3])
        if name not in metrics.LOSSES and bound > 1:
            raise InputError(f"{name} is at most 1, so write {bound:g}% as {bound / 100:g}.")
        return cls(name, match[2], bound)

    def holds(self, value: float) -> bool:
        """Compare the value at 12 digits, so that rounding cannot decide a tie."""
        return _OPERATORS[self.relation](float(f"{value:.12g}"), self.bound)

    def __str__(self) -> str:
        return f"{self.metric}{self.relation}{self.bound:g}"


class Evaluation:
    """A model's predictions for some labelled rows."""

    def __init__(self, model: Model, rows: Dataset, positive: str | None) -> None:
        """Predict the rows. `positive` names the positive class, as the user writes it."""
        decision = Predictor(model).decide(rows)
        target = model.target
        self.model = model
        self.results, self.warnings = Tally.of(model, rows, decision).evaluate()
        if not self.results["scored_rows"]:
            raise InputError(target.explain_nothing_scored(rows))
        if unlabelled := np.count_nonzero(~rows.has_label):
            self.warnings.append(
                f"{unlabelled:,} of {len(rows):,} rows have no label, and are not scored."
            )
        self.predictions = Predictions.of_rows(rows, target, decision)
        self._settings = model.settings.but(positive=self._positive_label(positive))
        self.metrics = Metric.all_of(target, self._settings)

    def _positive_label(self, word: str | None) -> float | None:
        """Return the label of the class that `word` names, or else of the model's positive one."""
        model, classes = self.model, self.model.classes
        if word is not None:
            return model.target.find_class(word)
        if model.settings.positive is None and len(classes) == 2 and not model.settings.abstains:
            # A model of format 1 stores no positive class, so the rarer one is taken.
            truth, _, weights, _ = self.predictions
            return float(classes[metrics.rarer(np.bincount(truth, weights, 2))])
        return model.settings.positive

    @property
    def positive(self) -> int | None:
        """The index of the class that precision and recall are about, if there is one."""
        return next(iter(self.metrics.values())).positive

    def metric(self, name: str | None) -> Metric:
        """Return the metric of that name, or the model's default one."""
        return Metric.of(name, self.model.target, self._settings)

    def measure(self, name: str) -> float:
        """Return the value of a metric, which is NaN if these rows leave it undefined."""
        return self.predictions.score(self.metric(name))

    def measure_or_refuse(self, name: str) -> float:
        """Return a metric's value to pass or fail on, or raise if these rows cannot give one."""
        truth, _, weights, _ = self.predictions
        class_count = len(self.model.target.predictable)
        unknown = np.count_nonzero((truth >= class_count) & (weights > 0)) if class_count else 0
        if unknown and not self.metric(name).counts_unknown_labels:
            raise InputError(
                f"{name} cannot be judged, since it would ignore the rows whose labels the "
                f"model never saw ({unknown:,} of {np.count_nonzero(weights):,}). Correct those "
                "labels, or use accuracy, which counts them as errors."
            )
        value = self.measure(name)
        has_one_class = class_count and len(np.unique(truth[weights > 0])) == 1
        if np.isnan(value) or (name == "balanced_accuracy" and has_one_class):
            raise InputError(
                f"these rows leave {name} undefined, as they lack a class or vary too little; "
                "add rows, or use another metric."
            )
        return value

    def by_class(self) -> list[dict[str, Any]]:
        """Return each class's label, metrics and number of rows; nothing for a regression."""
        shown = self.model.target.shown
        truth, decision, weights, _ = self.predictions
        if not shown:
            return []
        scores = metrics.ClassScores.of(truth, decision.classes, len(shown), weights[None])
        rows = np.bincount(truth[weights > 0], minlength=len(shown))
        return [
            {
                "label": label,
                **{name: float(table[0, index]) for name, table in scores._asdict().items()},
                "rows": int(rows[index]),
            }
            for index, label in enumerate(shown)
        ]

    def with_predictions_of(self, other: Evaluation) -> Evaluation:
        """Return a copy that predicts the other model's classes, as indices among this model's.

        Classes are matched by name. The scores stay this model's, so the copy suits only a metric
        of the predicted classes, such as the mean error in ranks.
        """
        words = self.model.target.words
        found = map(WordIndex(words).find, other.model.target.words)
        indices = [len(words) if index is None else index for index in found]
        classes = np.array(indices)[other.predictions.decision.classes]
        judged = copy.copy(self)
        decision = self.predictions.decision._replace(classes=classes)
        judged.predictions = self.predictions._replace(decision=decision)
        return judged
