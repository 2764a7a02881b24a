"""A universum generated from the training rows."""

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Ints
from usvm_cli.data import points as layout
from usvm_cli.data.points import Points
from usvm_cli.runtime import memory


def generate(points: Points, class_of: Ints, method: str, size: int, seed: int) -> Points:
    size_needed = 40 * size * (points.size / points.shape[0] + 5)
    memory.require(size_needed, f"a universum of {size:,} rows", "lower [[universum_size]]")
    # dual-check makes the same rows again, and only RandomState keeps its stream across releases.
    random = np.random.RandomState(seed)
    if method == "mean":
        return _means(points, class_of, size, random)
    return _mixed_features(points, size, random)


def _means(points: Points, class_of: Ints, size: int, random: np.random.RandomState) -> Points:
    count, class_sizes = len(class_of), np.bincount(class_of)
    by_class = np.argsort(class_of, kind="stable")
    first = random.randint(count, size=size)
    # Counting on from the end of the first row's class, round the sorted rows, meets only others.
    own = class_of[first]
    beyond = np.cumsum(class_sizes)[own] + random.randint(count - class_sizes[own])
    second = by_class[beyond % count]
    return points[first] / 2 + points[second] / 2


def _mixed_features(points: Points, size: int, random: np.random.RandomState) -> Points:
    """Each feature from a random row, in time that follows the nonzeros."""
    columns = layout.as_sparse(points).tocsc()
    filled = np.diff(columns.indptr)
    counts = random.binomial(size, filled / points.shape[0])
    drawn = np.repeat(columns.indptr[:-1], counts) + random.randint(np.repeat(filled, counts))
    values, rows = columns.data[drawn], [np.empty(0, dtype=np.int64)]
    rows += [_distinct(size, count, random) for count in counts[counts > 0]]
    starts = np.concatenate([[0], np.cumsum(counts)])
    return sparse.csc_array((values, np.concatenate(rows), starts), (size, len(counts))).tocsr()


def _distinct(size: int, count: int, random: np.random.RandomState) -> Ints:
    if 8 * count > size:
        return random.permutation(size)[:count]
    chosen = np.unique(random.randint(size, size=count))
    while len(chosen) < count:
        chosen = np.union1d(chosen, random.randint(size, size=count - len(chosen)))
    return chosen
