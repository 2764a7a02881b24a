"""What the columns of some rows are like, and whether other rows belong with them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import points as layout

if TYPE_CHECKING:
    from usvm_cli.data.dataset import Dataset

_LEAST_SHARE = 0.02  # of the rows; a rarer column says too little to be worth keeping
# Over 18 public data sets, rows that were counted rightly never gained more than 1.1 times plus 3.
_FAR_BETTER, _CHANCE = 1.4, 3


@dataclass(frozen=True, slots=True, eq=False)
class Profile:
    """The columns that many rows use, measured on a sample."""

    features: Ints
    share: Floats  # of the rows in which the column is not 0
    mean: Floats
    deviation: Floats

    @classmethod
    def of(cls, sample: Dataset) -> Self:
        points = sample.points
        share = layout.nonzero_counts(points) / points.shape[0]
        with np.errstate(over="ignore", invalid="ignore"):
            mean = layout.column_means(points)
            deviation = np.sqrt(layout.column_variances(points, mean))
        kept = (share >= _LEAST_SHARE) & np.isfinite(deviation)
        return cls(sample.features[kept], share[kept], mean[kept], deviation[kept])

    def over(self, features: Ints) -> Floats:
        """The shares, means and deviations of `features`, which include all of its own."""
        table = np.zeros((3, len(features)))
        table[:, np.searchsorted(features, self.features)] = self.share, self.mean, self.deviation
        return table

    def misfits(self, other: Profile, shift: int) -> Floats:
        """About how many columns differ in use, and in use or value, once `other` is shifted."""
        other = replace(other, features=other.features + shift)
        features = np.union1d(self.features, other.features)
        (p, a, s), (q, b, t) = self.over(features), other.over(features)
        use = _separation(p - q, np.sqrt(p * (1 - p) + q * (1 - q)))
        value = _separation(a - b, np.hypot(s, t))
        return np.array([use.sum(), np.maximum(use, value).sum()])


def _separation(difference: Floats, spread: Floats) -> Floats:
    """From 0 to 1, so that no one column outvotes the rest."""
    return (difference / (np.hypot(difference, spread) + 1e-300)) ** 2


def foreign_signs(features: Ints, trained: Ints) -> list[str]:
    """What suggests that rows with `features` do not belong with the training rows."""
    if not len(features):
        return ["have labels only and no index:value, so they are all zero."]
    if not np.isin(features, trained).any():
        return ["have no feature in common with the training rows, so cannot belong with them."]
    if features[0] == 0 and trained[0] != 0:
        return ["use index 0 and the training rows do not; check that both count alike."]
    return []


def likely_index_shift(rows: Dataset, trained: Ints, profile: Profile | None) -> int:
    """1 or -1 if `rows` fit the training rows far better with that added to each index; else 0."""
    rows = rows.sample()
    used = rows.features[(layout.nonzero_counts(rows.points) > 0) | (rows.features == 0)]
    if not len(used) or not len(trained):
        return 0
    own = None if profile is None else Profile.of(rows)

    def misfits(shift: int) -> Floats:
        if profile is None or own is None:
            return np.full(2, len(np.setxor1d(trained, used + shift)))
        return profile.misfits(own, shift)

    def in_range(shift: int) -> bool:
        return trained[0] <= int(used[0]) + shift <= int(used[-1]) + shift <= trained[-1]

    use, either = misfits(0)
    for shift in (1, -1):
        moved_use, moved_either = misfits(shift)
        if either > _FAR_BETTER * moved_either + _CHANCE:
            return shift
        # An index just out of range is strong evidence itself, so any clear gain will do.
        gains = use > 2 * moved_use + 1 or (profile is not None and either > moved_either + 0.5)
        if gains and in_range(shift) and not in_range(0):
            return shift
    return 0
