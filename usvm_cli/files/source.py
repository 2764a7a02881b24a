"""The description of a data file: its path, and the user's options for reading it."""

import io
import os
import re
from typing import Any, NamedTuple

from usvm_cli.errors import InputError, quote
from usvm_cli.files import streams

# The options that say how a table's file is written. They hold for every table of a command.
FORMAT_OPTIONS = (
    "no_header",
    "skip_rows",
    "separator",
    "quoting",
    "encoding",
    "decimal",
    "date_format",
)

# The options that name columns, each of which is then read in its own way.
COLUMN_OPTIONS = (
    "ignore",
    "categorical",
    "numeric",
    "text",
    "exact",
    "ignore_case",
    "allow_missing",
)

# The options whose value is a list.
LIST_OPTIONS = (*COLUMN_OPTIONS, "ranks", "date_format")

# The options that say how to read the rows. Each is a flag, a key of a settings file and a field
# of `Source`.
ROW_OPTIONS = ("label", "id", "weights", "groups", "ranks", *COLUMN_OPTIONS, *FORMAT_OPTIONS)

# How a quoted cell may hold a quote: doubled, or after a backslash. With "none", no cell is quoted.
_QUOTINGS = ("double", "backslash", "none")

# The separators that are hard to type, by the words that may stand for them.
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}

# Matches the ending of delimited text, as in "sales.csv" or "sales.TSV.gz".
_DELIMITED = re.compile(r"\.(csv|tsv)(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)

# Matches the ending of a Parquet file, as in "sales.pq". A codec's name, as in
# "sales.parquet.gzip", says how it is compressed inside.
PARQUET_ENDING = re.compile(r"\.(parquet|parq|pq)(\.(gzip|gz|snappy|zstd?))?$", re.IGNORECASE)

# Matches the ending of a spreadsheet's name, as in "sales.xlsx" or "sales.ods".
_WORKBOOK = re.compile(r"\.(xls[xmb]?|ods|numbers)$", re.IGNORECASE)

# Matches the ending of a file in Weka's format, as in "iris.arff" or "iris.arff.gz".
_ARFF = re.compile(r"\.arff(\.\w+)?$", re.IGNORECASE)

# Matches the start of a row of LIBSVM text, such as "-1 3:0.5 ", "3:0.5 " or "2 qid:7 ".
_LIBSVM_ROW = re.compile(r"\s*([+\-\d.]+\s+)?(qid|\d+):[+\-\d.eE]+\s")

# At most so many characters of the first line are read, to tell LIBSVM text from a table.
_SNIFFED_CHARACTERS = 1000


class Ids(NamedTuple):
    """The name of a table's id column, and its cells in each row of a batch."""

    name: str
    words: list[str]
    cells: Any  # an Arrow array, of the type that the file gave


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

    # The columns to leave out, and those to read as categories, as numbers and as free text.
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    text: tuple[str, ...] = ()

    # The columns whose words are taken as written, and those in which letter case never counts.
    exact: tuple[str, ...] = ()
    ignore_case: tuple[str, ...] = ()

    # The columns in which a cell that cannot be read is a missing value.
    allow_missing: tuple[str, ...] = ()

    # The order of labels that are words.
    ranks: tuple[str, ...] = ()

    # How delimited text is written. What is None is found from the file, except that the encoding
    # is then UTF-8 and a quote is doubled.
    no_header: bool = False
    skip_rows: int | None = None
    separator: str | None = None
    quoting: str | None = None  # one of `_QUOTINGS`
    encoding: str | None = None

    # How cells are written, where they leave it open: the decimal mark, and strptime formats.
    decimal: str | None = None
    date_format: tuple[str, ...] = ()

    # What to add to every feature index, if the user has said.
    index_shift: int | None = None

    # For a one-class model, the label of the rows that are known to be outliers.
    outlier: str | None = None

    # Whether the labels must show which rows are outliers, even if `outlier` is not given.
    needs_outliers: bool = False

    def written_alike(self, path: str) -> Source:
        """Return the source of another file, such as a universum, with the same format."""
        return Source(path, **{name: getattr(self, name) for name in FORMAT_OPTIONS})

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
    def is_parquet(self) -> bool:
        """Whether the path is a Parquet file, or a folder, which can only hold Parquet parts."""
        is_folder = os.path.isdir(os.path.expanduser(self.path))
        return is_folder or bool(PARQUET_ENDING.search(self.path))

    @property
    def is_table(self) -> bool:
        """Whether the file is to be read as a table. A workbook or an ARFF file is refused.

        It is a table if its name says so, or the user names a label or id column or says that it
        has no header, unless it opens with a row of LIBSVM text.
        """
        self.refuse_other_formats()
        if self.is_array:
            return False
        if PARQUET_ENDING.search(self.path.rstrip(os.sep)):
            return True
        if not (_DELIMITED.search(self.path) or self.label or self.id or self.no_header):
            return False
        if not os.path.isfile(os.path.expanduser(self.path)):
            return True  # A pipe can be read only once, so its first line cannot be inspected.
        with streams.reading(self.path) as stream:
            return not _LIBSVM_ROW.match(stream.readline(_SNIFFED_CHARACTERS))

    @property
    def marks_outliers(self) -> bool:
        """Whether the labels are read to tell known outliers from normal rows."""
        return self.needs_outliers or self.outlier is not None

    def refuse_other_formats(self) -> None:
        """Refuse a file whose name shows that it is in a format which cannot be read."""
        if _WORKBOOK.search(self.path):
            raise InputError(f"{self.path} is a workbook; save its sheet as CSV UTF-8.")
        if _ARFF.search(self.path):
            raise InputError(f"{self.path} is in Weka's ARFF format; save it as CSV.")

    def refuse_table_options(self) -> None:
        """Refuse the options that apply only to tables. Call this for a file that is not one."""
        table_options = ["id", "ranks", *COLUMN_OPTIONS, *FORMAT_OPTIONS]
        if not self.is_array:
            table_options.insert(0, "label")
        for name in table_options:
            if getattr(self, name) != self._field_defaults[name]:
                raise InputError(f"[[{name}]] would have no effect: it is for tables, such as CSV.")


def parse_format_option(name: str, text: str) -> Any:
    """Return the value of one of the `FORMAT_OPTIONS` that is not a list, or refuse its text."""
    value: Any = None
    if name == "no_header":
        expected = "true or false"
        value = {"true": True, "false": False}.get(text.lower())
    elif name == "skip_rows":
        expected = "a whole number from 0"
        value = int(text) if re.fullmatch("[0-9]{1,9}", text) else None
    elif name == "quoting":
        expected = f"one of {', '.join(_QUOTINGS)}"
        value = text if text in _QUOTINGS else None
    elif name == "decimal":
        expected = '"." or ","'
        value = text if text in (".", ",") else None
    elif name == "separator":
        expected = "tab, space or one punctuation mark"
        text = _NAMED_SEPARATORS.get(text, text)
        value = text if re.fullmatch(r"[\t !#-/:-@\[-`{-~]", text) else None
    else:
        expected = "the name of a text encoding, such as cp1252 or utf-16"
        value = text if _is_text_encoding(text) else None
    if value is None:
        raise InputError(f"[[{name}]] must be {expected}, not {quote(text)}.")
    return value


def _is_text_encoding(name: str) -> bool:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError, ValueError:
        return False
    return True
