"""What held-out rows decided of a model, found again."""

from dataclasses import replace
from typing import Any

import numpy as np

from usvm_cli.data import Dataset
from usvm_cli.errors import UsvmError
from usvm_cli.model import Calibration, Machines, Model, Reading, score_offsets
from usvm_cli.runtime import Job
from usvm_cli.training import Workspace, calibration, false_alarms

# The folds are solved less tightly than a model, so their scores are known to about this fraction
# of the margin. Where w is near 0, that is more than the scores differ by.
_SCORE_ERROR = 2e-3

# Confidences that spread less than this are all but equal, and their spread is no unit for errors.
_LEAST_SPREAD = 0.2


def calibration_errors(model: Model, data: Dataset, job: Job) -> dict[str, float]:
    """Fit the folds again, and return how far off each thing that they decided is."""
    # The folds go to the engine that they went to in training, and so stop where they did.
    expects_more_fits = model.machines[0].solver != "osqp"
    job, fits = (
        replace(job, expects_more_fits=expects_more_fits),
        1 + expects_more_fits * calibration.FOLDS,
    )
    try:
        workspace = Workspace(data, model.settings, job, fits)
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
    """For one class, as a fraction of its machine's own threshold."""
    found, _ = false_alarms.calibrate(data, model.settings, workspace, machines, False)
    return abs(model.calibration.moved - (found or 0.0)) / abs(float(machines.thresholds[0, 0]))


def _classifier_errors(
    model: Model, data: Dataset, workspace: Workspace, machines: Machines
) -> dict[str, float]:
    settings, stored, errors = model.settings, model.calibration, {}
    has_envelope = stored.envelope is not None
    found, held_out, _ = calibration.calibrate(data, settings, workspace, machines, has_envelope)
    reading = held_out.reading
    if settings.operating_point:
        point = calibration.point_of(data, settings, held_out)
        errors["operating point"] = point.shortfall(stored.moved, _SCORE_ERROR)
    elif stored.decision_threshold is not None:
        errors["threshold"] = abs(stored.moved - found.moved) / max(abs(found.moved), 1.0)
    if stored.probabilities:
        errors["calibration"] = _probability_error(stored, found, reading)
    if stored.reject_threshold is not None and found.reject_threshold is not None:
        spread = float(found.confidence(reading, reading.decision.classes).std())
        errors["cut"] = abs(stored.reject_threshold - found.reject_threshold) / max(
            spread, _LEAST_SPREAD
        )
    if stored.envelope and found.envelope:
        pairs = zip(stored.envelope, found.envelope, strict=True)
        errors["envelope"] = max(_relative_error(*pair) for pair in pairs)
    return errors


def _probability_error(stored: Calibration, found: Calibration, reading: Reading) -> float:
    """The most that any held-out row's probabilities differ by, or those of a row on a margin."""
    assert stored.probabilities
    assert found.probabilities
    assert reading.margins is not None
    margins = np.vstack([reading.margins, np.outer([-1, 1], np.ones(reading.margins.shape[1]))])
    forms = stored.probabilities, found.probabilities
    change = np.subtract(*(np.exp(form.log_probabilities(margins)) for form in forms))
    return float(np.abs(change).max())


def _relative_error(stored: Any, found: Any) -> float:
    """Against the greatest size in each column, since one centre may be 0 but for rounding."""
    stored, found = np.atleast_2d(stored, found)
    if stored.shape != found.shape:
        return np.inf
    return float((np.abs(stored - found) / (np.abs(found).max(axis=0) + 1e-300)).max(initial=0))
