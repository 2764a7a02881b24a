"""A kernel matrix that is computed whole and in float64, where nearly all of it will be needed.

Under a narrow kernel nearly every row is a free support vector. Its row would be computed in
float32 for the engine, and half of the matrix again in float64 for the certificate. That half alone
can serve both.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from usvm_cli.arrays import Floats, Ints, distinct
from usvm_cli.data import points as layout
from usvm_cli.kernels.matrix import Hints, KernelMatrix
from usvm_cli.kernels.precomputed import StoredMatrix

# A kernel is narrow if a typical row's values with all the others add up to less than this.
_FEW_NEIGHBOURS = 50

# That sum is measured for so many rows.
_SAMPLE_ROWS = 16

# The most points, since no time limit can stop the one long step that computes their matrix.
_MOST_POINTS = 16_384


def whole_if_narrow(matrix: KernelMatrix, budget: float) -> KernelMatrix:
    """Return a `WholeMatrix` if that repays itself and fits in `budget` bytes, or else `matrix`."""
    hints, every_row = matrix.hints, np.arange(matrix.count)
    may_repay = matrix.kernel.is_radial and hints.is_costly and not hints.is_on_a_device
    has_room = matrix.count <= _MOST_POINTS and 8 * matrix.count**2 <= budget
    if not (may_repay and has_room and matrix.compiled):
        return matrix
    sample = distinct(layout.spread_sample(every_row, _SAMPLE_ROWS))
    sums = matrix.matvec(every_row, np.ones(matrix.count), sample, hints.precision)
    return WholeMatrix(matrix) if np.median(sums) - 1 < _FEW_NEIGHBOURS else matrix


class WholeMatrix(StoredMatrix):
    """Every value of another matrix, whose rounding errors these still are."""

    def __init__(self, matrix: KernelMatrix) -> None:
        every_row = np.arange(matrix.count)
        super().__init__(matrix.block(every_row, np.float64), every_row, matrix.compiled)
        self._matrix = matrix

    @cached_property
    def hints(self) -> Hints:
        return replace(super().hints, may_be_indefinite=False, depends_on_scaling=True)

    @cached_property
    def sizes(self) -> Floats:
        return self._matrix.sizes

    def radius(self, rows: Ints | slice = slice(None)) -> float:
        return self._matrix.radius(rows)
