"""Fitting a classifier's probabilities, thresholds and envelope on held-out rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Ints, Mask, concatenate, take_rows
from usvm_cli.data import Dataset
from usvm_cli.data import points as layout
from usvm_cli.formulations import Decision, Rows, formulation_for
from usvm_cli.model import (
    Calibration,
    Envelope,
    KernelRange,
    Machines,
    Predictions,
    Probabilities,
    Sigmoid,
)
from usvm_cli.settings import Settings
from usvm_cli.targets import prediction_limits
from usvm_cli.training import false_alarms
from usvm_cli.training.envelope import fit_envelope, fit_kernel_range
from usvm_cli.training.folds import class_sizes, independent_sizes, max_fold_count, stratified_folds
from usvm_cli.training.operating_point import OperatingPoint
from usvm_cli.training.probabilities import fit_probabilities
from usvm_cli.training.quantiles import quantile_for_new_rows
from usvm_cli.training.universum_cost import candidates
from usvm_cli.training.validation import STORED_GAP, Scored, cross_validate, folds_of
from usvm_cli.training.workspace import Workspace

# The usual number of folds in a calibration.
FOLDS = 5

# From this many rows outside the commonest class, one held-out fifth is enough to balance by.
ONE_FOLD_FROM = 2000

# With fewer rows than this in the mean class, a model on 80% of them is far less confident, which
# would lower the reject threshold. There are then twice as many folds.
_FEW_ROWS = 200

# The limit on the number of scores, over all held-out rows and machines. Beyond it, fewer rows are
# held out.
_MAX_SCORES = 2**26


class Calibrated(NamedTuple):
    """A calibration, with the held-out rows that it was fitted on."""

    # The calibration for the machines that saw every row.
    calibration: Calibration

    # What the folds' machines say of the rows that they never saw.
    held_out: Scored

    # The calibrated predictions for those rows.
    predictions: Predictions


def calibrate(
    data: Dataset,
    settings: Settings,
    workspace: Workspace,
    machines: Machines,
    with_envelope: bool = True,
) -> Calibrated:
    """Cross-validate the settings, and calibrate the final `machines` on the held-out scores.

    Model files of format 2 reject without an envelope, so their audit turns `with_envelope` off.
    """
    fold_rows = held_out_rows(data, settings)
    anchors = _anchor_rows(data, settings)
    held_out, anchors_by_folds = _score_folds(data, settings, workspace, fold_rows, anchors)

    envelope = None
    is_far = np.zeros(len(data), bool)
    if settings.reject and with_envelope:
        envelope, is_far = _fit_envelope_or_range(data, settings, fold_rows, machines)
    calibration = _fit_calibration(data, settings, held_out, is_far)
    decision = calibration.decide(held_out.reading)
    classes = np.where(is_far[held_out.rows], len(data.classes), decision.classes)
    predictions = held_out.predictions(data, decision._replace(classes=classes))

    if calibration.reject_threshold is not None:
        # The final model has more rows than a fold, and may be more or less confident throughout.
        # The anchors, on which both were trained, show how far to move the threshold.
        anchors_by_model = Scored(anchors, workspace.read(settings, machines, anchors))
        model_level = _reject_threshold(data, settings, calibration, anchors_by_model, is_far)
        fold_level = _reject_threshold(data, settings, calibration, anchors_by_folds, is_far)
        calibration = calibration._replace(
            reject_threshold=calibration.reject_threshold + model_level - fold_level,
            envelope=envelope,
        )
    return Calibrated(calibration, held_out, predictions)


def held_out_rows(data: Dataset, settings: Settings) -> list[Ints]:
    """Return the rows that each fold of a calibration holds out."""
    formulation = formulation_for(data, settings)
    sizes = class_sizes(data)
    independent = independent_sizes(data)
    if formulation.classes == 2 and not settings.reject:
        fold_rows = stratified_folds(data, int(np.clip(independent.min(), 2, FOLDS)), settings)
        only_moves_boundary = settings.class_weight == "ranking" and not settings.needs_ranking
        return fold_rows[:1] if only_moves_boundary and sizes.min() >= ONE_FOLD_FROM else fold_rows

    # Among many classes, a class with a single row is no reason to refuse. That row is hidden
    # from `stratified_folds`, so that no fold holds it out.
    if np.count_nonzero(independent > 1) >= 2:
        lone_rows = np.flatnonzero(np.append(independent, 0)[data.class_of] == 1)
        data = data.holding_out(lone_rows)
    wanted_folds = 2 * FOLDS if settings.reject and sizes.mean() < _FEW_ROWS else FOLDS
    fold_count = int(np.clip(max_fold_count(data), 2, wanted_folds))
    stride = 1 + len(data) * len(formulation.machines) // _MAX_SCORES
    return [rows[::stride] for rows in stratified_folds(data, fold_count, settings)]


def _anchor_rows(data: Dataset, settings: Settings) -> Ints:
    """Return a sample of rows on which to compare the folds' confidence with the final model's.

    Only a model that rejects needs any.
    """
    if settings.reject is None:
        return np.empty(0, np.intp)
    return layout.sample_of(data.points, np.flatnonzero(data.labelled))


def _score_folds(
    data: Dataset, settings: Settings, workspace: Workspace, fold_rows: list[Ints], anchors: Ints
) -> tuple[Scored, Scored]:
    """Fit the folds, and score both their held-out rows and the anchors that they trained on."""
    folds = [
        replace(fold, scored=np.append(fold.held_out, np.setdiff1d(anchors, fold.held_out)))
        for fold in folds_of(candidates(data, settings), fold_rows, STORED_GAP)
    ]
    readings = cross_validate(data, folds, workspace, "calibrating")
    held_out, anchored = [], []
    for fold, (reading,) in zip(folds, readings, strict=True):
        scored, count = Scored(fold.scored, reading), len(fold.held_out)
        held_out.append(take_rows(scored, slice(count)))
        anchored.append(take_rows(scored, slice(count, None)))
    return concatenate(held_out), concatenate(anchored)


def _fit_envelope_or_range(
    data: Dataset, settings: Settings, fold_rows: list[Ints], machines: Machines
) -> tuple[Envelope | KernelRange, Mask]:
    """Return the kind of envelope that suits the data, and a mask of the rows outside it."""
    assert settings.reject is not None
    if data.serials is None:
        return fit_envelope(data, settings, fold_rows, settings.reject)
    support = np.unique(machines.coefficient_table(len(data)).indices)
    return fit_kernel_range(data, fold_rows, settings.reject, support)


def _fit_calibration(
    data: Dataset, settings: Settings, held_out: Scored, is_far: Mask
) -> Calibration:
    """Fit whichever of the probabilities and the two thresholds the settings ask for."""
    probabilities = None
    if settings.probability or settings.class_weight == "ranking":
        probabilities = probabilities_of(data, settings, held_out)

    decision_threshold = None
    if settings.operating_point:
        decision_threshold = operating_point_of(data, settings, held_out).decision_threshold()
    elif settings.class_weight == "ranking" and isinstance(probabilities, Sigmoid):
        # Balanced costs favour the rare class, so the threshold goes back to even odds.
        decision_threshold = probabilities.boundary

    if not formulation_for(data, settings).keeps_probabilities:
        probabilities = None
    calibration = Calibration(probabilities, decision_threshold=decision_threshold)
    if not settings.reject:
        return calibration
    reject_threshold = _reject_threshold(data, settings, calibration, held_out, is_far)
    return calibration._replace(reject_threshold=reject_threshold)


def probabilities_of(data: Dataset, settings: Settings, held_out: Scored) -> Probabilities:
    """Fit probabilities to the margins of the labelled held-out rows.

    Class weights count as row weights do, unless they are there only to rank the rows.
    """
    if settings.class_weight == "ranking":
        settings = settings.but(class_weight=None)
    is_labelled = data.labelled[held_out.rows]
    rows, reading = take_rows(held_out, slice(None) if is_labelled.all() else is_labelled)
    weights = Rows(data, settings).weights[rows]
    scheme = formulation_for(data, settings).scheme
    return fit_probabilities(
        scheme, reading.margins, data.class_of[rows], weights, len(data.classes)
    )


def operating_point_of(data: Dataset, settings: Settings, held_out: Scored) -> OperatingPoint:
    """Return the settings' operating point, with the held-out scores that are to locate it."""
    rows, reading = held_out
    return OperatingPoint(
        goal=settings.operating_point or "",
        positive=int(settings.positive == data.classes[1]),
        truth=data.class_of[rows],
        scores=reading.decision.scores,
        weights=data.row_weights[rows],
    )


