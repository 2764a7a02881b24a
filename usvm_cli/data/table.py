"""How the columns of a user's table become features."""

import re
import unicodedata
from typing import Annotated, Literal

import msgspec
import numpy as np

from usvm_cli.arrays import Ints, Mask

MOST_COLUMNS, MOST_CATEGORIES = 20_000, 100_000  # in a table; in one of its columns
GAP_WORDS = ("", "na", "n/a", "nan", "null", "?", "#n/a", "<na>", "nat")  # once folded
_WHOLE = re.compile(r"([+-]?\d+)[.,]0{0,2}")  # three zeros may be thousands


def folded(word: str) -> str:
    """The same for words that differ only as typing and saving make them differ."""
    word = " ".join(unicodedata.normalize("NFKC", word).casefold().split())
    return whole[1] if (whole := _WHOLE.fullmatch(word)) else word.rstrip(".") or word


class Column(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A number, or a date as days from 1970, is one feature. A list is `length` of them.

    A category has a feature for each of `categories`, which is 1 in its rows. "" stands for a gap.
    """

    name: str
    kind: Literal["number", "date", "category", "list"]
    categories: tuple[str, ...] = ()
    length: Annotated[int, msgspec.Meta(ge=1, le=2**20)] = 1
    closed: bool = False  # whether training saw, by all signs, every category that is normal

    @property
    def size(self) -> int:
        return len(self.categories) if self.kind == "category" else self.length

    @property
    def description(self) -> str:
        return {
            "number": "a number",
            "date": "a date, as a number of days",
            "list": f"{self.length:,} numbers",
            "category": f"{len(self.categories) - ('' in self.categories):,} categories",
        }[self.kind]

    def title(self, place: int) -> str:
        if self.kind == "category":
            return f"{self.name} = {self.categories[place] or '(gap)'}"
        return f"{self.name}[{place}]" if self.kind == "list" else self.name


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The columns' features are numbered through from 1.

    Where the number of feature f is missing, it is filled in, and feature f + `width` is 1.

    A model that flags strange rows has a `novelty`, and for it features that training never saw
    count too. An unseen category then sets the marker of its column's first feature.
    """

    columns: tuple[Column, ...]
    label: str | None = None
    id: str | None = None
    novelty: Annotated[float, msgspec.Meta(gt=0, le=1e60)] | None = None

    @property
    def starts(self) -> Ints:
        """Each column's first feature, and one past the last."""
        return np.cumsum([1, *(column.size for column in self.columns)])

    @property
    def width(self) -> int:
        return int(self.starts[-1]) - 1

    def unseen_value(self, column: Column) -> float:
        """How far a category that training never saw lies from having no category at all."""
        if self.novelty is None:
            return 0.0
        return self.novelty if column.closed else 1.0

    def are_numeric(self, features: Ints) -> Mask:
        kinds = np.array([*(column.kind != "category" for column in self.columns), False])
        return kinds[self.starts.searchsorted(features, side="right") - 1]

    def titles(self, features: Ints) -> list[str]:
        starts, width, titles = self.starts, self.width, []
        for feature in features.tolist():
            own = feature - width * (feature > width)
            place = starts.searchsorted(own, side="right") - 1
            title = self.columns[place].title(own - starts[place])
            titles.append(title if own == feature else f"{title} is missing")
        return titles
