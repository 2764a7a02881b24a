"""The resources of one run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

from usvm_cli.runtime import memory, parallel
from usvm_cli.runtime.monitor import Listener, Monitor
from usvm_cli.settings import Resources


@dataclass(frozen=True, slots=True)
class Job:
    resources: Resources
    monitor: Monitor
    lasting: bool = False  # whether the process will fit again, so that loading Numba is repaid

    @classmethod
    @contextmanager
    def running(
        cls, resources: Resources, listener: Listener | None = None, lasting: bool = False
    ) -> Iterator[Self]:
        """Start the clock and the threads."""
        with parallel.threads(resources.threads):
            yield cls(resources, Monitor.start(resources.time_limit, listener), lasting)

    @property
    def cache_bytes(self) -> float:
        if self.resources.cache is None:
            return memory.limit() / 4
        return min(self.resources.cache * memory.MEGABYTE, 0.6 * memory.limit())

    def muted(self) -> Self:
        return replace(self, monitor=self.monitor.muted())

    def named(self, task: str) -> Self:
        return replace(self, monitor=self.monitor.named(task))
