"""One pool of threads in which maps nest, such as folds, the machines of a fold, and their tiles.

The thread that calls a map works through its items, and idle threads join in. They prefer the
outermost map, whose items are the largest. A thread whose own map is waiting for its last items
helps only inside those items, so it never holds up its caller with unrelated work.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar, copy_context
from operator import length_hint
from queue import SimpleQueue
from typing import Any

from usvm_cli.runtime import blas

# The map whose item this thread is working on, if any.
_current_map: ContextVar[_Map | None] = ContextVar("map", default=None)


class _Abandoned(BaseException):
    """Ends the work of a thread whose job was interrupted."""


class _Map:
    """One call of `Scheduler.map`, whose items any thread may claim in their order."""

    def __init__(self, work: Callable[[Any], Any], items: Sequence[Any], share: float) -> None:
        self.share = share
        self.helpers = 0  # the threads that are working on it, apart from its caller
        self._work = work
        self._items = items
        self._unclaimed = iter(range(len(items)))
        self._results: list[Any] = [None] * len(items)
        self._errors: dict[int, BaseException] = {}
        self._parent = _current_map.get()
        # The context carries NumPy's errstate, so a helper warns as the caller would.
        self._context = copy_context()

    @property
    def unclaimed_count(self) -> int:
        return length_hint(self._unclaimed)

    @property
    def reserved(self) -> float:
        """The fraction of the memory that it holds. Alone, its caller needs no reservation."""
        return self.share * (self.helpers + 1) if self.helpers else 0.0

    def is_inside(self, other: _Map | None) -> bool:
        """Say whether an item of `other` made this call, at any depth. All are inside None."""
        parent = self._parent
        return parent is other or (parent is not None and parent.is_inside(other))

    def work(self) -> None:
        """Claim and run items until none is left."""
        self._context.copy().run(self._work_in_context)

    def _work_in_context(self) -> None:
        # Only the copy names this map, or a cycle would keep the work's arrays after it is done.
        _current_map.set(self)
        for index in self._unclaimed:
            try:
                self._results[index] = self._work(self._items[index])
            except BaseException as error:
                self._errors[index] = error
                for _ in self._unclaimed:  # No thread is to start another item.
                    pass
                if isinstance(error, KeyboardInterrupt):
                    raise

    def results(self) -> list[Any]:
        """Return the results, or raise the error that one thread alone would have met."""
        if self._errors:
            raise self._errors[min(self._errors)]
        return self._results


class _Sleeper:
    """A thread with nothing to do, which may help with the maps inside `own`."""

    def __init__(self, own: _Map | None) -> None:
        self.own = own
        self.alarm: SimpleQueue[None] = SimpleQueue()  # The thread waits for an entry.


class Scheduler:
    """The threads of one job. They are not started until there is work to divide."""

    def __init__(self, thread_count: Callable[[], int]) -> None:
        """Up to `thread_count()` threads work at once, the caller's included."""
        self._thread_count = thread_count
        self._lock = threading.Lock()  # It protects all that follows.
        self._maps: list[_Map] = []  # in the order of their calls, so the outer come first
        self._sleepers: list[_Sleeper] = []
        self._threads: list[threading.Thread] = []
        self._is_closed = False

    def map(self, work: Callable[[Any], Any], items: Sequence[Any], share: float) -> list[Any]:
        """Return [work(item) for item in items]. Each item may take that share of the memory."""
        if self._is_closed:
            raise _Abandoned
        if len(items) < 2 or self._thread_count() == 1:
            return [work(item) for item in items]
        own = _Map(work, items, share)
        with self._lock:
            self._maps.append(own)
            self._call_helpers(own)
        try:
            own.work()
            self._help(own)
        finally:
            with self._lock:
                self._maps.remove(own)
        if self._is_closed:
            raise _Abandoned
        return own.results()

    def close(self) -> None:
        """End the threads. Any that are still at work stop at their next map."""
        with self._lock:
            self._is_closed = True
            self._wake(self._sleepers.copy())
        for thread in self._threads:
            thread.join()

    def _room_in(self, target: _Map) -> int:
        """Return how many more threads the map has items and memory for."""
        if not target.share:
            return target.unclaimed_count
        free = 1 - sum(each.reserved for each in self._maps if each is not target)
        return max(min(int(free / target.share) - 1 - target.helpers, target.unclaimed_count), 0)

    def _call_helpers(self, target: _Map) -> None:
        """Wake the threads that may join a new map, and start more if they are too few."""
        count = min(self._room_in(target), target.unclaimed_count - 1)
        eligible = [each for each in self._sleepers if target.is_inside(each.own)][:count]
        self._wake(eligible)
        unstarted = self._thread_count() - 1 - len(self._threads)
        # If the system refuses to start another thread, go on with those that there are.
        with suppress(RuntimeError):
            for _ in range(min(count - len(eligible), unstarted)):
                # As a daemon, it cannot hold up Python's exit after an interruption of `close`.
                thread = threading.Thread(target=self._serve, daemon=True)
                thread.start()
                self._threads.append(thread)

    def _wake(self, sleepers: list[_Sleeper]) -> None:
        for sleeper in sleepers:
            sleeper.alarm.put(None)
            self._sleepers.remove(sleeper)

    def _serve(self) -> None:
        blas.lower_in_this_thread()
        self._help(None)

    def _help(self, own: _Map | None) -> None:
        """Help with the maps inside `own` until it is done, or with any map until the job ends."""
        sleeper = _Sleeper(own)
        while True:
            with self._lock:
                if self._is_closed or (own is not None and not own.helpers):
                    return
                joined = self._join_a_map(own)
                if joined is None:
                    self._sleepers.append(sleeper)
            if joined is None:
                sleeper.alarm.get()
                continue
            try:
                joined.work()
            finally:
                self._leave(joined)

    def _join_a_map(self, own: _Map | None) -> _Map | None:
        """Join and return the outermost map inside `own` that has an item, and memory for it."""
        for each in self._maps:
            if self._room_in(each) and each.is_inside(own):
                each.helpers += 1
                return each
        return None

    def _leave(self, joined: _Map) -> None:
        with self._lock:
            joined.helpers -= 1
            if not joined.helpers:
                self._wake([each for each in self._sleepers if each.own is joined])
