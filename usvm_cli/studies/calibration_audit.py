"""What held-out rows decided of a model, found again."""

from dataclasses import replace

import numpy as np

from usvm_cli.data import Dataset
from usvm_cli.errors import UsvmError
from usvm_cli.model import Model, score_offsets
from usvm_cli.runtime import Job
from usvm_cli.training import Workspace, calibration

_LEAST_SPREAD = 1e-6


def calibration_errors(model: Model, data: Dataset, job: Job) -> dict[str, float]:
    """When the folds are fitted again: in any row's probabilities, and in deviations of the cut."""
    # The folds go to the engine that they went to in training, and so stop where they did.
    lasting = model.machines[0].solver != "osqp"
    job, fits = replace(job, lasting=lasting), 1 + lasting * calibration.FOLDS
    settings, stored, errors = model.settings, model.calibration, {}
    try:
        workspace = Workspace(data, settings, job, fits)
        machines = model.machines.shifted(-score_offsets(workspace.space, model.coefficient_table))
        found, _, held_out = calibration.calibrate(data, settings, workspace, machines)
    except UsvmError:
        if job.monitor.expired:
            raise
        return {"calibration": np.inf}
    reading = held_out.reading
    if stored.boundary is not None:
        errors["operating point"] = calibration.point_of(data, settings, held_out).shortfall(
            stored.boundary
        )
    if stored.probabilities and found.probabilities and reading.margins is not None:
        margins = np.vstack([reading.margins, np.outer([-1, 1], np.ones(reading.margins.shape[1]))])
        forms = stored.probabilities, found.probabilities
        change = np.subtract(*(np.exp(form.log_probabilities(margins)) for form in forms))
        errors["calibration"] = float(np.abs(change).max())
    if stored.cut is not None and found.cut is not None:
        spread = float(reading.confidence(reading.decision.classes).std())
        errors["cut"] = abs(stored.cut - found.cut) / max(spread, _LEAST_SPREAD)
    return errors
