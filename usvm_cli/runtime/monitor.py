"""Reports the progress of one job, and keeps its deadline."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

# A listener receives a task's name and the fraction done, which is NaN if it is unknown.
Listener = Callable[[str, float], None]

# A callback that receives a number which tells how the work has advanced.
Progress = Callable[[float], None]


@dataclass(frozen=True, slots=True)
class Monitor:
    """Passes a task's progress to a listener, and says when the task's time is up."""

    listener: Listener | None = None
    # This is wall-clock time, in seconds since the epoch, so that other machines can share it.
    deadline: float = math.inf
    task: str = "training"

    @classmethod
    def start(cls, time_limit: float | None, listener: Listener | None = None) -> Self:
        """Return a monitor that expires after `time_limit` seconds, or never if there is none."""
        return cls(listener, time.time() + (time_limit or math.inf))

    @property
    def remaining(self) -> float:
        """The seconds left until the deadline."""
        return self.deadline - time.time()

    @property
    def expired(self) -> bool:
        return self.remaining <= 0

    def report(self, fraction: float) -> None:
        """Report the fraction of the task that is done, clipped to between 0 and 1."""
        if self.listener:
            self.listener(self.task, min(max(fraction, 0.0), 1.0))

    def pulse(self) -> None:
        """Report that the work goes on, without saying how far it has come."""
        if self.listener:
            self.listener(self.task, math.nan)

    def report_descent(self, first: float, now: float, goal: float) -> None:
        """Report progress on a log scale, for an error that has fallen from `first` to `now`."""
        if self.listener and first > goal and now > 0:
            self.report(math.log(first / now) / math.log(first / goal))

    def counter(self, total: float) -> Progress:
        """Return a function that adds to the work done and reports it as a part of `total`."""
        done = 0.0

        def add(amount: float) -> None:
            nonlocal done
            done += amount
            self.report(done / total)

        return add

    def named(self, task: str) -> Self:
        """Return a monitor with the same deadline that reports under the name `task`."""
        return replace(self, task=task)

    def muted(self) -> Self:
        """Return a monitor that only pulses, for a subtask whose progress the caller reports."""
        if not self.listener:
            return self
        return replace(self, listener=lambda *_: self.pulse())
