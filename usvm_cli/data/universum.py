"""Generating a universum from the training rows."""

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Ints
from usvm_cli.data import points as layout
from usvm_cli.data.points import Points
from usvm_cli.runtime import memory

# The memory that is set aside for each entry of a generated row.
_BYTES_PER_ENTRY = 40

# Each generated row is taken to need as much memory again as this many entries.
_ROW_OVERHEAD_ENTRIES = 5

# To draw more than one in this many of the rows, all are shuffled instead of redrawing repeats.
_SHUFFLE_ABOVE_ONE_IN = 8


def generate(points: Points, class_of: Ints, method: str, size: int, seed: int) -> Points:
    """Return `size` universum rows made from the labelled `points`.

    The method "mean" averages two rows of different classes. The other mixes many rows' features.
    """
    entries_per_row = points.size / points.shape[0]
    bytes_needed = _BYTES_PER_ENTRY * size * (entries_per_row + _ROW_OVERHEAD_ENTRIES)
    memory.require(bytes_needed, f"a universum of {size:,} rows", "lower [[universum_size]]")
    # dual-check makes the same rows again, and only RandomState keeps its stream across releases.
    random = np.random.RandomState(seed)
    if method == "mean":
        return _pair_means(points, class_of, size, random)
    return _mixed_features(points, size, random)


def _pair_means(points: Points, class_of: Ints, size: int, random: np.random.RandomState) -> Points:
    """Return `size` rows, each midway between two random rows of different classes."""
    row_count = len(class_of)
    class_sizes = np.bincount(class_of)
    rows_by_class = np.argsort(class_of, kind="stable")
    first = random.randint(row_count, size=size)
    first_class = class_of[first]
    # Counting on from the end of the first row's class, round the sorted rows, meets only the
    # rows of other classes.
    class_ends = np.cumsum(class_sizes)[first_class]
    positions = class_ends + random.randint(row_count - class_sizes[first_class])
    second = rows_by_class[positions % row_count]
    return points[first] / 2 + points[second] / 2


def _mixed_features(points: Points, size: int, random: np.random.RandomState) -> Points:
    """Return `size` rows that take each feature from a random row of `points`.

    Only the nonzeros are drawn, so that the time is in proportion to their number: first how many
    each column gets, then their values, and then the rows that hold them.
    """
    columns = layout.as_sparse(points).tocsc()
    nonzeros = np.diff(columns.indptr)
    counts = random.binomial(size, nonzeros / points.shape[0])
    drawn = np.repeat(columns.indptr[:-1], counts) + random.randint(np.repeat(nonzeros, counts))
    values = columns.data[drawn]
    rows = [np.empty(0, dtype=np.int64)]
    rows += [_distinct_rows(size, count, random) for count in counts[counts > 0]]
    starts = np.concatenate([[0], np.cumsum(counts)])
    return sparse.csc_array((values, np.concatenate(rows), starts), (size, len(counts))).tocsr()


def _distinct_rows(size: int, count: int, random: np.random.RandomState) -> Ints:
    """Return `count` different random indices below `size`."""
    if _SHUFFLE_ABOVE_ONE_IN * count > size:
        return random.permutation(size)[:count]
    chosen = np.unique(random.randint(size, size=count))
    while len(chosen) < count:
        chosen = np.union1d(chosen, random.randint(size, size=count - len(chosen)))
    return chosen
