"""The columns of a table that a model uses, and the feature indices that they take."""

from typing import Annotated

import msgspec
import numpy as np

from usvm_cli.arrays import Ints, Mask
from usvm_cli.features.column_kinds import Column

# The limit on the number of columns in a CSV file.
MOST_COLUMNS = 20_000


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """How a table's columns become features. It holds no rows.

    Each of the `columns` takes one or more consecutive features, such as one for each category.
    They are numbered from 1 to `width`. `label` and `id` name the columns that have those roles.

    Feature f has a marker, feature f + `width`, which is 1 where the number for f is missing.

    Only a model that flags strange rows has a `novelty`, which is a distance. Such a model keeps
    the features that training never saw, where others drop them. A column is `closed` if training
    seems to have seen all its normal categories, and a new one there moves a row `novelty` away.
    """

    columns: tuple[Column, ...]
    label: str | None = None
    id: str | None = None
    novelty: Annotated[float, msgspec.Meta(gt=0, le=1e60)] | None = None

    @property
    def starts(self) -> Ints:
        """Each column's first feature, and then the index past the last."""
        return np.cumsum([1, *(column.size for column in self.columns)])

    @property
    def width(self) -> int:
        return int(self.starts[-1]) - 1

    def are_numeric(self, features: Ints) -> Mask:
        """Return which of the features are amounts, rather than categories or markers."""
        by_column = np.array([*(column.is_numeric for column in self.columns), False])
        return by_column[self.starts.searchsorted(features, side="right") - 1]

    def titles(self, features: Ints) -> list[str]:
        """Return a name for each of the features, such as "colour = red" or "age is missing"."""
        starts, width = self.starts, self.width
        titles = []
        for feature in features.tolist():
            is_marker = feature > width
            if is_marker:
                feature -= width
            column = starts.searchsorted(feature, side="right") - 1
            title = self.columns[column].title(feature - starts[column])
            titles.append(f"{title} is missing" if is_marker else title)
        return titles
