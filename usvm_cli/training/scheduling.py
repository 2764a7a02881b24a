"""Which fits may run in parallel: those that cannot change each other's rounding.

A fit's rounding depends on which kernel rows it finds in the cache, so fits run in parallel only
if none of them adds to a cache that they share.
"""

from collections.abc import Callable, Sequence
from operator import call
from typing import TypeVar

from usvm_cli.kernels import MAX_PARALLEL_FITS, SMALL_MATRIX_POINTS
from usvm_cli.runtime import Job, core_count, parallel_map
from usvm_cli.training.grouping import Group
from usvm_cli.training.workspace import Workspace

Result = TypeVar("Result")

# What a fold may take for each entry of its kernel matrix: float32, with narrowed copies beside it.
_BYTES_PER_FOLD_VALUE = 8


def each_group(
    fit: Callable[[Group], Result], groups: list[Group], shared: Workspace
) -> list[Result]:
    """Call `fit` on each group of machines, and return the results in the same order.

    A group is either a batch of small machines that are solved together, or one large machine.
    The batches must come first in `groups`. They only read the cache, so they always run in
    parallel. The large machines run in turn if they are few or would add to the shared cache, and
    each then divides its own work among the threads.
    """
    batch_count = sum(group.is_batch for group in groups)
    results = parallel_map(fit, groups[:batch_count], MAX_PARALLEL_FITS)
    large = groups[batch_count:]
    if not large:
        return results
    # `freeze` may fill the cache, and says whether it is full, so that no fit can add to it.
    are_independent = shared.cache.freeze() or all(
        shared.cache.is_untouched_by(len(group.points)) for group in large
    )
    fills_the_cores = shared.plan.compiled and len(large) > 1 and len(large) >= 2 * core_count()
    if are_independent and fills_the_cores:
        return results + parallel_map(fit, large, MAX_PARALLEL_FITS)
    return results + [fit(group) for group in large]


def each_fold(
    runs: Sequence[Callable[[], Result]],
    shared: Sequence[Workspace | None],
    row_count: int | None,
    job: Job,
) -> list[Result]:
    """Return the result of each fold's run, given the workspace that each shares, or None.

    A fold that shares no workspace makes its own, with a cache that may take all the memory. Such
    folds run in parallel only as far as their whole matrices fit, which have up to `row_count`
    rows. That is None if their engines may not let other threads run.
    """
    if not any(shared):
        if row_count is None or row_count > SMALL_MATRIX_POINTS:
            return [run() for run in runs]
        that_fit = int(job.cache_bytes // (_BYTES_PER_FOLD_VALUE * row_count**2 + 1))
        return parallel_map(call, runs, that_fit) if that_fit > 1 else [run() for run in runs]
    are_independent = len(runs) > 1 and all(
        workspace is not None and workspace.plan.compiled and workspace.cache.freeze()
        for workspace in shared
    )
    if are_independent:
        return parallel_map(call, runs, MAX_PARALLEL_FITS)
    return [run() for run in runs]
