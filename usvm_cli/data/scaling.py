"""What is measured on the labelled rows before training: the features' scales, and gamma."""

from dataclasses import dataclass

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask
from usvm_cli.data import points as layout
from usvm_cli.data.points import Points
from usvm_cli.errors import InputError
from usvm_cli.runtime import memory

_SMALL_BYTES = 100 * memory.MEGABYTE
_ROUNDING = 2.0**-45  # relative: 128 steps of float64, as a long sum or 15 printed digits leave
_SINGLE_ROUNDING = 2.0**-22  # two steps of float32
_MEANT = 0.005  # half a difference that people write on purpose
_LARGEST_RESIDUE, _RESIDUE_BITS = 1e-6, 10
_WIDELY = 20  # a ratio of scales at which the narrower column all but drops out of a distance


@dataclass(frozen=True, slots=True, eq=False)
class Scaling:
    """x -> (x - shift) * factor"""

    shift: Floats
    factor: Floats

    @property
    def is_far(self) -> Mask:
        """The columns that would lose digits, were they stretched before they are shifted."""
        return np.abs(self.shift * self.factor) > 100

    def apply(self, points: Points) -> Points:
        return layout.arranged(layout.stretched(layout.shifted(points, self.shift), self.factor))

    def undo(self, points: Points) -> Points:
        return layout.shifted(layout.stretched(points, 1 / self.factor), -self.shift)


def fit_scaling(
    points: Points, method: str, shifts_matter: bool, only: Mask | bool = True
) -> Scaling | None:
    """Where the kernel ignores shifts, sparse points keep their zeros and give the same scores."""
    if method == "none":
        return None
    scaling = _in_full(points, method, only)
    if isinstance(points, np.ndarray) or not scaling.shift.any():
        return scaling
    if not shifts_matter:
        means = layout.column_means(points)
        offset = layout.is_offset(means, layout.column_variances(points, means))
        return Scaling(scaling.shift * offset, scaling.factor)
    filled = 8 * points.shape[0] * np.count_nonzero(scaling.shift)
    if filled > max(_SMALL_BYTES, 36 * points.nnz):
        raise InputError(
            f"with the poly kernel, [[scale={method}]] would fill in the zeros of these sparse "
            f"rows and take {memory.format_bytes(filled)}; [[scale=maxabs]] keeps them sparse."
        )
    return scaling


def _in_full(points: Points, method: str, only: Mask | bool) -> Scaling:
    """The other columns stay as they are."""
    found = _of_every_column(points, method)
    return Scaling(np.where(only, found.shift, 0.0), np.where(only, found.factor, 1.0))


def _of_every_column(points: Points, method: str) -> Scaling:
    if not points.shape[1]:
        return Scaling(np.empty(0), np.empty(0))
    least, most = layout.column_ranges(points)
    largest = np.maximum(np.maximum(-least, most), 1e-300)
    if method == "maxabs":
        is_zero = (largest <= 1e-300) | _is_residue(least, most)
        return Scaling(np.zeros(len(largest)), 1 / np.where(is_zero, 1, largest))
    if method == "range":
        shift, spread = least / 2 + most / 2, most / 2 - least / 2
    else:  # measured within [-1, 1], where no square overflows and no offset takes the digits
        origin = np.where((least > most / 2) | (most < least / 2), least, 0.0)
        unit = layout.stretched(layout.shifted(points, origin), 1 / largest)
        means = layout.column_means(unit)
        shift = origin + means * largest
        spread = np.sqrt(layout.column_variances(unit, means)) * largest
    varies = ~_is_constant(least, most) & (spread > 1e-300)
    # What rounding leaves in a large constant is large too, and must not count.
    resting = np.where(least < most, np.maximum(largest, 1), 1)
    return Scaling(np.where(varies, shift, least), 1 / np.where(varies, spread, resting))


def _is_constant(least: Floats, most: Floats) -> Mask:
    """But for rounding, in float64 or in float32."""
    ends = np.array([least, most])
    size, reach = np.abs(ends).max(axis=0), most / 2 - least / 2
    constant = reach <= size * _ROUNDING
    for column in np.flatnonzero(
        ~constant & (reach <= np.minimum(size * _SINGLE_ROUNDING, _MEANT))
    ):
        constant[column] = all(map(_is_single, ends[:, column]))
    return constant | _is_residue(least, most)


def _is_single(value: float) -> bool:
    """Whether it is a float32, as any of the usual ways of printing one gives it."""
    single = np.float32(value)
    texts = [str(single), *(f"{single:.{digits}g}" for digits in (7, 8, 9, 15, 16, 17))]
    return value in map(float, texts)


def _is_residue(least: Floats, most: Floats) -> Mask:
    """What is left of 0, as by 0.1 + 0.2 - 0.3: tiny, and with few bits, as no measurement is."""
    ends = np.array([least, most])
    bits = np.frexp(ends)[0] * 2**_RESIDUE_BITS
    return ((np.abs(ends) < _LARGEST_RESIDUE) & (np.abs(bits - np.rint(bits)) < 1e-9)).all(axis=0)


def default_gamma(
    points: Points,
    features: Ints,
    method: str,
    weights: Floats | None = None,
    only: Mask | bool = True,
    about_column_means: bool = True,
) -> float:
    """Return 1 / (the sum of the columns' variances), for the rows as `method` scales them.

    Unless `about_column_means`, the variances are taken about the mean of all the values, as in
    scikit-learn's "scale". The features are then counted from 1 (or 0) up to the last in use.
    """
    used = layout.nonzero_counts(points) > 0
    if not used.any():
        return 1.0
    width = float(features[used][-1]) + (features[used][0] == 0)
    shift: Floats | float = 0.0
    if method != "none":
        scaling = _in_full(points, method, only)
        origin = scaling.shift * scaling.is_far
        points = layout.stretched(layout.shifted(points, origin), scaling.factor)
        shift = (scaling.shift - origin) * scaling.factor
    with np.errstate(over="ignore", invalid="ignore"):  # the kernel refuses such rows by name
        means = layout.column_means(points, weights)
        within, means = layout.column_variances(points, means, weights).sum(), (means - shift)[used]
        grand_mean = means.sum() / width
        between = ((means - grand_mean) ** 2).sum() + (width - len(means)) * grand_mean**2
        total = within if about_column_means else within + between
    return float(np.clip(1 / total, 1e-30, 1e30)) if total > 0 else 1.0


def scales_differ(points: Points) -> bool:
    """Whether some column's values dwarf the range of another that many rows use."""
    if not points.shape[1]:
        return False
    least, most = layout.column_ranges(points)
    largest = np.maximum(-least, most).max()
    return bool(largest / _WIDELY > (most - least)[_are_common(points)].min(initial=np.inf))


def spreads_differ(points: Points) -> bool:
    """Whether one column's spread dwarfs that of most columns that many rows use."""
    points = points[layout.sample_of(points, np.arange(points.shape[0]))]
    with np.errstate(over="ignore", invalid="ignore"):  # the kernel refuses such rows by name
        spreads = np.sqrt(layout.column_variances(points, layout.column_means(points)))
    common = _are_common(points)
    if not common.any():
        return False
    return bool(spreads.max() > _WIDELY * np.quantile(spreads[common], 0.5, method="lower"))


def _are_common(points: Points) -> Mask:
    """The columns that vary, and that one row in twenty or more uses."""
    if not points.shape[1]:
        return np.zeros(0, bool)
    is_used = 20 * layout.nonzero_counts(points) >= points.shape[0]
    return is_used & ~_is_constant(*layout.column_ranges(points))
