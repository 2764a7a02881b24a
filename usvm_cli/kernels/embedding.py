"""Points under a kernel: their sizes, and what rounding can do to their kernel values."""

from typing import Any

import numpy as np

from usvm_cli.arrays import Floats, Ints, Precision
from usvm_cli.data import Points
from usvm_cli.data import points as layout
from usvm_cli.errors import InputError
from usvm_cli.kernels.kernel import Kernel
from usvm_cli.runtime import cached_property

_COSTLY_LENGTH = 40  # nonzeros a row, from which a value is much quicker to fetch than to compute
_FULL_RANK = 1000  # nonzeros a row; with fewer, linear blocks are too near singular for float32
_LARGEST_SIZE = 1e75  # so that objectives, which hold its fourth power, stay in range
_OTHER_ROUNDINGS = 12  # in a kernel value, beside one for each product


class Embedding:
    """The points are moved near the origin where the kernel allows, as an offset cancels digits."""

    def __init__(
        self, points: Points, kernel: Kernel, compiled: bool, origin: Floats | None = None
    ) -> None:
        self.kernel, self.compiled = kernel, compiled  # whether to use Numba's loops
        self.count, self.width = points.shape
        self.origin = _origin(points, kernel) if origin is None else origin
        self.points = layout.shifted(points, self.origin)
        self.operands: dict[tuple[Precision, bool], Any] = {}  # the points, laid out for tiles

    @cached_property
    def squared_norms(self) -> Floats:
        return layout.squared_norms(self.points)

    @cached_property
    def addends(self) -> Floats:
        return self.kernel.addends(self.squared_norms)

    @cached_property
    def sizes(self) -> Floats:
        with np.errstate(over="ignore"):
            return self.kernel.sizes(self.squared_norms)

    @cached_property
    def largest_size(self) -> float:
        return float(self.sizes.max(initial=0))

    @cached_property
    def row_lengths(self) -> Ints:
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
        return layout.sparse_arrays(layout.as_sparse(self.points))

    @property
    def is_sparse(self) -> bool:
        """So much that the rows barely interact."""
        return self.mean_length < self.width / 10

    @property
    def is_costly(self) -> bool:
        return self.mean_length > _COSTLY_LENGTH

    @cached_property
    def suits_float32(self) -> bool:
        """Nothing comes near the ends of its range."""
        if self.kernel.is_linear and self.mean_length < _FULL_RANK:
            return False
        in_range = 1e-20 < self.squared_norms.max(initial=0) < 1e20
        return in_range and 1e-8 < self.largest_size < self.kernel.float32_limit

    @property
    def precision(self) -> Precision:
        """The least that will do for a first answer."""
        return np.float32 if self.suits_float32 else np.float64

    @property
    def block_precision(self) -> Precision:
        """The least that can hold kernel values which float64 has computed."""
        return np.float32 if 1e-8 < self.largest_size < 1e14 else np.float64

    def check_range(self) -> None:
        """Refuse points whose kernel values float64 cannot hold."""
        if not self.largest_size < _LARGEST_SIZE:
            lower = "".join(f", or lower [[{name}]]" for name in self.kernel.parameters)
            raise InputError(
                f"the {self.kernel.name} kernel overflows on these rows; "
                f"train with [[scale=standard]]{lower}."
            )

    def rounding(self, rows: Ints) -> Floats:
        """The most that float64 can put each row's exponent off, against a point of size 1."""
        return (
            np.finfo(float).epsneg * self.sizes[rows] * (self.row_lengths[rows] + _OTHER_ROUNDINGS)
        )


def _origin(points: Points, kernel: Kernel) -> Floats:
    """The mean, in the columns where it dwarfs the spread; 0 in the others."""
    if not kernel.ignores_shifts or not points.shape[0]:
        return np.zeros(points.shape[1])
    sample = points[:: max(1, points.shape[0] // 1000)]
    with np.errstate(over="ignore", invalid="ignore"):  # check_range refuses such points
        means = layout.column_means(sample)
        return np.where(layout.is_offset(means, layout.column_variances(sample, means)), means, 0.0)
