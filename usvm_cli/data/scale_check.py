"""Checking whether a universum was scaled as the labelled rows were, as far as the numbers tell."""

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.data import points as layout
from usvm_cli.data.dataset import Dataset

# A universum this many standard deviations, or ranges, from unscaled rows is suspect. A true one
# is often well outside the classes: one species of iris lies 3 deviations from the other two.
_LIMIT_BESIDE_RAW = 20.0

# Only beside rows that have plainly been scaled is so moderate a distance suspect.
_LIMIT_BESIDE_SCALED = 5.0

# This limit applies to a universum with no negative value in many columns, beside centred rows.
_LIMIT_IF_ONE_SIDED = 2.0

# From this many columns, a universum without a negative value counts as one-sided.
_MIN_ONE_SIDED_COLUMNS = 4

# A universum is far only if it is beyond the labelled rows' range in this fraction of the columns.
_MIN_FRACTION_BEYOND = 1 / 3

# Beside rows of unit length, a universum whose median length is over this is suspect.
_MAX_NORM_BESIDE_UNIT = 2.0

# The limit is this many times as wide for rows that are too small, as rows near 0 are often meant.
_SMALLNESS_FACTOR = 5

# With fewer rows than this, their scale is not judged.
_MIN_ROWS = 10

# A statistic looks scaled if it is within this much of 0 or 1 in the median column.
_SCALED_TOLERANCE = 0.1


def scale_mismatch(data: Dataset, universum: Dataset) -> str | None:
    """Describe how the universum seems to be scaled unlike the labelled rows, or return None.

    The description is the end of a sentence whose subject is the universum's rows.
    """
    sample = data.sample(data.labelled)
    universum_sample = universum.sample()
    if len(sample) < _MIN_ROWS or not len(data.features):
        return None
    with np.errstate(all="ignore"):
        # Noise lies far out in a column that is nearly always the same, however it is scaled. So
        # only columns that a quarter of the rows use, and whose quartiles differ, are compared.
        common = data.features[4 * layout.nonzero_counts(sample.points) >= len(sample)]
        points = layout.as_dense(sample.over(common))
        universum_points = layout.as_dense(universum_sample.over(common))
        lower, median, upper = np.sort(points, axis=0)[np.arange(1, 4) * len(points) // 4]
        varies = lower < upper
        points = points[:, varies]
        is_centred, is_scaled = _signs_of_scaling(points, median[varies], (upper - lower)[varies])
        limit = _LIMIT_BESIDE_SCALED if is_scaled else _LIMIT_BESIDE_RAW

        if points.size:
            columns = np.searchsorted(data.features, common[varies])
            least, most = layout.column_ranges(data.points)
            mismatch = _column_mismatch(
                points,
                universum_points[:, varies],
                least[columns],
                most[columns],
                is_centred,
                limit,
            )
            if mismatch:
                return mismatch
        norms = np.sqrt(layout.squared_norms(sample.over(data.features)))
        universum_norms = np.sqrt(layout.squared_norms(universum_sample.over(data.features)))
        return _norm_mismatch(norms, universum_norms, limit, columns_compared=points.size > 0)


def _column_mismatch(
    points: Floats, universum: Floats, least: Floats, most: Floats, is_centred: bool, limit: float
) -> str | None:
    """Describe how far the universum lies from `points` by column, if that is over the limit.

    `least` and `most` are the columns' ranges over all the data, of which `points` are a sample.
    """
    # Noise that fills a long tail is far from the mean, and still within the range. So the
    # universum must be beyond the range as well. `beyond` is in units of each column's range.
    beyond = np.median(np.maximum(universum - most, least - universum), axis=0) / (most - least)
    z_scores = (universum - points.mean(axis=0)) / points.std(axis=0)
    distance = np.median(np.sqrt(np.mean(z_scores**2, axis=0)))
    is_one_sided = (
        is_centred and universum.shape[1] >= _MIN_ONE_SIDED_COLUMNS and universum.min() >= 0
    )
    distance_limit = _LIMIT_IF_ONE_SIDED if is_one_sided else limit
    if np.mean(beyond > 0) >= _MIN_FRACTION_BEYOND and distance > distance_limit:
        return f"lie {distance:.3g} standard deviations from the labelled rows"
    if beyond.max() > limit:
        return f"lie {beyond.max():.3g} times the labelled rows' range away in one column"
    return None


def _norm_mismatch(
    norms: Floats, universum_norms: Floats, limit: float, columns_compared: bool
) -> str | None:
    """Describe how much longer or shorter the universum's rows are, if that is over the limit."""
    typical = np.median(norms)
    if np.allclose(norms, 1):
        max_norm = _MAX_NORM_BESIDE_UNIT
    elif columns_compared:
        max_norm = np.inf  # The columns have already shown that the rows are not too large.
    else:
        max_norm = limit * norms.max()
    if typical and np.median(universum_norms) > max_norm:
        return f"are {np.median(universum_norms) / typical:.3g} times as large as the labelled rows"
    min_norm = typical / (_SMALLNESS_FACTOR * limit)
    if len(universum_norms) >= _MIN_ROWS and 0 < universum_norms.max() < min_norm:
        return f"are {typical / universum_norms.max():.3g} times smaller than the labelled rows"
    return None


def _signs_of_scaling(
    points: Floats, medians: Floats, quartile_ranges: Floats
) -> tuple[bool, bool]:
    """Return whether a scaler has centred the columns, and whether one has given them one scale."""

    def are_near(values: Floats, wanted: float) -> bool:
        return bool(points.size and np.median(np.abs(values - wanted)) < _SCALED_TOLERANCE)

    is_standard = are_near(points.mean(axis=0), 0) and are_near(points.std(axis=0), 1)
    is_robust = are_near(medians, 0) and are_near(quartile_ranges, 1)
    is_centred = is_standard or is_robust
    is_scaled = is_centred or are_near(np.abs(points).max(axis=0, initial=0), 1)
    return is_centred, is_scaled
