"""Which fits may run side by side: those that cannot change each other's rounding."""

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
    """Stacks come first, and only read the cache. A few large machines each divide their work."""
    stacks, cache = sum(group.is_stack for group in groups), shared.cache
    results, large = parallel_map(fit, groups[:stacks], MAX_PARALLEL_FITS), groups[stacks:]
    if not large:
        return results
    independent = cache.freeze() or all(cache.is_untouched_by(len(one.points)) for one in large)
    many = shared.plan.compiled and len(large) > 1 and len(large) >= 2 * core_count()
    if independent and many:
        return results + parallel_map(fit, large, MAX_PARALLEL_FITS)
    return results + [fit(group) for group in large]


def each_fold(
    runs: Sequence[Callable[[], Result]], shared: Iterable[Workspace | None]
) -> list[Result]:
    """A fold that shares no workspace makes its own, and takes all the memory for its cache."""
    independent = len(runs) > 1 and all(
        one and one.plan.compiled and one.cache.freeze() for one in shared
    )
    return parallel_map(call, runs, MAX_PARALLEL_FITS) if independent else list(map(call, runs))
