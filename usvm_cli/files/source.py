"""A file of rows, and what the user has said of it."""

from typing import NamedTuple


class Source(NamedTuple):
    path: str
    label: str | None = None  # the file of a matrix's labels
    index_shift: int | None = None

    @property
    def paths(self) -> list[str]:
        return [self.path, *filter(None, [self.label])]
