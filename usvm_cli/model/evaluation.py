"""A model's answers held against the labels that came with the rows."""

from typing import Any, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints, taken
from usvm_cli.data import Dataset, foreign_signs, list_labels, listed
from usvm_cli.data.dataset import LARGEST_LABEL
from usvm_cli.formulations import Decision
from usvm_cli.model import metrics
from usvm_cli.model.constant import BesideConstant
from usvm_cli.model.metrics import Metric
from usvm_cli.model.model import Model
from usvm_cli.model.scoring import Predictions


class Tally:
    """Gathers batches, keeping no more than two labels and a score a row.

    Rows without a label are not scored, nor are the universum's unless the model abstains.
    """

    def __init__(self, model: Model) -> None:
        self._model, self._rows, self._first_answers = model, 0, 0
        self._kept: list[tuple[Ints, Ints, Floats]] = []
        self._features = np.empty(0, dtype=np.int64)  # a few that tell where the rows are from

    @classmethod
    def of(cls, model: Model, data: Dataset, decision: Decision) -> Self:
        tally = cls(model)
        tally.add(data, decision)
        return tally

    def add(self, data: Dataset, decision: Decision) -> None:
        model = self._model
        self._rows += len(data)
        self._first_answers += int(np.count_nonzero(decision.classes == 0))
        shared = data.features[np.isin(data.features, model.features)]
        self._features = np.union1d(self._features, np.append(data.features[:1], shared[:1]))
        scored = model.labels.are_scored(data.labels)
        classes, scores, _ = taken(decision, scored)
        scores = scores if len(model.classes) <= 2 else np.empty(0)
        self._kept.append((data.labels[scored], classes.astype(np.int16), scores))

    def evaluate(self) -> tuple[dict[str, Any], list[str]]:
        """The metrics, None where no row could be scored; and signs that the rows are foreign."""
        model, size = self._model, len(self._model.labels.answers)
        figures: dict[str, Any] = {"rows": self._rows}
        if model.formulation.scheme == "inside":
            figures["outside"] = self._first_answers / self._rows
        labels, predictions = self._scored()
        truth, classes = predictions.truth, predictions.decision.classes
        any_known = bool((truth < size).any() if size else len(truth))
        figures["scored_rows"] = len(truth) if any_known else 0
        constant = {}
        for name in self._metric_names():
            metric = Metric(name, len(model.classes))
            value = predictions.score(metric) if any_known else np.nan
            figures[name] = None if np.isnan(value) else value
            if any_known and name in ("accuracy", "rmse", "mae"):
                constant[name] = BesideConstant.of(predictions, metric).constant_score
        figures["constant"] = constant or None
        if model.settings.reject:
            figures["turned_away"] = metrics.turned_away(truth, classes, len(model.classes))
        if size:
            table = metrics.confusion(np.minimum(truth, size), classes, size + 1)[:-1, :-1]
            figures["labels"] = model.labels.shown
            figures["confusion"] = table.tolist() if any_known else None
        return figures, self._warnings(labels)

    def _scored(self) -> tuple[Floats, Predictions]:
        """The labels of the rows that count, and the predictions for them."""
        model = self._model
        labels, classes, scores = map(np.concatenate, zip(*self._kept, strict=True))
        if not model.formulation.needs_labels and not np.isin(labels, model.classes).all():
            labels, classes, scores = labels[:0], classes[:0], scores[:0]  # not about outliers
        self._kept = [(labels, classes, scores)]  # in place of the parts
        truth = model.labels.truth(labels, bool(model.settings.reject))
        weights = np.broadcast_to(1.0, len(truth))
        return labels, Predictions(truth, Decision(classes, scores), weights)

    def _metric_names(self) -> list[str]:
        class_count = len(self._model.classes)
        if not class_count:
            return ["rmse", "mae", "r2"]
        names = ["accuracy", "balanced_accuracy"]
        if class_count == 2:
            names.append("auc")
        if self._model.formulation.is_ordinal:
            names.append("mae")
        return names

    def _warnings(self, labels: Floats) -> list[str]:
        model, warnings = self._model, []
        strange = labels[~np.isin(labels, model.labels.answers)]
        if len(strange) and len(model.classes):
            fate = "they count as errors" if len(strange) < len(labels) else "nothing is scored"
            fate = "they count as outsiders" if model.settings.reject else fate
            shown = list_labels(
                np.unique(strange[strange <= LARGEST_LABEL])
            )  # the others are words
            warnings.append(
                f"{len(strange):,} of {len(labels):,} rows have labels that the model never saw "
                f"({shown and f'{shown}; '}it knows {listed(model.labels.words)}), so {fate}."
            )
        if model.schema.columns.table:
            return warnings
        return warnings + [
            f"the rows {sign}" for sign in foreign_signs(self._features, model.features)
        ]
