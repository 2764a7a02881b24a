"""A kernel that the user gives as a Python function of two collections of rows."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing, check_array

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError


class KernelFunction(NamedTuple):
    """The function with its training rows. The model itself sees only precomputed values."""

    function: Callable[[Any, Any], Any]

    # The training rows as the user gave them: X, and then each part of the universum.
    parts: list[Any]

    # Once only the support vectors are kept, the index of each among all the training rows.
    columns: Ints | None = None

    def matrix(self) -> Floats:
        """Return the kernel matrix of the training rows."""
        blocks = [[self._values(down, across) for across in self.parts] for down in self.parts]
        return blocks[0][0] if len(blocks) == 1 else np.block(blocks)

    def only(self, columns: Ints) -> Self:
        """Return the function with only those of the training rows."""
        columns = np.sort(columns)
        starts = np.cumsum([0, *map(row_count, self.parts)])
        parts = []
        for part, (start, stop) in zip(self.parts, pairwise(starts), strict=True):
            kept = columns[(columns >= start) & (columns < stop)] - start
            if len(kept):
                parts.append(_safe_indexing(part, kept))
        return type(self)(self.function, parts, columns)

    def against(self, X: Any) -> Dataset:
        """Return new rows as their kernel values with the training rows that were kept."""
        assert self.columns is not None
        blocks = [np.empty((row_count(X), 0)), *(self._values(X, part) for part in self.parts)]
        return Dataset(np.hstack(blocks), self.columns + 1, np.full(row_count(X), np.nan))

    def _values(self, down: Any, across: Any) -> Floats:
        values = self.function(down, across)
        if sparse.issparse(values):
            values = values.toarray()
        shape = row_count(down), row_count(across)
        if np.shape(values) != shape:
            raise InputError(
                f"the kernel function must give a matrix of {shape[0]:,} by {shape[1]:,} for that "
                f"many rows, and gave one of shape {np.shape(values)}."
            )
        return check_array(values, dtype=[np.float64, np.float32], input_name="kernel")


def row_count(rows: Any) -> int:
    """Return how many rows an array, a sparse matrix, a frame or a list has."""
    return rows.shape[0] if hasattr(rows, "shape") else len(rows)
