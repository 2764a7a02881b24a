"""A model's answers held against the labels that came with the rows."""

from typing import Any, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints, taken
from usvm_cli.data import Dataset, foreign_signs, list_labels, listed
from usvm_cli.data.dataset import LARGEST_LABEL
from usvm_cli.formulations import Decision
from usvm_cli.model import metrics
from usvm_cli.model.metrics import Metric
from usvm_cli.model.model import Model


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
        labels, classes, scores = map(np.concatenate, zip(*self._kept, strict=True))
        self._kept = [(labels, classes, scores)]  # in place of the parts
        truth = model.labels.truth(labels, bool(model.settings.reject))
        decision, known = Decision(classes, scores), (truth < size) | (not size)
        figures: dict[str, Any] = {"rows": self._rows}
        if model.formulation.scheme == "inside":
            figures["outside"] = self._first_answers / self._rows
            if not known.all():  # the labels are not about inside and outside
                labels, truth, decision, known = (
                    labels[:0],
                    truth[:0],
                    taken(decision, known & False),
                    known[:0],
                )
        figures["scored_rows"] = len(truth) if known.any() else 0
        names = ["accuracy", "balanced_accuracy"] if size else ["rmse", "mae", "r2"]
        names += ["auc"] * (len(model.classes) == 2) + ["mae"] * model.formulation.is_ordinal
        for name in names:
            value = Metric(name, len(model.classes)).measure(truth, decision)
            figures[name] = value if known.any() and not np.isnan(value) else None
        if model.settings.reject:
            neutral = len(model.classes)
            figures["turned_away"] = metrics.turned_away(truth, decision.classes, neutral)
        if size:
            table = metrics.confusion(np.minimum(truth, size), decision.classes, size + 1)[:-1, :-1]
            figures["labels"] = model.labels.shown
            figures["confusion"] = table.tolist() if known.any() else None
        return figures, self._warnings(labels)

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
