"""Bending each column towards its ranks, which spreads its crowded values and draws in its tails.

A value x becomes x + lift(x). The lift is x's rank among the training rows, in units that give the
ranks the spread of the values. It is linear between quantiles and constant beyond them, so a far
value stays far. It is 0 at 0, so sparse rows keep their zeros.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats, Mask, distinct
from usvm_cli.data import points as layout
from usvm_cli.data.points import Points
from usvm_cli.data.rounding import is_constant

# The quantiles between which a lift is linear cut a column into so many pieces.
_PIECES = 32

# They are found from up to so many rows.
_SAMPLE_ROWS = 10_000


class Bend(NamedTuple):
    """One column's lift. The field names are keys in model files."""

    column: int
    knots: Floats  # ascending
    lifts: Floats  # one for each knot


def fit_bends(points: Points, only: Mask | bool) -> tuple[Bend, ...]:
    """Return a bend for each column in `only` that has three or more different quantiles."""
    sample = points[layout.spread_sample(np.arange(points.shape[0]), _SAMPLE_ROWS)]
    row_count = sample.shape[0]
    quantile_rows = np.linspace(0, row_count - 1, _PIECES + 1).round().astype(int)
    by_column = layout.as_sparse(sample).tocsc()
    bends = []
    for column in np.flatnonzero(only & (np.diff(by_column.indptr) > 1)).tolist():
        nonzeros = by_column.data[by_column.indptr[column] : by_column.indptr[column + 1]]
        values = np.sort(np.append(nonzeros, np.zeros(row_count - len(nonzeros))))
        knots = distinct(values[quantile_rows])
        if len(knots) < 3 or is_constant(knots[:1], knots[-1:]).all():
            continue
        ranks = (values.searchsorted(knots) + values.searchsorted(knots, side="right")) / 2
        span = knots[-1] - knots[0]  # Dividing by it keeps the squares from overflowing.
        lifts = ranks * (span * (values / span).std() / np.interp(values, knots, ranks).std())
        bends.append(Bend(column, knots, lifts - np.interp(0, knots, lifts)))
    return tuple(bends)


def bent(points: Points, bends: tuple[Bend, ...]) -> Points:
    """Return the points with each bend's lift added to its column."""
    return _changed(points, bends, lambda x, bend: x + np.interp(x, bend.knots, bend.lifts))


def unbent(points: Points, bends: tuple[Bend, ...]) -> Points:
    """Undo `bent`."""
    return _changed(
        points, bends, lambda x, bend: x - np.interp(x, bend.knots + bend.lifts, bend.lifts)
    )


def _changed(
    points: Points, bends: tuple[Bend, ...], change: Callable[[Floats, Bend], Floats]
) -> Points:
    if not bends:
        return points
    if isinstance(points, np.ndarray):
        points = points.astype(float)
        for bend in bends:
            points[:, bend.column] = change(points[:, bend.column], bend)
        return points
    by_column = points.tocsc()
    for bend in bends:
        entries = slice(*by_column.indptr[bend.column : bend.column + 2])
        by_column.data[entries] = change(by_column.data[entries], bend)
    return by_column.tocsr()
