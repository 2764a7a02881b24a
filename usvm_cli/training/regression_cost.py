"""Choosing the automatic cost of a regression whose targets are very uneven."""

from itertools import pairwise

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.data import Dataset
from usvm_cli.errors import NotCertifiedError
from usvm_cli.settings import Settings
from usvm_cli.training import universum_cost
from usvm_cli.training.folds import max_fold_count
from usvm_cli.training.validation import pooled_readings
from usvm_cli.training.workspace import Workspace

# With fewer independent rows the folds would choose by chance, so the lowest cost stands.
_MIN_ROWS = 20

# A higher cost must lower the absolute error by this many standard errors.
_STANDARD_ERRORS = 2.0


def choose(data: Dataset, settings: Settings, costs: list[float], workspace: Workspace) -> float:
    """Go up the ascending `costs` while the held-out errors clearly fall, and return the last.

    Absolute errors are used, since a few wrong targets would decide the squared ones.
    """
    if max_fold_count(data) < _MIN_ROWS:
        return costs[0]
    fold_rows = universum_cost.folds_for(data, settings)

    def errors_at(cost: float) -> Floats:
        """Return each held-out row's weighted absolute error."""
        trials = universum_cost.candidates(data, settings.but(cost=cost))
        (scored,) = pooled_readings(data, trials, fold_rows, workspace, "choosing the cost")
        truth, decision, weights, _ = scored.predictions(data, scored.reading.decision)
        return weights * np.abs(truth - decision.scores)

    errors = errors_at(costs[0])
    for cost, higher in pairwise(costs):
        try:
            gains = errors - errors_at(higher)
        except NotCertifiedError:
            if workspace.job.monitor.expired:
                raise
            return cost
        if gains.mean() <= _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)):
            return cost
        errors -= gains
    return costs[-1]
