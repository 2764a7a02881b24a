"""Fitting and applying the shift and the factor that scale each column."""

from dataclasses import dataclass, replace

import numpy as np

from usvm_cli.arrays import Floats, Mask
from usvm_cli.data import points as layout
from usvm_cli.data.bends import Bend, bent, fit_bends, unbent
from usvm_cli.data.points import Points
from usvm_cli.data.rounding import is_constant, is_residue
from usvm_cli.errors import InputError
from usvm_cli.runtime import memory

# A shift may always fill this much memory with what were the zeros of sparse rows.
_SMALL_BYTES = 100 * memory.MEGABYTE

# Beyond `_SMALL_BYTES`, it may fill this many bytes for each nonzero that the rows already have.
_BYTES_PER_NONZERO = 36

# A column is far from 0 if its shift is over this many of its scaled units.
_FAR_SHIFT = 100

# A size or a spread no greater than this counts as 0, so that its reciprocal is never taken.
_TINY = 1e-300


@dataclass(frozen=True, slots=True, eq=False)
class Scaling:
    """The map x -> (x - shift) * factor, with a shift and a factor for each column.

    Any `bends` come first.
    """

    shift: Floats
    factor: Floats
    bends: tuple[Bend, ...] = ()

    @property
    def bend_numbers(self) -> Floats:
        """Every number that defines the bends, in one array."""
        return np.concatenate([np.empty(0), *(np.hstack(bend) for bend in self.bends)])

    @property
    def is_far(self) -> Mask:
        """Which columns lie so far from 0 that x * factor - shift * factor would lose digits."""
        return np.abs(self.shift * self.factor) > _FAR_SHIFT

    def apply(self, points: Points) -> Points:
        points = layout.shifted(bent(points, self.bends), self.shift)
        return layout.arranged(layout.stretched(points, self.factor))

    def undo(self, points: Points) -> Points:
        points = layout.shifted(layout.stretched(points, 1 / self.factor), -self.shift)
        return unbent(points, self.bends)


def fit_scaling(
    points: Points, method: str, shifts_matter: bool, only: Mask | bool = True
) -> Scaling | None:
    """Fit the scaling that `method` names to the columns in `only`, or return None for "none".

    `shifts_matter` says whether moving every point by the same vector changes the model, as it
    does with the poly kernel. If it does not, sparse points are shifted only in the columns that
    lie far from 0. They then keep their zeros, and give the same predictions.
    """
    if method == "none":
        return None
    if method == "rank":
        bends = fit_bends(points, only)
        standard = fit_scaling(bent(points, bends), "standard", shifts_matter, only)
        return standard and replace(standard, bends=bends)
    scaling = fit_full_scaling(points, method, only)
    if isinstance(points, np.ndarray) or not scaling.shift.any():
        return scaling
    if not shifts_matter:
        means = layout.column_means(points)
        is_offset = layout.is_offset(means, layout.column_variances(points, means))
        return Scaling(scaling.shift * is_offset, scaling.factor)
    filled_bytes = 8 * points.shape[0] * np.count_nonzero(scaling.shift)
    if filled_bytes > max(_SMALL_BYTES, _BYTES_PER_NONZERO * points.nnz):
        size = memory.format_bytes(filled_bytes)
        raise InputError(
            f"with the poly kernel, [[scale={method}]] would fill in the zeros of these sparse "
            f"rows and take {size}; [[scale=maxabs]] keeps them sparse."
        )
    return scaling


def fit_full_scaling(points: Points, method: str, only: Mask | bool) -> Scaling:
    """Fit a scaling that keeps every shift, even of sparse points, to the columns in `only`."""
    scaling = _fit_every_column(points, method)
    return Scaling(np.where(only, scaling.shift, 0.0), np.where(only, scaling.factor, 1.0))


def _fit_every_column(points: Points, method: str) -> Scaling:
    """Fit "maxabs", "range" or "standard" scaling, without magnifying any column's rounding."""
    if not points.shape[1]:
        return Scaling(np.empty(0), np.empty(0))
    least, most = layout.column_ranges(points)
    largest = np.maximum(np.maximum(-least, most), _TINY)
    if method == "maxabs":
        is_zero = (largest <= _TINY) | is_residue(least, most)
        return Scaling(np.zeros(len(largest)), 1 / np.where(is_zero, 1, largest))
    if method == "range":
        shift = least / 2 + most / 2
        spread = most / 2 - least / 2
    else:
        shift, spread = _means_and_deviations(points, least, most, largest)
    varies = ~is_constant(least, most) & (spread > _TINY)
    # A column that is constant but for rounding is divided by its magnitude, if that is over 1, so
    # that the rounding errors of a large constant do not pass for a feature.
    constant_unit = np.where(least < most, np.maximum(largest, 1), 1)
    return Scaling(np.where(varies, shift, least), 1 / np.where(varies, spread, constant_unit))


def _means_and_deviations(
    points: Points, least: Floats, most: Floats, largest: Floats
) -> tuple[Floats, Floats]:
    """Return each column's mean and standard deviation, given its range and largest magnitude.

    Each column is first brought within [-1, 1], so that no square overflows. One that lies far
    from 0 is also moved to 0, so that its offset does not swamp its variance.
    """
    origin = np.where((least > most / 2) | (most < least / 2), least, 0.0)
    normalised = layout.stretched(layout.shifted(points, origin), 1 / largest)
    means = layout.column_means(normalised)
    deviations = np.sqrt(layout.column_variances(normalised, means))
    return origin + means * largest, deviations * largest
