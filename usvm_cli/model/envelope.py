"""Which rows are too far from the training rows to be given any class.

Scores cannot tell. Far away, an RBF score is just b, and a linear or polynomial one grows, so the
strangest rows would get the most confident predictions.
"""

from typing import NamedTuple, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask
from usvm_cli.data import Points
from usvm_cli.data import points as layout

# With more numbers than this, a centre for each class would bloat the model, so all share one.
_MOST_CENTRE_ENTRIES = 2**18

# A column that varies in fewer rows than this may vary far more in the next ones.
_FEWEST_VARYING_ROWS = 40

# A spread this small beside a column's values may be no more than rounding to float32.
_ROUNDING = 1e-6

# A column this many of its scales from 0 is shifted first, or its squares would cancel.
_LARGE_OFFSET = 100

# The least divisor, which keeps a constant column from giving 0 / 0.
_TINY = 1e-300


class Envelope(NamedTuple):
    """A row is far if it is further than `radius` from the centre of every class.

    Each column is measured in units of its own scale within the classes, before any `--scale`.
    The field names are keys in model files, so they cannot change.
    """

    centres: Floats  # one row for each class, and one column for each feature
    scales: Floats  # one for each feature
    unseen_scale: float  # for a feature that training never saw
    radius: float

    @classmethod
    def around(cls, points: Points, class_of: Ints) -> Self:
        """Fit the centres and the scales. The radius is infinite until held-out rows set it."""
        class_of = np.unique(class_of, return_inverse=True)[1]
        if (class_of.max() + 1) * points.shape[1] > _MOST_CENTRE_ENTRIES:
            class_of = np.zeros_like(class_of)
        centres = layout.group_means(points, class_of)
        absolute_sums, squared_sums = layout.deviation_sums(points, centres, class_of)
        # This ratio is 1.25 standard deviations for a normal column. For one that seldom varies it
        # is about the size of its changes, where the standard deviation would be far smaller.
        scales = squared_sums / np.maximum(absolute_sums, _TINY)
        varies = scales > _ROUNDING * np.abs(centres).max(axis=0)
        # A column's absolute sum over its scale is about the number of rows in which it varies.
        fewest_rows = min(_FEWEST_VARYING_ROWS, len(class_of) / 4)
        is_reliable = varies & (absolute_sums >= fewest_rows * scales)
        typical = scales[is_reliable if is_reliable.any() else varies]
        unseen_scale = float(np.median(typical)) if len(typical) else 1.0
        scales = np.where(is_reliable, scales, np.maximum(scales, unseen_scale))
        return cls(centres, scales, unseen_scale, np.inf)

    @property
    def origin(self) -> Floats:
        """The point to subtract before measuring. It is 0 in columns without a large offset."""
        is_offset = np.abs(self.centres).min(axis=0) > _LARGE_OFFSET * self.scales
        return self.centres.mean(axis=0) * is_offset

    def distances(self, points: Points, unseen_squares: Floats | float = 0.0) -> Floats:
        """Return each row's distance from the nearest centre.

        `unseen_squares` is each row's sum of squares over features that training never saw.
        """
        origin = self.origin
        points = layout.stretched(layout.shifted(points, origin), 1 / self.scales)
        centres = (self.centres - origin) / self.scales
        nearest = ((centres**2).sum(axis=1) - 2 * (points @ centres.T)).min(axis=1)
        squares = layout.squared_norms(points) + nearest + unseen_squares / self.unseen_scale**2
        return np.sqrt(np.maximum(squares, 0))

    def excludes(self, distances: Floats) -> Mask:
        """Return which of these `distances` are outside the envelope."""
        return ~(distances <= self.radius)  # an overflow is far too


class KernelRange(NamedTuple):
    """The envelope of a precomputed kernel, whose rows have no features to measure.

    Far from the support vectors, a row's kernel values either vanish or grow.
    """

    low: float
    high: float

    @staticmethod
    def sizes(values: Floats) -> Floats:
        """Return the root mean square of each row's kernel values with the support vectors."""
        return np.sqrt(np.mean(np.square(values, dtype=float), axis=1))

    def excludes(self, sizes: Floats) -> Mask:
        """Return which of these `sizes` are outside the range."""
        return (sizes < self.low) | (sizes > self.high)
