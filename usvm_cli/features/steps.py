"""The steps that make a table's points ready for scaling.

Like a scikit-learn transformer, a step is fitted on the rows of one fit, and then applied to any.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, Mask, distinct, indices_in
from usvm_cli.data import Dataset
from usvm_cli.data import points as layout
from usvm_cli.features.kinds import ColumnUse, Date, Text
from usvm_cli.features.table import Table
from usvm_cli.kernels import kernel_of
from usvm_cli.runtime import parallel_map
from usvm_cli.settings import Settings

if TYPE_CHECKING:
    from usvm_cli.features.table_columns import TableColumns


class Step(ABC):
    @classmethod
    @abstractmethod
    def fit(cls, data: Dataset, settings: Settings) -> Step | None:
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
class TermWeighting(Step):
    """Turns the counts of a text's terms into TF-IDF, with each block of terms at unit length.

    A term that occurs c times, and in d of the n training rows, has the value
    (1 + log c) * (1 + log((1 + n) / (1 + d))). Terms that training never saw count towards the
    length too, so a text of unknown words gets weak scores, and is soon rejected.
    """

    table: Table
    trained: Ints  # the features that training has, of any column
    idf: Floats  # one for each of the `features_of` the table

    @staticmethod
    def features_of(table: Table) -> Ints:
        """Return the features of the table's text columns."""
        ranges = [
            np.arange(start, start + column.size)
            for column, start in table.placed_columns()
            if isinstance(column, Text)
        ]
        return np.concatenate([np.empty(0, np.int64), *ranges])

    @classmethod
    def fit(cls, data: Dataset, settings: Settings) -> TermWeighting | None:
        table = _table_of(data)
        features = cls.features_of(table)
        if not len(features):
            return None
        points = data.points_in_fit()
        row_counts = np.append(layout.nonzero_counts(points), 0)[
            indices_in(data.features, features)
        ]
        row_counts[np.isin(features, cls._block_starts(table))] = 0
        return cls(table, data.features, 1 + np.log((1 + points.shape[0]) / (1 + row_counts)))

    @staticmethod
    def _block_starts(table: Table) -> Ints:
        """Return the first feature of each block, which counts the terms that are not listed."""
        return np.array(
            [
                start + offset
                for column, start in table.placed_columns()
                if isinstance(column, Text)
                for offset in column.block_starts
            ]
        )

    def apply(self, data: Dataset) -> Dataset:
        block_starts = self._block_starts(self.table)
        weighted_starts = block_starts[indices_in(self.trained, block_starts) >= 0]
        if len(weighted_starts):
            data = self._with_unseen_as_others(data, weighted_starts)
        term_of = indices_in(self.features_of(self.table), data.features)
        idf = np.append(self.idf, 1.0)[term_of]
        counts_others = np.isin(data.features, block_starts)
        # The blocks are numbered from 1, and 0 is for the features of every other column.
        block_of = np.where(term_of < 0, 0, block_starts.searchsorted(data.features, side="right"))
        block_count = len(block_starts) + 1
        points = layout.as_sparse(data.points)

        def weighted(rows: slice) -> Floats:
            entries = layout.entries_of(points, rows)
            columns, values = points.indices[entries].astype(np.intp), points.data[entries].copy()
            blocks = block_of[columns]
            repeated = np.flatnonzero((values > 1) & (blocks > 0))
            # The terms that are not listed lie along separate axes, so their length is a root.
            values[repeated] = np.where(
                counts_others[columns[repeated]],
                np.sqrt(values[repeated]),
                1 + np.log(values[repeated]),
            )
            values *= idf[columns]
            lengths = np.diff(points.indptr[rows.start : rows.stop + 1])
            cells = blocks + np.repeat(block_count * np.arange(len(lengths)), lengths)
            with np.errstate(over="ignore"):  # Another column's numbers may be huge.
                norms = np.sqrt(np.bincount(cells, values**2))
            norms[::block_count] = 1
            return values / norms[cells]

        values = np.concatenate([np.empty(0), *parallel_map(weighted, layout.row_spans(points))])
        points = sparse.csr_array((values, points.indices, points.indptr), points.shape)
        return replace(data, points=layout.arranged(points))

    def _with_unseen_as_others(self, data: Dataset, weighted_starts: Ints) -> Dataset:
        """Count a listed term that no row of the fit has as a term that is not listed.

        This matters only in a block where the model has a weight for those, as it has if the
        universum brought new words. The rows that a fold holds out must then be read as new ones.
        """
        block_starts = self._block_starts(self.table)
        unseen = self.features_of(self.table)[self.idf == self.idf.max()]
        starts = block_starts[block_starts.searchsorted(unseen, side="right") - 1]
        features = distinct(np.append(data.features, weighted_starts))
        sources = indices_in(features, unseen)
        is_moved = (sources >= 0) & np.isin(starts, weighted_starts)
        column_of = np.arange(len(features))
        column_of[sources[is_moved]] = indices_in(features, starts[is_moved])

        points = layout.as_sparse(data.over(features))
        columns = column_of[points.indices]
        values = np.where(columns == points.indices, points.data, 1.0)
        points = layout.from_rows(values, columns, np.diff(points.indptr), len(features))
        points.sum_duplicates()
        return replace(data, points=points, features=features)

    @property
    def measured(self) -> dict[str, Floats]:
        return {"idf": self.idf}


