"""Finding a table's column by its name, however the user capitalises or punctuates it."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from usvm_cli.errors import InputError, quote
from usvm_cli.words import folded, listed

# Matches what separates the words of a name, such as the "_" in "unit_price" or " - " in "a - b".
_WORD_BREAK = re.compile(r"[ _-]+")


def name_key(name: str) -> str:
    """Return the form in which names are compared, so that "Unit_Price" equals "unit price"."""
    return _WORD_BREAK.sub(" ", folded(name))


class Header:
    """The names of a table's columns. One without a name is called "column 1", and so on."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = [
            name.strip() or f"column {number}" for number, name in enumerate(names, start=1)
        ]
        self._indices_by_key: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            self._indices_by_key.setdefault(name_key(name), []).append(index)

    def find(self, name: str | None) -> int | None:
        """Return the index of the column with that name, or None if there is none.

        If several columns have the same `name_key`, exactly one must match the name as it stands.
        """
        if name is None:
            return None
        indices = self._indices_by_key.get(name_key(name), [])
        if len(indices) > 1:
            indices = [index for index in indices if self.names[index] == name]
            if len(indices) != 1:
                raise InputError(f"two columns are named {quote(name)}; rename or remove one.")
        return indices[0] if indices else None

    def require(self, name: str, error_opening: str) -> int:
        """Return the index of the column with that name, and refuse a table that lacks it.

        `error_opening` says what needs the column, as in "--label names" or "the model needs".
        """
        index = self.find(name)
        if index is not None:
            return index
        if nearest := get_close_matches(name, self.names, 1):
            hint = f"did you mean {quote(nearest[0])}?"
        else:
            hint = f"there are {listed(self.names)}."
        raise InputError(f"{error_opening} the column {quote(name)}, which is not there; {hint}")
