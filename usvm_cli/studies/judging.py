"""evaluate: a model's answers on labelled rows, held against requirements and a baseline."""

import copy
import operator
import re
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from usvm_cli.data import Dataset, folded, listed
from usvm_cli.errors import InputError, quote
from usvm_cli.model import Difference, Metric, Model, Predictor, Tally, blocks_for, metrics
from usvm_cli.settings import parse_metric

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
    """A model's answers on some rows."""

    def __init__(self, model: Model, rows: Dataset, positive: str | None) -> None:
        """`positive` is a class as its user writes it."""
        self.model, self.decision = model, Predictor(model).decide(rows)
        self.figures, self.warnings = Tally.of(model, rows, self.decision).evaluate()
        if not self.figures["scored_rows"]:
            known = f" ({listed(model.labels.words)})" if len(model.classes) else ""
            raise InputError(
                f"no row has a label of the model's{known}, so none can be scored; "
                "in a table, --label names their column."
            )
        if unlabelled := np.count_nonzero(~rows.labelled):
            self.warnings.append(
                f"{unlabelled:,} of {len(rows):,} rows have no label, and are not scored."
            )
        self.truth = np.nan_to_num(model.labels.truth(rows.labels, bool(model.settings.reject)))
        self.weights = model.labels.are_scored(rows.labels) + 0.0
        settings = model.settings.but(positive=self._positive(positive))
        self._formulation = replace(model.formulation, settings=settings)
        self.metrics = Metric.all_of(model.labels, settings)

    def _positive(self, word: str | None) -> float | None:
        model, classes = self.model, self.model.classes
        if word is not None:
            words = list(map(folded, model.labels.words[: len(classes)]))
            if (
                key := folded(word.removeprefix("+") if not model.labels.names else word)
            ) not in words:
                raise InputError(
                    f"--positive must be a class of the model's: {listed(words) or 'none'}."
                )
            return float(classes[words.index(key)])
        if not model.formulation.needs_labels:
            return float(classes[0])
        if model.settings.positive is None and len(classes) == 2 and not model.settings.abstains:
            sizes = np.bincount(self.truth, self.weights, 2)  # format 1 does not say
            return float(classes[metrics.rarer(sizes)])
        return model.settings.positive

    @property
    def positive(self) -> int | None:
        return next(iter(self.metrics.values())).positive

    def metric(self, name: str | None) -> Metric:
        return Metric.of(name, self.model.labels, self._formulation)

    def measure(self, name: str) -> float:
        return self.metric(name).measure(self.truth, self.decision, self.weights)

    def decisive(self, name: str) -> float:
        """For a gate, which must not pass on a figure that does not exist."""
        if np.isnan(value := self.measure(name)):
            raise InputError(
                f"these rows leave {name} undefined, as they lack a class or vary too little."
            )
        return value

    def by_class(self) -> list[dict[str, Any]]:
        shown = self.model.labels.shown
        if not shown:
            return []
        scores = metrics.ClassScores.of(self.truth, self.decision.classes, len(shown), self.weights)
        rows = np.bincount(self.truth, self.weights, len(shown))
        return [
            {
                "label": label,
                **{name: float(part[place]) for name, part in scores._asdict().items()},
                "rows": int(rows[place]),
            }
            for place, label in enumerate(shown)
        ]

    def against(self, baseline: "Judged", name: str) -> tuple[float, Difference]:
        """The baseline's figure on the same rows, and this model's difference from it."""
        self._refuse_another_task(baseline.model)
        if not np.array_equal(self.weights, baseline.weights):
            raise InputError(
                "the two models score different rows, since they treat the universum's "
                "label differently; remove those rows."
            )
        if name == "mae" and self.model.labels.words:  # the errors count in this model's ranks
            baseline = self._with_answers_of(baseline)
        ours, theirs = self.decisive(name), baseline.decisive(name)
        blocks = blocks_for(len(self.truth))
        new, old = (
            one.metric(name).leaving_out(one.truth, one.decision, one.weights, blocks)
            for one in (self, baseline)
        )
        return theirs, Difference.on_rows(ours - theirs, new - old)

    def _refuse_another_task(self, baseline: Model) -> None:
        pair = self.model, baseline
        ours, theirs = (set(map(folded, one.labels.words[: len(one.classes)])) for one in pair)
        columns = {
            folded(own.label) for one in pair if (own := one.schema.columns.table) and own.label
        }
        if bool(ours) != bool(theirs) or not (ours <= theirs or theirs <= ours) or len(columns) > 1:
            words = listed(baseline.labels.words) or "amounts"
            raise InputError(
                f"the baseline answers another question: its labels ({words}) or their column "
                "are not the model's."
            )

    def _with_answers_of(self, other: "Judged") -> "Judged":
        places = {folded(word): place for place, word in enumerate(self.model.labels.words)}
        own = np.array([places.get(folded(word), len(places)) for word in other.model.labels.words])
        judged = copy.copy(self)
        judged.decision = self.decision._replace(classes=own[other.decision.classes])
        return judged
