"""The audit of a model's calibration, by repeating the cross-validation that fitted it."""

from dataclasses import replace
from typing import Any

import numpy as np

from usvm_cli.data import Dataset
from usvm_cli.errors import UsvmError
from usvm_cli.model import Calibration, Machines, Model, Reading, score_offsets
from usvm_cli.runtime import Job
from usvm_cli.training import Workspace, calibration, false_alarms, workspace_for

# The folds are solved less tightly than a model, so their scores are known to about this fraction
# of the margin. Where w is near 0, that is more than the scores differ by.
_SCORE_ERROR = 2e-3

# The reject threshold's error is divided by the standard deviation of the held-out confidences, or
# by this if it is greater, so that nearly equal confidences do not magnify the error.
_LEAST_SPREAD = 0.2


def calibration_errors(model: Model, data: Dataset, job: Job) -> dict[str, float]:
    """Fit the folds again, and return the error of each calibrated value, by its check's name."""
    # The folds must be solved by the same engine as in training, to stop at the same solutions.
    # A `Plan` tries OSQP only for a small job that expects no more fits, so the stored solver's
    # name tells which kind of job to plan here.
    expects_more_fits = model.machines[0].solver != "osqp"
    job = replace(job, expects_more_fits=expects_more_fits)
    fits = 1 + calibration.FOLDS if expects_more_fits else 1
    try:
        workspace = workspace_for(data, model.settings, job, fits)
        machines = model.machines.shifted(-score_offsets(workspace.matrix, model.coefficient_table))
        if model.settings.false_alarms:
            return {"threshold": _threshold_error(model, data, workspace, machines)}
        return _classifier_errors(model, data, workspace, machines)
    except UsvmError:
        if job.monitor.expired:
            raise
        return {"calibration": np.inf}


def _threshold_error(
    model: Model, data: Dataset, workspace: Workspace, machines: Machines
) -> float:
    """Return the error of a one-class decision threshold, as a fraction of the machine's own."""
    refitted, _ = false_alarms.calibrate(data, model.settings, workspace, machines, False)
    return abs(model.calibration.effective_threshold - (refitted or 0.0)) / abs(
        float(machines.thresholds[0, 0])
    )


def _classifier_errors(
    model: Model, data: Dataset, workspace: Workspace, machines: Machines
) -> dict[str, float]:
    """Return the error of each value that a classifier's calibration stores."""
    settings, stored = model.settings, model.calibration
    errors = {}
    has_envelope = stored.envelope is not None
    refitted, held_out, _ = calibration.calibrate(data, settings, workspace, machines, has_envelope)
    reading = held_out.reading
    if settings.operating_point:
        point = calibration.operating_point_of(data, settings, held_out)
        errors["operating point"] = point.shortfall(stored.effective_threshold, _SCORE_ERROR)
    elif stored.decision_threshold is not None:
        errors["threshold"] = abs(stored.effective_threshold - refitted.effective_threshold) / max(
            abs(refitted.effective_threshold), 1.0
        )
    if stored.probabilities:
        errors["calibration"] = _probability_error(stored, refitted, reading)
    if stored.reject_threshold is not None and refitted.reject_threshold is not None:
        spread = float(refitted.confidence(reading, reading.decision.classes).std())
        change = abs(stored.reject_threshold - refitted.reject_threshold)
        errors["cut"] = change / max(spread, _LEAST_SPREAD)  # the model file's name for it
    if stored.envelope and refitted.envelope:
        pairs = zip(stored.envelope, refitted.envelope, strict=True)
        errors["envelope"] = max(_relative_error(*pair) for pair in pairs)
    return errors


def _probability_error(stored: Calibration, refitted: Calibration, reading: Reading) -> float:
    """Return the greatest difference in a probability, for held-out rows and rows on a margin."""
    assert stored.probabilities
    assert refitted.probabilities
    assert reading.margins is not None
    margins = np.vstack([reading.margins, np.outer([-1, 1], np.ones(reading.margins.shape[1]))])
    stored_probabilities = np.exp(stored.probabilities.log_probabilities(margins))
    refitted_probabilities = np.exp(refitted.probabilities.log_probabilities(margins))
    return float(np.abs(stored_probabilities - refitted_probabilities).max())


def _relative_error(stored: Any, refitted: Any) -> float:
    """Return the greatest error, relative to the greatest magnitude in its column.

    Dividing by the entry itself would fail for one that is 0 but for rounding, as a centre may be.
    """
    stored, refitted = np.atleast_2d(stored, refitted)
    if stored.shape != refitted.shape:
        return np.inf
    scale = np.abs(refitted).max(axis=0) + 1e-300
    return float((np.abs(stored - refitted) / scale).max(initial=0))
