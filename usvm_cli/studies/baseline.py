"""Whether a model is worse than an earlier one, on the same labelled rows."""

from typing import NamedTuple

import numpy as np

from usvm_cli.errors import InputError
from usvm_cli.model import Difference, Metric, Model
from usvm_cli.studies.judging import Evaluation
from usvm_cli.words import folded, listed


class Verdict(NamedTuple):
    """How a model differs from its baseline in one metric."""

    metric: Metric
    baseline_score: float
    difference: Difference  # the model's score less the baseline's


def against_baseline(judged: Evaluation, baseline: Evaluation, name: str | None) -> Verdict:
    """Compare two models by the metric `name`, or else by the one that they were trained for."""
    if not np.array_equal(judged.predictions.weights, baseline.predictions.weights):
        raise InputError(
            "the two models score different rows, since they treat the universum's "
            "label differently; remove those rows."
        )
    name = name or _default_metric(judged, baseline)
    if name == "mae" and judged.model.target.words:
        # Both models' errors are counted in the new model's ranks.
        baseline = judged.with_predictions_of(baseline)
    score = judged.measure_or_refuse(name)
    baseline_score = baseline.measure_or_refuse(name)
    replicates = judged.predictions.jackknife(judged.metric(name))
    baseline_replicates = baseline.predictions.jackknife(baseline.metric(name))
    difference = Difference.on_rows(score - baseline_score, replicates - baseline_replicates)
    if np.isnan(difference.low):
        raise InputError(
            f"these rows are too few to compare the models by {name}, which depends on a single "
            "one of them; add rows, above all of the rare class."
        )
    return Verdict(judged.metric(name), baseline_score, difference)


def _default_metric(judged: Evaluation, baseline: Evaluation) -> str:
    """Return the metric to compare by. An operating point decides it, whichever model has one."""
    both = judged, baseline
    deciding = next((each for each in both if each.model.settings.operating_point), judged)
    bounded_metric, _, bound = (deciding.model.settings.operating_point or "").partition("=")
    # With a bound on recall or precision, the other of the two decides only if both models meet it.
    if bound and not all(_meets(each, bounded_metric, float(bound)) for each in both):
        return bounded_metric
    return deciding.metric(None).name


def _meets(judged: Evaluation, name: str, bound: float) -> bool:
    """Return whether the metric reaches the bound, or misses it by no more than chance explains."""
    replicates = judged.predictions.jackknife(judged.metric(name))
    return Difference.on_rows(judged.measure(name) - bound, replicates).high >= 0


def refuse_another_task(model: Model, baseline: Model) -> None:
    """Raise an InputError unless the two models predict the same thing.

    They do if their label columns agree, and the classes of one include those of the other.
    """
    classes, baseline_classes = _class_names(model), _class_names(baseline)
    is_same_kind = bool(classes) == bool(baseline_classes)
    are_nested = classes <= baseline_classes or baseline_classes <= classes
    label_columns = {
        folded(name) for each in (model, baseline) if (name := each.features.columns.label_name)
    }
    if not is_same_kind or not are_nested or len(label_columns) > 1:
        labels = listed(baseline.target.words) or "real values"
        raise InputError(
            f"the baseline predicts something else: its labels ({labels}) or their column "
            "are not the model's. Give --baseline a model of the same task."
        )


def _class_names(model: Model) -> set[str]:
    return {folded(word) for word in model.target.words[: len(model.classes)]}
