"""Kernel values that the user brings: row i holds k(x_i, x_j) for each training row j."""

from dataclasses import dataclass

import numpy as np

from usvm_cli.arrays import Floats, Ints, Precision, spans
from usvm_cli.compiled import tile_loops
from usvm_cli.data import Dataset
from usvm_cli.kernels.kernel import Kernel
from usvm_cli.kernels.linear import Linear
from usvm_cli.kernels.space import Space
from usvm_cli.runtime import parallel_map

_ROWS_A_TASK, _PARTS = 256, 4  # enough work to hand to another thread; parts of a row


@dataclass(frozen=True)
class Precomputed(Linear):
    """It is the linear kernel on points that nobody sees."""

    name = libsvm_name = "precomputed"
    ignores_shifts = is_linear = False
    is_stored = True

    def anchored(self) -> Kernel:
        return self


class StoredSpace(Space):
    """Reads the user's matrix where it lies, in either precision."""

    mean_length = 1.0

    def __init__(self, values: Floats, serials: Ints, compiled: bool) -> None:
        super().__init__(values, Precomputed(), compiled)
        self._serials = serials
        flips = values.flags.f_contiguous and np.array_equal(serials, np.arange(self.width))
        self._table = np.ascontiguousarray(values.T if flips else values)
        self.squared_norms = np.maximum(values[np.arange(self.count), serials], 0, dtype=float)

    def scores(self, weights: Floats, rows: Ints) -> Floats:
        used = np.flatnonzero(weights)
        if not self.compiled or 16 * len(rows) < self.width:  # a cache line holds 8 or 16 values
            return weights[used] @ self._values(used, rows, np.empty((len(used), len(rows))))
        sums, own = np.zeros(self.width), weights[used]
        parallel_map(
            lambda part: tile_loops().add_rows(self._table, used, own, part.start, sums[part]),
            spans(self.width, max(self.width // _PARTS + 1, 8 * _ROWS_A_TASK)),
        )
        return sums[self._serials[rows]]

    def gram(self, points: Ints, precision: Precision, out: Floats | None = None) -> Floats:
        out = np.empty((len(points), len(points)), precision) if out is None else out
        return self._values(points, points, out)

    def _values(self, rows: Ints, columns: Ints, out: Floats) -> Floats:
        places, lines = self._serials[columns], np.arange(len(rows))

        def fill(part: slice) -> None:
            if self.compiled:
                tile_loops().gather(self._table, rows[part], places, lines[part], out)
            else:
                out[part] = self._table[np.ix_(rows[part], places)]

        parallel_map(fill, spans(len(rows), _ROWS_A_TASK))
        return out


def space_of(data: Dataset, kernel: Kernel, compiled: bool) -> Space:
    if data.serials is None:
        return Space(data.points, kernel, compiled)
    return StoredSpace(data.points, data.serials, compiled)


KERNEL = Precomputed
