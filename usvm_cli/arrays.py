"""Names for the kinds of array that the package passes around."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]  # float64, or float32 inside a kernel tile
Ints: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]
Precision: TypeAlias = type[np.float32] | type[np.float64]


def spans(count: int, size: int) -> list[slice]:
    """Cut range(count) into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def joined(parts: Sequence[Any]) -> Any:
    """Arrays end to end; or named tuples of them, field by field. None if any part is."""
    if any(part is None for part in parts):
        return None
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return type(parts[0])(*map(joined, zip(*parts, strict=True)))


def taken(whole: Any, rows: Ints | Mask) -> Any:
    """Some rows of an array; or of a named tuple of them, field by field."""
    if whole is None or isinstance(whole, np.ndarray):
        return None if whole is None else whole[rows]
    return type(whole)(*(taken(part, rows) for part in whole))


def fields_of(records: Sequence[tuple[Any, ...]]) -> list[list[Any]]:
    """zip(*records), without an iterator for each record to wake the garbage collector."""
    return [list(map(itemgetter(place), records)) for place in range(len(records[0]))]


def places_in(ascending: Ints, values: Ints) -> Ints:
    """Of each value, or -1 if it is not there."""
    if not len(ascending):
        return np.full(len(values), -1)
    places = ascending.searchsorted(values)
    return np.where(ascending.take(places, mode="clip") == values, places, -1)


def distinct(values: Ints) -> Ints:
    """np.unique, which since it hashes takes ten times as long."""
    values = np.sort(values)
    return values[np.append(True, values[1:] != values[:-1])[: len(values)]]


def weighted_median(values: Floats, weights: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
