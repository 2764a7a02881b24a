"""evaluate: a model's answers on labelled rows, held against requirements."""

import copy
import operator
import re
from typing import Any, NamedTuple, Self

import numpy as np

from usvm_cli.data import Dataset
from usvm_cli.errors import InputError, quote
from usvm_cli.model import Metric, Model, Predictions, Predictor, Tally, metrics
from usvm_cli.settings import parse_metric
from usvm_cli.words import folded

_OPERATORS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_REQUIREMENT = re.compile(r"([\w -]+?) *([<>]=?) *([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?) *")


class Requirement(NamedTuple):
    metric: str
    relation: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := _REQUIREMENT.fullmatch(text)):
            raise InputError(
                f"--require takes 'NAME>=X' or 'NAME<=X', in quotes, not {quote(text)}."
            )
        name, bound = parse_metric(found[1]), float(found[3])
        if name not in metrics.LOSSES and bound > 1:
            raise InputError(f"{name} is at most 1, so write {bound:g}% as {bound / 100:g}.")
        return cls(name, found[2], bound)

    def holds(self, value: float) -> bool:
        return _OPERATORS[self.relation](float(f"{value:.12g}"), self.bound)

    def __str__(self) -> str:
        return f"{self.metric}{self.relation}{self.bound:g}"


class Judged:
    """A model's predictions for some labelled rows."""

    def __init__(self, model: Model, rows: Dataset, positive: str | None) -> None:
        """`positive` is a class as its user writes it."""
        decision, target = Predictor(model).decide(rows), model.target
        self.model = model
        self.figures, self.warnings = Tally.of(model, rows, decision).evaluate()
        if not self.figures["scored_rows"]:
            raise InputError(target.explain_nothing_scored(rows))
        if unlabelled := np.count_nonzero(~rows.has_label):
            self.warnings.append(
                f"{unlabelled:,} of {len(rows):,} rows have no label, and are not scored."
            )
        self.predictions = Predictions.of_rows(rows, target, decision)
        self._settings = model.settings.but(positive=self._positive(positive))
        self.metrics = Metric.all_of(target, self._settings)

    def _positive(self, word: str | None) -> float | None:
        model, classes = self.model, self.model.classes
        if word is not None:
            return model.target.find_class(word)
        if model.settings.positive is None and len(classes) == 2 and not model.settings.abstains:
            truth, _, weights, _ = self.predictions  # a model of format 1 does not say
            return float(classes[metrics.rarer(np.bincount(truth, weights, 2))])
        return model.settings.positive

    @property
    def positive(self) -> int | None:
        return next(iter(self.metrics.values())).positive

    def metric(self, name: str | None) -> Metric:
        return Metric.of(name, self.model.target, self._settings)

    def measure(self, name: str) -> float:
        return self.predictions.score(self.metric(name))

    def decisive(self, name: str) -> float:
        """Measure for a gate, which must not pass on a value that these rows cannot give."""
        truth, _, weights, _ = self.predictions
        known = len(self.model.target.predictable)
        unknown = np.count_nonzero((truth >= known) & (weights > 0)) if known else 0
        if unknown and not self.metric(name).counts_unknown_labels:
            raise InputError(
                f"{name} cannot be judged, since it would pass over the rows whose labels the "
                f"model never saw ({unknown:,} of {np.count_nonzero(weights):,}). Mend those "
                "labels, or gate on accuracy, which counts them as errors."
            )
        value = self.measure(name)
        has_one_class = known and len(np.unique(truth[weights > 0])) == 1
        if np.isnan(value) or (name == "balanced_accuracy" and has_one_class):
            raise InputError(
                f"these rows leave {name} undefined, as they lack a class or vary too little."
            )
        return value

    def by_class(self) -> list[dict[str, Any]]:
        shown, (truth, decision, weights, _) = self.model.target.shown, self.predictions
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

    def with_predictions_of(self, other: "Judged") -> "Judged":
        """The other model's predictions, as indices among this model's classes."""
        index_of = {folded(word): index for index, word in enumerate(self.model.target.words)}
        indices = [index_of.get(folded(word), len(index_of)) for word in other.model.target.words]
        classes = np.array(indices)[other.predictions.decision.classes]
        judged = copy.copy(self)
        decision = self.predictions.decision._replace(classes=classes)
        judged.predictions = self.predictions._replace(decision=decision)
        return judged
