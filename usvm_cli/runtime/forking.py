"""Keeps locks safe across a fork.

A forked child has only the thread that forked. A lock that another thread held at that moment
would never be released in the child, so a fork first waits for every registered lock.
"""

import functools
import os
import threading
from importlib import import_module
from typing import Any

# The registered locks, in the order in which a fork takes them. To avoid deadlock, a thread that
# holds one may go on to take only later ones.
_locks: list[Any] = []

# The attribute `locks` lists those that this thread took in order to fork.
_taken = threading.local()


def fork_safe[Lock](lock: Lock) -> Lock:
    """Make every fork wait until this re-entrant lock is free, and return the lock."""
    _locks.append(lock)
    return lock


_import_lock = fork_safe(threading.RLock())


@functools.cache
def load(module: str) -> Any:
    """Import a slow module when it is first needed, in such a way that no fork interrupts it."""
    with _import_lock:
        return import_module(module)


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
