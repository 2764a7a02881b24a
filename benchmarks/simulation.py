"""The time that a job would take on many ideal cores, from the times of its tasks on one.

It ignores the GIL, the bandwidth of memory and the time to wake a thread, so it is a ceiling.
"""

import heapq
import time
from dataclasses import dataclass, field
from itertools import count
from unittest import mock

from usvm_cli.runtime import parallel


@dataclass(eq=False)
class _Task:
    """Work on one thread. Each step is some seconds, and then a map that the task waits for."""

    steps: list = field(default_factory=list)
    parent: _Map | None = None


@dataclass(eq=False)
class _Map:
    caller: _Task
    share: float
    waiting: list = field(default_factory=list)
    running: int = 0


class _Recorder:
    """Stands in for the scheduler. It runs each item in turn, and notes how long it takes."""

    def __init__(self):
        self.root = self._task = _Task()
        self._started = time.perf_counter()

    def map(self, work, items, share):
        if len(items) < 2:
            return [work(item) for item in items]
        caller, results = self._task, []
        call = _Map(caller, share)
        self.end_step(call)
        for item in items:
            self._task = _Task(parent=call)
            call.waiting.append(self._task)
            try:
                results.append(work(item))
            finally:
                self.end_step(None)
                self._task = caller
        return results

    def end_step(self, call):
        self._task.steps.append((time.perf_counter() - self._started, call))
        self._started = time.perf_counter()

    def close(self):
        pass


def ceiling(work, cores):
    """Run `work`, and return how many times as fast it could be on so many cores."""
    recorder = _Recorder()
    with mock.patch.object(parallel, "Scheduler", return_value=recorder):
        work()
    recorder.end_step(None)
    total, elapsed = _lay_out(recorder.root, cores)
    return total / elapsed


def _lay_out(root, cores):
    """Return the seconds of all the tasks, and of their longest path once they share the cores."""
    busy, calls, order = [], [], count()
    now = total = 0.0

    def start(task):
        nonlocal total
        seconds, call = task.steps.pop(0)
        total += seconds
        heapq.heappush(busy, (now + seconds, next(order), task, call))

    start(root)
    while busy:
        now, _, task, call = heapq.heappop(busy)
        if call:
            calls.append(call)
        elif parent := task.parent:
            parent.running -= 1
            if not parent.running and not parent.waiting:
                calls.remove(parent)
                start(parent.caller)
        # A map's caller goes on with its items. Other cores join the outermost maps first.
        for is_caller in (True, False):
            for call in calls:
                while call.waiting and len(busy) < cores:
                    if call.running if is_caller else not _has_room(call, calls):
                        break
                    call.running += 1
                    start(call.waiting.pop(0))
    return total, now


def _has_room(call, calls):
    """Say whether there is memory for one more of the map's items."""
    others = sum(
        each.share * each.running for each in calls if each is not call and each.running > 1
    )
    return others + call.share * (call.running + 1) <= 1
