"""A search's folds, run in this process."""

from collections.abc import Callable

import numpy as np

from usvm_cli.arrays import spans
from usvm_cli.data import Dataset
from usvm_cli.runtime import Job
from usvm_cli.training import Fold, Outcome, Workspace, geometry, validation

_MOST_AT_ONCE = 4  # geometries; more would add memory and no speed

# Given each geometry's data and folds, returns the outcome of every trial of every fold.
Runner = Callable[[list[tuple[Dataset, list[Fold]]], Job], list[list[Outcome]]]


class Here:
    """Several geometries at a time where their kernel matrices fit, so that no thread idles.

    Where they all fit, they are kept for the next call.
    """

    def __init__(self) -> None:
        self._kept: dict[tuple[object, ...], Workspace | None] = {}

    def __call__(self, work: list[tuple[Dataset, list[Fold]]], job: Job) -> list[list[Outcome]]:
        each = max(4 * len(data) ** 2 + 36 * data.points.size for data, _ in work)
        batches = spans(len(work), int(np.clip(job.cache_bytes // each, 1, _MOST_AT_ONCE)))
        keys = [(data, geometry(folds[0].trials[0].settings)) for data, folds in work]
        self._kept = {key: self._kept[key] for key in keys if key in self._kept}
        outcomes = []
        for number, batch in enumerate(batches, start=1):
            for key, (data, folds) in zip(keys[batch], work[batch], strict=True):
                self._kept[key] = self._kept.get(key) or validation.shared_by(folds, data, job)
            own = [
                (*one, self._kept[key]) for key, one in zip(keys[batch], work[batch], strict=True)
            ]
            part = job.named(f"{job.monitor.task}, part {number} of {len(batches)}")
            outcomes += validation.run_folds(own, part)
            if each * len(work) > job.cache_bytes:
                self._kept, own = {}, []
        return outcomes
