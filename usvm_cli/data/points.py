"""Rows of numbers, held dense or sparse as suits them, and what works on either."""

from typing import TypeAlias

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, Mask, spans
from usvm_cli.runtime import parallel_map

Points: TypeAlias = Floats | sparse.csr_array

DENSE_FROM = 0.45  # the share of nonzeros at which BLAS overtakes the sparse loops
_LAYOUT_SAMPLE = 2**16  # entries; the layout changes only the speed
ENTRIES_AT_ONCE = 2**18  # their temporaries stay in the CPU's cache


def row_spans(points: Points) -> list[slice]:
    """Slices of rows, each small enough for its temporaries to stay in the CPU's cache."""
    count = points.shape[0]
    return spans(count, max(1, ENTRIES_AT_ONCE * count // max(points.size, 1)))


def sample_of(points: Points, rows: Ints, most: int = 1000) -> Ints:
    """Up to `most` of `rows` from all over, and fewer if they are long."""
    size = min(max(ENTRIES_AT_ONCE * points.shape[0] // max(points.size, 1), 50), most)
    return spread_sample(rows, size)


def spread_sample(rows: Ints, size: int) -> Ints:
    """Up to `size` of `rows`, from all over."""
    if len(rows) <= size:
        return rows
    # Steps of the golden ratio fall in with no cycle of classes, as equal steps might.
    places = np.arange(size) * 0.6180339887498949 % 1 * len(rows)
    return rows[np.sort(places.astype(np.int64))]


def arranged(points: Points) -> Points:
    """The same points in float64, in the layout that suits their share of nonzeros."""
    if isinstance(points, np.ndarray):
        sample = points[:: 1 + points.size // _LAYOUT_SAMPLE]
        full = np.count_nonzero(sample != 0) >= DENSE_FROM * sample.size
    else:
        full = points.nnz >= DENSE_FROM * points.shape[0] * points.shape[1]
    return as_dense(points) if full else as_sparse(points)


def as_dense(points: Points) -> Floats:
    dense = points if isinstance(points, np.ndarray) else points.toarray()
    return np.ascontiguousarray(dense, dtype=np.float64)


def as_sparse(points: Points) -> sparse.csr_array:
    if not isinstance(points, np.ndarray):
        return points
    if not points.size:
        return sparse.csr_array(points.shape)

    # SciPy's own conversion goes through coordinates and takes six times as long.
    def nonzeros(rows: slice) -> tuple[Floats, Ints, Ints]:
        block, width = points[rows], points.shape[1]
        places = np.flatnonzero(block != 0)
        counts = np.diff(np.searchsorted(places, np.arange(len(block) + 1) * width))
        columns = places - np.repeat(np.arange(len(block)) * width, counts)
        return block.ravel()[places], columns.astype(np.int32), counts

    parts = zip(*parallel_map(nonzeros, row_spans(points)), strict=True)
    values, columns, counts = map(np.concatenate, parts)
    return from_rows(np.asarray(values, np.float64), columns, counts, points.shape[1])


def from_rows(values: Floats, columns: Ints, counts: Ints, width: int) -> sparse.csr_array:
    """Sparse points from their nonzeros, row after row, and the number in each row."""
    starts = np.zeros(len(counts) + 1, sparse.get_index_dtype(maxval=max(len(values), width)))
    np.cumsum(counts, out=starts[1:])
    columns = columns.astype(starts.dtype, copy=False)
    return sparse.csr_array((values, columns, starts), shape=(len(counts), width))


def sparse_arrays(rows: sparse.csr_array) -> tuple[Ints, Ints, Floats]:
    """Row starts, columns and values, in the only types that the loops are compiled for."""
    columns = np.require(rows.indices, np.int32, ["C", "W"]).view(np.uint32)
    return rows.indptr.astype(np.uint64), columns, np.require(rows.data, np.float64, ["C", "W"])


def stacked(parts: list[Points]) -> Points:
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.vstack(parts)
    return sparse.vstack([as_sparse(part) for part in parts], format="csr")


def moved(points: Points, places: Ints, width: int) -> Points:
    """Put column j at places[j] among `width` columns, or drop it at -1. The order is kept."""
    kept = places >= 0
    if isinstance(points, np.ndarray):
        if kept.sum() == width:
            return points.compress(kept, axis=1)
        if kept.sum() >= DENSE_FROM * width:
            result = np.zeros((len(points), width))
            result[:, places[kept]] = points[:, kept]
            return result
        points = as_sparse(points)
    columns, counts = places.astype(points.indices.dtype)[points.indices], np.diff(points.indptr)
    if columns.min(initial=0) >= 0:
        return from_rows(points.data, columns, counts, width)
    counts = sum_rows(points, slice(0, len(counts)), (columns >= 0).astype(np.int64))
    return from_rows(points.data[columns >= 0], columns[columns >= 0], counts, width)


def nonzero_counts(points: Points) -> Ints:
    """How many rows use each column."""
    if isinstance(points, np.ndarray):
        counts = parallel_map(
            lambda rows: (points[rows] != 0).sum(0, dtype=np.int32), row_spans(points)
        )
    else:
        counts = parallel_map(
            lambda entries: np.bincount(points.indices[entries], minlength=points.shape[1]),
            spans(points.nnz, max(ENTRIES_AT_ONCE, 8 * points.shape[1])),
        )
    return sum(counts, np.zeros(points.shape[1], dtype=np.int64))


def sum_rows(points: sparse.csr_array, rows: slice, values: np.ndarray) -> np.ndarray:
    """The sum in each of `rows` of `values`, which hold one number for each of their nonzeros."""
    starts = points.indptr[rows.start : rows.stop + 1] - points.indptr[rows.start]
    sums = np.zeros(len(starts) - 1, dtype=values.dtype)
    filled = starts[1:] > starts[:-1]
    sums[filled] = np.add.reduceat(values, starts[:-1][filled])
    return sums


def entries_of(points: sparse.csr_array, rows: slice) -> slice:
    return slice(points.indptr[rows.start], points.indptr[rows.stop])


def squared_norms(points: Points) -> Floats:
    def norms(rows: slice) -> Floats:
        with np.errstate(over="ignore"):  # callers test for infinity
            if isinstance(points, np.ndarray):
                return np.einsum("ij,ij->i", points[rows], points[rows])
            return sum_rows(points, rows, points.data[entries_of(points, rows)] ** 2)

    return np.concatenate([np.empty(0), *parallel_map(norms, row_spans(points))])


def column_means(points: Points, weights: Floats | None = None) -> Floats:
    weights = np.ones(points.shape[0]) if weights is None else weights
    return weights @ points / (weights.sum() or 1)


def column_variances(points: Points, means: Floats, weights: Floats | None = None) -> Floats:
    each = np.ones(points.shape[0]) if weights is None else weights
    if isinstance(points, np.ndarray):
        total = sum(each[rows] @ (points[rows] - means) ** 2 for rows in row_spans(points))
    else:
        own = np.repeat(each, np.diff(points.indptr))
        deviations = own * (points.data - means[points.indices]) ** 2
        zeros = each.sum() - np.bincount(points.indices, own, len(means))
        total = np.bincount(points.indices, deviations, len(means)) + zeros * means**2
    return total / each.sum()


def group_means(points: Points, group_of: Ints) -> Floats:
    """One line for each group of rows. The groups are numbered from 0, and none is empty."""
    count, sizes = len(group_of), np.bincount(group_of)
    members = sparse.csr_array((np.ones(count), (group_of, np.arange(count))))
    return as_dense(members @ points) / sizes[:, None]


def deviation_sums(points: Points, centres: Floats, group_of: Ints) -> tuple[Floats, Floats]:
    """Add up each column's absolute deviations from its group's centre, and their squares."""
    width = points.shape[1]
    if isinstance(points, np.ndarray):
        absolute, squared = np.zeros((2, width))
        for rows in row_spans(points):
            deviations = np.abs(points[rows] - centres[group_of[rows]])
            absolute += deviations.sum(axis=0)
            squared += np.einsum("ij,ij->j", deviations, deviations)
        return absolute, squared
    cells = np.repeat(group_of, np.diff(points.indptr)) * width + points.indices
    deviations = np.abs(points.data - centres.ravel()[cells])
    nonzeros = np.bincount(cells, minlength=centres.size).reshape(centres.shape)
    zeros = np.bincount(group_of)[:, None] - nonzeros
    return (
        np.bincount(points.indices, deviations, width) + (zeros * np.abs(centres)).sum(axis=0),
        np.bincount(points.indices, deviations**2, width) + (zeros * centres**2).sum(axis=0),
    )


def column_ranges(points: Points) -> tuple[Floats, Floats]:
    least, most = points.min(axis=0), points.max(axis=0)
    if isinstance(points, np.ndarray):
        return least, most
    return least.toarray().ravel(), most.toarray().ravel()


def is_offset(means: Floats, variances: Floats) -> Mask:
    """The columns whose mean dwarfs their spread.

    Nine tenths of such a column are nonzero, so shifting it costs sparse points little memory.
    """
    return means**2 > 10 * variances


def shifted(points: Points, origin: Floats) -> Points:
    """points - origin. Sparse points fill only the columns in which `origin` is not 0."""
    if not origin.any():
        return points
    if isinstance(points, np.ndarray):
        return points - origin
    columns, count = np.flatnonzero(origin), points.shape[0]
    values, counts = np.tile(origin[columns], count), np.full(count, len(columns))
    return points - from_rows(values, np.tile(columns, count), counts, len(origin))


def stretched(points: Points, factors: Floats) -> Points:
    """Each column times its factor."""
    if isinstance(points, np.ndarray):
        return points * factors
    values = points.data * factors[points.indices]
    return sparse.csr_array((values, points.indices, points.indptr), shape=points.shape)


def row_digests(points: Points, features: Ints) -> Ints:
    """A 64-bit hash of each row that ignores the layout. Model files depend on its exact value."""
    keys = (features.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ keys >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = keys ^ keys >> np.uint64(32) | np.uint64(1)

    def mixed(values: Floats) -> Ints:
        bits = np.add(values, 0.0, dtype=float).view(np.uint64)  # -0.0 becomes 0.0, and hashes to 0
        bits ^= bits >> np.uint64(32)
        return bits

    def digests(rows: slice) -> Ints:
        if isinstance(points, np.ndarray):
            return mixed(points[rows]) @ keys
        entries = entries_of(points, rows)
        return sum_rows(
            points, rows, mixed(points.data[entries]) * keys.take(points.indices[entries])
        )

    return np.concatenate(parallel_map(digests, row_spans(points)))
