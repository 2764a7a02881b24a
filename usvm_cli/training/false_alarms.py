"""Setting a one-class model's threshold, so that a given fraction of new normal rows is outside.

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
from usvm_cli.training.folds import max_fold_count, stratified_folds
from usvm_cli.training.quantiles import quantile_for_new_rows
from usvm_cli.training.universum_cost import candidates
from usvm_cli.training.validation import STORED_GAP, Scored, cross_validate, folds_of
from usvm_cli.training.workspace import Workspace

# The usual number of folds.
_FOLDS = 5

# A model on fewer rows has a tighter boundary. So below this many rows there are more folds, each
# of which holds out less.
_FEW_ROWS = 500

# The number of folds below `_FEW_ROWS`.
_FOLDS_OF_FEW_ROWS = 10

# Fewer distinct rows cannot show where one in twenty would fall, so the threshold stays at nu's.
_MIN_DISTINCT_ROWS = 20

# From this many rows, one held-out fifth measures the rate well enough.
_ONE_FOLD_FROM = 4000

# Only a support vector can be outside when it is left out. So while the fraction of support vectors
# is within this factor of nu, the threshold is right as it is.
_MAX_SUPPORT_OVER_NU = 1.2

# Identical rows often tie at the threshold. It is lowered by this fraction to keep them inside.
_LEEWAY = 1e-5

# The threshold is at least this fraction of the machine's, so that a score of 0 stays outside. A
# row far from all the others gets that score.
_MIN_THRESHOLD = 1e-12

# Up to this many distinct rows are sampled to tell whether the columns take few values.
_DISTINCT_SAMPLE_ROWS = 200


def fold_count(data: Dataset) -> int:
    """Return how many folds are fitted to set the threshold."""
    if len(data) >= _ONE_FOLD_FROM:
        return 1
    return min(max_fold_count(data), _FOLDS_OF_FEW_ROWS if len(data) < _FEW_ROWS else _FOLDS)


def needs_folds(data: Dataset, settings: Settings, machines: Machines) -> bool:
    """Return whether held-out rows should move the threshold from where nu has put it."""
    if settings.false_alarms is None:
        return False
    sample = data.sample()
    if len(np.unique(layout.row_digests(sample.points, sample.features))) < _MIN_DISTINCT_ROWS:
        return False
    if settings.false_alarms != settings.nu:
        return True
    support_fraction = data.row_weights[machines.multipliers.row].sum() / data.row_weights.sum()
    return support_fraction > _MAX_SUPPORT_OVER_NU * settings.nu


def held_out_scores(data: Dataset, settings: Settings, workspace: Workspace) -> Scored:
    """Fit the folds, and return what they say of the rows that they hold out."""
    grouped = _with_copies_grouped(data)
    count = fold_count(grouped)
    if count > 1:
        fold_rows = stratified_folds(grouped, count, settings)
    else:
        fold_rows = stratified_folds(grouped, min(_FOLDS, max_fold_count(grouped)), settings)[
            :count
        ]
    # Any rate will do here: it makes the readings carry their margins.
    trials = candidates(data, settings.but(false_alarms=settings.nu))
    folds = folds_of(trials, fold_rows, STORED_GAP)
    readings = cross_validate(data, folds, workspace, "calibrating")
    return concatenate(
        [Scored(fold.held_out, reading) for fold, (reading,) in zip(folds, readings, strict=True)]
    )


def _with_copies_grouped(data: Dataset) -> Dataset:
    """Put identical rows in one group, so that no held-out row has a copy in its fold's fit.

    If the columns take few values, new rows will have copies among the training rows too. The rows
    are then left ungrouped.
    """
    if data.groups is not None or data.serials is not None:
        return data
    digests = layout.row_digests(data.points, data.features)
    _, originals, copy_of = np.unique(digests, return_index=True, return_inverse=True)
    if len(originals) in (1, len(data)):
        return data
    sample_rows = layout.sample_of(data.points, originals, _DISTINCT_SAMPLE_ROWS)
    sample = layout.as_dense(data.rows(sample_rows).points)
    values_by_column = 1 + np.count_nonzero(np.diff(np.sort(sample, axis=0), axis=0), axis=0)
    has_continuous_column = 2 * values_by_column.max() > len(sample)
    if has_continuous_column and len(sample) > _MIN_DISTINCT_ROWS:
        return replace(data, groups=copy_of)
    return data


def _margins(scored: Scored) -> Floats:
    """Return each row's f in units of its machine's threshold, so that a score of 0 gives -1."""
    assert scored.reading.margins is not None
    return scored.reading.margins[:, 0]


def margin_at_rate(data: Dataset, settings: Settings, held_out: Scored) -> float:
    """Return the margin below which the requested fraction of the normal held-out rows lies."""
    assert settings.false_alarms is not None
    normal = take_rows(held_out, data.labelled[held_out.rows])
    weights = data.row_weights[normal.rows]
    margin = quantile_for_new_rows(_margins(normal), weights, settings.false_alarms)
    return max((1 + margin) * (1 - _LEEWAY), _MIN_THRESHOLD) - 1


def _decision_at(scored: Scored, margin: float) -> Decision:
    """Decide that the rows which reach `margin` are inside, and the others outside."""
    scores = _margins(scored) - margin
    return Decision((scores >= 0).astype(np.int64), scores)


def decide(data: Dataset, settings: Settings, others: Scored, fold: Scored) -> Decision:
    """Decide on one fold's rows, at the threshold that the other folds give."""
    return _decision_at(fold, margin_at_rate(data, settings, others))


def calibrate(
    data: Dataset,
    settings: Settings,
    workspace: Workspace,
    machines: Machines,
    always_score_folds: bool,
) -> tuple[float | None, Predictions | None]:
    """Return the decision threshold, from which a row is inside, and the held-out predictions.

    The threshold is None unless a rate of false alarms is set. The predictions are None unless
    folds were fitted, which `always_score_folds` asks for even if the threshold needs none.
    """
    moves_threshold = needs_folds(data, settings, machines)
    margin = 0.0
    predictions = None
    if (moves_threshold or always_score_folds) and max_fold_count(data) > 1:
        held_out = held_out_scores(data, settings, workspace)
        if moves_threshold:
            margin = margin_at_rate(data, settings, held_out)
        predictions = held_out.predictions(data, _decision_at(held_out, margin))
    if settings.false_alarms is None:
        return None, predictions
    return margin * abs(float(machines.thresholds[0, 0])), predictions
