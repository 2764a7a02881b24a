"""How a job runs, settled once from its size: whether to load Numba, and which engines to try."""

from dataclasses import dataclass
from typing import Self

from usvm_cli.kernels import (
    NANOSECONDS_PER_PRODUCT,
    SMALL_MATRIX_POINTS,
    Kernel,
    KernelMatrix,
    repays_compiling,
)
from usvm_cli.problem import HingeProblem
from usvm_cli.solvers.engines import Engine, named

# With this many terms, one fit by OSQP takes a third as long as loading Numba.
_QP_TERMS = 650

# OSQP's least time for a fit, as a fraction of its time at _QP_TERMS.
_QP_OVERHEAD = 0.05

# OSQP's time grows as this power of the number of terms.
_QP_EXPONENT = 2.5

# A kernel matrix over this many points is factored within a second.
_MAX_FACTORED_POINTS = 4000

# Coordinate descent's sweeps are proportional to the stiffness, the mean of cost * |x|^2. It is
# tried first up to this stiffness, if there are more points than features.
_MAX_STIFFNESS = 30

# The same limit for wide dense rows, whose blocks BLAS computes quickly.
_MAX_WIDE_STIFFNESS = 5

# The same limit for very sparse rows, however many there are.
_MAX_SPARSE_STIFFNESS = 10_000

# The most features for the interior point, which takes their square for each row.
_MAX_INTERIOR_POINT_FEATURES = 3000

# Up to this many features, the interior point is always the quickest.
_NARROW_FEATURES = 50

# The most terms in a problem that is solved in a batch.
_BATCH_TERMS = 1000

# The same limit where several problems repay the batch's kernel matrix.
_REPAID_BATCH_TERMS = 2000

# Up to this many products for each value, even problems that share few rows repay it.
_CHEAP_PRODUCTS = 200

# So do problems over this many points in all, whatever their values cost.
_FEW_POINTS = 4000

# So do problems of this stiffness, for which an engine would often need float64 values anyway.
_FLOAT64_STIFFNESS = 100

# About how many steps the interior point takes.
_INTERIOR_POINT_STEPS = 30

# Python's time in each of those steps.
_NANOSECONDS_PER_STEP = 250_000

# The interior point solves one by one for this many times sqrt(terms * features) of the terms.
_UNPOOLED_FACTOR = 16

# If the interior point would take longer than this, another engine gets a trial first.
_SLOW_NANOSECONDS = 1.2e8

# That trial's work budget, as a fraction of the interior point's expected time.
_TRIAL_FRACTION = 0.5

# The memory that each point takes in an engine's vectors.
_BYTES_PER_POINT = 400

# The memory for each entry of a block: its value, a copy in float32, and what the allocator keeps.
_BYTES_PER_BLOCK_ENTRY = 16

# Few blocks of the working-set engine have more terms than this.
_USUAL_BLOCK = 2048


@dataclass(frozen=True, slots=True)
class Plan:
    """The choices that hold for a whole job."""

    compiled: bool  # whether kernel values come from Numba's loops; if not, OSQP is tried first
    problems: int = 1  # about how many problems the job solves

    @classmethod
    def for_fits(cls, solver: str, terms: float, problems: int, expects_more_fits: bool) -> Self:
        """Plan problems of about `terms` terms. A job that expects more fits always loads Numba."""
        if solver != "auto":
            return cls(named(solver).name == "working-set", problems)
        qp_time = problems * (_QP_OVERHEAD + (terms / _QP_TERMS) ** _QP_EXPONENT)
        return cls(expects_more_fits or qp_time > 1 + _QP_OVERHEAD, problems)

    @classmethod
    def for_scores(cls, values: float, features: int, kernel: Kernel) -> Self:
        """Plan a job that only computes that many kernel values."""
        return cls(repays_compiling(values, features, kernel.norm_power))

    def batch_limit(self, matrix: KernelMatrix, shares_rows: bool, cost: float) -> int:
        """Return the most terms whose float64 kernel matrix is cheaper than an engine's work."""
        if not self.compiled:
            return 0
        is_cheap = matrix.hints.products_per_value <= _CHEAP_PRODUCTS or matrix.count <= _FEW_POINTS
        is_stiff = cost * matrix.sizes.max(initial=0) ** 2 >= _FLOAT64_STIFFNESS
        if self.problems > 1 and (shares_rows or is_cheap or is_stiff):
            return _REPAID_BATCH_TERMS
        return _BATCH_TERMS

    def engines(self, problem: HingeProblem, solver: str) -> list[Engine]:
        """Return the engines for this problem, in the order to try them."""
        if solver != "auto":
            return [named(solver)]
        if problem.is_linear:
            engines = _linear_engines(problem)
        else:
            engines = [named("working-set")]
            if len(problem.points) <= _MAX_FACTORED_POINTS:
                engines.append(named("interior-point"))
        return engines if self.compiled else [named("osqp"), *engines]


def engine_bytes(matrix: KernelMatrix, point_count: int) -> float:
    """Estimate the memory that the engines take for a problem over so many points."""
    size: float = (
        _BYTES_PER_POINT * point_count
        + _BYTES_PER_BLOCK_ENTRY * min(point_count, _USUAL_BLOCK) ** 2
    )
    if matrix.kernel.is_linear:  # Its engines copy the points, and may multiply them by themselves.
        size += 24 * point_count * matrix.hints.products_per_value
        size += 64 * matrix.width**2 * (matrix.width <= _MAX_INTERIOR_POINT_FEATURES)
    return size


def _linear_engines(problem: HingeProblem) -> list[Engine]:
    """Return the engines for the linear kernel, in the order to try them."""
    matrix = problem.linear_matrix
    is_large_and_sparse = matrix.embedding.is_very_sparse and len(problem) > SMALL_MATRIX_POINTS
    if not matrix.hints.is_costly or is_large_and_sparse:
        general = [named("newton"), named("working-set")]
    else:
        general = [named("working-set"), named("newton")]

    engines = []
    if matrix.width > _NARROW_FEATURES and _suits_coordinate_descent(problem):
        engines.append(named("coordinate"))
    if matrix.width <= _MAX_INTERIOR_POINT_FEATURES:
        nanoseconds = _interior_point_nanoseconds(len(problem), matrix.width)
        # A trial is for wide rows: on many narrow ones, its every pass costs as much as a step.
        if nanoseconds > _SLOW_NANOSECONDS and matrix.width**2 * _UNPOOLED_FACTOR > len(problem):
            engines.append(general[0]._replace(work_budget=_TRIAL_FRACTION * nanoseconds))
        engines.append(named("interior-point"))
    return engines + general


def _suits_coordinate_descent(problem: HingeProblem) -> bool:
    """Say whether coordinate descent is likely to need only a few sweeps."""
    embedding = problem.linear_matrix.embedding
    stiffness = float(problem.cost @ embedding.squared_norms[problem.row]) / len(problem)
    if embedding.is_very_sparse:
        return stiffness <= _MAX_SPARSE_STIFFNESS
    if embedding.count > embedding.width:
        return stiffness <= (_MAX_WIDE_STIFFNESS if embedding.is_wide else _MAX_STIFFNESS)
    return stiffness <= 0


def _interior_point_nanoseconds(terms: int, features: int) -> float:
    """Estimate the interior point's time for a linear problem of this size."""
    unpooled = min(terms, _UNPOOLED_FACTOR * (features * terms) ** 0.5)
    arithmetic = NANOSECONDS_PER_PRODUCT * unpooled * features**2 / 2
    return _INTERIOR_POINT_STEPS * (_NANOSECONDS_PER_STEP + arithmetic)
