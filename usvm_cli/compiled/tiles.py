"""Loops over one tile of a kernel matrix."""

import math
from functools import cache

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.compiled.jit import jit, summing_jit
from usvm_cli.compiled.primitives import (
    LANE_BYTES,
    add_product,
    power_of_two,
    store_lanes,
    zero_lanes,
)

# Row starts, column indices (both unsigned, which spares the checks for negative indices),
# values, and one number a row to add to each of its products.
Rows = tuple[Ints, Ints, Floats, Floats]

RESERVED_LINES = 3  # of a panel: zeros for absent features, ones, and the columns' own numbers


@jit
def sparse_products(
    left: Rows,
    rows: Ints,
    right: Rows,
    columns: Ints,
    scale: float,
    line_of: Ints,
    panel: Floats,
    out: Floats,
) -> None:
    """out[i, j] = scale * <left[rows[i]], right[columns[j]]> + the numbers of the two rows.

    A few dozen columns at a time are spread into `panel`, one line for each feature that they
    use, so that one nonzero of a left row multiplies a whole line. `line_of` is all zeros before
    and after. `out` is flat and has LANE_BYTES to spare.
    """
    left_starts, left_features, left_values, left_numbers = left
    right_starts, right_features, right_values, right_numbers = right
    lanes = LANE_BYTES // out.itemsize
    width = len(columns)
    for lane in range(lanes):
        panel[lane] = 0
        panel[lanes + lane] = 1
    # Last panel first: its unused lanes spill into the next row, which the others then overwrite.
    for first in range((width - 1) // lanes * lanes, -1, -lanes):
        used = min(lanes, width - first)
        free = RESERVED_LINES * lanes
        for lane in range(used):
            column = columns[first + lane]
            panel[2 * lanes + lane] = right_numbers[column]
            for entry in range(right_starts[column], right_starts[column + 1]):
                feature = right_features[entry]
                if line_of[feature] == 0:
                    line_of[feature] = free
                    store_lanes(panel, free, zero_lanes(panel))
                    free += lanes
                panel[line_of[feature] + np.uint32(lane)] = scale * right_values[entry]
        for i in range(len(rows)):
            row = rows[i]
            total = zero_lanes(panel)
            for entry in range(left_starts[row], left_starts[row + 1]):
                total = add_product(total, left_values[entry], panel, line_of[left_features[entry]])
            total = add_product(total, left_numbers[row], panel, lanes)
            store_lanes(out, i * width + first, add_product(total, 1, panel, 2 * lanes))
        for lane in range(used):
            column = columns[first + lane]
            for entry in range(right_starts[column], right_starts[column + 1]):
                line_of[right_features[entry]] = 0


def exponentiate(values: Floats) -> None:
    """exp in place, for arguments up to 0. Without AVX-512, NumPy's takes four times as long."""
    _exponentiate(values, *_series(values.dtype))


@cache
def _series(dtype: np.dtype) -> tuple[tuple[float, ...], tuple[float, ...]]:
    # The floor keeps later products of the result from being subnormal, which is slow.
    kind = dtype.type
    degree, floor = (7, -90) if kind is np.float32 else (12, -500)
    taylor = [math.log(2) ** k / math.factorial(k) for k in range(degree, -1, -1)]
    return tuple(map(kind, taylor)), (kind(math.log2(math.e)), kind(floor), kind(0))


@jit
def _exponentiate(values: Floats, taylor: tuple[float, ...], limits: tuple[float, ...]) -> None:
    to_base_two, floor, ceiling = limits
    for i in range(len(values)):
        exponent = values[i] * to_base_two
        exponent = exponent if exponent > floor else floor
        exponent = exponent if exponent < ceiling else ceiling
        whole = np.rint(exponent)
        power = taylor[0]
        for k in range(1, len(taylor)):
            power = power * (exponent - whole) + taylor[k]
        values[i] = power * power_of_two(whole)


@summing_jit
def add_dots(tile: Floats, weights: Floats, out: Floats) -> None:
    """out += tile @ weights, summed in float64."""
    for i in range(len(out)):
        total = 0.0
        for j in range(len(weights)):
            total += tile[i, j] * weights[j]
        out[i] += total


@jit
def add_rows(table: Floats, rows: Ints, weights: Floats, first: int, out: Floats) -> None:
    """out += weights @ table[rows, first : first + len(out)], summed in float64."""
    whole = len(rows) // 4 * 4
    for i in range(0, whole, 4):  # four at a time, to pass over `out` less often
        a, b = table[rows[i]][first:], table[rows[i + 1]][first:]
        c, d = table[rows[i + 2]][first:], table[rows[i + 3]][first:]
        p, q, r, s = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for j in range(len(out)):
            out[j] += p * a[j] + q * b[j] + r * c[j] + s * d[j]
    for i in range(whole, len(rows)):
        a, p = table[rows[i]][first:], weights[i]
        for j in range(len(out)):
            out[j] += p * a[j]


@jit
def gather(table: Floats, rows: Ints, columns: Ints, targets: Ints, out: Floats) -> None:
    """out[targets] = table[rows][:, columns]"""
    for i in range(len(rows)):
        source, target = table[rows[i]], out[targets[i]]
        for j in range(len(columns)):
            target[j] = source[np.uint64(columns[j])]


@jit
def transpose_into(table: Floats, first: int, tile: Floats) -> None:
    """table[:, first : first + len(tile)] = tile.T, five times as fast as NumPy."""
    index, height, width = np.uint64, len(tile), tile.shape[1]
    whole = width // 8 * 8
    for j in range(0, whole, 8):  # eight streams of writes are what the CPU can follow
        for i in range(height):
            for k in range(8):
                table[index(j + k), index(first + i)] = tile[i, index(j + k)]
    for j in range(whole, width):
        for i in range(height):
            table[j, first + i] = tile[i, j]


@jit
def complete_block(block: Floats, known: Ints, new: Ints, corner: Floats) -> None:
    """Fill the `new` rows of a symmetric block from its `known` rows and block[new][:, new]."""
    for start in range(0, len(known), 16):  # in strips that stay in the first cache
        for i in new:
            for j in known[start : start + 16]:
                block[i, j] = block[j, i]
    for i in range(len(new)):
        for j in range(len(new)):
            block[new[i], new[j]] = corner[i, j]
