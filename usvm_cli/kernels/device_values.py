"""Kernel values on a GPU, written against the Python array API standard."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from usvm_cli.arrays import Floats, Ints, Precision, spans
from usvm_cli.data import Points
from usvm_cli.data import points as layout
from usvm_cli.kernels.embedding import Embedding
from usvm_cli.kernels.sums import TileUser, WeightedSums
from usvm_cli.kernels.tiles import cancels_digits
from usvm_cli.runtime.devices import Device

# The most entries in a tile that stays on the device, and in the points of either of its sides.
_TILE_ENTRIES = 2**26

# The most entries in a tile that is copied to the host.
_COPIED_TILE_ENTRIES = 2**22

# The most columns in a tile. Sums along them are in the tile's precision, and the rest in float64.
_TILE_COLUMNS = 4096

# Points stay on the device if they take no more than this fraction of its free memory.
_RESIDENT_FRACTION = 0.4

# Beyond so many machines, most coefficients are 0, and the host adds up the others.
_MOST_DENSE_MACHINES = 512


@dataclass(frozen=True)
class DeviceValues:
    """The kernel values between the points of `left`, as rows, and those of `right`."""

    left: Embedding
    right: Embedding
    device: Device

    def each_tile(
        self, rows: Ints, columns: Ints, precision: Precision, use: TileUser, width: int
    ) -> None:
        """Copy the values to the host, as `TiledMatrix.each_tile` describes."""
        with self.device.lock:
            for down, across, tile in self._tiles(
                rows, columns, precision, _COPIED_TILE_ENTRIES, width
            ):
                use(down, across, self.device.download(tile))

    def sums(self, rows: Ints, columns: Ints, weights: Points, precision: Precision) -> Floats:
        """Return K[rows, columns] @ weights.T, for `weights` with one row for each machine."""
        device, xp = self.device, self.device.xp
        if weights.shape[0] > _MOST_DENSE_MACHINES:
            mirrored = DeviceValues(self.right, self.left, device)
            return WeightedSums(columns, weights, False).at(mirrored.each_tile, rows, precision)
        with device.lock:
            factors = device.upload(layout.as_dense(weights).T.astype(precision))
            sums = xp.zeros((len(rows), weights.shape[0]), dtype=xp.float64, device=device.handle)
            for down, across, tile in self._tiles(rows, columns, precision, _TILE_ENTRIES):
                sums[down, :] += xp.astype(tile @ factors[across, :], xp.float64)
            return device.download(sums)

    def _tiles(
        self, rows: Ints, columns: Ints, precision: Precision, entries: int, width: int = 1
    ) -> Iterator[tuple[slice, slice, Any]]:
        """Yield tiles of about that many entries and at least that width, with their places."""
        most_points = max(_TILE_ENTRIES // (self.left.width + 2), 1)
        width = max(min(_TILE_COLUMNS, most_points, len(columns)), width)
        for down in spans(len(rows), int(np.clip(entries // width, 1, most_points))):
            points = self._operand(self.left, rows[down], precision)
            for across in spans(len(columns), width):
                others = self._operand(self.right, columns[across], precision)
                sums = self._exponents(points, others)
                yield down, across, self.left.kernel.finished(sums, self.device.xp)

    def _exponents(self, points: Any, others: Any) -> Any:
        """Return the sums that `ComputedKernel` finishes, given rows of [x, addend, 1]."""
        xp, kernel = self.device.xp, self.left.kernel
        if kernel.norm_power == 2 and not cancels_digits(self.left, self.right):
            swapped = [others[:, :-2] * kernel.scale, others[:, -1:], others[:, -2:-1]]
            return points @ xp.concat(swapped, axis=1).mT
        shape = points.shape[0], others.shape[0]
        distances = xp.zeros(shape, dtype=points.dtype, device=self.device.handle)
        for feature in range(self.left.width):
            differences = points[:, feature : feature + 1] - others[:, feature]
            distances += xp.abs(differences) if kernel.norm_power == 1 else differences**2
        return kernel.addends(distances)

    def _operand(self, embedding: Embedding, rows: Ints, precision: Precision) -> Any:
        """Return those rows as [x, addend, 1], from the device's copy if it has room for one."""
        resident = embedding.operand(_Resident(self.device), precision)
        if resident is None:
            return self.device.upload(_augmented(embedding, rows, precision))
        return self.device.xp.take(resident, self.device.upload(rows.astype(np.int64)), axis=0)


@dataclass(frozen=True)
class _Resident:
    """Copies all of an embedding's points to the device, or returns None if they are too many."""

    device: Device

    def __call__(self, embedding: Embedding, precision: Precision) -> Any:
        device, xp = self.device, self.device.xp
        count, width = embedding.count, embedding.width + 2
        if count * width * np.dtype(precision).itemsize > _RESIDENT_FRACTION * device.free_bytes():
            return None
        points = xp.empty(
            (count, width), dtype=getattr(xp, precision.__name__), device=device.handle
        )
        for rows in spans(count, max(_COPIED_TILE_ENTRIES // width, 1)):
            points[rows, :] = device.upload(_augmented(embedding, rows, precision))
        return points


def _augmented(embedding: Embedding, rows: Ints | slice, precision: Precision) -> Floats:
    addends = embedding.addends[rows]
    columns = layout.as_dense(embedding.points[rows]), addends[:, None], np.ones((len(addends), 1))
    return np.hstack(columns, dtype=precision)
