"""A kernel that is a Python function of two collections of rows."""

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
    function: Callable[[Any, Any], Any]
    parts: list[Any]  # of the training rows: X, then each universum
    columns: Ints | None = None  # the training rows that these are, unless they are all

    def matrix(self) -> Floats:
        blocks = [[self._values(down, across) for across in self.parts] for down in self.parts]
        return blocks[0][0] if len(blocks) == 1 else np.block(blocks)

    def only(self, columns: Ints) -> Self:
        columns, starts = np.sort(columns), np.cumsum([0, *map(row_count, self.parts)])
        own = (columns[(columns >= i) & (columns < j)] - i for i, j in pairwise(starts))
        parts = [
            _safe_indexing(*pair) for pair in zip(self.parts, own, strict=True) if len(pair[1])
        ]
        return type(self)(self.function, parts, columns)

    def against(self, X: Any) -> Dataset:
        assert self.columns is not None
        blocks = [np.empty((row_count(X), 0)), *(self._values(X, part) for part in self.parts)]
        return Dataset(np.hstack(blocks), self.columns + 1, np.full(row_count(X), np.nan))

    def _values(self, down: Any, across: Any) -> Floats:
        found, shape = self.function(down, across), (row_count(down), row_count(across))
        found = found.toarray() if sparse.issparse(found) else found
        if np.shape(found) != shape:
            raise InputError(
                f"the kernel function must give a matrix of {shape[0]:,} by {shape[1]:,} for that "
                f"many rows, and gave one of shape {np.shape(found)}."
            )
        return check_array(found, dtype=[np.float64, np.float32], input_name="kernel")


def row_count(rows: Any) -> int:
    return rows.shape[0] if hasattr(rows, "shape") else len(rows)
