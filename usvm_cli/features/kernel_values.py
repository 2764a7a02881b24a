"""The columns of a precomputed kernel: one for each training row."""

from dataclasses import dataclass, replace
from typing import ClassVar

from usvm_cli.arrays import Ints
from usvm_cli.data import Columns, Dataset
from usvm_cli.kernels import check_kernel_matrix


@dataclass(frozen=True, eq=False, kw_only=True)
class KernelValues(Columns):
    noun: ClassVar = "kernel value"
    are_coordinates: ClassVar = False

    def check_training_rows(self, data: Dataset) -> None:
        assert data.serials is not None
        check_kernel_matrix(data.points, data.serials)

    def for_model(self, data: Dataset) -> Columns:
        return replace(self, width=len(data.features))

    def form_a_plane(self, trained: Ints, given: Ints) -> bool:
        return False
