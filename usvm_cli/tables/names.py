"""Finding a table's column by its name, however the user capitalises or punctuates it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache

from usvm_cli.errors import InputError, quote
from usvm_cli.features import MOST_COLUMNS
from usvm_cli.words import folded, listed

# Matches what separates the words of a name, such as the "_" in "unit_price" or " - " in "a - b".
_WORD_BREAK = re.compile(r"[ _-]+")

# A near name is looked for only in a table of up to so many columns, since the search is slow.
_MOST_SEARCHED_NAMES = 500


@lru_cache(2 * MOST_COLUMNS)
def name_key(name: str) -> str:
    """Return the form in which names are compared, so that "Unit_Price" equals "unit price"."""
    return _WORD_BREAK.sub(" ", folded(name))


def is_among(name: str, names: Iterable[str]) -> bool:
    """Return whether any of the names, as a user typed them, means this one."""
    return any(name_key(each) == name_key(name) for each in names)


def lookalikes(names: Iterable[str]) -> tuple[str, ...]:
    """Return the names that have the same `name_key` as another, such as "t" and "T"."""
    keys = {name: name_key(name) for name in names}
    counts = Counter(keys.values())
    return tuple(name for name, key in keys.items() if counts[key] > 1)


class Header:
    """The names of a table's columns. One without a name is called "column 1", and so on."""

    def __init__(self, names: Sequence[str], exact_names: Collection[str] = ()) -> None:
        """Any of the `exact_names` is found only as it stands."""
        self.is_unnamed = [not name.strip() for name in names]
        self.names = [
            name.strip() or f"column {number}" for number, name in enumerate(names, start=1)
        ]
        self._exact_names = exact_names
        self._indices_by_key: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            self._indices_by_key.setdefault(name_key(name), []).append(index)

    def find_all(self, name: str) -> list[int]:
        """Return the indices of the columns that have just that name, or else its `name_key`."""
        indices = self._indices_by_key.get(name_key(name), [])
        as_it_stands = [index for index in indices if self.names[index] == name]
        return as_it_stands if as_it_stands or name in self._exact_names else indices

    def find(self, name: str | None) -> int | None:
        """Return the index of the only column with that name, or None if there is none."""
        indices = [] if name is None else self.find_all(name)
        if len(indices) > 1:
            raise InputError(f"two columns are named {quote(name or '')}; rename or remove one.")
        return indices[0] if indices else None

    def require(self, name: str, error_opening: str) -> int:
        """Return the index of the column with that name, and refuse a table that lacks it.

        `error_opening` says what needs the column, as in "--label names" or "the model needs".
        """
        index = self.find(name)
        if index is None:
            raise InputError(f"{self.describe_absence(name, error_opening)}.")
        return index

    def describe_absence(self, name: str, error_opening: str) -> str:
        """Say that there is no column of that name, and what there is instead."""
        candidates = self.names if len(self.names) <= _MOST_SEARCHED_NAMES else []
        if nearest := get_close_matches(name, candidates, 1):
            hint = f"did you mean {quote(nearest[0])}?"
        else:
            hint = f"there are {listed(self.names)}"
        return f"{error_opening} the column {quote(name)}, which is not there ({hint})"
