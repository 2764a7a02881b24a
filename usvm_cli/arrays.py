"""Type aliases for the arrays that the package passes around, and small helpers for them."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Floats are float64, except that kernel values may be float32.
type Floats = NDArray[Any]
type Ints = NDArray[Any]
type Mask = NDArray[np.bool_]
type Precision = type[np.float32] | type[np.float64]


def spans(count: int, size: int) -> list[slice]:
    """Cut range(count) into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def concatenate(parts: Sequence[Any]) -> Any:
    """Concatenate arrays, or named tuples of arrays field by field.

    The result, or a field of it, is None if it is None in any of the parts.
    """
    if any(part is None for part in parts):
        return None
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return type(parts[0])(*map(concatenate, zip(*parts, strict=True)))


def take_rows(source: Any, rows: Ints | Mask | slice) -> Any:
    """Select rows of an array, or of a named tuple of arrays field by field. None stays None."""
    if source is None:
        return None
    if isinstance(source, np.ndarray):
        return source[rows]
    return type(source)(*(take_rows(field, rows) for field in source))


def fields_of(records: Sequence[tuple[Any, ...]]) -> list[list[Any]]:
    """Transpose tuples of equal length into one list for each field.

    zip(*records) would create an iterator for each record, which wakes the garbage collector.
    """
    return [list(map(itemgetter(index), records)) for index in range(len(records[0]))]


def indices_in(ascending: Ints, values: Ints) -> Ints:
    """Return the index of each value in the sorted array `ascending`, or -1 if it is absent."""
    if not len(ascending):
        return np.full(len(values), -1)
    indices = ascending.searchsorted(values)
    return np.where(ascending.take(indices, mode="clip") == values, indices, -1)


def distinct(values: Ints) -> Ints:
    """Return the distinct values in order. np.unique hashes them, and takes ten times as long."""
    values = np.sort(values)
    is_first = np.append(True, values[1:] != values[:-1])
    # The slice drops the leading True when there are no values.
    return values[is_first[: len(values)]]


def weighted_median(values: Floats, weights: Floats) -> float:
    """Return the smallest value that has at least half of the weight at or below it."""
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
