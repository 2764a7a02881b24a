"""Which fits run at once: those that fit in memory and cannot change each other's rounding.

A fit's rounding depends on which kernel rows it finds in the cache. So fits that add to a shared
cache run in turn, each dividing its own work among the threads, until that cache is full.
"""

from collections.abc import Callable, Sequence
from operator import call
from typing import TypeVar

from usvm_cli.data import Dataset
from usvm_cli.runtime import Job, parallel_map
from usvm_cli.solvers import engine_bytes
from usvm_cli.training.grouping import Group
from usvm_cli.training.workspace import Workspace

Result = TypeVar("Result")

# Fits that run at the same time may take this much beyond the kernel cache's budget.
_EXTRA_BYTES = 100 * 2**20

# What a fold may take for each entry of its kernel matrix: float32, with narrowed copies beside it.
_BYTES_PER_FOLD_VALUE = 5

# What a fold takes for each stored value of its points, which it scales and lays out.
_BYTES_PER_POINT_VALUE = 36


def each_group(
    fit: Callable[[Group], Result], groups: list[Group], shared: Workspace
) -> list[Result]:
    """Call `fit` on each group of machines, and return the results in the same order."""
    results = {}
    for index, group in enumerate(groups):
        adds_rows = not group.is_batch and not shared.cache.narrows_for(len(group.points))
        if not shared.plan.compiled or (adds_rows and not shared.cache.settle()):
            results[index] = fit(group)
    # The largest go first, so that the threads finish together.
    others = [index for index in range(len(groups)) if index not in results]
    others.sort(key=lambda index: -len(groups[index].points))
    if others:
        share = _share(shared, len(groups[others[0]].points))
        fitted = parallel_map(fit, [groups[index] for index in others], share)
        results.update(zip(others, fitted, strict=True))
    return [results[index] for index in range(len(groups))]


def each_sharing_fold(runs: Sequence[Callable[[], Result]], shared: Workspace) -> list[Result]:
    """Return the result of each run, for folds that share a workspace."""
    if shared.plan.compiled and shared.cache.settle_for_folds():
        return parallel_map(call, runs, _share(shared, shared.matrix.count))
    return [run() for run in runs]


def fold_share(data: Dataset, keeps_rows: bool, job: Job) -> float:
    """Return the fraction of the memory that a fold may take with a workspace of its own."""
    size = (
        _BYTES_PER_POINT_VALUE * data.points.size
        + _BYTES_PER_FOLD_VALUE * keeps_rows * len(data) ** 2
    )
    return size / (job.cache_bytes + _EXTRA_BYTES)


def _share(shared: Workspace, point_count: int) -> float:
    """Return the fraction of the spare memory that a fit over so many points may take."""
    size = shared.cache.private_bytes(point_count) + engine_bytes(shared.matrix, point_count)
    return size / (shared.cache.spare_bytes + _EXTRA_BYTES)
