"""The threshold of one class, set so that a given fraction of new normal rows falls outside.

nu bounds the fraction of the training rows that are outside. But a support vector is on the
boundary only by its own weight, and a new row like it is outside. On few or wide rows most rows are
support vectors, and new ones raise far more false alarms than nu.
"""

from dataclasses import replace

import numpy as np

from usvm_cli.arrays import Floats, concatenate, take_rows
from usvm_cli.data import Dataset
from usvm_cli.data import points as layout
from usvm_cli.formulations import Decision
from usvm_cli.model import Machines, Predictions
from usvm_cli.settings import Settings
from usvm_cli.training.folds import most_folds, stratified_folds
from usvm_cli.training.quantiles import quantile_for_new_rows
from usvm_cli.training.selection import candidates
from usvm_cli.training.validation import STORED_GAP, Scored, cross_validate, folds_of
from usvm_cli.training.workspace import Workspace

# A model on fewer rows has a tighter boundary, so few rows get more folds, which hold out less.
_FEW_ROWS = 500
_FOLDS_OF_FEW_ROWS = 10
_FOLDS = 5

# Fewer different rows cannot show where one in twenty would fall, so the threshold stays at nu's.
_FEWEST_ROWS = 20

# From so many rows, one held-out fifth measures the rate well enough.
_ONE_FOLD_FROM = 4000

# Only a support vector can be outside when it is left out. So where they are hardly more than nu,
# the threshold is right as it is.
_CLOSE_ENOUGH = 1.2

# Identical rows often tie at the threshold. It is lowered by this fraction to keep them inside.
_LEEWAY = 1e-5

# A score of 0, which a row far from all the others gets, must stay outside.
_LEAST_THRESHOLD = 1e-12


def fold_count(data: Dataset) -> int:
    """How many folds are fitted."""
    if len(data) >= _ONE_FOLD_FROM:
        return 1
    return min(most_folds(data), _FOLDS_OF_FEW_ROWS if len(data) < _FEW_ROWS else _FOLDS)


def needs_folds(data: Dataset, settings: Settings, machines: Machines) -> bool:
    if settings.false_alarms is None:
        return False
    sample = data.sample()
    if len(np.unique(layout.row_digests(sample.points, sample.features))) < _FEWEST_ROWS:
        return False
    support = data.row_weights[machines.multipliers.row].sum() / data.row_weights.sum()
    return settings.false_alarms != settings.nu or support > _CLOSE_ENOUGH * settings.nu


def held_out_scores(data: Dataset, settings: Settings, workspace: Workspace) -> Scored:
    grouped = _with_copies_grouped(data)
    count = fold_count(grouped)
    parts = stratified_folds(
        grouped, count if count > 1 else min(_FOLDS, most_folds(grouped)), settings
    )
    # Any rate will do here: it makes the readings carry their margins.
    trials = candidates(data, settings.but(false_alarms=settings.nu))
    folds = folds_of(trials, parts[:count], STORED_GAP)
    readings = cross_validate(data, folds, workspace, "calibrating")
    return concatenate(
        [Scored(fold.held_out, one) for fold, (one,) in zip(folds, readings, strict=True)]
    )


def _with_copies_grouped(data: Dataset) -> Dataset:
    """A held-out row must not have a copy among the training rows, unless new rows will too.

    They will if the columns take few values. Then many different rows share each of them.
    """
    if data.groups is not None or data.serials is not None:
        return data
    digests = layout.row_digests(data.points, data.features)
    _, originals, copy_of = np.unique(digests, return_index=True, return_inverse=True)
    if len(originals) in (1, len(data)):
        return data
    sample = layout.as_dense(data.rows(layout.sample_of(data.points, originals, 200)).points)
    most_values = 1 + np.count_nonzero(np.diff(np.sort(sample, axis=0), axis=0), axis=0).max()
    return replace(data, groups=copy_of) if 2 * most_values > len(sample) > _FEWEST_ROWS else data


def _margins(scored: Scored) -> Floats:
    """Each row's f in units of its own machine's threshold, so that a score of 0 gives -1."""
    assert scored.reading.margins is not None
    return scored.reading.margins[:, 0]


def margin_at_rate(data: Dataset, settings: Settings, held_out: Scored) -> float:
    """Return the margin below which the asked fraction of the normal held-out rows lies."""
    assert settings.false_alarms is not None
    normal = take_rows(held_out, data.labelled[held_out.rows])
    weights = data.row_weights[normal.rows]
    margin = quantile_for_new_rows(_margins(normal), weights, settings.false_alarms)
    return max((1 + margin) * (1 - _LEEWAY), _LEAST_THRESHOLD) - 1


def _decision(scored: Scored, margin: float) -> Decision:
    scores = _margins(scored) - margin
    return Decision((scores >= 0).astype(np.int64), scores)


def decide(data: Dataset, settings: Settings, others: Scored, fold: Scored) -> Decision:
    """Decide on one fold's rows, at the threshold that the other folds give."""
    return _decision(fold, margin_at_rate(data, settings, others))


def calibrate(
    data: Dataset, settings: Settings, workspace: Workspace, machines: Machines, scores_folds: bool
) -> tuple[float | None, Predictions | None]:
    """Return the f from which a row is inside, if a rate was asked for; and held-out predictions.

    With `scores_folds` there are predictions even where the threshold has no need of them.
    """
    moves = needs_folds(data, settings, machines)
    margin, predictions = 0.0, None
    if (moves or scores_folds) and most_folds(data) > 1:
        held_out = held_out_scores(data, settings, workspace)
        if moves:
            margin = margin_at_rate(data, settings, held_out)
        predictions = held_out.predictions(data, _decision(held_out, margin))
    boundary = margin * abs(float(machines.thresholds[0, 0]))
    return (None if settings.false_alarms is None else boundary), predictions
