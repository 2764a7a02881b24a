"""A model's answers held against the labels that came with the rows."""

from typing import Any

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset, foreign_signs, list_labels, plain_label
from usvm_cli.formulations import Decision
from usvm_cli.model import metrics
from usvm_cli.model.metrics import Metric
from usvm_cli.model.model import Model


class Tally:
    """Gathers batches, keeping no more than two labels and a score a row.

    Rows without a label are not scored, nor are the universum's unless the model abstains.
    """

    def __init__(self, model: Model) -> None:
        self._model, self._rows = model, 0
        self._kept: list[tuple[Ints, Ints, Floats]] = []
        self._strange_labels = np.empty(0)
        self._features = np.empty(0, dtype=np.int64)  # a few that tell where the rows are from

    def add(self, data: Dataset, decision: Decision) -> None:
        model, answers = self._model, self._model.labels.answers
        self._rows += len(data)
        shared = data.features[np.isin(data.features, model.features)]
        self._features = np.union1d(self._features, np.append(data.features[:1], shared[:1]))
        scored = model.labels.are_scored(data.labels)
        labels, order = data.labels[scored], np.argsort(answers)
        places = order[np.minimum(np.searchsorted(answers[order], labels), len(answers) - 1)]
        known = answers[places] == labels
        self._strange_labels = np.union1d(self._strange_labels, labels[~known])[:1000]
        truth = np.where(known, places, len(answers)).astype(np.int16)
        scores = decision.scores[scored] if len(model.classes) == 2 else np.empty(0)
        self._kept.append((truth, decision.classes[scored].astype(np.int16), scores))

    def evaluate(self) -> tuple[dict[str, Any], list[str]]:
        """The metrics, None where no row could be scored; and signs that the rows are foreign."""
        model, size = self._model, len(self._model.labels.answers)
        truth, *decided = map(np.concatenate, zip(*self._kept, strict=True))
        decision, known = Decision(*decided), truth < size
        names = ["accuracy", "balanced_accuracy"]
        if len(model.classes) == 2:
            names.append("auc")
        figures: dict[str, Any] = {
            "rows": self._rows,
            "scored_rows": len(truth) if known.any() else 0,
        }
        for name in names:
            value = Metric(name).measure(truth, decision) if known.any() else np.nan
            figures[name] = None if np.isnan(value) else value
        if model.formulation.is_ordinal:
            error = metrics.mae(truth, decision.classes, len(model.classes))
            figures["mae"] = None if np.isnan(error) else error
        if model.settings.reject:
            neutral = len(model.classes)
            figures["turned_away"] = metrics.turned_away(truth, decision.classes, neutral)
        table = metrics.confusion(truth, decision.classes, size + 1)[:-1, :-1]
        figures["labels"] = list(map(plain_label, model.labels.answers))
        figures["confusion"] = table.tolist() if known.any() else None
        return figures, self._warnings(known)

    def _warnings(self, known: np.ndarray) -> list[str]:
        model, warnings = self._model, []
        if not known.all():
            fate = "they count as errors" if known.any() else "nothing is scored"
            warnings.append(
                f"{np.count_nonzero(~known):,} of {len(known):,} rows have labels that the model "
                f"never saw ({list_labels(self._strange_labels)}; it knows "
                f"{list_labels(model.labels.answers)}), so {fate}."
            )
        return warnings + [
            f"the rows {sign}" for sign in foreign_signs(self._features, model.features)
        ]
