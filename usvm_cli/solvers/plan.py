"""How a job runs, settled once from its size: whether to load Numba, and which engines to try."""

from dataclasses import dataclass
from typing import Self

from usvm_cli.kernels import (
    NANOSECONDS_PER_PRODUCT,
    SMALL_MATRIX_POINTS,
    KernelMatrix,
    repays_compiling,
)
from usvm_cli.problem import HingeProblem
from usvm_cli.solvers.engines import Engine, named

_QP_TERMS = 650  # where one fit by OSQP takes a third as long as loading Numba
_QP_OVERHEAD, _QP_GROWTH = 0.05, 2.5  # its least time, as a share of that; and its power of terms
_FACTORED_POINTS = 4000  # a kernel matrix this size is factored within a second
_MILD, _STIFF = 30, 10_000  # cost * |x|^2, to which coordinate descent's sweeps are proportional
_WIDE, _NOT_NARROW = 3000, 200  # features; the interior point takes their square for each row
_NARROW = 50  # features, up to which it is always the quickest
_STACK_MOST, _STACK_LEAST = 2000, 1000  # terms
_STEPS, _A_STEP = 30, 250_000  # of the interior point; nanoseconds of Python in each
_NEAR = 16  # times the root of terms x features: those that it solves for one by one
_TRIAL, _SLOW = (
    0.5,
    1.2e8,
)  # that share of so long a time goes first to an engine that may need less


@dataclass(frozen=True, slots=True)
class Plan:
    compiled: bool  # whether kernel values come from Numba's loops; if not, OSQP is tried first
    problems: int = 1  # about how many the job solves

    @classmethod
    def for_fits(cls, solver: str, terms: float, problems: int, lasting: bool) -> Self:
        if solver != "auto":
            return cls(named(solver).name == "working-set", problems)
        qp_time = problems * (_QP_OVERHEAD + (terms / _QP_TERMS) ** _QP_GROWTH)
        return cls(lasting or qp_time > 1 + _QP_OVERHEAD, problems)

    @classmethod
    def for_scores(cls, values: float, features: int) -> Self:
        """For that many kernel values."""
        return cls(repays_compiling(values, features))

    def stack_limit(self, matrix: KernelMatrix, shares_rows: bool) -> int:
        """The most terms whose kernel matrix in float64 is cheaper than an engine's set-up."""
        repaid = self.problems > 1 and (
            shares_rows or matrix.hints.products_per_value <= _NOT_NARROW
        )
        return self.compiled * (_STACK_MOST if repaid else _STACK_LEAST)

    def engines(self, problem: HingeProblem, solver: str) -> list[Engine]:
        """In the order to try them."""
        if solver != "auto":
            return [named(solver)]
        if problem.is_linear:
            engines = _linear_engines(problem)
        else:
            small = len(problem.points) <= _FACTORED_POINTS
            engines = [named("working-set"), named("interior-point")][: 1 + small]
        return engines if self.compiled else [named("osqp"), *engines]


def _linear_engines(problem: HingeProblem) -> list[Engine]:
    matrix, count, width = problem.linear_matrix, len(problem), problem.matrix.width
    short_rows = not matrix.hints.is_costly or (
        matrix.embedding.is_very_sparse and count > SMALL_MATRIX_POINTS
    )
    engines = list(map(named, ["newton", "working-set"][:: 1 if short_rows else -1]))
    if width <= _WIDE:
        unpooled = min(count, _NEAR * (width * count) ** 0.5)
        foreseen = _STEPS * (_A_STEP + NANOSECONDS_PER_PRODUCT * unpooled * width**2 / 2)
        # A trial is for wide rows: on many narrow ones, its every pass costs as much as a step.
        tries = foreseen > _SLOW and width**2 * _NEAR > count
        trial = [engines[0]._replace(allowance=_TRIAL * foreseen)] if tries else []
        engines = [*trial, named("interior-point"), *engines]
    stiffness = float(problem.cost @ matrix.embedding.squared_norms[problem.row]) / count
    mild = stiffness <= (
        _STIFF if matrix.embedding.is_very_sparse else _MILD * (matrix.count > width)
    )
    return [named("coordinate"), *engines] if mild and width > _NARROW else engines
