"""How much memory the process may use, so that running out is foreseen."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

import psutil

from usvm_cli.errors import InputError

MEGABYTE = 2**20
_granted: int | None = None


def grant(size: int | None) -> None:
    """Take a limit that the system does not know of, such as a Dask worker's."""
    global _granted
    _granted = size


def limit() -> int:
    """The least of the machine's memory, the cgroup's limit and the process's own, in bytes."""
    return min(filter(None, (_system_limit(), _address_limit(), _granted)))


@cache
def _system_limit() -> int:
    return min([psutil.virtual_memory().total, *cgroup_limits(Path("/"))])


def cgroup_limits(root: Path) -> Iterator[int]:
    """Those of the process's own cgroup and of each above it, in either version of cgroups."""
    memberships = []
    with suppress(OSError):
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    for _, controllers, path in (line.split(":", 2) for line in memberships):
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
        own = PurePosixPath(path.lstrip("/"))
        for group in (own, *own.parents):
            with suppress(OSError, ValueError):  # no such file, or "max"
                yield int((root / "sys/fs/cgroup" / mount / group / name).read_text())


@cache
def _address_limit() -> int | None:
    if not hasattr(psutil, "RLIMIT_AS"):
        return None
    limits = [psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    return min((size for size in limits if size > 0), default=None)


def require(size: float, purpose: str, way_out: str) -> None:
    """Refuse work whose `size` in bytes cannot fit."""
    taken = 0.2 * limit()
    if limit() == _address_limit():  # libraries and threads reserve far more than they touch
        taken = max(taken, psutil.Process().memory_info().vms)
    if size + taken > limit():
        raise InputError(
            f"{purpose} would need about {spell(size)} of memory, and this process may use "
            f"{spell(limit())}, of which {spell(taken)} is taken; {way_out}."
        )


def spell(size: float) -> str:
    megabytes = size / MEGABYTE
    return f"{megabytes / 1024:,.1f} GB" if megabytes >= 1024 else f"{megabytes:.0f} MB"
