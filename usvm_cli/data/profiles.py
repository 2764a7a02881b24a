"""Summaries of the columns of some rows, which tell whether other rows belong with them."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import points as layout

if TYPE_CHECKING:
    from usvm_cli.data.dataset import Dataset

# A column that is nonzero in less than this fraction of the rows says too little to be kept.
_MIN_NONZERO_FRACTION = 0.02

# A shift of the indices is likely if the misfit without it is over this factor times the misfit
# with it, plus `_MISFIT_BY_CHANCE`. Over 18 public data sets, rows that were numbered rightly never
# gained more than 1.1 times plus 3.
_MISFIT_FACTOR = 1.4

# The misfit, in columns, that a shift may remove by chance.
_MISFIT_BY_CHANCE = 3


@dataclass(frozen=True, slots=True, eq=False)
class Profile:
    """Statistics of the columns that many rows use, measured on a sample.

    The field names are keys in the model file, so they stay.
    """

    features: Ints
    share: Floats  # The fraction of the rows in which the column is not 0.
    mean: Floats
    deviation: Floats  # The standard deviation.

    @classmethod
    def of(cls, sample: Dataset) -> Self:
        """Measure the sample's columns, leaving out those that are rare or that overflow."""
        points = sample.points
        nonzero_fraction = layout.nonzero_counts(points) / points.shape[0]
        with np.errstate(over="ignore", invalid="ignore"):
            mean = layout.column_means(points)
            deviation = np.sqrt(layout.column_variances(points, mean))
        kept = (nonzero_fraction >= _MIN_NONZERO_FRACTION) & np.isfinite(deviation)
        return cls(sample.features[kept], nonzero_fraction[kept], mean[kept], deviation[kept])

    def over(self, features: Ints) -> Floats:
        """Return three rows: the nonzero fractions, means and deviations of `features`.

        `features` must include all of the profile's. Any others get zeros.
        """
        table = np.zeros((3, len(features)))
        table[:, np.searchsorted(features, self.features)] = self.share, self.mean, self.deviation
        return table

    def misfits(self, other: Profile, shift: int) -> tuple[float, float]:
        """Estimate how many columns differ from `other`'s, once `shift` is added to its indices.

        The first count is of those that differ in use, which is how often they are nonzero. The
        second is of those that differ in use or in mean.
        """
        other = replace(other, features=other.features + shift)
        features = np.union1d(self.features, other.features)
        use, mean, deviation = self.over(features)
        other_use, other_mean, other_deviation = other.over(features)
        use_spread = np.sqrt(use * (1 - use) + other_use * (1 - other_use))
        in_use = _separation(use - other_use, use_spread)
        in_mean = _separation(mean - other_mean, np.hypot(deviation, other_deviation))
        return in_use.sum(), np.maximum(in_use, in_mean).sum()


def _separation(difference: Floats, spread: Floats) -> Floats:
    """Rate each difference against its spread from 0 to 1, so that no column outvotes the rest."""
    return (difference / (np.hypot(difference, spread) + 1e-300)) ** 2


def signs_of_mismatch(features: Ints, trained: Ints) -> list[str]:
    """Return any sign that rows with `features` do not belong with rows of the `trained` ones.

    Each sign is the end of a sentence whose subject is the rows.
    """
    if not len(features):
        return ["have labels only and no index:value, so they are all zero."]
    if not np.isin(features, trained).any():
        return ["have no feature in common with the training rows, so cannot belong with them."]
    if features[0] == 0 and trained[0] != 0:
        return ["use index 0 and the training rows do not; check that both count alike."]
    return []


def likely_index_shift(rows: Dataset, trained: Ints, profile: Profile | None) -> int:
    """Return 1 or -1 if adding it to each index makes `rows` far more like the training rows.

    Otherwise return 0. Without the training rows' `profile`, only the indices in use are compared.
    """
    rows = rows.sample()
    used = rows.features[(layout.nonzero_counts(rows.points) > 0) | (rows.features == 0)]
    if not len(used) or not len(trained):
        return 0
    rows_profile = None if profile is None else Profile.of(rows)

    def misfits(shift: int) -> tuple[float, float]:
        if profile is None or rows_profile is None:
            unmatched = len(np.setxor1d(trained, used + shift))
            return unmatched, unmatched
        return profile.misfits(rows_profile, shift)

    def in_range(shift: int) -> bool:
        return trained[0] <= int(used[0]) + shift <= int(used[-1]) + shift <= trained[-1]

    use_misfit, misfit = misfits(0)
    for shift in (1, -1):
        shifted_use_misfit, shifted_misfit = misfits(shift)
        if misfit > _MISFIT_FACTOR * shifted_misfit + _MISFIT_BY_CHANCE:
            return shift
        # An index just out of range is strong evidence itself, so any clear gain will do.
        gains_in_use = use_misfit > 2 * shifted_use_misfit + 1
        gains_overall = profile is not None and misfit > shifted_misfit + 0.5
        if (gains_in_use or gains_overall) and in_range(shift) and not in_range(0):
            return shift
    return 0
