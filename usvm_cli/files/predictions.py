"""Formatting predictions as the lines that `usvm predict` writes."""

import json
import re

import msgspec
import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.errors import InputError, quote
from usvm_cli.features import TableColumns
from usvm_cli.files.source import PARQUET_ENDING, Ids
from usvm_cli.files.streams import compressor_of
from usvm_cli.formulations import Decision
from usvm_cli.model import Model
from usvm_cli.words import WordIndex

# The optional columns, in the order in which they follow the label.
COLUMNS = ("scores", "distances", "probabilities")

# Matches a cell that a spreadsheet would run as a formula, such as "=A1", "@cmd" or "-x". It does
# not match a signed number, such as "-1.5e3", nor signs alone, such as "+" or "+/-".
_FORMULA = re.compile(r"(?![+-][\d.,]+([eE][+-]?\d+)?%?\Z)\s*(=.|[+\-@].*[\w(\"])", re.DOTALL)

# Matches a quote, a separator or a line break, such as the comma in "Smith, J".
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')

# Matches the ending of "out.csv" or "out.tsv.gz", and captures "csv" or "tsv".
_TABLE_ENDING = re.compile(r"\.([ct]sv)(\.(gz|bz2|xz))?$")

_SEPARATORS = {"csv": b",", "tsv": b"\t"}


def check_columns(model: Model, columns: list[str]) -> None:
    """Refuse any of the optional columns that this model cannot provide."""
    if "probabilities" in columns and not model.settings.probability:
        raise InputError("--probabilities needs a model that was trained with --probability.")
    if "distances" not in columns:
        return
    if not len(model.classes):
        raise InputError("--distances needs a decision boundary, and regression has none.")
    if len(model.classes) > 2:
        raise InputError(
            "--distances needs a single decision boundary, and so two classes; use --scores."
        )
    if not model.norm:
        raise InputError("--distances needs a decision boundary, and this model's w is 0.")


def is_parquet(path: str | None) -> bool:
    """Return whether an output file's name asks for Parquet."""
    return bool(PARQUET_ENDING.search(path or ""))


def separator_for(path: str | None) -> bytes | None:
    """Return the separator that an output file's name asks for, or None if it asks for none."""
    name = (path or "").lower()
    if name.endswith((".xlsx", ".zst")) or (is_parquet(name) and compressor_of(name)):
        raise InputError(
            f"cannot write {path}: a table of predictions must be .csv, .tsv or .parquet."
        )
    ending = _TABLE_ENDING.search(name)
    return _SEPARATORS[ending[1]] if ending else None


class PredictionColumns:
    """The columns of one output: any id, the prediction, and some of the optional `COLUMNS`."""

    def __init__(self, model: Model, optional: list[str]) -> None:
        self.model = model
        columns = model.features.columns
        self.table = columns.table if isinstance(columns, TableColumns) else None
        self._optional = optional

    @property
    def labels(self) -> list[str]:
        """The labels that the model can predict, as the training file wrote them."""
        spellings = self.table.label_spellings if self.table else ()
        index = WordIndex(spellings)
        words = self.model.target.words
        return [word if (i := index.find(word)) is None else spellings[i] for word in words]

    def optional_values(self, decision: Decision) -> list[Floats]:
        """Return the values of the optional columns that were asked for."""
        values = []
        if "scores" in self._optional:
            values.append(decision.scores)
        if "distances" in self._optional:
            values.append(decision.scores / self.model.norm)
        if "probabilities" in self._optional and decision.log_probabilities is not None:
            values.append(np.exp(decision.log_probabilities))
        return values

    def titles(self, ids: Ids | None) -> list[str]:
        """Return a distinct title for each column. One that is taken gets "model_" before it."""
        model = self.model
        label_name = model.features.columns.label_name if model.target.needs_labels else None
        wanted = [label_name or "label"]
        for column in self._optional:
            wanted += self._titles_of(column)
        titles = [] if ids is None else [ids.name]
        for title in wanted:
            while title in titles:
                title = f"model_{title}"
            titles.append(title)
        return titles

    def _titles_of(self, column: str) -> list[str]:
        """Return the titles for one of `COLUMNS`, which may have a value for each class."""
        class_names = self.labels[: len(self.model.classes)]
        if column == "distances":
            return ["distance"]
        if column == "probabilities":
            return [f"probability_{name}" for name in class_names]
        if self.model.formulation.scheme in ("pairs", "rest"):
            return [f"score_{name}" for name in class_names]
        return ["score"]