def _reject_threshold(
    data: Dataset, settings: Settings, calibration: Calibration, scored: Scored, is_far: Mask
) -> float:
    """Return the confidence below which rows are rejected.

    The envelope has already rejected the rows that are far. Together, the two reject the fraction
    `settings.reject` of the labelled rows.
    """
    assert settings.reject is not None
    labelled = scored.rows[data.labelled[scored.rows]]
    far_fraction = float(np.average(is_far[labelled], weights=data.row_weights[labelled]))
    rows, reading = take_rows(scored, (data.labelled & ~is_far)[scored.rows])
    classes = calibration._replace(reject_threshold=None).decide(reading).classes
    remaining_rate = (settings.reject - far_fraction) / (1 - far_fraction)
    return quantile_for_new_rows(
        calibration.confidence(reading, classes), data.row_weights[rows], remaining_rate
    )


def decide_across_folds(data: Dataset, settings: Settings, folds: list[Scored]) -> list[Decision]:
    """Return each fold's decisions, under a calibration that is fitted on the other folds."""
    if not settings.calibrates:
        limited = Calibration(limits=prediction_limits(data, settings))
        return [limited.decide(fold.reading) for fold in folds]
    is_far = np.zeros(len(data), bool)  # No envelope is fitted here.
    decisions = []
    for index, fold in enumerate(folds):
        others = concatenate(folds[:index] + folds[index + 1 :])
        if settings.false_alarms:
            decisions.append(false_alarms.decide(data, settings, others, fold))
        else:
            decisions.append(_fit_calibration(data, settings, others, is_far).decide(fold.reading))
    return decisions
