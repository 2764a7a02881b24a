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


def sample(data: Dataset, size: int, seed: int) -> Dataset:
    """Return the rows of `sample_rows`, with up to as many of the universum, or all the data."""
    if np.count_nonzero(data.labelled & data.in_fit) <= size:
        return data
    rows, weights = sample_rows(data, size, seed)
    universum = np.flatnonzero(data.universum & data.in_fit)
    universum = np.sort(np.random.default_rng(seed).permutation(universum)[:size])
    if weights is not None:
        weights = np.append(weights, data.row_weights[universum])
    return replace(data.rows(np.append(rows, universum)), weights=weights)
