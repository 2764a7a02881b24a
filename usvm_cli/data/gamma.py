"""The default gamma of a kernel, which follows from the spread of the training rows."""

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask
from usvm_cli.data import points as layout
from usvm_cli.data.points import Points
from usvm_cli.data.scaling import fit_full_scaling

# The least value that the default gamma may take.
_MIN_GAMMA = 1e-30

# The greatest value that the default gamma may take.
_MAX_GAMMA = 1e30


def default_gamma(
    points: Points,
    features: Ints,
    method: str,
    weights: Floats | None = None,
    only: Mask | bool = True,
    about_column_means: bool = True,
) -> float:
    """Return 1 / (the sum of the columns' variances), once `method` has scaled those in `only`.

    Unless `about_column_means`, the variances are taken about the mean of all the values, as in
    scikit-learn's "scale". The features are then counted from 1 (or 0) up to the last in use.
    """
    used = layout.nonzero_counts(points) > 0
    if not used.any():
        return 1.0
    width = float(features[used][-1])
    if features[used][0] == 0:
        width += 1

    # Shifting would fill in sparse points. So only the columns that would otherwise lose digits
    # are shifted here, and the others' shifts are taken from their means afterwards.
    remaining_shift: Floats | float = 0.0
    if method != "none":
        scaling = fit_full_scaling(points, method, only)
        origin = scaling.shift * scaling.is_far
        points = layout.stretched(layout.shifted(points, origin), scaling.factor)
        remaining_shift = (scaling.shift - origin) * scaling.factor

    # Rows that overflow are refused later by the kernel, which can name them.
    with np.errstate(over="ignore", invalid="ignore"):
        means = layout.column_means(points, weights)
        total = layout.column_variances(points, means, weights).sum()
        if not about_column_means:
            total += _spread_of_means((means - remaining_shift)[used], width)
    return float(np.clip(1 / total, _MIN_GAMMA, _MAX_GAMMA)) if total > 0 else 1.0


def _spread_of_means(means: Floats, width: float) -> float:
    """Return the sum of the squared deviations of `width` columns' means from their own mean.

    The columns that are not among `means` are all zero.
    """
    grand_mean = means.sum() / width
    return ((means - grand_mean) ** 2).sum() + (width - len(means)) * grand_mean**2


def laplace_gamma(points: Points, method: str, only: Mask | bool = True) -> float:
    """Return 1 / (the mean L1 distance between rows), once `method` has scaled those in `only`."""
    differences = mean_differences(points)
    if method != "none":
        differences *= fit_full_scaling(points, method, only).factor
    total = differences.sum()
    return float(np.clip(1 / total, _MIN_GAMMA, _MAX_GAMMA)) if total > 0 else 1.0


def mean_differences(points: Points) -> Floats:
    """Return each column's mean absolute difference between two rows, on a sample of the rows."""
    sample = layout.as_sparse(points[layout.sample_of(points, np.arange(points.shape[0]))]).tocsc()
    row_count, width = sample.shape
    lengths = np.diff(sample.indptr)
    column_of = np.repeat(np.arange(width), lengths)
    values = sample.data[np.lexsort((sample.data, column_of))]
    # A value is added for each lesser one and subtracted for each greater one, zeros included.
    ranks = np.arange(len(values)) - sample.indptr[column_of]
    ranks += (row_count - lengths)[column_of] * (values > 0)
    with np.errstate(over="ignore", invalid="ignore"):
        sums = np.bincount(column_of, values * (2 * ranks - row_count + 1), width)
    return np.maximum(sums, 0) / max(row_count * (row_count - 1) / 2, 1)
