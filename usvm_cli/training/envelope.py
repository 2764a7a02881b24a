"""Fitting the envelope of the training rows, beyond which `--reject` rejects a row."""

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask
from usvm_cli.data import Dataset
from usvm_cli.data import points as layout
from usvm_cli.features import Features
from usvm_cli.model import Envelope, KernelRange
from usvm_cli.settings import Settings
from usvm_cli.training.quantiles import quantile_for_new_rows

# The envelope may take at most this fraction of the rows that the reject rate allows. The rest
# goes to the confidence, which is far better at catching the outsiders that lie nearby.
_FRACTION_OF_RATE = 0.2

# The envelope's upper limit then grows by this factor, so that as a rule it takes far fewer.
_UPPER_SLACK = 1.25

# Kernel values fall off exponentially with distance, so their lower limit is divided by far more.
_LOWER_SLACK = 100


def fit_envelope(
    data: Dataset, settings: Settings, fold_rows: list[Ints], reject_rate: float
) -> tuple[Envelope, Mask]:
    """Return the envelope of the labelled rows, and a mask of the rows that count as outside it.

    Each row is measured against an envelope that was fitted without its fold, as a new row is.
    """
    _, unscaled = Features.fit_steps(data, settings)
    points = unscaled.points

    def envelope_around(rows: Mask) -> Envelope:
        return Envelope.around(points[rows], data.class_of[rows])

    distances = np.zeros(len(data))
    for held_out in fold_rows:
        others = data.labelled & data.holding_out(held_out).in_fit
        distances[held_out] = envelope_around(others).distances(points[held_out])
    limit = _held_out_quantile(data, fold_rows, distances, 1 - _FRACTION_OF_RATE * reject_rate)
    # Where every row is at its class's centre, rounding must not put one outside.
    envelope = envelope_around(data.labelled)._replace(radius=_UPPER_SLACK * max(limit, 1.0))
    return envelope, envelope.excludes(distances)


def fit_kernel_range(
    data: Dataset, fold_rows: list[Ints], reject_rate: float, support: Ints
) -> tuple[KernelRange, Mask]:
    """Return the usual range of a precomputed kernel's values, and a mask of the rows outside it.

    The values are those with the `support` rows, which are the model's support vectors.
    """
    assert data.serials is not None
    columns = data.serials[support]
    sizes = np.zeros(len(data))
    for rows in layout.row_spans(data.points):
        # A new row is not among the support vectors, so a row's value with itself is left out.
        is_another = data.serials[rows, None] != columns
        sizes[rows] = KernelRange.sizes(data.points[rows][:, columns] * is_another)
    tail = _FRACTION_OF_RATE * reject_rate / 2
    low = _held_out_quantile(data, fold_rows, sizes, tail)
    high = _held_out_quantile(data, fold_rows, sizes, 1 - tail)
    # A training row that is predicted again does have its value with itself.
    diagonal_size = np.abs(data.points[support, columns]).max() / np.sqrt(len(support))
    limits = KernelRange(low / _LOWER_SLACK, _UPPER_SLACK * float(np.hypot(high, diagonal_size)))
    return limits, limits.excludes(sizes)


def _held_out_quantile(data: Dataset, fold_rows: list[Ints], values: Floats, level: float) -> float:
    """Return a weighted quantile of `values` over the labelled rows that the folds hold out."""
    rows = np.concatenate(fold_rows)
    rows = rows[data.labelled[rows]]
    return quantile_for_new_rows(values[rows], data.row_weights[rows], level)
