"""Finds how much memory the process may use, so that work too large for it is refused early."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

import psutil

from usvm_cli.errors import InputError

# The bytes in a megabyte, as settings and messages count them.
MEGABYTE = 2**20

# At least this fraction of the limit is assumed to be in use before any work starts.
_RESERVED_FRACTION = 0.2

# The limit set by `set_external_limit`, in bytes, or None if there is none.
_granted: int | None = None


def set_external_limit(size: int | None) -> None:
    """Set a limit in bytes that the system does not know of, such as a Dask worker's."""
    global _granted
    _granted = size


def limit() -> int:
    """Return the least of the machine's, the cgroup's, the process's and the granted bytes."""
    return min(filter(None, (_system_limit(), _address_limit(), _granted)))


@cache
def _system_limit() -> int:
    """Return the machine's memory or the tightest cgroup limit, whichever is less, in bytes."""
    return min([psutil.virtual_memory().total, *cgroup_limits(Path("/"))])


def cgroup_limits(root: Path) -> Iterator[int]:
    """Yield the memory limit, in bytes, of the process's cgroup and of each cgroup above it.

    Both versions of cgroups are read. `root` is the root of the file system.
    """
    memberships = []
    with suppress(OSError):
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    for _, controllers, path in (line.split(":", 2) for line in memberships):
        if controllers and "memory" not in controllers.split(","):
            continue
        if controllers:  # Only version 1 names its controllers.
            mount, name = "memory", "memory.limit_in_bytes"
        else:
            mount, name = "", "memory.max"
        process_group = PurePosixPath(path.lstrip("/"))
        for group in (process_group, *process_group.parents):
            # A group without a limit has no such file, or has "max" in it.
            with suppress(OSError, ValueError):
                yield int((root / "sys/fs/cgroup" / mount / group / name).read_text())


@cache
def _address_limit() -> int | None:
    """Return the process's limit on address space or data (ulimit) in bytes, or None."""
    if not hasattr(psutil, "RLIMIT_AS"):
        return None
    limits = [psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    return min((size for size in limits if size > 0), default=None)


def require(size: float, purpose: str, way_out: str) -> None:
    """Raise InputError unless `size` more bytes can fit in memory.

    `purpose` names the work, as the subject of the message, and `way_out` says what to do instead.
    """
    in_use = _RESERVED_FRACTION * limit()
    # This kind of limit counts what libraries and threads reserve, which is far more than they use.
    if limit() == _address_limit():
        in_use = max(in_use, psutil.Process().memory_info().vms)
    if size + in_use > limit():
        raise InputError(
            f"{purpose} would need about {format_bytes(size)} of memory, and this process may use "
            f"{format_bytes(limit())}, of which {format_bytes(in_use)} is taken; {way_out}."
        )


def format_bytes(size: float) -> str:
    """Format a size in bytes for a message, as in "300 MB" or "1.5 GB"."""
    megabytes = size / MEGABYTE
    return f"{megabytes / 1024:,.1f} GB" if megabytes >= 1024 else f"{megabytes:.0f} MB"