@dataclass(frozen=True, eq=False)
class Filling(Step):
    """Puts a column's mean in place of each missing number, which is a 0 beside a marker."""

    table: Table
    features: Ints
    fills: Floats  # one for each of `features`, and 0 for any that is no number

    @classmethod
    def fit(cls, data: Dataset, settings: Settings) -> Filling:
        table = _table_of(data)
        means = layout.column_means(data.points, (data.labelled & data.in_fit) + 0.0)
        # The mean of a feature's marker is the fraction of the rows that lack the feature.
        missing = np.append(means, 0)[indices_in(data.features, data.features + table.width)]
        has_mean = (missing < 1 - 0.5 / len(data)) & table.are_numeric(data.features)
        fills = np.where(has_mean, means / np.where(has_mean, 1 - missing, 1), 0.0)
        return cls(table, data.features, fills)

    def apply(self, data: Dataset) -> Dataset:
        """Keep only the features that count."""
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
class Clamping(Step):
    """Keeps each date's elapsed time near that of the training rows, as new rows always leave it.

    Beyond that period an RBF kernel fades to 0, a polynomial explodes and a row counts as strange,
    so the time stops at its ends. A plain linear model follows its trend for one more such period.
    """

    features: Ints  # the `features_of` the table
    earliest: Floats
    latest: Floats

    @staticmethod
    def _dates_of(table: Table) -> list[tuple[Date, int]]:
        """Return each date and its first feature. One of format 2 has no span, and is left out."""
        placed = table.placed_columns()
        return [(each, start) for each, start in placed if isinstance(each, Date) and each.span]

    @classmethod
    def features_of(cls, table: Table) -> Ints:
        """Return the features of elapsed time."""
        return np.array([start for _, start in cls._dates_of(table)], np.int64)

    @classmethod
    def fit(cls, data: Dataset, settings: Settings) -> Clamping | None:
        table = _table_of(data)
        features = cls.features_of(table)
        if not len(features):
            return None
        days = layout.as_dense(data.over(features))[data.labelled & data.in_fit]
        earliest, latest = days.min(axis=0), days.max(axis=0)
        if kernel_of(settings).is_linear and table.novelty is None:
            period = latest - earliest
            return cls(features, earliest - period, latest + period)
        is_ignored = [column.ignores_elapsed for column, _ in cls._dates_of(table)]
        return cls(features, np.where(is_ignored, latest, earliest), latest)

    def apply(self, data: Dataset) -> Dataset:
        days = layout.as_dense(data.over(self.features))
        clamped = np.clip(days, self.earliest, self.latest)
        if np.array_equal(clamped, days):
            return data
        # Taking the old values out before the new go in leaves no rounding.
        others = layout.stretched(data.points, ~np.isin(data.features, self.features))
        dates = Dataset(clamped, self.features, data.labels).over(data.features)
        points = layout.as_sparse(others) + layout.as_sparse(dates)
        return replace(data, points=layout.arranged(points))

    @property
    def measured(self) -> dict[str, Floats]:
        return {"earliest": self.earliest, "latest": self.latest}

    def export(self, use: ColumnUse, features: Ints) -> ColumnUse:
        (index,) = indices_in(self.features, features[:1])
        return use if index < 0 else use._replace(limits=(self.earliest[index], self.latest[index]))


@dataclass(frozen=True, eq=False)
class HidingHeldOutCategories(Step):
    """Zeroes each feature that only held-out rows have, as it would be for new rows.

    Only a fold has this step, so no model file holds it.
    """

    is_seen: Mask

    @classmethod
    def fit(cls, data: Dataset, settings: Settings) -> HidingHeldOutCategories | None:
        if data.in_fit.all() or _table_of(data).novelty is not None:
            return None
        return cls(layout.column_means(abs(data.points), data.fit_weights) > 0)

    def apply(self, data: Dataset) -> Dataset:
        return replace(data, points=layout.stretched(data.points, self.is_seen))


def _table_of(data: Dataset) -> Table:
    return cast("TableColumns", data.columns).table
