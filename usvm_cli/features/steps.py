"""The steps that make a table's points ready for scaling.

Like a scikit-learn transformer, a step is fitted on the rows of one fit, and then applied to any.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask, indices_in
from usvm_cli.data import Dataset
from usvm_cli.data import points as layout
from usvm_cli.features.column_kinds import ColumnUse
from usvm_cli.features.table import Table

if TYPE_CHECKING:
    from usvm_cli.features.table_columns import TableColumns


class Step(ABC):
    @classmethod
    @abstractmethod
    def fit(cls, data: Dataset) -> Step | None:
        """Measure the rows that are in the fit. Return None if there is nothing to do."""

    @abstractmethod
    def apply(self, data: Dataset) -> Dataset:
        """Return any rows as the step leaves them."""

    @property
    def measured(self) -> dict[str, Floats]:
        """What a model file keeps of the step, and `dual-check` measures again, by field."""
        return {}

    def export(self, use: ColumnUse, features: Ints) -> ColumnUse:
        """Add what an ONNX graph must do for this step to the column of those features."""
        return use


@dataclass(frozen=True, eq=False)
class Filling(Step):
    """Puts a column's mean in place of each missing number, which is a 0 beside a marker."""

    table: Table
    features: Ints
    fills: Floats  # one for each of `features`, and 0 for any that is no number

    @classmethod
    def fit(cls, data: Dataset) -> Filling:
        table = _table_of(data)
        means = layout.column_means(data.points, (data.labelled & data.in_fit) + 0.0)
        # The mean of a feature's marker is the fraction of the rows that lack the feature.
        missing = np.append(means, 0)[indices_in(data.features, data.features + table.width)]
        has_mean = (missing < 1 - 0.5 / len(data)) & table.are_numeric(data.features)
        fills = np.where(has_mean, means / np.where(has_mean, 1 - missing, 1), 0.0)
        return cls(table, data.features, fills)

    def apply(self, data: Dataset) -> Dataset:
        """Keep only the features that count. Filling twice changes nothing."""
        features, fills = self.features, self.fills
        if self.table.novelty is not None:
            features = np.union1d(features, data.features)
            fills = self._fills_of(features)
        points, markers = data.over(features), features + self.table.width
        if np.isin(markers, data.features).any():
            missing = layout.as_sparse(data.over(markers))
            points = points - missing.multiply(points) + layout.stretched(missing, fills)
            points = layout.arranged(points)
        return replace(data, points=points, features=features)

    @property
    def measured(self) -> dict[str, Floats]:
        return {"fills": self.fills}

    def export(self, use: ColumnUse, features: Ints) -> ColumnUse:
        return use._replace(fills=self._fills_of(features))

    def _fills_of(self, features: Ints) -> Floats:
        return np.append(self.fills, 0.0)[indices_in(self.features, features)]


@dataclass(frozen=True, eq=False)
class HidingHeldOutCategories(Step):
    """Zeroes each feature that only held-out rows have, as it would be for new rows.

    Only a fold has this step, so no model file holds it.
    """

    is_seen: Mask

    @classmethod
    def fit(cls, data: Dataset) -> HidingHeldOutCategories | None:
        if data.in_fit.all() or _table_of(data).novelty is not None:
            return None
        return cls(layout.column_means(abs(data.points), data.fit_weights) > 0)

    def apply(self, data: Dataset) -> Dataset:
        return replace(data, points=layout.stretched(data.points, self.is_seen))


def _table_of(data: Dataset) -> Table:
    return cast("TableColumns", data.columns).table
