"""Runs work that releases the GIL on Python threads, with BLAS limited to one thread.

Callers cut their work into pieces that do not depend on the number of threads, so the results do
not depend on it either.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from usvm_cli.runtime import blas
from usvm_cli.runtime.forking import cached_property, load

Item = TypeVar("Item")
Result = TypeVar("Result")

# A number of threads so large that it sets no limit.
_UNLIMITED = 2**31


class _ThreadPool:
    """The threads of one job. They are not counted or started until there is work to divide."""

    def __init__(self, max_threads: int | None) -> None:
        self._max_threads = max_threads

    @cached_property
    def size(self) -> int:
        """The number of threads that may work at once, including the calling thread."""
        if self._max_threads == 1:
            return 1
        return min(self._max_threads or _UNLIMITED, core_count())

    @cached_property
    def executor(self) -> ThreadPoolExecutor:
        """The worker threads, which work beside the calling thread."""
        return ThreadPoolExecutor(self.size - 1, initializer=blas.lower_in_this_thread)

    def shut_down(self) -> None:
        """Wait for the worker threads to end, if any were started."""
        if "executor" in vars(self):
            self.executor.shutdown()


# The pool that `parallel_map` uses. None makes it run serially.
_current_pool: ContextVar[_ThreadPool | None] = ContextVar("pool", default=None)


@cache
def core_count() -> int:
    """Return the number of cores that the process's affinity and its container's quota allow."""
    return load("joblib").cpu_count()


@contextmanager
def threads(count: int | None) -> Iterator[None]:
    """Let `parallel_map` use up to `count` threads inside the block, or every core if None."""
    pool = _ThreadPool(count)
    core_count.cache_clear()  # The affinity may have changed since the last job.
    with blas.one_thread():
        token = _current_pool.set(pool)
        try:
            yield
        finally:
            _current_pool.reset(token)
            pool.shut_down()


@contextmanager
def serial() -> Iterator[None]:
    """Make `parallel_map` use only the calling thread inside the block."""
    token = _current_pool.set(None)
    try:
        yield
    finally:
        _current_pool.reset(token)


def parallel_map(
    work: Callable[[Item], Result], items: Sequence[Item], max_threads: int = _UNLIMITED
) -> list[Result]:
    """Return [work(item) for item in items], computed on this thread and the job's workers.

    At most `max_threads` threads take part. A call from inside `work` runs serially, and so does
    a call outside a `threads` block.
    """
    pool = _current_pool.get()
    if pool is None or len(items) < 2 or pool.size == 1:
        return [work(item) for item in items]
    results: list[Any] = [None] * len(items)
    unclaimed = iter(range(len(items)))

    def work_until_done() -> None:
        try:
            for index in unclaimed:
                results[index] = work(items[index])
        finally:
            # After a failure, use up the indices so that the other threads start nothing more.
            for _ in unclaimed:
                pass

    futures = []
    with serial():
        # If the system refuses to start another thread, go on with those that there are.
        with suppress(RuntimeError):
            for _ in range(min(pool.size, len(items), max_threads) - 1):
                # The context carries NumPy's errstate, so a worker warns as its caller would.
                futures.append(pool.executor.submit(copy_context().run, work_until_done))
        work_until_done()
    wait(futures)
    for future in futures:
        future.result()
    return results
