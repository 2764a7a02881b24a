"""A model's answers held against the labels that came with the rows."""

from typing import Any, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints, take_rows
from usvm_cli.data import Dataset
from usvm_cli.formulations import Decision
from usvm_cli.model import metrics
from usvm_cli.model.constant import BesideConstant
from usvm_cli.model.metrics import Metric
from usvm_cli.model.model import Model
from usvm_cli.model.scoring import Predictions
from usvm_cli.targets import Role, Roles
from usvm_cli.words import listed


class Tally:
    """Gathers batches, keeping no more than two labels and a score a row.

    Rows without a label are not scored, nor are the universum's unless the model abstains.
    """

    def __init__(self, model: Model) -> None:
        self._model, self._rows, self._first_answers = model, 0, 0
        self._kept: list[tuple[Floats, Roles, Ints, Floats]] = []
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
        shared = data.features[np.isin(data.features, model.features.indices)]
        self._features = np.union1d(self._features, np.append(data.features[:1], shared[:1]))
        scored = model.target.are_scored(data.roles)
        classes, scores, _ = take_rows(decision, scored)
        scores = scores if len(model.classes) <= 2 else np.empty(0)
        self._kept.append(
            (data.labels[scored], data.roles[scored], classes.astype(np.int16), scores)
        )

    def evaluate(self) -> tuple[dict[str, Any], list[str]]:
        """The metrics, None where no row could be scored; and signs that the rows are foreign."""
        model, size = self._model, len(self._model.target.predictable)
        figures: dict[str, Any] = {"rows": self._rows}
        if model.formulation.scheme == "inside":
            figures["outside"] = self._first_answers / self._rows
        unknown, predictions = self._scored()
        truth, classes = predictions.truth, predictions.decision.classes
        any_known = bool((truth < size).any() if size else len(truth))
        figures["scored_rows"] = len(truth) if any_known else 0
        constant = {}
        for name in model.target.usual_metric_names:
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
            figures["labels"] = model.target.shown
            figures["confusion"] = table.tolist() if any_known else None
        return figures, self._warnings(unknown, len(truth))

    def _scored(self) -> tuple[Floats, Predictions]:
        """Return the labels that the model never saw, and the predictions that are scored."""
        target = self._model.target
        labels, roles, classes, scores = map(np.concatenate, zip(*self._kept, strict=True))
        if not target.can_judge_by(roles):
            labels, roles, classes, scores = labels[:0], roles[:0], classes[:0], scores[:0]
        self._kept = [(labels, roles, classes, scores)]  # in place of the parts
        truth = target.truth(labels, roles)
        weights = np.broadcast_to(1.0, len(truth))
        return labels[roles == Role.UNKNOWN], Predictions(truth, Decision(classes, scores), weights)

    def _warnings(self, unknown: Floats, scored_rows: int) -> list[str]:
        target, features = self._model.target, self._model.features
        warnings = []
        if len(unknown):
            if self._model.settings.reject:
                fate = "they count as outsiders"
            elif len(unknown) < scored_rows:
                fate = "they count as errors"
            else:
                fate = "nothing is scored"
            labels = f"it knows {listed(target.words)}"
            if new_labels := target.list_unknown(unknown):
                labels = f"{new_labels}; {labels}"
            warnings.append(
                f"{len(unknown):,} of {scored_rows:,} rows have labels that the model never saw "
                f"({labels}), so {fate}."
            )
        signs = features.columns.foreign_signs(self._features, features.indices)
        return warnings + [f"the rows {sign}" for sign in signs]
