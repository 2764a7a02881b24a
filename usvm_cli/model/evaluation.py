"""Scoring a model's predictions, batch by batch, against the labels that came with the rows."""

from typing import Any, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints, take_rows
from usvm_cli.data import Dataset
from usvm_cli.formulations import Decision
from usvm_cli.model import metrics
from usvm_cli.model.constant import ConstantComparison
from usvm_cli.model.metrics import Metric
from usvm_cli.model.model import Model
from usvm_cli.model.scoring import Predictions
from usvm_cli.targets import Role, Roles
from usvm_cli.words import list_labels, listed

# The metrics that are also reported for the best constant prediction.
_METRICS_WITH_A_CONSTANT = ("accuracy", "rmse", "mae")


class Tally:
    """Gathers batches of predictions, keeping at most a label, role, class and score per row.

    Rows without a label are not scored, nor are universum rows unless the model can abstain.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._row_count = 0
        # For a one-class model, these are the rows that were predicted to be outside.
        self._prediction_counts = np.zeros(len(model.classes) + 1, np.int64)
        self._read_words = False  # then the numbers of unknown labels mean nothing to the user
        # Each batch holds the labels, roles, predicted classes and scores of its scored rows.
        self._batches: list[tuple[Floats, Roles, Ints, Floats]] = []
        # A few of the rows' features are enough to tell whether they are the model's features.
        self._sampled_features = np.empty(0, dtype=np.int64)

    @classmethod
    def of(cls, model: Model, data: Dataset, decision: Decision) -> Self:
        """Return the tally of a single batch."""
        tally = cls(model)
        tally.add(data, decision)
        return tally

    def add(self, data: Dataset, decision: Decision) -> None:
        """Record a batch of rows and what the model predicted for them."""
        model = self._model
        self._row_count += len(data)
        self._prediction_counts += np.bincount(decision.classes, minlength=len(model.classes) + 1)
        self._read_words = model.target.reads_words and data.columns.input_names is not None
        known_features = data.features[np.isin(data.features, model.features.indices)]
        sample = np.append(data.features[:1], known_features[:1])
        self._sampled_features = np.union1d(self._sampled_features, sample)

        is_scored = model.target.are_scored(data.roles)
        classes, scores, _ = take_rows(decision, is_scored)
        if len(model.classes) > 2:
            scores = np.empty(0)  # no metric of many classes needs them
        self._batches.append(
            (data.labels[is_scored], data.roles[is_scored], classes.astype(np.int16), scores)
        )

    def evaluate(self) -> tuple[dict[str, Any], list[str]]:
        """Return the metrics by name, and warnings that the rows may not suit the model.

        A metric is None where no row could be scored.
        """
        model = self._model
        results: dict[str, Any] = {"rows": self._row_count}
        results |= model.target.prediction_rates(self._prediction_counts)

        unknown_labels, predictions = self._scored()
        truth, predicted = predictions.truth, predictions.decision.classes
        label_count = len(model.target.predictable)  # 0 for regression
        any_known = bool((truth < label_count).any() if label_count else len(truth))
        results["scored_rows"] = len(truth) if any_known else 0

        constant_values = {}
        for name in model.target.usual_metric_names:
            metric = Metric(name, len(model.classes))
            value = predictions.score(metric) if any_known else np.nan
            results[name] = None if np.isnan(value) else value
            if any_known and name in _METRICS_WITH_A_CONSTANT:
                constant_values[name] = ConstantComparison.of(predictions, metric).constant_score
        results["constant"] = constant_values or None

        if model.settings.reject:
            results["turned_away"] = metrics.rejected_fractions(
                truth, predicted, len(model.classes)
            )
        if label_count:
            # Unknown labels are counted in one extra class, which is then dropped.
            table = metrics.confusion(np.minimum(truth, label_count), predicted, label_count + 1)
            results["labels"] = model.target.shown
            results["confusion"] = table[:-1, :-1].tolist() if any_known else None
        return results, self._warnings(unknown_labels, len(truth))

    def _scored(self) -> tuple[Floats, Predictions]:
        """Return the labels that the model never saw, and the predictions that are scored."""
        target = self._model.target
        labels, roles, classes, scores = map(np.concatenate, zip(*self._batches, strict=True))
        if not target.can_judge_by(roles):
            labels, roles, classes, scores = labels[:0], roles[:0], classes[:0], scores[:0]
        # Keep only the joined arrays, so that the separate batches can be freed.
        self._batches = [(labels, roles, classes, scores)]
        truth = target.truth(labels, roles)
        weights = np.broadcast_to(1.0, len(truth))
        return labels[roles == Role.UNKNOWN], Predictions(truth, Decision(classes, scores), weights)

    def _warnings(self, unknown: Floats, scored_rows: int) -> list[str]:
        """Return warnings about `unknown` labels, and about features that are not the model's."""
        target, features = self._model.target, self._model.features
        warnings = []
        if len(unknown):
            if self._model.settings.reject:
                consequence = "they count as outsiders"
            elif len(unknown) < scored_rows:
                consequence = "they count as errors"
            else:
                consequence = "nothing is scored"
            labels = f"it knows {listed(target.words)}"
            if not self._read_words:
                labels = f"{list_labels(np.unique(unknown))}; {labels}"
            warnings.append(
                f"{len(unknown):,} of {scored_rows:,} rows have labels that the model never saw "
                f"({labels}), so {consequence}."
            )
        signs = features.columns.signs_of_mismatch(self._sampled_features, features.indices)
        return warnings + [f"the rows {sign}" for sign in signs]
