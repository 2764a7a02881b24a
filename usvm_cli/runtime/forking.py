"""Locks that a forked child does not inherit in the hands of a thread that it lacks."""

import functools
import os
import threading
from contextlib import nullcontext
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

Lock = TypeVar("Lock")

_locks: list[Any] = []  # a thread that holds one may go on to take only later ones
_taken = threading.local()


def guarded(lock: Lock) -> Lock:
    """Make every fork wait until this re-entrant lock is free."""
    _locks.append(lock)
    return lock


_importing = guarded(threading.RLock())


@functools.cache
def load(module: str) -> Any:
    """Import a slow module when it is first needed. A fork never finds it half done."""
    with _importing:
        return import_module(module)


if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        """Without the lock that Python 3.11 shares among all the instances of a class."""

        def __init__(self, function: Any) -> None:
            super().__init__(function)
            self.lock = nullcontext()


def _take_locks() -> None:
    _taken.locks = []
    for lock in _locks:
        lock.acquire()
        _taken.locks.append(lock)


def _release_locks() -> None:
    for lock in getattr(_taken, "locks", []):
        lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_take_locks, after_in_parent=_release_locks, after_in_child=_release_locks
    )
