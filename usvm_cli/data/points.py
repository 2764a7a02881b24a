"""Operations on rows of numbers that work whether the rows are held dense or sparse."""

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, Mask, spans
from usvm_cli.runtime import parallel_map, tasks

type Points = Floats | sparse.csr_array

# Points are held dense from this fraction of nonzeros, at which BLAS overtakes the sparse loops.
DENSE_FROM = 0.45

# About this many entries are read to choose a layout. A wrong choice changes only the speed.
_LAYOUT_SAMPLE = 2**16

# About this many entries are processed at once, so that their temporaries stay in the CPU's cache.
ENTRIES_AT_ONCE = 2**18

# The time to multiply one entry of dense points by a vector's.
_NANOSECONDS_PER_ENTRY = 0.3

# However long the rows are, a sample is not shortened below this many of them.
_MIN_SAMPLE_ROWS = 50

# Steps of this fraction of the rows fall in with no cycle of classes, as equal steps might.
_INVERSE_GOLDEN_RATIO = 0.6180339887498949

# A column is offset if its squared mean is over this many times its variance.
_OFFSET_RATIO = 10


def row_spans(points: Points) -> list[slice]:
    """Return slices of rows, each small enough for its temporaries to stay in the CPU's cache."""
    count = points.shape[0]
    return spans(count, max(1, ENTRIES_AT_ONCE * count // max(points.size, 1)))


def sample_of(points: Points, rows: Ints, most: int = 1000) -> Ints:
    """Return up to `most` of `rows`, spread over all of them, and fewer if the rows are long."""
    rows_at_once = ENTRIES_AT_ONCE * points.shape[0] // max(points.size, 1)
    size = min(max(rows_at_once, _MIN_SAMPLE_ROWS), most)
    return spread_sample(rows, size)


def spread_sample(rows: Ints, size: int) -> Ints:
    """Return up to `size` of `rows`, spread over all of them and in their order."""
    if len(rows) <= size:
        return rows
    positions = np.arange(size) * _INVERSE_GOLDEN_RATIO % 1 * len(rows)
    return rows[np.sort(positions.astype(np.int64))]


def arranged(points: Points) -> Points:
    """Return the points in float64, in the layout that suits their fraction of nonzeros."""
    if isinstance(points, np.ndarray):
        sample = points[:: 1 + points.size // _LAYOUT_SAMPLE]
        is_dense = np.count_nonzero(sample != 0) >= DENSE_FROM * sample.size
    else:
        is_dense = points.nnz >= DENSE_FROM * points.shape[0] * points.shape[1]
    return as_dense(points) if is_dense else as_sparse(points)


def as_dense(points: Points) -> Floats:
    """Return the points as a C-contiguous float64 array, copying only if that is needed."""
    dense = points if isinstance(points, np.ndarray) else points.toarray()
    return np.ascontiguousarray(dense, dtype=np.float64)


def as_sparse(points: Points) -> sparse.csr_array:
    """Return the points as a CSR array, copying only if they are dense."""
    if not isinstance(points, np.ndarray):
        return points
    if not points.size:
        return sparse.csr_array(points.shape)

    # SciPy's own conversion goes through coordinates and takes six times as long.
    def nonzeros(rows: slice) -> tuple[Floats, Ints, Ints]:
        block = points[rows]
        width = points.shape[1]
        flat_indices = np.flatnonzero(block != 0)
        counts = np.diff(np.searchsorted(flat_indices, np.arange(len(block) + 1) * width))
        columns = flat_indices - np.repeat(np.arange(len(block)) * width, counts)
        return block.ravel()[flat_indices], columns.astype(np.int32), counts

    blocks = parallel_map(nonzeros, row_spans(points))
    values, columns, counts = (np.concatenate(arrays) for arrays in zip(*blocks, strict=True))
    return from_rows(np.asarray(values, np.float64), columns, counts, points.shape[1])


def from_rows(values: Floats, columns: Ints, counts: Ints, width: int) -> sparse.csr_array:
    """Build sparse points from their nonzeros, row after row, and the number in each row."""
    starts = np.zeros(len(counts) + 1, sparse.get_index_dtype(maxval=max(len(values), width)))
    np.cumsum(counts, out=starts[1:])
    columns = columns.astype(starts.dtype, copy=False)
    return sparse.csr_array((values, columns, starts), shape=(len(counts), width))


def sparse_arrays(rows: sparse.csr_array) -> tuple[Ints, Ints, Floats]:
    """Return row starts, columns and values, in the only types that the loops are compiled for."""
    columns = np.require(rows.indices, np.int32, ["C", "W"]).view(np.uint32)
    return rows.indptr.astype(np.uint64), columns, np.require(rows.data, np.float64, ["C", "W"])


def stacked(blocks: list[Points]) -> Points:
    """Join blocks of rows, one below another. The result is sparse if any block is."""
    if all(isinstance(block, np.ndarray) for block in blocks):
        return np.vstack(blocks)
    return sparse.vstack([as_sparse(block) for block in blocks], format="csr")


def moved(points: Points, new_indices: Ints, width: int) -> Points:
    """Return points of `width` columns, with column j moved to new_indices[j], or dropped at -1.

    The columns that are kept must stay in their order.
    """
    kept = new_indices >= 0
    if isinstance(points, np.ndarray):
        if kept.sum() == width:
            return points.compress(kept, axis=1)
        if kept.sum() >= DENSE_FROM * width:
            result = np.zeros((len(points), width))
            result[:, new_indices[kept]] = points[:, kept]
            return result
        points = as_sparse(points)
    columns = new_indices.astype(points.indices.dtype)[points.indices]
    counts = np.diff(points.indptr)
    if columns.min(initial=0) >= 0:
        return from_rows(points.data, columns, counts, width)
    counts = sum_rows(points, slice(0, len(counts)), (columns >= 0).astype(np.int64))
    return from_rows(points.data[columns >= 0], columns[columns >= 0], counts, width)


def nonzero_counts(points: Points) -> Ints:
    """Return the number of rows in which each column is nonzero."""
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
    """Add up `values` within each of `rows`. There is one value for each nonzero of those rows."""
    starts = points.indptr[rows.start : rows.stop + 1] - points.indptr[rows.start]
    sums = np.zeros(len(starts) - 1, dtype=values.dtype)
    filled = starts[1:] > starts[:-1]
    sums[filled] = np.add.reduceat(values, starts[:-1][filled])
    return sums


def entries_of(points: sparse.csr_array, rows: slice) -> slice:
    """Return the slice of `points.data` and `points.indices` that belongs to `rows`."""
    return slice(points.indptr[rows.start], points.indptr[rows.stop])


def squared_norms(points: Points) -> Floats:
    """Return each row's sum of squares, which is infinite if it overflows."""
    return power_sums(points, 2)


def power_sums(points: Points, power: int) -> Floats:
    """Return each row's sum of squares, or with a `power` of 1 its sum of magnitudes."""

    def sums(rows: slice) -> Floats:
        with np.errstate(over="ignore"):
            if not isinstance(points, np.ndarray):
                return sum_rows(
                    points, rows, np.abs(points.data[entries_of(points, rows)]) ** power
                )
            if power == 1:
                return np.abs(points[rows]).sum(axis=1)
            return np.einsum("ij,ij->i", points[rows], points[rows])

    return np.concatenate([np.empty(0), *parallel_map(sums, row_spans(points))])


def combination(weights: Floats, points: Points) -> Floats:
    """Return weights @ points."""
    if len(row_spans := _product_spans(points)) < 2:
        return weights @ points
    first, *others = parallel_map(lambda rows: weights[rows] @ points[rows], row_spans)
    return sum(others, first)


def products(points: Points, vector: Floats) -> Floats:
    """Return points @ vector."""
    if len(row_spans := _product_spans(points)) < 2:
        return points @ vector
    return np.concatenate(parallel_map(lambda rows: points[rows] @ vector, row_spans))


def _product_spans(points: Points) -> list[slice]:
    """Return the rows that each thread multiplies, or none if the points are few or sparse."""
    if not isinstance(points, np.ndarray) or points.size < 4 * ENTRIES_AT_ONCE:
        return []
    return tasks(len(points), _NANOSECONDS_PER_ENTRY * points.size)


def column_means(points: Points, weights: Floats | None = None) -> Floats:
    weights = np.ones(points.shape[0]) if weights is None else weights
    return combination(weights, points) / (weights.sum() or 1)


def column_variances(points: Points, means: Floats, weights: Floats | None = None) -> Floats:
    """Return each column's weighted mean squared deviation from `means`, zeros included."""
    if weights is None:
        weights = np.ones(points.shape[0])
    if isinstance(points, np.ndarray):
        parts = parallel_map(
            lambda rows: weights[rows] @ (points[rows] - means) ** 2, row_spans(points)
        )
        total = sum(parts, np.zeros(len(means)))
    else:
        entry_weights = np.repeat(weights, np.diff(points.indptr))
        squares = entry_weights * (points.data - means[points.indices]) ** 2
        weight_of_zeros = weights.sum() - np.bincount(points.indices, entry_weights, len(means))
        total = np.bincount(points.indices, squares, len(means)) + weight_of_zeros * means**2
    return total / weights.sum()


def group_means(points: Points, group_of: Ints) -> Floats:
    """Return the mean row of each group. The groups are numbered from 0, and none is empty."""
    count = len(group_of)
    sizes = np.bincount(group_of)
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
    # Each nonzero's cell is the index of its group and column in the flattened centres.
    cells = np.repeat(group_of, np.diff(points.indptr)) * width + points.indices
    deviations = np.abs(points.data - centres.ravel()[cells])
    nonzeros = np.bincount(cells, minlength=centres.size).reshape(centres.shape)
    zeros = np.bincount(group_of)[:, None] - nonzeros
    return (
        np.bincount(points.indices, deviations, width) + (zeros * np.abs(centres)).sum(axis=0),
        np.bincount(points.indices, deviations**2, width) + (zeros * centres**2).sum(axis=0),
    )


def column_ranges(points: Points) -> tuple[Floats, Floats]:
    """Return each column's least and greatest values, zeros included."""
    if isinstance(points, np.ndarray):
        return points.min(axis=0), points.max(axis=0)
    return points.min(axis=0).toarray().ravel(), points.max(axis=0).toarray().ravel()


def is_offset(means: Floats, variances: Floats) -> Mask:
    """Return a mask of the columns whose mean dwarfs their spread.

    Nine tenths of such a column are nonzero, so shifting it costs sparse points little memory.
    """
    return means**2 > _OFFSET_RATIO * variances


def shifted(points: Points, origin: Floats) -> Points:
    """Return points - origin. Sparse points fill only the columns in which `origin` is not 0."""
    if not origin.any():
        return points
    if isinstance(points, np.ndarray):
        result = np.empty(points.shape)
        parallel_map(
            lambda rows: np.subtract(points[rows], origin, out=result[rows]), row_spans(points)
        )
        return result
    columns = np.flatnonzero(origin)
    row_count = points.shape[0]
    values = np.tile(origin[columns], row_count)
    counts = np.full(row_count, len(columns))
    return points - from_rows(values, np.tile(columns, row_count), counts, len(origin))


def selected(points: Points, rows: Ints) -> Points:
    """Return points[rows]. The threads share the copying of dense rows."""
    if not isinstance(points, np.ndarray):
        return points[rows]
    result = np.empty((len(rows), points.shape[1]), points.dtype)

    def copy(span: slice) -> None:
        # Under any other mode, NumPy copies through a buffer.
        points.take(rows[span], axis=0, out=result[span], mode="wrap")

    parallel_map(copy, row_spans(result))
    return result


def stretched(points: Points, factors: Floats) -> Points:
    """Return the points with each column multiplied by its factor."""
    if isinstance(points, np.ndarray):
        return points * factors
    values = points.data * factors[points.indices]
    return sparse.csr_array((values, points.indices, points.indptr), shape=points.shape)


def row_digests(points: Points, features: Ints) -> Ints:
    """Return a 64-bit hash of each row. Model files depend on its exact value.

    The hash is the sum of each value's bits times its feature's key. A zero adds nothing, so dense
    and sparse rows hash alike.
    """
    # Each feature's index is scrambled into an odd key, with multipliers from SplitMix64.
    keys = (features.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ keys >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = keys ^ keys >> np.uint64(32) | np.uint64(1)

    def mixed(values: Floats) -> Ints:
        bits = np.add(values, 0.0, dtype=float).view(np.uint64)  # Adding 0.0 turns -0.0 into 0.0.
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
