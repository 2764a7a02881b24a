"""Finding a column by its name."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from usvm_cli.errors import InputError, quote
from usvm_cli.words import folded, listed


def key(name: str) -> str:
    return re.sub(r"[ _-]+", " ", folded(name))


class Header:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = [
            name.strip() or f"column {place}" for place, name in enumerate(names, start=1)
        ]
        self._places: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            self._places.setdefault(key(name), []).append(place)

    def find(self, name: str | None) -> int | None:
        """In any letter case, unless only the case tells two apart."""
        places = [] if name is None else self._places.get(key(name), [])
        if len(places) > 1 and len(places := [i for i in places if self.names[i] == name]) != 1:
            raise InputError(f"two columns are named {quote(name or '')}; rename or remove one.")
        return places[0] if places else None

    def require(self, name: str, asker: str) -> int:
        if (place := self.find(name)) is None:
            near = get_close_matches(name, self.names, 1)
            hint = f"did you mean {quote(near[0])}?" if near else f"there are {listed(self.names)}."
            raise InputError(f"{asker} the column {quote(name)}, which is not there; {hint}")
        return place
