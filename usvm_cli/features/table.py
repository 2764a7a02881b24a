"""The columns of a table that a model uses, and the feature indices that they take."""

from typing import Annotated

import msgspec
import numpy as np

from usvm_cli.arrays import Ints, Mask
from usvm_cli.features.column_kinds import Column

# The limit on the number of columns in a CSV file.
MOST_COLUMNS = 20_000


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The features of the `columns` are numbered on from 1, and there are `width` in all.

    Feature f has a marker, feature f + `width`, which is 1 where the number for f is missing.

    A model that flags strange rows has a `novelty`. For such a model, features that training never
    saw count too, and a new category in a closed column puts a row that far away.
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
