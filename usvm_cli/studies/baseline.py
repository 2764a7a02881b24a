"""Whether a model is worse than an earlier one, on the same labelled rows."""

from typing import NamedTuple

import numpy as np

from usvm_cli.errors import InputError
from usvm_cli.model import Difference, Metric, Model
from usvm_cli.studies.judging import Judged
from usvm_cli.words import folded, listed


class Verdict(NamedTuple):
    metric: Metric
    baseline_score: float
    difference: Difference  # the model's score less the baseline's


def against_baseline(judged: Judged, baseline: Judged, name: str | None) -> Verdict:
    """Without a metric's `name`, take the one that the models aim at."""
    if not np.array_equal(judged.predictions.weights, baseline.predictions.weights):
        raise InputError(
            "the two models score different rows, since they treat the universum's "
            "label differently; remove those rows."
        )
    name = name or _default_metric(judged, baseline)
    if name == "mae" and judged.model.target.words:  # the errors count in the new model's ranks
        baseline = judged.with_predictions_of(baseline)
    ours, theirs = judged.decisive(name), baseline.decisive(name)
    new, old = (each.predictions.jackknife(each.metric(name)) for each in (judged, baseline))
    difference = Difference.on_rows(ours - theirs, new - old)
    if np.isnan(difference.low):
        raise InputError(
            f"these rows are too few to compare the models by {name}, which turns on a single one "
            "of them; add rows, above all of the rare class."
        )
    return Verdict(judged.metric(name), theirs, difference)


def _default_metric(judged: Judged, baseline: Judged) -> str:
    """An operating point says what matters, whichever of the two models has it."""
    pair = judged, baseline
    leader = next((each for each in pair if each.model.settings.operating_point), judged)
    fixed, _, bound = (leader.model.settings.operating_point or "").partition("=")
    # With a bound on recall or precision, the other of the two decides only if both models meet it.
    if bound and not all(_meets(each, fixed, float(bound)) for each in pair):
        return fixed
    return leader.metric(None).name


def _meets(judged: Judged, name: str, bound: float) -> bool:
    """Within chance."""
    left_out = judged.predictions.jackknife(judged.metric(name))
    return Difference.on_rows(judged.measure(name) - bound, left_out).high >= 0


def refuse_another_task(model: Model, baseline: Model) -> None:
    pair = model, baseline
    ours, theirs = ({folded(word) for word in one.target.words[: len(one.classes)]} for one in pair)
    columns = {folded(name) for one in pair if (name := one.features.columns.label_name)}
    if bool(ours) != bool(theirs) or not (ours <= theirs or theirs <= ours) or len(columns) > 1:
        words = listed(baseline.target.words) or "amounts"
        raise InputError(
            f"the baseline answers another question: its labels ({words}) or their column "
            "are not the model's."
        )
