"""Points that are prepared for a computed kernel, in training or in prediction."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from usvm_cli.arrays import Floats, Ints, Precision
from usvm_cli.data import Points
from usvm_cli.data import points as layout
from usvm_cli.kernels.kernel import Kernel
from usvm_cli.kernels.matrix import fits_float32

if TYPE_CHECKING:
    from usvm_cli.kernels.computed import ComputedKernel

# With fewer nonzeros in a row than this, linear blocks are too near singular for float32.
_FULL_RANK_LENGTH = 1000

# The roundings in a kernel value, besides one for each product.
_OTHER_ROUNDINGS = 12

# Dense points with more features than this are wide: their products take most of the time.
WIDE_FEATURES = 128


class Embedding:
    """Points with the norms, sizes and layouts that computing their kernel values takes.

    Where the kernel allows, the points are moved near the origin, as an offset cancels digits.
    Two embeddings can be multiplied only if they have the same `origin`.
    """

    def __init__(
        self, points: Points, kernel: ComputedKernel, compiled: bool, origin: Floats | None = None
    ) -> None:
        self.kernel = kernel
        self.compiled = compiled  # whether to use Numba's loops
        self.count, self.width = points.shape
        self.origin = _choose_origin(points, kernel) if origin is None else origin
        self.points = layout.shifted(points, self.origin)
        self._operands: dict[tuple[Callable[..., Any], Precision], Any] = {}
        self._lock = threading.Lock()

    def operand(self, lay_out: Callable[[Embedding, Precision], Any], precision: Precision) -> Any:
        """Return lay_out(self, precision), which is computed once, however many threads ask."""
        with self._lock:
            if (lay_out, precision) not in self._operands:
                self._operands[lay_out, precision] = lay_out(self, precision)
        return self._operands[lay_out, precision]

    @cached_property
    def squared_norms(self) -> Floats:
        return layout.squared_norms(self.points)

    @cached_property
    def norms(self) -> Floats:
        """Each point's norm, as the kernel defines it."""
        power = self.kernel.norm_power
        return self.squared_norms if power == 2 else layout.power_sums(self.points, power)

    @cached_property
    def addends(self) -> Floats:
        return self.kernel.addends(self.norms)

    @cached_property
    def sizes(self) -> Floats:
        with np.errstate(over="ignore"):
            return self.kernel.sizes(self.norms)

    @cached_property
    def largest_size(self) -> float:
        return float(self.sizes.max(initial=0))

    @cached_property
    def row_lengths(self) -> Ints:
        """The number of stored entries in each row."""
        if isinstance(self.points, np.ndarray):
            return np.full(self.count, self.width)
        return np.diff(self.points.indptr)

    @property
    def mean_length(self) -> float:
        return self.points.size / max(self.count, 1)

    @cached_property
    def longest_row(self) -> int:
        return int(self.row_lengths.max(initial=0))

    @cached_property
    def sparse_arrays(self) -> tuple[Ints, Ints, Floats]:
        """The row starts, columns and values, in the types that Numba's loops take."""
        return layout.sparse_arrays(layout.as_sparse(self.points))

    @property
    def is_wide(self) -> bool:
        return _are_wide(self.points)

    @property
    def is_very_sparse(self) -> bool:
        """Whether the rows have so few features in common that they barely interact."""
        return self.mean_length < self.width / 10

    @cached_property
    def suits_float32(self) -> bool:
        """Whether float32 is good enough for a first solution or a first score."""
        if self.kernel.is_linear and self.mean_length < _FULL_RANK_LENGTH:
            return False
        return fits_float32(self.norms, self.largest_size, self.kernel.float32_limit)

    def rounding(self, rows: Ints) -> Floats:
        """Bound float64's error in each row's exponent, against a point of size 1."""
        roundings = self.row_lengths[rows] + _OTHER_ROUNDINGS
        return np.finfo(float).epsneg * self.sizes[rows] * roundings


def centred_points(points: Points, kernel: Kernel) -> Points:
    """Return the points moved near the origin, as an `Embedding` would move them."""
    return layout.shifted(points, _choose_origin(points, kernel))


def _are_wide(points: Points) -> bool:
    return isinstance(points, np.ndarray) and points.shape[1] > WIDE_FEATURES


def _choose_origin(points: Points, kernel: Kernel) -> Floats:
    """Return the mean in the columns where it dwarfs the spread, and 0 in the others.

    Wide dense points are centred in every column once their mean is as large as their spread, as
    that of images and embeddings is. Their long products would lose too many of float32's digits.
    """
    if not kernel.ignores_shifts or not points.shape[0]:
        return np.zeros(points.shape[1])
    sample = points[layout.sample_of(points, np.arange(points.shape[0]))]
    with np.errstate(over="ignore", invalid="ignore"):  # `check_size` refuses such points later.
        means = layout.column_means(sample)
        variances = layout.column_variances(sample, means)
        if _are_wide(points) and kernel.norm_power == 2 and means @ means > variances.sum():
            return means
        return np.where(layout.is_offset(means, variances), means, 0.0)
