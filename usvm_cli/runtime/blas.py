"""Holding BLAS to one thread while our own threads work, and leaving it as it was found."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

from usvm_cli.runtime.forking import guarded

_Limits = list[tuple[LibController, int]]

_lock = guarded(threading.RLock())
_users = 0  # of the limits that hold for the whole process
_found: _Limits = []  # those limits, as they were before the first user


@contextmanager
def one_thread() -> Iterator[None]:
    """Jobs may overlap, so the first to come sets a process-wide limit and the last undoes it."""
    global _users
    with _lock:
        if not _users:
            _found[:] = _lower(_libraries(per_thread=False))
        _users += 1
        own = lower_in_this_thread()
    try:
        yield
    finally:
        with _lock:
            _set(own)
            _users = max(_users - 1, 0)
            if not _users:
                _restore()


def lower_in_this_thread() -> _Limits:
    return _lower(_libraries(per_thread=True))


@cache  # finding the loaded libraries takes milliseconds
def _libraries(per_thread: bool) -> list[LibController]:
    """MKL, and OpenBLAS over OpenMP, keep a limit for each thread."""

    def limits_each_thread(library: LibController) -> bool:
        kind = library.internal_api, getattr(library, "threading_layer", None)
        return kind[0] == "mkl" or kind == ("openblas", "openmp")

    loaded = ThreadpoolController().select(user_api="blas").lib_controllers
    return [library for library in loaded if limits_each_thread(library) == per_thread]


def _lower(libraries: list[LibController]) -> _Limits:
    """Returns the limits that changed, as they were."""
    found = [(library, count) for library in libraries if (count := library.num_threads) != 1]
    _set([(library, 1) for library, _ in found])
    return [(library, count) for library, count in found if library.num_threads == 1]


def _restore() -> None:
    _set(_found)
    _found.clear()


def _set(limits: _Limits) -> None:
    for library, count in limits:
        library.set_num_threads(count)
    if limits:  # or threadpoolctl would ignore what every other thread asks of OpenBLAS
        OpenBLASController.clear_controlling_thread()


def _leave_jobs_to_the_parent() -> None:
    global _users
    _users = 0
    _restore()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_jobs_to_the_parent)
