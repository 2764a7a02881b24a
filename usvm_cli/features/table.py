"""The columns of a table that a model uses, and the feature indices that they take."""

from collections.abc import Iterator
from typing import Annotated, Literal

import msgspec
import numpy as np

from usvm_cli.arrays import Ints, Mask
from usvm_cli.features.kinds import Column

# The limit on the number of columns in a table.
MOST_COLUMNS = 20_000


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """How a table's columns become features. It holds no rows.

    Each of the `columns` takes one or more consecutive features, such as one for each category.
    They are numbered from 1 to `width`. `label` and `id` name the columns that have those roles.

    Feature f has a marker, feature f + `width`, which is 1 where the number for f is missing.

    Only a model that flags strange rows has a `novelty`, which is a distance. Such a model keeps
    the features that training never saw, where others drop them. A column is `closed` if training
    seems to have seen all its normal categories, and a new one there moves a row `novelty` away.

    The other fields keep what training decided about its file. `decimal` is its decimal mark.
    `headerless_width` is its number of columns, if it had no header. `lookalike_names` are its
    names that differ from another only in letter case or punctuation, and so must match exactly.
    `rows_of_totals` were left out. They count from 0, without empty rows or repeats of the header.

    `exact_label` says that the labels were taken as written. `label_spellings` has any that are
    numbers written in another way than usual, such as "1.0". With `boolean_label`, their column
    had Parquet's boolean type. With `label_allows_missing`, one that is no number is missing.
    """

    columns: tuple[Column, ...]
    label: str | None = None
    id: str | None = None
    novelty: Annotated[float, msgspec.Meta(gt=0, le=1e60)] | None = None
    decimal: Literal[".", ","] | None = None
    headerless_width: Annotated[int, msgspec.Meta(ge=1, le=MOST_COLUMNS)] | None = None
    lookalike_names: tuple[str, ...] = ()
    rows_of_totals: tuple[Annotated[int, msgspec.Meta(ge=0, le=2**40)], ...] = ()
    exact_label: bool = False
    label_spellings: tuple[str, ...] = ()
    boolean_label: bool = False
    label_allows_missing: bool = False

    @property
    def starts(self) -> Ints:
        """Each column's first feature, and then the index past the last."""
        return np.cumsum([1, *(column.size for column in self.columns)])

    @property
    def width(self) -> int:
        return int(self.starts[-1]) - 1

    def placed_columns(self) -> Iterator[tuple[Column, int]]:
        """Yield each column with the index of its first feature."""
        return zip(self.columns, self.starts.tolist(), strict=False)

    def are_numeric(self, features: Ints) -> Mask:
        """Return which of the features are amounts, rather than categories, terms or markers."""
        starts = self.starts
        stops = starts + np.array([*(column.amount_count for column in self.columns), 0])
        return features < stops[starts.searchsorted(features, side="right") - 1]

    def are_legible(self, features: Ints) -> Mask:
        """Return which of the ascending features mean something to a reader."""
        is_legible = np.ones(len(features), bool)
        for column, start in self.placed_columns():
            own = slice(*features.searchsorted([start, start + column.size]))
            is_legible[own] = column.is_legible(features[own] - start)
        return is_legible

    def titles(self, features: Ints) -> list[str]:
        """Return a name for each of the features, such as "colour = red" or "age is missing"."""
        starts, width = self.starts, self.width
        titles = []
        for feature in features.tolist():
            is_marker = feature > width
            if is_marker:
                feature -= width
            column = starts.searchsorted(feature, side="right") - 1
            kind, offset = self.columns[column], feature - starts[column]
            titles.append(kind.marker_title(offset) if is_marker else kind.title(offset))
        return titles
