"""Progress and the deadline of one job."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

Listener = Callable[[str, float], None]  # hears a task's name, and the share done or NaN
Progress = Callable[[float], None]


@dataclass(frozen=True, slots=True)
class Monitor:
    """Hears how far a task has come, and says when its time is up."""

    listener: Listener | None = None
    deadline: float = math.inf  # by the wall clock, which other machines share
    task: str = "training"

    @classmethod
    def start(cls, time_limit: float | None, listener: Listener | None = None) -> Self:
        return cls(listener, time.time() + (time_limit or math.inf))

    @property
    def remaining(self) -> float:
        return self.deadline - time.time()

    @property
    def expired(self) -> bool:
        return self.remaining <= 0

    def report(self, fraction: float) -> None:
        if self.listener:
            self.listener(self.task, min(max(fraction, 0.0), 1.0))

    def pulse(self) -> None:
        """Say only that the work goes on."""
        if self.listener:
            self.listener(self.task, math.nan)

    def report_descent(self, first: float, now: float, goal: float) -> None:
        """Report an error that falls geometrically from `first` towards `goal`."""
        if self.listener and first > goal and now > 0:
            self.report(math.log(first / now) / math.log(first / goal))

    def counter(self, total: float) -> Progress:
        """A function that adds to the work done, out of `total`."""
        done = 0.0

        def add(amount: float) -> None:
            nonlocal done
            done += amount
            self.report(done / total)

        return add

    def named(self, task: str) -> Self:
        return replace(self, task=task)

    def muted(self) -> Self:
        """For one part of a task whose progress the caller reports."""
        return replace(self, listener=lambda *_: self.pulse()) if self.listener else self
