"""Loops that compute, copy and sum tiles, which are rectangular parts of a kernel matrix."""

import math
from functools import cache

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.compiled.jit import jit, summing_jit
from usvm_cli.compiled.primitives import (
    LANE_BYTES,
    add_product,
    move_distance,
    power_of_two,
    store_lanes,
    subtract_distance,
    zero_lanes,
)

# A CSR matrix as its row starts, column indices and values, followed by one addend for each row,
# which is added to each of that row's products. The starts and the indices are unsigned, which
# spares Numba's checks for negative indices.
Rows = tuple[Ints, Ints, Floats, Floats]

# A CSC matrix as its column starts, row indices and values.
Columns = tuple[Ints, Ints, Floats]

# The first rows of a panel hold no feature. They are zeros (for the features that the panel's
# columns lack), ones (to multiply a left row's addend) and the addends of the columns.
RESERVED_ROWS = 3


@jit
def sparse_sums(
    left: Rows,
    rows: Ints,
    right: Rows,
    columns: Ints,
    scale: float,
    is_l1: bool,
    panel_offsets: Ints,
    panel: Floats,
    out: Floats,
) -> None:
    """Set out[i, j] to scale * <left[rows[i]], right[columns[j]]> plus the two rows' addends.

    With `is_l1`, set it to -scale * |x - z|_1 instead. That is the addend of z, which is the value
    for x = 0, corrected at each nonzero of x.

    A few dozen columns at a time are spread into the flat scratch array `panel`. It has one SIMD
    lane for each column and one row for each feature that they use, so that one nonzero of a left
    row multiplies a whole row of the panel. `panel_offsets` maps a feature to the start of its
    row, and is all zeros before and after the call. `out` is flat, and must have LANE_BYTES to
    spare at its end.
    """
    left_starts, left_features, left_values, left_addends = left
    right_starts, right_features, right_values, right_addends = right
    lanes = LANE_BYTES // out.itemsize
    width = len(columns)
    for lane in range(lanes):
        panel[lane] = 0
        panel[lanes + lane] = 1
    # The last panel goes first, because its unused lanes spill into the next row of `out`. The
    # other panels then overwrite what was spilt.
    for first in range((width - 1) // lanes * lanes, -1, -lanes):
        used_lanes = min(lanes, width - first)
        next_offset = RESERVED_ROWS * lanes
        for lane in range(used_lanes):
            column = columns[first + lane]
            panel[2 * lanes + lane] = right_addends[column]
            for entry in range(right_starts[column], right_starts[column + 1]):
                feature = right_features[entry]
                if panel_offsets[feature] == 0:
                    panel_offsets[feature] = next_offset
                    store_lanes(panel, next_offset, zero_lanes(panel))
                    next_offset += lanes
                panel[panel_offsets[feature] + np.uint32(lane)] = scale * right_values[entry]
        for i in range(len(rows)):
            row = rows[i]
            total = zero_lanes(panel)
            if is_l1:
                for entry in range(left_starts[row], left_starts[row + 1]):
                    offset = panel_offsets[left_features[entry]]
                    total = move_distance(total, scale * left_values[entry], panel, offset)
            else:
                for entry in range(left_starts[row], left_starts[row + 1]):
                    offset = panel_offsets[left_features[entry]]
                    total = add_product(total, left_values[entry], panel, offset)
                total = add_product(total, left_addends[row], panel, lanes)
            store_lanes(out, i * width + first, add_product(total, 1, panel, 2 * lanes))
        for lane in range(used_lanes):
            column = columns[first + lane]
            for entry in range(right_starts[column], right_starts[column + 1]):
                panel_offsets[right_features[entry]] = 0


@jit
def negative_distances(
    left: Floats, rows: Ints, right: Floats, columns: Ints, panel: Floats, out: Floats
) -> None:
    """Set out[i, j] to -|left[rows[i]] - right[columns[j]]|_1, for dense points.

    `panel` and `out` are as in `sparse_sums`, except that the panel has a row for every feature.
    """
    lanes = LANE_BYTES // out.itemsize
    width, feature_count = len(columns), left.shape[1]
    for first in range((width - 1) // lanes * lanes, -1, -lanes):
        for lane in range(lanes):
            point = right[columns[min(first + lane, width - 1)]]
            for feature in range(feature_count):
                panel[feature * lanes + lane] = point[feature]
        for i in range(len(rows)):
            point = left[rows[i]]
            total = zero_lanes(panel)
            for feature in range(feature_count):
                total = subtract_distance(total, point[feature], panel, feature * lanes)
            store_lanes(out, i * width + first, total)


@summing_jit
def squared_slopes(
    influences: Floats,
    totals: Floats,
    vectors: Columns,
    probes: Columns,
    is_l1: bool,
    first: int,
    out: Floats,
) -> None:
    """Set out[j - first] to the sum over the probes of (df/dx_j)^2, up to a constant factor.

    influences[v, i] is vector v's coefficient times its kernel value with probe i. The slope is
    then the sum over v of that influence times x_j - z_j, or with `is_l1` times its sign. The sum
    starts as if every z_j were 0, and is corrected at each nonzero. `totals` has the sum of each
    probe's influences.
    """
    vector_starts, vector_rows, vector_values = vectors
    probe_starts, probe_rows, probe_values = probes
    x, at_zero, slopes = np.empty_like(totals), np.empty_like(totals), np.empty_like(totals)
    for feature in range(first, first + len(out)):
        x[:] = 0
        for entry in range(probe_starts[feature], probe_starts[feature + 1]):
            x[probe_rows[entry]] = probe_values[entry]
        for i in range(len(x)):
            at_zero[i] = np.sign(x[i]) if is_l1 else x[i]
            slopes[i] = at_zero[i] * totals[i]
        for entry in range(vector_starts[feature], vector_starts[feature + 1]):
            influence, z = influences[vector_rows[entry]], vector_values[entry]
            if is_l1:
                for i in range(len(x)):
                    sign = np.float32(x[i] > z) - np.float32(x[i] < z)
                    slopes[i] += influence[i] * (sign - at_zero[i])
            else:
                for i in range(len(x)):
                    slopes[i] -= influence[i] * z
        total = 0.0
        for i in range(len(x)):
            total += np.float64(slopes[i]) ** 2
        out[feature - first] = total


def exponentiate(values: Floats) -> None:
    """Replace each value, which must be at most 0, with its exponential.

    Without AVX-512, NumPy's `exp` takes four times as long.
    """
    _exponentiate(values, *_series(values.dtype))


@cache
def _series(dtype: np.dtype) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Return the arguments `taylor` and `limits` of `_exponentiate`, in the precision `dtype`."""
    float_type = dtype.type
    # The floor on the base-2 exponent keeps later products from being subnormal, which is slow.
    degree, floor = (7, -90) if float_type is np.float32 else (12, -500)
    taylor = [math.log(2) ** k / math.factorial(k) for k in range(degree, -1, -1)]
    limits = float_type(math.log2(math.e)), float_type(floor), float_type(0)
    return tuple(map(float_type, taylor)), limits


@jit
def _exponentiate(values: Floats, taylor: tuple[float, ...], limits: tuple[float, ...]) -> None:
    """Compute exp in place, as 2 ** integer times a polynomial for 2 ** remainder.

    `taylor` holds the Taylor coefficients of 2 ** x, highest degree first. `limits` holds log2(e)
    and the floor and the ceiling to which the base-2 exponent is clipped.
    """
    to_base_two, floor, ceiling = limits
    for i in range(len(values)):
        exponent = values[i] * to_base_two
        exponent = exponent if exponent > floor else floor
        exponent = exponent if exponent < ceiling else ceiling
        nearest_integer = np.rint(exponent)
        power = taylor[0]
        for k in range(1, len(taylor)):
            power = power * (exponent - nearest_integer) + taylor[k]
        values[i] = power * power_of_two(nearest_integer)


@summing_jit
def add_dots(tile: Floats, weights: Floats, out: Floats) -> None:
    """Add tile @ weights to `out`, summing in float64."""
    for i in range(len(out)):
        total = 0.0
        for j in range(len(weights)):
            total += tile[i, j] * weights[j]
        out[i] += total


@jit
def add_rows(table: Floats, rows: Ints, weights: Floats, first: int, out: Floats) -> None:
    """Add weights @ table[rows, first : first + len(out)] to `out`, summing in float64."""
    unrolled_end = len(rows) // 4 * 4
    # Take four rows at a time, to pass over `out` less often.
    for i in range(0, unrolled_end, 4):
        row0, row1 = table[rows[i]][first:], table[rows[i + 1]][first:]
        row2, row3 = table[rows[i + 2]][first:], table[rows[i + 3]][first:]
        w0, w1, w2, w3 = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for j in range(len(out)):
            out[j] += w0 * row0[j] + w1 * row1[j] + w2 * row2[j] + w3 * row3[j]
    for i in range(unrolled_end, len(rows)):
        row0, w0 = table[rows[i]][first:], weights[i]
        for j in range(len(out)):
            out[j] += w0 * row0[j]


@jit
def gather(table: Floats, rows: Ints, columns: Ints, targets: Ints, out: Floats) -> None:
    """Set out[targets] to table[rows][:, columns], without a temporary array."""
    for i in range(len(rows)):
        source, target = table[rows[i]], out[targets[i]]
        for j in range(len(columns)):
            target[j] = source[np.uint64(columns[j])]


@jit
def transpose_into(table: Floats, first: int, tile: Floats) -> None:
    """Set table[:, first : first + len(tile)] to tile.T, five times as fast as NumPy does."""
    unsigned, height, width = np.uint64, len(tile), tile.shape[1]
    unrolled_end = width // 8 * 8
    # Write eight rows at a time, since that is how many streams of writes the CPU can follow.
    for j in range(0, unrolled_end, 8):
        for i in range(height):
            for k in range(8):
                table[unsigned(j + k), unsigned(first + i)] = tile[i, unsigned(j + k)]
    for j in range(unrolled_end, width):
        for i in range(height):
            table[j, first + i] = tile[i, j]


@jit
def complete_block(
    block: Floats, known: Ints, new: Ints, corner: Floats, first: int, stop: int
) -> None:
    """Fill the rows new[first:stop] of a symmetric block whose `known` rows are complete.

    `corner` holds the values that symmetry cannot supply, which are block[new][:, new].
    """
    # Work in strips of 16 rows, which stay in the CPU's first-level cache.
    for start in range(0, len(known), 16):
        for i in new[first:stop]:
            for j in known[start : start + 16]:
                block[i, j] = block[j, i]
    for i in range(first, stop):
        for j in range(len(new)):
            block[new[i], new[j]] = corner[i, j]
