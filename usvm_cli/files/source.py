"""The description of a data file: its path, and the user's options for reading it."""

import os
import re
from typing import NamedTuple

from usvm_cli.errors import InputError
from usvm_cli.files import streams

# The options whose value is a list of names.
LIST_OPTIONS = ("ignore", "categorical", "numeric", "ranks")

# The options that say how to read the rows. Each is a flag, a key of a settings file and a field
# of `Source`.
ROW_OPTIONS = ("label", "id", "weights", "groups", *LIST_OPTIONS)

# Matches the ending of a table's name, as in "sales.csv", "sales.TSV.gz" or "sales.parquet".
_TABLE = re.compile(r"\.(csv|tsv|parquet)(\.(gz|bz2|xz))?$", re.IGNORECASE)

# Matches the ending of a spreadsheet's name, as in "sales.xlsx" or "sales.ods".
_WORKBOOK = re.compile(r"\.(xls[xmb]?|ods|numbers)$", re.IGNORECASE)

# Matches the start of a row of LIBSVM text, such as "-1 3:0.5 ", "3:0.5 " or "2 qid:7 ".
_LIBSVM_ROW = re.compile(r"\s*([+\-\d.]+\s+)?(qid|\d+):[+\-\d.eE]+\s")

# At most so many characters of the first line are read, to tell LIBSVM text from a table.
_SNIFFED_CHARACTERS = 1000


class Ids(NamedTuple):
    """The name of a table's id column, and its text in each row of a batch."""

    name: str
    words: list[str]


class Source(NamedTuple):
    """A data file, and what the user has said about how to read it."""

    path: str

    # The column of labels. For a .npy matrix, it is the path of a file of labels.
    label: str | None = None

    # The column that is copied to the predictions.
    id: str | None = None

    # The column or the file that has each row's weight.
    weights: str | None = None

    # The column or the file that has each row's group, or "qid" for LIBSVM's query ids.
    groups: str | None = None

    # The columns to leave out, to read as categories, and to read as numbers.
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()

    # The order of labels that are words.
    ranks: tuple[str, ...] = ()

    # What to add to every feature index, if the user has said.
    index_shift: int | None = None

    # For a one-class model, the label of the rows that are known to be outliers.
    outlier: str | None = None

    # Whether the labels must show which rows are outliers, even if `outlier` is not given.
    needs_outliers: bool = False

    @property
    def paths(self) -> list[str]:
        """Every path that may be read. Some may turn out to be the names of columns instead."""
        others = [self.weights, self.groups]
        if self.is_array:
            others.append(self.label)
        return [self.path, *(path for path in others if path)]

    @property
    def is_array(self) -> bool:
        return self.path.lower().endswith(".npy")

    @property
    def is_table(self) -> bool:
        """Whether the file is to be read as a table. A spreadsheet's workbook is refused.

        It is a table if its name says so or the user names a label or id column, unless it opens
        with a row of LIBSVM text.
        """
        if _WORKBOOK.search(self.path):
            raise InputError(f"{self.path} is a workbook; save its sheet as CSV UTF-8.")
        if self.is_array or not (_TABLE.search(self.path) or self.label or self.id):
            return False
        if not os.path.isfile(os.path.expanduser(self.path)):
            return True  # A pipe can be read only once, so its first line cannot be inspected.
        with streams.reading(self.path) as stream:
            return not _LIBSVM_ROW.match(stream.readline(_SNIFFED_CHARACTERS))

    @property
    def marks_outliers(self) -> bool:
        """Whether the labels are read to tell known outliers from normal rows."""
        return self.needs_outliers or self.outlier is not None

    def refuse_table_options(self) -> None:
        """Refuse the options that apply only to tables. Call this for a file that is not one."""
        table_options = ["id", *LIST_OPTIONS]
        if not self.is_array:
            table_options.insert(0, "label")
        for name in table_options:
            if getattr(self, name):
                raise InputError(f"[[{name}]] would have no effect: it is for tables, such as CSV.")
