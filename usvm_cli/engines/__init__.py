"""The solvers, behind one signature, and the choice among them."""

from collections.abc import Callable, Iterator
from difflib import get_close_matches
from functools import partial
from importlib import import_module
from typing import NamedTuple

from usvm_cli.arrays import Floats
from usvm_cli.cache import KernelCache
from usvm_cli.engines import backend
from usvm_cli.errors import InputError
from usvm_cli.problem import HingeProblem, Solution
from usvm_cli.runtime.monitor import Monitor

# Given the problem, the tolerance, feasible multipliers to start from, the caller's cache and a
# monitor, an engine yields solutions that it hopes will pass, until it can do no better.
Solve = Callable[[HingeProblem, float, Floats, KernelCache, Monitor], Iterator[Solution]]


class Engine(NamedTuple):
    name: str
    gap_share: float  # of the tolerance: where its answers agree with other programs'
    settles_kkt: bool  # whether it also goes on until the KKT violation is within the tolerance
    resumes: bool  # whether it gains from being run again on its own result

    @property
    def solve(self) -> Solve:
        if self.name in _OWN:  # late, since two of them bring in Numba
            return import_module(f"{__name__}.{self.name.replace('-', '_')}").solve
        return partial(import_module(f"{__name__}.qp").solve, self.name)


_OWN = {
    "working-set": Engine("working-set", 1, settles_kkt=True, resumes=True),
    "interior-point": Engine("interior-point", 0.1, settles_kkt=False, resumes=False),
    "coordinate": Engine("coordinate", 0.1, settles_kkt=False, resumes=True),
}
_QP_TERMS = 650  # where one fit by OSQP takes a third as long as loading Numba
_INTERIOR_POINT_WIDTH = 3000


def named(name: str) -> Engine:
    if name in _OWN:
        return _OWN[name]
    if name != "osqp" and name not in backend.installed():
        known = ["auto", *_OWN, *backend.installed()]
        near = "".join(f' Did you mean "{match}"?' for match in get_close_matches(name, known, 1))
        raise InputError(f'no solver "{name}" is installed; there are {", ".join(known)}.{near}')
    return Engine(name, 0.001, settles_kkt=True, resumes=False)


def is_small_job(terms: float, fits: int) -> bool:
    """Whether OSQP would finish every fit sooner than Numba can be loaded."""
    return fits * (0.05 + (terms / _QP_TERMS) ** 2.5) <= 1.05


def plan(problem: HingeProblem, solver: str) -> list[Engine]:
    """The engines to try, in order."""
    if solver != "auto":
        return [named(solver)]
    space, count = problem.space, len(problem)
    if space.kernel.name == "linear":
        names = _linear_plan(problem)
    else:
        names = ["working-set"] + ["osqp"] * (space.compiled and count <= 1000)
    return [named(name) for name in ["osqp"] * (not space.compiled) + names]


def _linear_plan(problem: HingeProblem) -> list[str]:
    space, count = problem.space, len(problem)
    width = space.width
    if width > min(_INTERIOR_POINT_WIDTH, max(2 * count, 200)):
        return ["coordinate", "working-set"]
    # Coordinate descent needs sweeps in proportion to cost * |x|^2.
    stiffness = float(problem.cost @ space.squared_norms[problem.row]) / count
    if width <= 100 or count * width**2 < 5e7 or stiffness > 500:
        return ["interior-point", "working-set"]
    return ["coordinate", "interior-point", "working-set"]
