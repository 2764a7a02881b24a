"""The solvers, behind one signature."""

import math
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from functools import partial
from typing import NamedTuple

from usvm_cli.arrays import Floats
from usvm_cli.errors import InputError
from usvm_cli.kernels import RowCache
from usvm_cli.problem import Goal, HingeProblem, Solution
from usvm_cli.runtime import Monitor, load
from usvm_cli.solvers.engines import backend


class Task(NamedTuple):
    """An engine yields solutions to this that it hopes will pass, until it can do no better."""

    problem: HingeProblem
    goal: Goal
    start: Floats  # feasible multipliers
    cache: RowCache
    monitor: Monitor
    allowance: float = math.inf  # of work, in about nanoseconds; then the next engine is quicker


class Engine(NamedTuple):
    name: str
    resumes: bool  # whether it gains from being run again on its own result
    allowance: float = math.inf

    def goal(self, problem: HingeProblem, tolerance: float, fold: bool) -> Goal:
        """Further than the certificate asks, to where the answers match other programs'."""
        if self.name not in _OWN:  # one polishing step reaches it
            return Goal(tolerance / 1000, tolerance)
        if problem.is_linear:
            # One class's f is a small difference of two large numbers.
            return Goal(tolerance / (10_000 if problem.total else 10), math.inf)
        # LIBSVM's rule. It is enough for a fold, unless a large cost leaves a wide gap.
        return Goal(min(_FOLD_GAP * tolerance, 0.5) if fold else tolerance, tolerance)

    def solve(self, task: Task) -> Iterator[Solution]:
        if self.name in _OWN:  # late, since three of them bring in Numba
            return load(f"{__name__}.{self.name.replace('-', '_')}").solve(task)
        return load(f"{__name__}.qp").solve(task, self.name)


_OWN = ("working-set", "interior-point", "coordinate", "newton")
_FOLD_GAP = 30  # tolerances


def named(name: str) -> Engine:
    if name in _OWN:
        return Engine(name, resumes=name in ("working-set", "coordinate"))
    if name != "osqp" and name not in backend.installed():
        known = ["auto", *_OWN, *backend.installed()]
        near = "".join(f' Did you mean "{match}"?' for match in get_close_matches(name, known, 1))
        raise InputError(f'no solver "{name}" is installed; there are {", ".join(known)}.{near}')
    return Engine(name, resumes=False)
