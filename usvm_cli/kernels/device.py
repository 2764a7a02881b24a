"""A kernel matrix whose values a GPU computes. The engines and the certificate stay on the CPU."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, Precision
from usvm_cli.data import Dataset, Points
from usvm_cli.errors import InputError
from usvm_cli.kernels.computed import ComputedKernel, ComputedMatrix
from usvm_cli.kernels.device_values import DeviceValues
from usvm_cli.kernels.kernel import Kernel
from usvm_cli.kernels.linear import LinearMatrix
from usvm_cli.kernels.matrix import Hints, KernelMatrix
from usvm_cli.kernels.sums import TileUser
from usvm_cli.runtime import devices, memory


def training_matrix(kernel: Kernel, data: Dataset, compiled: bool) -> KernelMatrix:
    """Return the kernel matrix of these rows, on the job's device if the kernel is computed."""
    device = devices.current()
    if device is None or not isinstance(kernel, ComputedKernel):
        return kernel.matrix(data, compiled)
    _require_room(data.points, device)
    matrix_type = DeviceLinearMatrix if kernel.is_linear else DeviceMatrix
    return matrix_type(data.points, kernel, compiled, device)


class DeviceMatrix(ComputedMatrix):
    """Only blocks and weighted sums of its values come back from the device."""

    def __init__(
        self, points: Points, kernel: ComputedKernel, compiled: bool, device: devices.Device
    ) -> None:
        super().__init__(points, kernel, compiled)
        self._values = DeviceValues(self.embedding, self.embedding, device)

    @cached_property
    def hints(self) -> Hints:
        return replace(super().hints, is_on_a_device=True)

    def each_tile(
        self, rows: Ints, columns: Ints, precision: Precision, use: TileUser, width: int
    ) -> None:
        self._values.each_tile(rows, columns, precision, use, width)

    def block(self, rows: Ints, precision: Precision) -> Floats:
        block = np.empty((len(rows), len(rows)), precision)
        self.fill_whole(rows, block)
        return block

    def matvec(self, rows: Ints, weights: Floats, columns: Ints, precision: Precision) -> Floats:
        return self._values.sums(columns, rows, weights[None], precision)[:, 0]

    def matmat(
        self, rows: Ints, weights: sparse.csr_array, columns: Ints, precision: Precision
    ) -> Floats:
        return self._values.sums(columns, rows, weights, precision)

    def exact_matvec(self, weights: Floats, columns: Ints) -> Floats:
        """The device adds up a whole rectangle sooner than half a square could be copied."""
        return KernelMatrix.exact_matvec(self, weights, columns)


class DeviceLinearMatrix(LinearMatrix, DeviceMatrix):
    """Its blocks come from the device. Its products go through w, and need no kernel values."""

    block = DeviceMatrix.block


def _require_room(points: Points, device: devices.Device) -> None:
    """Refuse sparse points that are too large when dense. Dense ones go through in tiles."""
    size, free = 4 * points.shape[0] * points.shape[1], device.free_bytes()
    if sparse.issparse(points) and size > free:
        raise InputError(
            f"a GPU needs these sparse rows in dense form, which is {memory.format_bytes(size)}, "
            f"and it has {memory.format_bytes(free)} free; use [[device=cpu]]."
        )
