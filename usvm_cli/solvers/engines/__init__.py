"""The engines: algorithms that propose multipliers, behind one signature.

A built-in engine is the module of its name, with "_" for "-", and has a generator `solve(task)`.
Any other name is a qpsolvers back end.
"""

import math
from collections.abc import Iterator
from difflib import get_close_matches
from typing import NamedTuple

from usvm_cli.arrays import Floats
from usvm_cli.errors import InputError
from usvm_cli.kernels import RowCache
from usvm_cli.problem import Goal, HingeProblem, Solution
from usvm_cli.runtime import Monitor, load
from usvm_cli.solvers.engines import backend

# The engines that this package implements.
_BUILT_IN = ("working-set", "interior-point", "coordinate", "newton")

# The engines that gain from being run again on their own result.
_RESUMING = ("working-set", "coordinate")

# A fold with a nonlinear kernel aims at a gap of this many tolerances.
_FOLD_GAP_FACTOR = 30


class Task(NamedTuple):
    """One problem to solve. An engine yields solutions that may pass, until it can do no better."""

    problem: HingeProblem
    goal: Goal
    start: Floats  # feasible multipliers
    cache: RowCache
    monitor: Monitor
    work_budget: float = math.inf  # in about nanoseconds; beyond it, the next engine is quicker


class Engine(NamedTuple):
    """An engine by name. Its module is loaded only when it is run."""

    name: str
    resumes: bool  # whether it gains from being run again on its own result
    work_budget: float = math.inf

    def goal(self, problem: HingeProblem, tolerance: float, is_fold: bool) -> Goal:
        """Return the duality gap and the KKT violation at which this engine should stop.

        The goal is as a rule stricter than the `tolerance` that the certificate asks for, so that
        results match other programs'. A fold with a nonlinear kernel may stop at a wider gap.
        """
        if self.name not in _BUILT_IN:  # One polishing step reaches this goal.
            return Goal(tolerance / 1000, tolerance)
        if problem.is_linear:
            # Only a one-class problem has a `total`. Its decision value is a small difference of
            # two large numbers, so it needs a much smaller gap.
            return Goal(tolerance / (10_000 if problem.total else 10), math.inf)
        # A KKT violation within the tolerance is LIBSVM's stopping rule. It is enough for a fold,
        # whose limit on the gap matters only where a large cost leaves a wide one.
        gap = min(_FOLD_GAP_FACTOR * tolerance, 0.5) if is_fold else tolerance
        return Goal(gap, tolerance)

    def solve(self, task: Task) -> Iterator[Solution]:
        """Yield the engine's solutions. It is imported only now, since most bring in Numba."""
        if self.name in _BUILT_IN:
            return load(f"{__name__}.{self.name.replace('-', '_')}").solve(task)
        return load(f"{__name__}.qp").solve(task, self.name)


def named(name: str) -> Engine:
    """Return the engine of that name, or raise an InputError that lists the installed ones."""
    if name in _BUILT_IN:
        return Engine(name, resumes=name in _RESUMING)
    if name != "osqp" and name not in backend.installed():
        known = ["auto", *_BUILT_IN, *backend.installed()]
        message = f'no solver "{name}" is installed; there are {", ".join(known)}.'
        if matches := get_close_matches(name, known, 1):
            message += f' Did you mean "{matches[0]}"?'
        raise InputError(message)
    return Engine(name, resumes=False)