class PredictionFormatter:
    """Formats the batches of predictions for one output, with any header before the first.

    With a `separator` the output is a table, which always has a header. Without one it is plain
    text, with spaces between the cells.
    """

    def __init__(
        self, columns: PredictionColumns, with_header: bool, separator: bytes | None
    ) -> None:
        self._separator = separator
        self._columns = columns
        self._between_cells = separator or b" "
        self._has_header = with_header or bool(separator)
        self._header_is_due = self._has_header
        self._first_escaped: str | None = None

    @property
    def warnings(self) -> list[str]:
        """One if any word has been changed so that a spreadsheet cannot run it."""
        if self._first_escaped is None:
            return []
        return [
            f"a spreadsheet would run {quote(self._first_escaped)} as a formula, so such cells "
            "have a ' in front. To keep them as they are, write a .parquet file."
        ]

    def text(self, decision: Decision, ids: Ids | None) -> bytes:
        """Return a line for each row of a batch: any id, the prediction, and any other columns."""
        # Each piece holds some text for every row.
        pieces = []
        if ids is not None:
            pieces.append([self._format_cell(word) for word in ids.words])
        pieces.append(self._format_predictions(decision, has_ids=ids is not None))
        if values := self._columns.optional_values(decision):
            pieces.append(_format_rows(np.column_stack(values), self._between_cells))

        if len(pieces) == 1:
            lines = pieces[0]
        else:
            lines = list(map(self._between_cells.join, zip(*pieces, strict=True)))
        if self._header_is_due:
            titles = map(self._format_cell, self._columns.titles(ids))
            lines = [self._between_cells.join(titles), *lines]
            self._header_is_due = False
        return b"\n".join(lines) + b"\n"

    def _format_predictions(self, decision: Decision, has_ids: bool) -> list[bytes]:
        """Return each row's predicted label, or its predicted value for regression."""
        if not len(self._columns.model.classes):
            return _format_rows(decision.scores[:, None], self._between_cells)
        quote_spaces = self._has_header or has_ids
        labels = [self._format_cell(word, quote_spaces) for word in self._columns.labels]
        return np.array(labels, dtype=object)[decision.classes].tolist()

    def _format_cell(self, word: str, quote_spaces: bool = True) -> bytes:
        """Escape a user's word, so that it cannot break a line, drive a terminal or be a formula.

        `quote_spaces` applies only to plain text, where a space also separates the cells.
        """
        if not self._separator:
            is_safe = word.isprintable() and word and not (quote_spaces and " " in word)
            return (word if is_safe else json.dumps(word)).encode()
        if _FORMULA.match(word):
            self._first_escaped = self._first_escaped or word
            word = f"'{word}"
        if _NEEDS_QUOTES.search(word) or word.isspace():
            word = '"' + word.replace('"', '""') + '"'
        return word.encode()


def _format_rows(matrix: Floats, separator: bytes) -> list[bytes]:
    """Return each row of a matrix as text, with the separator between its numbers.

    The JSON encoder formats every float exactly, and far faster than Python does. Its output,
    such as [[1.0,2.0],[3.0,4.0]], is then split into rows.
    """
    encoded = msgspec.json.encode((matrix + 0.0).tolist())  # Adding 0.0 turns -0.0 into 0.0.
    return encoded[2:-2].replace(b",", separator).split(b"]%s[" % separator)
