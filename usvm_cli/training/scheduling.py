"""Which fits may run in parallel: those that cannot change each other's rounding.

A fit's rounding depends on which kernel rows it finds in the cache, so fits run in parallel only
if none of them adds to a cache that they share.
"""

from collections.abc import Callable, Iterable, Sequence
from operator import call
from typing import TypeVar

from usvm_cli.kernels import MAX_PARALLEL_FITS
from usvm_cli.runtime import core_count, parallel_map
from usvm_cli.training.grouping import Group
from usvm_cli.training.workspace import Workspace

Result = TypeVar("Result")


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
    runs: Sequence[Callable[[], Result]], shared: Iterable[Workspace | None]
) -> list[Result]:
    """Return the result of each fold's run, given the workspace that each shares, or None.

    A fold that shares no workspace makes its own and takes all the memory for its cache, so such
    folds run in turn.
    """
    are_independent = len(runs) > 1 and all(
        workspace is not None and workspace.plan.compiled and workspace.cache.freeze()
        for workspace in shared
    )
    if are_independent:
        return parallel_map(call, runs, MAX_PARALLEL_FITS)
    return [run() for run in runs]
