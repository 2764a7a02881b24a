"""Which fits run at once: those that fit in memory and cannot change each other's rounding.

A fit's rounding depends on which kernel rows it finds in the cache. So fits that add to a shared
cache run in turn, each dividing its own work among the threads, until that cache is full.
"""

from collections import ChainMap
from collections.abc import Callable, Sequence
from operator import call
from typing import NamedTuple

from usvm_cli.data import Dataset
from usvm_cli.runtime import Job, parallel_map
from usvm_cli.solvers import engine_bytes
from usvm_cli.training.grouping import Group
from usvm_cli.training.workspace import Workspace

# Fits that run at the same time may take this much beyond the kernel cache's budget.
_EXTRA_BYTES = 2**25

# What a fold may take for each entry of its kernel matrix: float32, with narrowed copies beside it.
_BYTES_PER_FOLD_VALUE = 5

# What a fold may take for each point, for its machines and the squares that their batches share.
_BYTES_PER_FOLD_POINT = 3000

# What a fold takes for each stored value of its points, which it scales and lays out.
_BYTES_PER_POINT_VALUE = 36


class FoldRun[Result](NamedTuple):
    """The work of one fold, and what it needs."""

    work: Callable[[], Result]
    shared: Workspace | None  # the workspace that it shares with others, if any
    share: float  # the fraction of the spare memory that it may take; from 1 up, it runs alone


def each_group[Result](
    fit: Callable[[Group], Result], groups: list[Group], shared: Workspace, held_bytes: int
) -> list[Result]:
    """Call `fit` on each group of machines, and return the results in the same order.

    `held_bytes` of the cache's budget are taken by values that the groups share.
    """
    results = {}
    for index, group in enumerate(groups):
        only_reads = (
            group.is_batch or shared.cache.settle() or shared.cache.narrows_for(len(group.points))
        )
        if not (shared.plan.compiled and only_reads):
            results[index] = fit(group)
    # The largest go first, so that the threads finish together.
    others = [index for index in range(len(groups)) if index not in results]
    others.sort(key=lambda index: -len(groups[index].points))
    if others:
        size = _fit_bytes(shared, len(groups[others[0]].points))
        share = size / (shared.cache.spare_bytes - held_bytes + _EXTRA_BYTES)
        fitted = parallel_map(fit, [groups[index] for index in others], share)
        results.update(zip(others, fitted, strict=True))
    return [results[index] for index in range(len(groups))]


def each_fold[Result](runs: Sequence[FoldRun[Result]]) -> list[Result]:
    """Return the result of each fold's run, in order."""
    # One thread takes all the folds of a shared workspace, and decides whether others may help.
    teams: dict[Workspace | int, list[int]] = {}
    for index, run in enumerate(runs):
        teams.setdefault(run.shared or index, []).append(index)
    share = max((run.share for run in runs), default=0)

    def run_team(indices: list[int]) -> dict[int, Result]:
        shared = runs[indices[0]].shared
        is_settled = shared is not None and shared.cache.settle_for_folds()
        work = [runs[index].work for index in indices]
        return dict(zip(indices, parallel_map(call, work, share if is_settled else 1), strict=True))

    results = ChainMap(*parallel_map(run_team, list(teams.values()), share))
    return [results[index] for index in range(len(runs))]


def sharing_fold_share(shared: Workspace) -> float:
    """Return the fraction of the spare memory that a fold may take in a shared workspace."""
    count = shared.matrix.count
    size = _fit_bytes(shared, count) + _BYTES_PER_FOLD_POINT * count
    return size / (shared.cache.spare_bytes + _EXTRA_BYTES)


def fold_share(data: Dataset, keeps_rows: bool, job: Job) -> float:
    """Return the fraction of the memory that a fold may take with a workspace of its own."""
    size = _BYTES_PER_POINT_VALUE * data.points.size + _BYTES_PER_FOLD_POINT * len(data)
    if keeps_rows:
        size += _BYTES_PER_FOLD_VALUE * len(data) ** 2
    return size / (job.cache_bytes + _EXTRA_BYTES)


def _fit_bytes(shared: Workspace, point_count: int) -> float:
    """Estimate the memory that a fit over so many points takes for itself."""
    return shared.cache.private_bytes(point_count) + engine_bytes(shared.matrix, point_count)
