"""How a job runs, settled once from its size: whether to load Numba, and which engines to try."""

from dataclasses import dataclass
from typing import Self

from usvm_cli import compiled
from usvm_cli.problem import HingeProblem
from usvm_cli.solvers.engines import Engine, named

_QP_TERMS = 650  # where one fit by OSQP takes a third as long as loading Numba
_QP_OVERHEAD, _QP_GROWTH = 0.05, 2.5  # its least time, as a share of that; and its power of terms
_LOADING = 1.5e9  # nanoseconds of NumPy's work, beyond which loading Numba repays itself
_A_VALUE, _A_PRODUCT = 2, 0.022  # nanoseconds in NumPy
_FACTORED_POINTS = 4000  # a kernel matrix this size is factored within a second
_MILD, _STIFF = 30, 10_000  # cost * |x|^2, to which coordinate descent's sweeps are proportional
_WIDE, _NOT_NARROW = 3000, 200  # features; the interior point takes their square for each row
_NARROW, _SMALL_PRODUCT = 100, 5e7  # features, and terms * features^2, where it is always quickest
_MANY_PROBLEMS, _ONE_BLOCK = 100, 1400  # enough to repay loading Numba, if each has so few terms
_FEW_PASSES = 30  # nonzeros over features^2, to which the working set's passes beat one factoring


@dataclass(frozen=True, slots=True)
class Plan:
    compiled: bool  # whether kernel values come from Numba's loops; if not, OSQP is tried first
    problems: int = 1  # about how many the job solves

    @classmethod
    def for_fits(cls, solver: str, terms: float, problems: int) -> Self:
        if solver != "auto":
            return cls(named(solver).name == "working-set", problems)
        qp_time = problems * (_QP_OVERHEAD + (terms / _QP_TERMS) ** _QP_GROWTH)
        return cls(qp_time > 1 + _QP_OVERHEAD, problems)

    @classmethod
    def for_scores(cls, values: float, features: int) -> Self:
        """For that many kernel values."""
        return cls(compiled.is_loaded() or values * (_A_VALUE + _A_PRODUCT * features) > _LOADING)

    def engines(self, problem: HingeProblem, solver: str) -> list[Engine]:
        """In the order to try them."""
        if solver != "auto":
            return [named(solver)]
        if problem.space.kernel.is_linear:
            names = self._linear_engines(problem)
        elif len(problem.points) <= _FACTORED_POINTS:
            names = ["working-set", "interior-point"]
        else:
            names = ["working-set"]
        return list(map(named, names if self.compiled else ["osqp", *names]))

    def _linear_engines(self, problem: HingeProblem) -> list[str]:
        space, count, width = problem.space, len(problem), problem.space.width
        stiffness = float(problem.cost @ space.squared_norms[problem.row]) / count
        if width > min(_WIDE, max(2 * count, _NOT_NARROW)):
            sparse = space.row_lengths.mean() < width / 10  # such rows barely interact
            descends = stiffness <= (_STIFF if sparse else _MILD)
            return ["coordinate", "working-set"] if descends else ["working-set"]
        if self.problems >= _MANY_PROBLEMS and count <= _ONE_BLOCK and stiffness <= _STIFF:
            return ["working-set", "interior-point"]
        names = ["interior-point", "working-set"]
        if width <= _NARROW or count * width**2 < _SMALL_PRODUCT or stiffness > _STIFF:
            return names
        if count * space.row_lengths.mean() <= _FEW_PASSES * width**2:
            names.insert(0, "working-set")
        return ["coordinate", *names] if stiffness <= _MILD else names
