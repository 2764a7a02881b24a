"""Checking whether the columns' scales differ so much that scaling them is likely to help."""

import numpy as np

from usvm_cli.arrays import Mask
from usvm_cli.data import points as layout
from usvm_cli.data.points import Points
from usvm_cli.data.rounding import is_constant

# At this ratio of two columns' scales, the narrower one all but drops out of a distance.
_DWARFING_RATIO = 20

# A column is common if it is nonzero in at least one row out of this many.
_COMMON_ONE_IN = 20


def scales_differ(points: Points) -> bool:
    """Return whether some column's values dwarf the range of another that many rows use."""
    if not points.shape[1]:
        return False
    least, most = layout.column_ranges(points)
    largest_value = np.maximum(-least, most).max()
    narrowest_range = (most - least)[_common_columns(points)].min(initial=np.inf)
    return bool(largest_value / _DWARFING_RATIO > narrowest_range)


def spreads_differ(points: Points) -> bool:
    """Return whether one column's standard deviation dwarfs that of most that many rows use."""
    points = points[layout.sample_of(points, np.arange(points.shape[0]))]
    # Rows that overflow are refused later by the kernel, which can name them.
    with np.errstate(over="ignore", invalid="ignore"):
        spreads = np.sqrt(layout.column_variances(points, layout.column_means(points)))
    common = _common_columns(points)
    if not common.any():
        return False
    median_spread = np.quantile(spreads[common], 0.5, method="lower")
    return bool(spreads.max() > _DWARFING_RATIO * median_spread)


def _common_columns(points: Points) -> Mask:
    """Return a mask of the columns that vary and that many rows use."""
    if not points.shape[1]:
        return np.zeros(0, bool)
    is_used = _COMMON_ONE_IN * layout.nonzero_counts(points) >= points.shape[0]
    least, most = layout.column_ranges(points)
    return is_used & ~is_constant(least, most)
