"""The columns of a data set that came from a table or from a data frame."""

from dataclasses import dataclass
from typing import Any, ClassVar

import msgspec
import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, Mask
from usvm_cli.data import Columns, Dataset
from usvm_cli.data import points as layout
from usvm_cli.features.kinds import Text
from usvm_cli.features.steps import Clamping, Filling, HidingHeldOutCategories, TermWeighting
from usvm_cli.features.table import Table


@dataclass(frozen=True, eq=False, kw_only=True)
class TableColumns(Columns):
    table: Table

    steps: ClassVar = (TermWeighting, Filling, Clamping, HidingHeldOutCategories)

    @property
    def default_scale(self) -> str:
        return "standard" if any(column.amount_count for column in self.table.columns) else "none"

    @property
    def has_text(self) -> bool:
        return any(isinstance(column, Text) for column in self.table.columns)

    def encode(self, values: list[Any], labels: Floats) -> Dataset:
        """Make rows from what each column's `read` gave. Missing numbers are not yet filled in."""
        if all(column.amount_count == column.size for column in self.table.columns):
            return self._encode_densely(values, labels)
        return self._encode_sparsely(values, labels).compacted()

    def _encode_densely(self, values: list[np.ndarray], labels: Floats) -> Dataset:
        points = np.column_stack(values)
        missing = np.isnan(points)
        marked = np.flatnonzero(missing.any(axis=0))
        points[missing] = 0
        if len(marked):
            points = np.hstack([points, missing[:, marked]])
        width = self.table.width
        return Dataset(
            points, np.append(np.arange(width), marked + width) + 1, labels, columns=self
        )

    def _encode_sparsely(self, values: list[Any], labels: Floats) -> Dataset:
        table, width = self.table, self.table.width
        shape = len(labels), 2 * width
        nonzeros, indices, matrices = [], [], []
        for (column, start), of_column in zip(table.placed_columns(), values, strict=True):
            entries = column.entries(of_column, table.novelty)
            nonzeros.append(entries.values)
            own_indices = start - 1 + entries.offsets + width * entries.are_markers
            indices.append(np.broadcast_to(own_indices.astype(np.int32), entries.values.shape))
            if (matrix := entries.matrix) is not None:
                moved = matrix.data, matrix.indices + (start - 1), matrix.indptr
                matrices.append(sparse.csr_array(moved, shape))
        by_row = np.column_stack(nonzeros).astype(float, copy=False)
        counts = np.full(len(labels), by_row.shape[1])
        points = layout.from_rows(
            by_row.ravel(), np.column_stack(indices).ravel(), counts, shape[1]
        )
        points.eliminate_zeros()
        points.sort_indices()
        return Dataset(sum(matrices, points), np.arange(2 * width) + 1, labels, columns=self)

    def for_model(self, data: Dataset) -> Columns:
        return self

    def are_scaled(self, features: Ints) -> Mask:
        return self.table.are_numeric(features)

    def are_legible(self, features: Ints) -> Mask:
        return self.table.are_legible(features)

    @property
    def are_all_numeric(self) -> bool:
        return all(column.amount_count for column in self.table.columns)

    def positions(self, features: Ints) -> Ints:
        """The unused markers between a table's features do not count."""
        return np.arange(len(features)) + 1

    @property
    def input_names(self) -> list[str]:
        return [column.name for column in self.table.columns]

    @property
    def label_name(self) -> str | None:
        return self.table.label

    def titles(self, features: Ints) -> list[str]:
        return self.table.titles(features)

    def weight_groups(self, features: Ints) -> Ints:
        """Each amount and marker has its own weight. A column's other features all share one."""
        table = self.table
        first_shared = table.starts + np.array([*(each.amount_count for each in table.columns), 0])
        column_of = table.starts.searchsorted(features, side="right") - 1
        is_alone = table.are_numeric(features) | (features > table.width)
        return np.where(is_alone, features, first_shared[column_of])

    def group_titles(self, groups: Ints) -> list[str]:
        shared = {
            start + column.amount_count: column.name
            + (" (calendar)" if column.amount_count else "")
            for column, start in self.table.placed_columns()
            if column.amount_count < column.size
        }
        titles = zip(groups.tolist(), self.titles(groups), strict=True)
        return [shared.get(group, title) for group, title in titles]

    def describe(self) -> dict[str, str]:
        descriptions = {column.name: column.description for column in self.table.columns}
        if self.table.label:
            descriptions[self.table.label] = "the label"
        return descriptions

    def form_a_plane(self, trained: Ints, given: Ints) -> bool:
        return self.table.are_numeric(trained).tolist() == [True, True]

    def signs_of_mismatch(self, given: Ints, trained: Ints) -> list[str]:
        return []  # the columns go by name, so their indices cannot be wrong

    def file_fields(self) -> dict[str, Any]:
        fields = self._table_fields()
        fields["columns"] = iter(fields.pop("columns"))  # last, and one to a line
        return {"table": fields}

    def checksum_fields(self) -> list[Any]:
        return [self.width, self.names, self._table_fields()]

    def _table_fields(self) -> dict[str, Any]:
        """The label and the id are stated even where there is none, as they were in format 2."""
        return {"label": None, "id": None} | msgspec.to_builtins(self.table)
