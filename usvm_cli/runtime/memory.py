"""How much memory the process may use, so that running out is foreseen."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from usvm_cli.errors import InputError

MEGABYTE = 2**20
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def limit() -> int:
    """The least of the machine's memory, the container's limit and the process's own, in bytes."""
    limits = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no such file, or "max"
            limits.append(int(Path(path).read_text()))
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        limits += [process.rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    return min(size for size in limits if size > 0)


def require(size: float, purpose: str, way_out: str) -> None:
    """Refuse work whose `size` in bytes cannot fit."""
    if size > 0.8 * limit():
        raise InputError(
            f"{purpose} would need about {spell(size)} of memory, and this process may use "
            f"{spell(limit())}; {way_out}."
        )


def spell(size: float) -> str:
    megabytes = size / MEGABYTE
    return f"{megabytes / 1024:,.1f} GB" if megabytes >= 1024 else f"{megabytes:.0f} MB"
