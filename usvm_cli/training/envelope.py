"""Fitting the envelope of the training rows, beyond which `--reject` turns a row away."""

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask
from usvm_cli.data import Dataset
from usvm_cli.data import points as layout
from usvm_cli.features import Features
from usvm_cli.model import Envelope, KernelRange
from usvm_cli.training.quantiles import quantile_for_new_rows

# The envelope may take at most this fraction of the rows that the reject rate allows. The rest
# goes to the confidence, which is far better at catching the outsiders that lie nearby.
_FRACTION_OF_RATE = 0.2

# It then grows by this factor, so that as a rule it takes far fewer.
_ROOM = 1.25

# Kernel values fall off exponentially with distance, so their lower limit needs far more room.
_ROOM_BELOW = 100


def fit_envelope(data: Dataset, folds: list[Ints], rate: float) -> tuple[Envelope, Mask]:
    """Also return which rows were outside the envelope of the other folds."""
    points = Features.fit_steps(data)[1].points

    def around(rows: Mask) -> Envelope:
        return Envelope.around(points[rows], data.class_of[rows])

    distances = np.zeros(len(data))
    for held_out in folds:
        others = data.labelled & data.holding_out(held_out).in_fit
        distances[held_out] = around(others).distances(points[held_out])
    limit = _quantile(data, folds, distances, 1 - _FRACTION_OF_RATE * rate)
    # Where every row is at its class's centre, rounding must not put one outside.
    envelope = around(data.labelled)._replace(radius=_ROOM * max(limit, 1.0))
    return envelope, envelope.excludes(distances)


def fit_kernel_range(
    data: Dataset, folds: list[Ints], rate: float, support: Ints
) -> tuple[KernelRange, Mask]:
    """The same for a precomputed kernel, given the rows that are support vectors."""
    assert data.serials is not None
    columns, sizes = data.serials[support], np.zeros(len(data))
    for rows in layout.row_spans(data.points):
        # A new row is not among the support vectors, so a row's value with itself is left out.
        is_another = data.serials[rows, None] != columns
        sizes[rows] = KernelRange.sizes(data.points[rows][:, columns] * is_another)
    tail = _FRACTION_OF_RATE * rate / 2
    low, high = (_quantile(data, folds, sizes, level) for level in (tail, 1 - tail))
    # A training row that is predicted again does have its value with itself.
    own = np.abs(data.points[support, columns]).max() / np.sqrt(len(support))
    limits = KernelRange(low / _ROOM_BELOW, _ROOM * float(np.hypot(high, own)))
    return limits, limits.excludes(sizes)


def _quantile(data: Dataset, folds: list[Ints], values: Floats, level: float) -> float:
    rows = np.concatenate(folds)
    rows = rows[data.labelled[rows]]
    return quantile_for_new_rows(values[rows], data.row_weights[rows], level)
