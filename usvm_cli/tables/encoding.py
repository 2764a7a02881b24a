"""From a table's cells to the values of a model's columns, as training decided to read them."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace
from scipy import sparse

from usvm_cli.arrays import Floats, Ints
from usvm_cli.errors import InputError, quote
from usvm_cli.features import Category, Column, Date, Number, NumberList, Table, Text, Time
from usvm_cli.files.source import Source
from usvm_cli.tables import cells, dates, lists, times
from usvm_cli.tables.batches import Batch
from usvm_cli.tables.cells import Cells
from usvm_cli.tables.names import is_among
from usvm_cli.tables.numbers import NumberReader, Numbers
from usvm_cli.tables.problems import ColumnError, Problems
from usvm_cli.tables.terms import TermCounter
from usvm_cli.words import WordIndex, counted, is_missing, listed

# A stream may hold any number of new words, so only so many are counted by name in one column.
_MOST_COUNTED_WORDS = 100

# A warning names so many of them.
_WORDS_IN_A_WARNING = 5


class Found(NamedTuple):
    """A column's distinct spellings, and the category that each means, or -1."""

    spellings: list[str]
    indices: Ints
    spelling_of_row: Ints

    @property
    def of_row(self) -> Ints:
        return self.indices[self.spelling_of_row]


def category_indices(column: Cells, word_index: WordIndex) -> Found:
    """Look up each cell of a column of categories."""
    distinct, spelling_of_row = cells.distinct(column.text())
    spellings = distinct.to_pylist()
    indices = [word_index.find(spelling) for spelling in spellings]
    return Found(spellings, np.array([-1 if i is None else i for i in indices]), spelling_of_row)


class WordTally:
    """Counts the rows of some words in a column, for a warning."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def add(self, word: str, rows: int) -> None:
        is_counted = word in self._counts or len(self._counts) < _MOST_COUNTED_WORDS
        self._counts[word if is_counted else "others"] += rows

    def describe(self, column_name: str, predicate: str) -> str:
        """Return a clause such as 'in 2 rows, column "town" has what training never saw (Mars)'."""
        words = listed([word for word, _ in self._counts.most_common()], _WORDS_IN_A_WARNING)
        rows = counted(self._counts.total(), "row")
        return f"in {rows}, column {quote(column_name)} {predicate} ({words})"


class Encoder:
    """Reads the batches of one file. It is the `CellReader` of the latest."""

    def __init__(self, table: Table, source: Source, separator: str | None) -> None:
        self.columns = [_with_options(column, source) for column in table.columns]
        self.number_reader = NumberReader(separator, source.decimal, table.decimal)
        self._date_formats = source.date_format

        # What is worked out once for a column, by its name.
        self._word_indices: dict[str, WordIndex] = {}
        self._term_counters: dict[str, TermCounter] = {}
        self._dates: dict[str, Date] = {}

        # The words that training never saw, and those that it saw spelt otherwise.
        self._unseen: dict[str, WordTally] = {}
        self._respelt: dict[str, WordTally] = {}

        # The latest batch, by the name of each column.
        self._cells: dict[str, Cells] = {}
        self._numbers: dict[str, Numbers] = {}

    def values(self, batch: Batch, problems: Problems) -> list[Any]:
        """Return what each column reads from the batch, or None where a problem has been noted."""
        self._cells = {}
        if not any(batch.header.find_all(column.name) for column in self.columns):
            names = listed([column.name for column in self.columns])
            raise InputError(
                f"its header has none of the model's columns ({names}), but "
                f"{listed(batch.header.names)}. The first row must name the columns as in training."
            )
        for column in self.columns:
            with problems.noting():
                self._cells[column.name] = _cells_for(column, batch)
        # The numbers are read together, because any column may show the file's decimal mark.
        numeric = [
            (self._cells[column.name], column)
            for column in self.columns
            if isinstance(column, Number) and column.name in self._cells
        ]
        read = self.number_reader.read(numeric, learns_units=False)
        self._numbers = {column.name: each for (_, column), each in zip(numeric, read, strict=True)}

        values: list[Any] = [None] * len(self.columns)
        for index, column in enumerate(self.columns):
            if column.name in self._cells:
                with problems.noting():
                    values[index] = column.read(self)
        return values

    def numbers(self, column: Number) -> Floats:
        return self._numbers[column.name].checked()

    def hours(self, column: Time) -> Floats:
        return times.read_times(self._cells[column.name], column, self._date_formats).hours

    def days(self, column: Date) -> Floats:
        """An order of day and month that one batch has shown holds for the rest of the file."""
        known = self._dates.get(column.name, column)
        days, self._dates[column.name] = dates.read_dates(
            self._cells[column.name], known, self._date_formats, is_training=False
        )
        return days

    def lists(self, column: NumberList) -> Floats:
        return lists.read(self._cells[column.name], column.length, column.allows_missing)

    def term_counts(self, column: Text) -> sparse.csr_array:
        if column.name not in self._term_counters:
            self._term_counters[column.name] = TermCounter(column)
        return self._term_counters[column.name].count(self._cells[column.name])

    def category_indices(self, column: Category) -> Ints:
        name = column.name
        if name not in self._word_indices:
            self._word_indices[name] = column.word_index()
        word_index = self._word_indices[name]
        found = category_indices(self._cells[name], word_index)
        row_counts = np.bincount(found.spelling_of_row).tolist()
        for spelling, index, rows in zip(found.spellings, found.indices, row_counts, strict=True):
            word = spelling.strip()
            if index < 0 or index == column.size:
                word = word if index < 0 else "a missing value"
                self._unseen.setdefault(name, WordTally()).add(word, rows)
            elif column.matches_values and not word_index.knows(word) and not is_missing(word):
                reading = f"{word} as {column.categories[index] or 'missing'}"
                self._respelt.setdefault(name, WordTally()).add(reading, rows)
        return found.of_row

    @property
    def warnings(self) -> list[str]:
        """One for each column that has had new words, and one for each with new spellings."""
        warnings = []
        for column in self.columns:
            if unseen := self._unseen.get(column.name):
                is_closed = isinstance(column, Category) and column.closed
                effect = (
                    "makes a row an outlier" if is_closed else "counts as none of its categories"
                )
                clause = unseen.describe(column.name, "has what training never saw")
                warnings.append(f"{clause}, which {effect}.")
            if respelt := self._respelt.get(column.name):
                clause = respelt.describe(column.name, "is read with the spellings of training")
                warnings.append(f"{clause}.")
        return warnings


def _with_options(column: Column, source: Source) -> Column:
    """Return a model's column as --allow-missing and --numeric ask for it to be read."""
    if is_among(column.name, source.allow_missing):
        column = replace(column, allows_missing=True)
    if isinstance(column, Number) and is_among(column.name, source.numeric):
        column = replace(column, unit=None)
    return column


def _cells_for(column: Column, batch: Batch) -> Cells:
    index = batch.header.find(column.name)
    if index is not None:
        return batch[index]
    if column.allows_missing:
        return Cells(column.name, pa.repeat("", len(batch)), batch.row_numbers)
    absence = batch.header.describe_absence(column.name, "the model needs")
    raise ColumnError(column.name, absence, "allow_missing")
