"""Limits BLAS to one thread while usvm's threads work, and restores its limits afterwards."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

from usvm_cli.runtime.forking import fork_safe

# BLAS libraries, each with a number of threads.
_Limits = list[tuple[LibController, int]]

# This lock protects the two variables below.
_lock = fork_safe(threading.RLock())

# The number of `one_thread` blocks that are open, in all threads together.
_active_jobs = 0

# The process-wide limits as they were before the first of those blocks.
_original_limits: _Limits = []


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS to one thread inside the block.

    Jobs may overlap, so the first to start lowers the process-wide limits and the last to finish
    restores them. Each job lowers and restores the limits that belong to its own thread.
    """
    global _active_jobs
    with _lock:
        if not _active_jobs:
            _original_limits[:] = _lower_to_one(_libraries(per_thread=False))
        _active_jobs += 1
        thread_limits = lower_in_this_thread()
    try:
        yield
    finally:
        with _lock:
            _set_limits(thread_limits)
            _active_jobs = max(_active_jobs - 1, 0)
            if not _active_jobs:
                _restore_process_limits()


def lower_in_this_thread() -> _Limits:
    """Set this thread's limits to 1, and return the earlier values of those that changed."""
    return _lower_to_one(_libraries(per_thread=True))


@cache  # Finding the loaded libraries takes milliseconds.
def _libraries(per_thread: bool) -> list[LibController]:
    """Return the loaded BLAS libraries whose limit is per thread, or else those whose is not.

    MKL, and OpenBLAS over OpenMP, keep a limit for each thread. The others keep one per process.
    """

    def limits_each_thread(library: LibController) -> bool:
        if library.internal_api == "mkl":
            return True
        threading_layer = getattr(library, "threading_layer", None)
        return library.internal_api == "openblas" and threading_layer == "openmp"

    loaded = ThreadpoolController().select(user_api="blas").lib_controllers
    return [library for library in loaded if limits_each_thread(library) == per_thread]


def _lower_to_one(libraries: list[LibController]) -> _Limits:
    """Set each library's limit to 1, and return the earlier values of those that changed."""
    earlier = [(library, count) for library in libraries if (count := library.num_threads) != 1]
    _set_limits([(library, 1) for library, _ in earlier])
    return [(library, count) for library, count in earlier if library.num_threads == 1]


def _restore_process_limits() -> None:
    _set_limits(_original_limits)
    _original_limits.clear()


def _set_limits(limits: _Limits) -> None:
    for library, count in limits:
        library.set_num_threads(count)
    # Without this, threadpoolctl would ignore what every other thread asks of OpenBLAS.
    if limits:
        OpenBLASController.clear_controlling_thread()


def _reset_in_child() -> None:
    """Restore the limits in a forked child, where none of the parent's jobs is running."""
    global _active_jobs
    _active_jobs = 0
    _restore_process_limits()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_in_child)
