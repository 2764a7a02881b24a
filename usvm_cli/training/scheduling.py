"""Which fits may run side by side: those that cannot change each other's rounding."""

from collections.abc import Callable, Iterable, Sequence
from operator import call
from typing import TypeVar

from usvm_cli.runtime import core_count, parallel_map
from usvm_cli.training.workspace import Workspace

Result = TypeVar("Result")


def each_machine(
    fits: Sequence[Callable[[], Result]], sizes: Iterable[int], shared: Workspace
) -> list[Result]:
    """`sizes` are their numbers of points. A few machines do better to divide each one's work."""
    independent = shared.cache.freeze() or all(map(shared.cache.is_untouched_by, sizes))
    many = shared.plan.compiled and len(fits) > 1 and len(fits) >= 2 * core_count()
    return parallel_map(call, fits) if independent and many else list(map(call, fits))


def each_fold(
    runs: Sequence[Callable[[], Result]], shared: Iterable[Workspace | None]
) -> list[Result]:
    """A fold that shares no workspace makes its own, and takes all the memory for its cache."""
    independent = len(runs) > 1 and all(
        one and one.plan.compiled and one.cache.freeze() for one in shared
    )
    return parallel_map(call, runs) if independent else list(map(call, runs))
