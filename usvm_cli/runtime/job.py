"""The resources of one run: its threads, its kernel cache's size and its progress monitor."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

from usvm_cli.runtime import devices, memory, parallel
from usvm_cli.runtime.monitor import Listener, Monitor
from usvm_cli.settings import Resources, parse

# By default the kernel cache may take this fraction of the process's memory limit.
_DEFAULT_CACHE_FRACTION = 0.25

# A cache size that the user asks for is capped at this fraction of the limit.
_MAX_CACHE_FRACTION = 0.6


@dataclass(frozen=True, slots=True)
class Job:
    """What one run may use, and the monitor to which it reports."""

    resources: Resources
    monitor: Monitor
    # Whether the process is expected to fit again, which would repay the time to load Numba.
    expects_more_fits: bool = False
    # The column weights that have been learnt, by the rows and the settings that they came from.
    column_weights: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    @contextmanager
    def running(
        cls, resources: Resources, listener: Listener | None = None, expects_more_fits: bool = False
    ) -> Iterator[Self]:
        """Start the clock, and yield a job that may use its resources until the block ends."""
        with parallel.threads(resources.threads), devices.using(resources.device):
            yield cls(resources, Monitor.start(resources.time_limit, listener), expects_more_fits)

    @property
    def cache_bytes(self) -> float:
        """The most memory that the kernel cache may take, in bytes."""
        if self.resources.cache is None:
            return _DEFAULT_CACHE_FRACTION * memory.limit()
        return min(self.resources.cache * memory.MEGABYTE, _MAX_CACHE_FRACTION * memory.limit())

    def muted(self) -> Self:
        """Return this job for a subtask whose progress the caller reports."""
        return replace(self, monitor=self.monitor.muted())

    def named(self, task: str) -> Self:
        """Return this job with its progress reported under the name `task`."""
        return replace(self, monitor=self.monitor.named(task))


@contextmanager
def predicting(threads: Any, device: Any) -> Iterator[None]:
    """Use the threads and the device that a user gave, not yet parsed, inside the block."""
    with (
        parallel.threads(parse("threads", threads)),
        devices.using(parse("device", device or "cpu")),
    ):
        yield
