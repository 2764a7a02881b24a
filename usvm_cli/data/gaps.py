"""Filling in a table's missing numbers, which its rows hold as zeros beside a marker."""

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask, places_in
from usvm_cli.data import points as layout
from usvm_cli.data.dataset import Dataset
from usvm_cli.data.points import Points
from usvm_cli.data.table import Table


def fit_fills(data: Dataset, table: Table, rows: Mask) -> Floats:
    """For each feature, its mean where `rows` have it; 0 if it is no number."""
    share = layout.column_means(data.points, rows + 0.0)
    missing = np.append(share, 0)[places_in(data.features, data.features + table.width)]
    present = (missing < 1 - 0.5 / len(data)) & table.are_numeric(data.features)
    return np.where(present, share / np.where(present, 1 - missing, 1), 0.0)


def filled(data: Dataset, table: Table, features: Ints, fills: Floats) -> Points:
    """The points over `features`, which are all that count. Filling twice changes nothing."""
    points, markers = data.over(features), features + table.width
    if not np.isin(markers, data.features).any():
        return points
    gaps = layout.as_sparse(data.over(markers))
    return layout.arranged(points - gaps.multiply(points) + layout.stretched(gaps, fills))
