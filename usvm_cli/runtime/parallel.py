"""Python threads over work that releases the GIL, with BLAS held to one thread.

Callers cut their work into pieces that do not depend on the number of threads, so neither do
the results.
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


class _Team:
    """The threads of one job. A job with nothing to divide never counts or starts them."""

    def __init__(self, most: int | None) -> None:
        self._most = most

    @cached_property
    def size(self) -> int:
        return 1 if self._most == 1 else min(self._most or 2**31, core_count())

    @cached_property
    def helpers(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.size - 1, initializer=blas.lower_in_this_thread)

    def disband(self) -> None:
        if "helpers" in vars(self):
            self.helpers.shutdown()


_team: ContextVar[_Team | None] = ContextVar("team", default=None)


@cache
def core_count() -> int:
    """Within the process's affinity and its container's quota."""
    return load("joblib").cpu_count()


@contextmanager
def threads(count: int | None) -> Iterator[None]:
    """Let `parallel_map` use `count` threads, or every core, inside the block."""
    team = _Team(count)
    core_count.cache_clear()  # the affinity may have changed since the last job
    with blas.one_thread():
        token = _team.set(team)
        try:
            yield
        finally:
            _team.reset(token)
            team.disband()


@contextmanager
def serial() -> Iterator[None]:
    """Keep `parallel_map` to this thread inside the block."""
    token = _team.set(None)
    try:
        yield
    finally:
        _team.reset(token)


def parallel_map(
    work: Callable[[Item], Result], items: Sequence[Item], most_threads: int = 2**31
) -> list[Result]:
    """Map `work` over `items` on this thread and the idle ones. Nested calls run serially."""
    team = _team.get()
    if team is None or len(items) < 2 or team.size == 1:
        return [work(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))

    def drain() -> None:
        try:
            for index in waiting:
                results[index] = work(items[index])
        finally:
            for _ in waiting:  # after a failure, leave the other threads nothing to start
                pass

    futures = []
    with serial():
        with suppress(RuntimeError):  # the system will start no more threads
            for _ in range(min(team.size, len(items), most_threads) - 1):
                # The context carries NumPy's errstate, so a helper is as quiet as its caller.
                futures.append(team.helpers.submit(copy_context().run, drain))
        drain()
    wait(futures)
    for future in futures:
        future.result()
    return results
