"""Drawing a sample of a large data set, on which settings or weights can be chosen quickly."""

from dataclasses import replace

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset

# The rare classes may take up to this fraction of a sample's rows beyond their share.
_RARE_FRACTION = 0.1


def sample_rows(data: Dataset, size: int, seed: int) -> tuple[Ints, Floats | None]:
    """Return about `size` of the labelled rows that are in the fit, in order, and their weights.

    A rare class gives more rows than its share, and they weigh less to make up for that.
    """
    rows = np.flatnonzero(data.labelled & data.in_fit)
    if len(rows) <= size:
        return rows, None if data.weights is None else data.weights[rows]
    random = np.random.default_rng(seed)
    class_of = data.class_of[rows]
    sizes = np.bincount(class_of)
    shares = sizes * size / len(rows)
    least = max(_RARE_FRACTION * size / max(len(sizes) - 1, 1), 2)
    quotas = np.minimum(np.maximum(shares, least), sizes).round().astype(int)
    chosen = [
        random.choice(rows[class_of == index], quota, replace=False)
        for index, quota in enumerate(quotas)
    ]
    rows = np.sort(np.concatenate(chosen))
    if data.weights is None and (quotas == shares.round()).all():
        return rows, None
    return rows, data.row_weights[rows] * (shares / np.maximum(quotas, 1))[data.class_of[rows]]


def restricted(data: Dataset, size: int, seed: int) -> Dataset:
    """Return the data with only a sample of its rows in the fit, or as it is if that is small.

    The sample has the rows of `sample_rows`, and up to as many of the universum.
    """
    if np.count_nonzero(data.labelled & data.in_fit) <= size:
        return data
    rows, sample_weights = sample_rows(data, size, seed)
    universum = np.flatnonzero(data.universum & data.in_fit)
    held_out = np.ones(len(data), bool)
    held_out[rows] = held_out[np.random.default_rng(seed).permutation(universum)[:size]] = False
    weights = None
    if sample_weights is not None:
        weights = data.row_weights.copy()
        weights[rows] = sample_weights
    return replace(data, held_out=held_out, weights=weights)
