"""The interface through which training gets every kernel value."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, Precision
from usvm_cli.data import Points
from usvm_cli.errors import InputError

if TYPE_CHECKING:
    from usvm_cli.kernels.kernel import Kernel

# A score from float32 is trusted only if it clears the nearest decision by this many times the
# worst error that was measured.
ROUNDING_SAFETY = 100

# Above this many products, a kernel value is much quicker to fetch than to compute.
_COSTLY_PRODUCTS = 40

# The limit on a point's size, as `KernelMatrix.sizes` defines it. Objectives hold its fourth
# power, which must fit in float64.
_LARGEST_SIZE = 1e75


@dataclass(frozen=True, slots=True)
class Hints:
    """What a matrix says about its cost and precision, so that solvers can adapt to it."""

    # About how many multiplications one kernel value takes.
    products_per_value: float

    # The lowest precision in which values are good enough for a first solution.
    precision: Precision = np.float64

    # The lowest precision whose range can hold values that were computed in float64.
    storage_precision: Precision = np.float64

    # Whether `matvec` is exact and quick at any precision, which makes a row cache useless.
    has_fast_exact_matvec: bool = False

    # Whether a GPU computes the values, which is quicker than fetching them from a row cache.
    is_on_a_device: bool = False

    # Whether a block is gathered from scattered memory, so that small blocks are the quickest.
    prefers_small_blocks: bool = False

    # Whether the values were rounded elsewhere, which can leave slightly negative eigenvalues.
    may_be_indefinite: bool = False

    # Whether the values come from features, which the user could scale to help a solver.
    depends_on_scaling: bool = True

    @property
    def is_costly(self) -> bool:
        """Whether a value is much quicker to fetch from a cache than to compute."""
        return self.products_per_value > _COSTLY_PRODUCTS


class KernelMatrix(ABC):
    """The symmetric matrix K[i, j] = k(point i, point j) over the training points.

    An implementation supplies `block`, `matvec`, `hints` and `sizes`. The other methods have
    defaults, which it may replace with quicker ones. Several threads may call it at once.
    """

    def __init__(self, points: Points, kernel: Kernel, compiled: bool) -> None:
        """`compiled` says whether the job is large enough to repay loading Numba's loops."""
        self.points = points
        self.kernel = kernel
        self.compiled = compiled
        self.count, self.width = points.shape

    @abstractmethod
    def block(self, rows: Ints, precision: Precision) -> Floats:
        """Return K[rows, rows] as a new C-ordered array of that precision. Rows may repeat."""

    @abstractmethod
    def matvec(self, rows: Ints, weights: Floats, columns: Ints, precision: Precision) -> Floats:
        """Return weights @ K[rows, columns] in float64, from values of at least that precision.

        The rows are distinct, but the columns may repeat.
        """

    @property
    @abstractmethod
    def hints(self) -> Hints:
        """The cost and precision of this matrix. Solvers ask often, so cache the result."""

    @property
    @abstractmethod
    def sizes(self) -> Floats:
        """A magnitude for each point, from which the rounding errors of K are estimated.

        sizes[i] * sizes[j] bounds the numbers that are added up to compute K[i, j], and its
        rounding error is taken to be proportional to that product. Where those numbers do not
        cancel, sizes[i] can be sqrt(K[i, i]).
        """

    def exact_matvec(self, weights: Floats, columns: Ints) -> Floats:
        """Return weights @ K[:, columns] from float64 values, given a weight for every point."""
        rows = np.flatnonzero(weights)
        return self.matvec(rows, weights[rows], columns, np.float64)

    def matmat(
        self, rows: Ints, weights: sparse.csr_array, columns: Ints, precision: Precision
    ) -> Floats:
        """Return (weights @ K[rows, columns]).T, for `weights` with one row for each machine."""
        scores = []
        for start, stop in pairwise(weights.indptr):
            machine_rows = rows[weights.indices[start:stop]]
            scores.append(self.matvec(machine_rows, weights.data[start:stop], columns, precision))
        return np.column_stack(scores)

    def radius(self, rows: Ints | slice = slice(None)) -> float:
        """Estimate how far apart these points can be in the kernel's feature space."""
        return float(np.max(self.sizes[rows]))

    def check_range(self) -> None:
        """Raise an InputError if float64 cannot hold the objectives of these points."""
        check_size(float(self.sizes.max(initial=0)), self.kernel)


def check_size(largest_size: float, kernel: Kernel) -> None:
    """Raise an InputError if a point of this size would overflow under the kernel."""
    if not largest_size < _LARGEST_SIZE:
        remedies = "".join(f", or lower [[{name}]]" for name in kernel.parameters)
        raise InputError(
            f"the {kernel.name} kernel overflows on these rows; "
            f"train with [[scale=standard]]{remedies}."
        )


def fits_float32(squared_norms: Floats, largest_size: float, size_limit: float) -> bool:
    """Say whether computing with these points stays far from the ends of float32's range."""
    norms_in_range = 1e-20 < squared_norms.max(initial=0) < 1e20
    return bool(norms_in_range and 1e-8 < largest_size < size_limit)


def storage_precision(largest_size: float) -> Precision:
    """Return the lowest precision whose range holds the kernel values of points of this size."""
    return np.float32 if 1e-8 < largest_size < 1e14 else np.float64
