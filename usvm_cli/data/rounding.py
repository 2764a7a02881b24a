"""Recognising the columns whose values differ only by rounding."""

import numpy as np

from usvm_cli.arrays import Floats, Mask

# The relative error of 128 steps of float64, as a long sum or 15 printed digits leave.
_FLOAT64_ROUNDING = 2.0**-45

# The relative error of two steps of float32.
_FLOAT32_ROUNDING = 2.0**-22

# Half of a difference that people write on purpose. A wider half range is never put down to
# float32, however large the values are.
_MAX_FLOAT32_HALF_RANGE = 0.005

# The numbers of significant digits with which a float32 is commonly printed.
_PRINTED_DIGITS = (7, 8, 9, 15, 16, 17)

# What rounding leaves of 0 is smaller than this.
_MAX_RESIDUE = 1e-6

# What rounding leaves of 0 has no more than this many significant bits.
_RESIDUE_BITS = 10

# A residue's significand may be this far from a whole number of its last bit.
_RESIDUE_TOLERANCE = 1e-9


def is_constant(least: Floats, most: Floats) -> Mask:
    """Return which columns, given their ranges, are constant but for float64 or float32 error."""
    ends = np.array([least, most])
    magnitude = np.abs(ends).max(axis=0)
    half_range = most / 2 - least / 2
    constant = half_range <= magnitude * _FLOAT64_ROUNDING
    float32_error = np.minimum(magnitude * _FLOAT32_ROUNDING, _MAX_FLOAT32_HALF_RANGE)
    for column in np.flatnonzero(~constant & (half_range <= float32_error)):
        constant[column] = all(_is_float32(end) for end in ends[:, column])
    return constant | is_residue(least, most)


def _is_float32(value: float) -> bool:
    """Return whether `value` is a float32, as any of the usual ways of printing one gives it."""
    single = np.float32(value)
    texts = [str(single), *(f"{single:.{digits}g}" for digits in _PRINTED_DIGITS)]
    return any(float(text) == value for text in texts)


def is_residue(least: Floats, most: Floats) -> Mask:
    """Return which columns, given their ranges, hold only what rounding has left of 0.

    Such a value, like 0.1 + 0.2 - 0.3, is tiny and has few significant bits. No measurement is so.
    """
    ends = np.array([least, most])
    significands = np.frexp(ends)[0] * 2**_RESIDUE_BITS
    has_few_bits = np.abs(significands - np.rint(significands)) < _RESIDUE_TOLERANCE
    return ((np.abs(ends) < _MAX_RESIDUE) & has_few_bits).all(axis=0)
