"""A file of rows, and what the user has said of it."""

import os
import re
from typing import NamedTuple

from usvm_cli.errors import InputError
from usvm_cli.files import streams

LIST_OPTIONS = ("ignore", "categorical", "numeric", "ranks")
ROW_OPTIONS = (
    "label",
    "id",
    "weights",
    "groups",
    *LIST_OPTIONS,
)  # each is a flag, and a key of a settings file
_TABLE = re.compile(r"\.(csv|tsv|parquet)(\.(gz|bz2|xz))?$", re.IGNORECASE)
_WORKBOOK = re.compile(r"\.(xls[xmb]?|ods|numbers)$", re.IGNORECASE)
_LIBSVM_ROW = re.compile(r"\s*([+\-\d.]+\s+)?(qid|\d+):[+\-\d.eE]+\s")


class Ids(NamedTuple):
    name: str
    words: list[str]


class Source(NamedTuple):
    path: str
    label: str | None = None  # a column; for a matrix, a file
    id: str | None = None
    weights: str | None = None  # a column or a file
    groups: str | None = None  # the same, or qid
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    ranks: tuple[str, ...] = ()
    index_shift: int | None = None
    outlier: str | None = None  # for one class, the label of the rows that are known to be outliers
    needs_outliers: bool = False  # then the labels must show which rows they are

    @property
    def paths(self) -> list[str]:
        """Those that may be read."""
        named = [self.weights, self.groups, self.label if self.is_array else None]
        return [self.path, *filter(None, named)]

    @property
    def is_array(self) -> bool:
        return self.path.lower().endswith(".npy")

    @property
    def is_table(self) -> bool:
        """By its name or by a column's, unless it opens with a row of LIBSVM text."""
        if _WORKBOOK.search(self.path):
            raise InputError(f"{self.path} is a workbook; save its sheet as CSV UTF-8.")
        if self.is_array or not (_TABLE.search(self.path) or self.label or self.id):
            return False
        if not os.path.isfile(os.path.expanduser(self.path)):  # a pipe can be read only once
            return True
        with streams.reading(self.path) as stream:
            return not _LIBSVM_ROW.match(stream.readline(1000))

    @property
    def marks_outliers(self) -> bool:
        return self.needs_outliers or self.outlier is not None

    def refuse_columns(self) -> None:
        """For a file that has none."""
        for name in ("id", *LIST_OPTIONS) if self.is_array else ("label", "id", *LIST_OPTIONS):
            if getattr(self, name):
                raise InputError(f"[[{name}]] would have no effect: it is for tables, such as CSV.")
