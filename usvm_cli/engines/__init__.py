"""The solvers, behind one signature, and the choice among them."""

import math
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from functools import partial
from typing import NamedTuple

from usvm_cli.arrays import Floats
from usvm_cli.cache import KernelCache
from usvm_cli.engines import backend
from usvm_cli.errors import InputError
from usvm_cli.problem import Goal, HingeProblem, Solution
from usvm_cli.runtime.forking import load
from usvm_cli.runtime.monitor import Monitor

# Given the problem, a goal, feasible multipliers to start from, the caller's cache and a
# monitor, an engine yields solutions that it hopes will pass, until it can do no better.
Solve = Callable[[HingeProblem, Goal, Floats, KernelCache, Monitor], Iterator[Solution]]


class Engine(NamedTuple):
    name: str
    resumes: bool  # whether it gains from being run again on its own result

    def goal(self, problem: HingeProblem, tolerance: float, trial: bool) -> Goal:
        """Further than the certificate asks, to where the answers match other programs'."""
        if self.name not in _OWN:  # one polishing step reaches it
            return Goal(tolerance / 1000, tolerance)
        if problem.space.kernel.name == "linear":
            return Goal(tolerance / 10, math.inf)
        # LIBSVM's rule. It is enough for a trial, unless a large cost leaves a wide gap.
        return Goal(min(30 * tolerance, 0.5) if trial else tolerance, tolerance)

    @property
    def solve(self) -> Solve:
        if self.name in _OWN:  # late, since two of them bring in Numba
            return load(f"{__name__}.{self.name.replace('-', '_')}").solve
        return partial(load(f"{__name__}.qp").solve, self.name)


_OWN = ("working-set", "interior-point", "coordinate")
_QP_TERMS = 650  # where one fit by OSQP takes a third as long as loading Numba
_INTERIOR_POINT_WIDTH = 3000
_FACTORED_POINTS = 4000  # a kernel matrix this size is factored within a second
_MILD, _STIFF = 30, 10_000  # cost * |x|^2


def named(name: str) -> Engine:
    if name in _OWN:
        return Engine(name, resumes=name != "interior-point")
    if name != "osqp" and name not in backend.installed():
        known = ["auto", *_OWN, *backend.installed()]
        near = "".join(f' Did you mean "{match}"?' for match in get_close_matches(name, known, 1))
        raise InputError(f'no solver "{name}" is installed; there are {", ".join(known)}.{near}')
    return Engine(name, resumes=False)


def is_small_job(terms: float, fits: int) -> bool:
    """Whether OSQP would finish every fit sooner than Numba can be loaded."""
    return fits * (0.05 + (terms / _QP_TERMS) ** 2.5) <= 1.05


def plan(problem: HingeProblem, solver: str, problems: int) -> list[Engine]:
    """The engines to try, in order, in a job of about that many `problems`."""
    if solver != "auto":
        return [named(solver)]
    space = problem.space
    if space.kernel.name == "linear":
        names = _linear_plan(problem, problems)
    else:
        names = ["working-set"] + ["interior-point"] * (len(problem.points) <= _FACTORED_POINTS)
    return [named(name) for name in ["osqp"] * (not space.compiled) + names]


def _linear_plan(problem: HingeProblem, problems: int) -> list[str]:
    space, count = problem.space, len(problem)
    width = space.width
    # Coordinate descent needs sweeps in proportion to cost * |x|^2, on tall data.
    stiffness = float(problem.cost @ space.squared_norms[problem.row]) / count
    if width > min(_INTERIOR_POINT_WIDTH, max(2 * count, 200)):
        sparse = space.row_lengths.mean() < width / 10  # such rows barely interact
        return ["coordinate"] * (stiffness <= (_STIFF if sparse else _MILD)) + ["working-set"]
    if problems >= 100 and count <= 1400 and stiffness <= _STIFF:  # enough to repay loading Numba
        return ["working-set", "interior-point"]
    if width <= 100 or count * width**2 < 5e7 or stiffness > _STIFF:
        return ["interior-point", "working-set"]
    # The working set takes a pass over the rows for every few hundred support vectors.
    few_passes = bool(count * space.row_lengths.mean() <= 30 * width**2)
    then = ["working-set"] * few_passes + ["interior-point", "working-set"]
    return ["coordinate"] * (stiffness <= _MILD) + then
