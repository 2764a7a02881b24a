"""Running the cross-validation of a search in this process, rather than on a Dask cluster.

The candidates come grouped by geometry: the settings that decide the points and the kernel.
Candidates of one geometry, such as those that differ only in cost, can share a kernel matrix.
"""

from collections.abc import Callable

import numpy as np

from usvm_cli.arrays import spans
from usvm_cli.data import Dataset
from usvm_cli.runtime import Job
from usvm_cli.training import Fold, Outcome, Workspace, geometry, validation

# The most geometries that run at a time. More would add memory and no speed.
_MOST_AT_ONCE = 16

# The bytes that a workspace takes for each entry of its float32 kernel matrix.
_BYTES_PER_KERNEL_VALUE = 4

# The bytes that a workspace is estimated to take for each stored value of the points.
_BYTES_PER_POINT_VALUE = 36

# Given each geometry's data and folds, a Runner returns the outcome of every trial of every fold.
# A trial is one candidate's settings, fitted on one fold.
Runner = Callable[[list[tuple[Dataset, list[Fold]]], Job], list[list[Outcome]]]


class LocalRunner:
    """A Runner that takes several geometries at a time if they fit, so that no thread idles.

    "Fit" means that their workspaces take no more memory than the job allows for kernel values.
    If the workspaces of all the geometries fit together, they are kept for the next call.
    """

    def __init__(self) -> None:
        self._workspaces: dict[tuple[object, ...], Workspace | None] = {}

    def __call__(self, work: list[tuple[Dataset, list[Fold]]], job: Job) -> list[list[Outcome]]:
        bytes_each = max(_workspace_bytes(data) for data, _ in work)
        batches = spans(len(work), int(np.clip(job.cache_bytes // bytes_each, 1, _MOST_AT_ONCE)))
        keys = [(data, geometry(folds[0].trials[0].settings)) for data, folds in work]
        self._workspaces = {key: self._workspaces[key] for key in keys if key in self._workspaces}
        outcomes = []
        for number, batch in enumerate(batches, start=1):
            tasks = []
            for key, (data, folds) in zip(keys[batch], work[batch], strict=True):
                if not self._workspaces.get(key):
                    self._workspaces[key] = validation.shared_workspace(folds, data, job)
                tasks.append((data, folds, self._workspaces[key]))
            batch_job = job.named(f"{job.monitor.task}, part {number} of {len(batches)}")
            outcomes += validation.run_folds(tasks, batch_job)
            if bytes_each * len(work) > job.cache_bytes:
                self._workspaces = {}
        return outcomes


def _workspace_bytes(data: Dataset) -> int:
    return _BYTES_PER_KERNEL_VALUE * len(data) ** 2 + _BYTES_PER_POINT_VALUE * data.points.size
