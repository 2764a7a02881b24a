"""Python threads over work that releases the GIL, with BLAS held to one thread.

Callers cut their work into pieces that do not depend on the number of threads, so neither do
the results.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_helpers: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("helpers", default=None)
_blas = cache(ThreadpoolController)  # finding the loaded libraries takes milliseconds


def core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def threads(count: int | None) -> Iterator[None]:
    """Let `share` use `count` threads, or every core, inside the block."""
    count = min(count or core_count(), core_count())
    with _blas().limit(limits=1, user_api="blas"), ThreadPoolExecutor(count) as pool:
        token = _helpers.set((pool, count - 1))
        try:
            yield
        finally:
            _helpers.reset(token)


def share(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map `work` over `items` on this thread and the idle ones. Nested calls run serially."""
    helpers = _helpers.get()
    if helpers is None or helpers[1] == 0 or len(items) < 2:
        return [work(item) for item in items]
    pool, idle = helpers
    results: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))

    def drain() -> None:
        try:
            for index in waiting:
                results[index] = work(items[index])
        finally:
            for _ in waiting:  # after a failure, leave the other threads nothing to start
                pass

    futures = [pool.submit(drain) for _ in range(min(idle, len(items) - 1))]
    token = _helpers.set(None)
    try:
        drain()
    finally:
        _helpers.reset(token)
    wait(futures)
    for future in futures:
        future.result()
    return results
