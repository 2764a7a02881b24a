"""Whether a universum was scaled as the labelled rows were, as far as the numbers can tell."""

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.data import points as layout
from usvm_cli.data.dataset import Dataset

# A true universum is often well outside the classes: one species of iris lies 3 deviations from
# the other two. So only beside rows that have plainly been scaled is a moderate distance suspect.
_BESIDE_RAW, _BESIDE_SCALED = 20.0, 5.0
_ONE_SIDED = 2.0  # for rows with no negative value in many columns, beside centred ones
_SMALLER = 5  # times as strict for rows that are too small, since rows near 0 are often meant
_FEWEST_ROWS = 10  # to judge a scale by


def scale_mismatch(data: Dataset, universum: Dataset) -> str | None:
    """How the universum's rows show that they were not, if they do."""
    sample, other_sample = data.sample(data.labelled), universum.sample()
    if len(sample) < _FEWEST_ROWS or not len(data.features):
        return None
    with np.errstate(all="ignore"):
        # Noise lies far out in a column that is nearly always the same, however it is scaled.
        filled = data.features[4 * layout.nonzero_counts(sample.points) >= len(sample)]
        points, other = (layout.as_dense(rows.over(filled)) for rows in (sample, other_sample))
        low, middle, high = np.sort(points, axis=0)[np.arange(1, 4) * len(points) // 4]
        points, other = points[:, low < high], other[:, low < high]
        varied = np.searchsorted(data.features, filled[low < high])
        centred, scaled = _signs_of_scaling(points, middle[low < high], (high - low)[low < high])
        limit = _BESIDE_SCALED if scaled else _BESIDE_RAW
        if points.size:
            # Noise that fills a long tail is far from the mean, and still within the range.
            least, most = (ends[varied] for ends in layout.column_ranges(data.points))
            beyond = np.median(np.maximum(other - most, least - other), axis=0) / (most - least)
            scores = (other - points.mean(axis=0)) / points.std(axis=0)
            distance = np.median(np.sqrt(np.mean(scores**2, axis=0)))
            one_sided = centred and other.shape[1] > 3 and other.min() >= 0
            if np.mean(beyond > 0) >= 1 / 3 and distance > (_ONE_SIDED if one_sided else limit):
                return f"lie {distance:.3g} standard deviations from the labelled rows"
            if beyond.max() > limit:
                return f"lie {beyond.max():.3g} times the labelled rows' range away in one column"
        sizes, others = (
            np.sqrt(layout.squared_norms(rows.over(data.features)))
            for rows in (sample, other_sample)
        )
        size, is_unit = np.median(sizes), np.allclose(sizes, 1)
        largest = _ONE_SIDED if is_unit else np.inf if points.size else limit * sizes.max()
        if size and np.median(others) > largest:
            return f"are {np.median(others) / size:.3g} times as large as the labelled rows"
        if len(others) >= _FEWEST_ROWS and 0 < others.max() < size / (_SMALLER * limit):
            return f"are {size / others.max():.3g} times smaller than the labelled rows"
    return None


def _signs_of_scaling(
    points: Floats, medians: Floats, quartile_ranges: Floats
) -> tuple[bool, bool]:
    """Whether a scaler has centred the columns; and whether it has given them one spread."""

    def about(values: Floats, wanted: float) -> bool:
        return bool(points.size and np.median(np.abs(values - wanted)) < 0.1)

    standard = about(points.mean(axis=0), 0) and about(points.std(axis=0), 1)
    robust = about(medians, 0) and about(quartile_ranges, 1)
    return standard or robust, standard or robust or about(np.abs(points).max(axis=0, initial=0), 1)
