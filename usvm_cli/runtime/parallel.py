"""Runs work that releases the GIL on Python threads, with BLAS limited to one thread.

Callers cut their work into tasks that do not depend on the number of threads, so the results do
not depend on it either.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache

from usvm_cli.arrays import spans
from usvm_cli.runtime import blas
from usvm_cli.runtime.forking import load
from usvm_cli.runtime.scheduler import Scheduler

# About the least work that repays waking another thread and taking turns at the GIL.
_TASK_NANOSECONDS = 200_000

# Work is cut into no more tasks than this for the sake of the threads alone.
_MOST_TASKS = 32

# The scheduler that `parallel_map` uses. None makes it run serially.
_scheduler: ContextVar[Scheduler | None] = ContextVar("scheduler", default=None)


@contextmanager
def threads(count: int | None) -> Iterator[None]:
    """Let `parallel_map` use up to `count` threads inside the block, or every core if None."""

    @cache  # The cores are not counted until there is work to divide, since that takes a while.
    def thread_count() -> int:
        """Return no more than the process's affinity and its container's quota allow."""
        cores = 1 if count == 1 else load("joblib").cpu_count()
        return min(count or cores, cores)

    scheduler = Scheduler(thread_count)
    with blas.one_thread(), _using(scheduler):
        try:
            yield
        finally:
            scheduler.close()


@contextmanager
def _using(scheduler: Scheduler | None) -> Iterator[None]:
    token = _scheduler.set(scheduler)
    try:
        yield
    finally:
        _scheduler.reset(token)


def serial() -> AbstractContextManager[None]:
    """Make `parallel_map` use only the calling thread inside the block."""
    return _using(None)


def parallel_map[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], share: float = 0
) -> list[Result]:
    """Return [work(item) for item in items], computed on this thread and any that are idle.

    `work` may call this in turn. `share` is the fraction of the job's spare memory that one item
    may take, which limits how many run at once. Outside a `threads` block, they run one by one.
    """
    scheduler = _scheduler.get()
    if scheduler is None:
        return [work(item) for item in items]
    return scheduler.map(work, items, share)


def tasks(
    count: int, nanoseconds: float, shortest: int = 1, longest: float = math.inf
) -> list[slice]:
    """Cut range(count), which takes about that long in all, into equal spans for the threads.

    Their number is a power of two or a multiple of 16, which keeps the usual numbers of cores busy
    to the end. None is longer than `longest`, and only that makes them shorter than `shortest`.
    """
    if _scheduler.get() is None:  # No other thread can help, whatever the machine.
        nanoseconds = 0
    repaid = min(nanoseconds / _TASK_NANOSECONDS, _MOST_TASKS, count / shortest)
    pieces = 2 ** int(math.log2(max(repaid, 1)))
    while pieces * longest < count:
        pieces += min(pieces, 16)
    return spans(count, max(-(-count // pieces), 1))
