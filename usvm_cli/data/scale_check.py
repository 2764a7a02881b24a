"""Whether a universum was scaled as the labelled rows were, as far as the numbers can tell."""

import numpy as np

from usvm_cli.data import points as layout
from usvm_cli.data.dataset import Dataset
from usvm_cli.data.points import Points

# A true universum is often well outside the classes: one species of iris lies 3 deviations from
# the other two. So only beside rows that have plainly been scaled is a moderate distance suspect.
_BESIDE_RAW, _BESIDE_SCALED = 20.0, 5.0
_ONE_SIDED = 2.0  # for rows with no negative value in many columns, beside centred ones
_FEWEST_ROWS = 10  # to judge a scale by


def scale_mismatch(data: Dataset, universum: Dataset) -> str | None:
    """How the universum's rows show that they were not, if they do."""
    points = data.sample(data.labelled).points
    if points.shape[0] < _FEWEST_ROWS or not points.shape[1]:
        return None
    other = universum.sample().over(data.features)
    with np.errstate(all="ignore"):
        sizes, other_sizes = (np.sqrt(layout.squared_norms(part)) for part in (points, other))
        size, other_size = np.median(sizes), np.median(other_sizes)
        distance = _column_distance(points, other)
        one_sided = other.shape[1] > 3 and other.min() >= 0
        small = other.shape[0] >= _FEWEST_ROWS and other_sizes.max() > 0
        smallness = size / other_sizes.max() / 5 if small else 0  # rows near 0 are often meant
        largeness = other_size / sizes.max()
        if not size or max(distance, largeness, smallness) < _ONE_SIDED:
            return None
        centred, scaled = _signs_of_scaling(data.points)
    limit = _BESIDE_SCALED if scaled else _BESIDE_RAW
    if distance > (_ONE_SIDED if centred and one_sided else limit):
        return f"lie {distance:.3g} standard deviations from the labelled rows in most columns"
    if largeness > (_ONE_SIDED if np.allclose(sizes, 1) else limit):
        return f"are {other_size / size:.3g} times as large as the labelled rows"
    if smallness > limit:
        return f"are {5 * smallness:.3g} times smaller than the labelled rows"
    return None


def _column_distance(points: Points, other: Points) -> float:
    """The median, over the well-filled columns, of the root mean square standard score."""
    mean, other_mean = layout.column_means(points), layout.column_means(other)
    variance = layout.column_variances(points, mean)
    telling = (2 * layout.nonzero_counts(points) >= points.shape[0]) & (variance > 0)
    squares = layout.column_variances(other, other_mean) + (other_mean - mean) ** 2
    return float(np.sqrt(np.median(squares[telling] / variance[telling]))) if telling.any() else 0.0


def _signs_of_scaling(points: Points) -> tuple[bool, bool]:
    """Whether the columns are standardised; and whether all have variance 1 or reach 1."""
    least, most = layout.column_ranges(points)
    means, varies = layout.column_means(points), least < most
    unit_variance = np.allclose(layout.column_variances(points, means)[varies], 1, atol=0.05)
    unit_reach = np.allclose(np.maximum(-least, most)[varies], 1)
    return unit_variance and np.allclose(means[varies], 0, atol=0.05), unit_variance or unit_reach
