"""From a table's cells to the values of its columns, and to labels, weights and groups."""

from collections import Counter
from dataclasses import replace

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset
from usvm_cli.errors import quote
from usvm_cli.features import Category, Number, Table
from usvm_cli.files import row_values
from usvm_cli.files.source import Source
from usvm_cli.tables import cells
from usvm_cli.tables.batches import Batch
from usvm_cli.tables.numbers import NumberReader
from usvm_cli.targets import Role, Target
from usvm_cli.words import folded, listed

# A stream may hold any number of new words, so only so many are counted by name in one column.
_MOST_COUNTED_WORDS = 100

# A warning names so many of them.
_WORDS_IN_A_WARNING = 5


class Encoder:
    """Reads the batches of one file, and counts the words that training never saw."""

    def __init__(self, table: Table, separator: str, way_out: str = "leave it empty") -> None:
        """`way_out` says what to do about a cell that should be a number and is not."""
        self.table = table
        self.way_out = way_out
        self.numbers = NumberReader(separator)
        self._category_indices: dict[str, dict[str, int]] = {}
        self._unseen: dict[str, Counter[str]] = {}
        self._consequences: dict[str, str] = {}
        self._unknown_labels: dict[str, int] = {}  # a serial number for each, to tell them apart

    def values(self, batch: Batch) -> list[np.ndarray]:
        """Return what each column of the table reads from the batch."""
        reader = _BatchCells(self, batch)
        return [column.read(reader) for column in self.table.columns]

    def category_indices(self, column: Category, words: cells.Words) -> Ints:
        """Return each row's index among the column's categories, or -1."""
        if column.name not in self._category_indices:
            indices = {folded(word): index for index, word in enumerate(column.categories)}
            self._category_indices[column.name] = indices
        known = self._category_indices[column.name]
        by_word = np.array([known.get(key, -1) for key in words.keys])
        if column.closed:
            consequence = ", which makes a row an outlier."
        else:
            consequence = ", which counts as none of its categories."
        self._count_unseen(column.name, words, by_word < 0, consequence)
        return by_word[words.of_row]

    def with_labels(self, rows: Dataset, batch: Batch, index: int, target: Target) -> Dataset:
        """Return the rows with the labels that are in that column of the batch."""
        name = batch.header.names[index]
        if not target.reads_words:
            (labels,) = self.numbers.read([(name, batch[index])], batch.first_row, "leave it empty")
            return target.read_numbers(rows.relabelled(labels + 0.0))
        words = cells.words(batch[index], name)
        numbers = [target.number_of_word(key) for key in words.keys]
        is_unknown = np.array([number is None for number in numbers])
        if target.needs_labels:
            self._count_unseen(name, words, is_unknown, ".")
        for unknown in np.flatnonzero(is_unknown):
            serial = len(self._unknown_labels)
            numbers[unknown] = self._unknown_labels.setdefault(words.keys[unknown], serial)
        labels = np.array(numbers, float)
        roles = target.roles_of(labels)
        roles[is_unknown] = Role.UNKNOWN
        return rows.relabelled(labels[words.of_row], roles[words.of_row], target=target)

    def _count_unseen(
        self, name: str, words: cells.Words, is_unseen: np.ndarray, consequence: str
    ) -> None:
        counts = np.bincount(words.of_row)
        for index in np.flatnonzero(is_unseen):
            unseen = self._unseen.setdefault(name, Counter())
            word = words.spellings[index] or "a missing value"
            unseen[word if len(unseen) < _MOST_COUNTED_WORDS else "others"] += int(counts[index])
            self._consequences[name] = consequence

    @property
    def warnings(self) -> list[str]:
        """One for each column that has had words which training never saw."""
        warnings = []
        for name, unseen in self._unseen.items():
            rows = "1 row" if unseen.total() == 1 else f"{unseen.total():,} rows"
            words = listed([word for word, _ in unseen.most_common()], _WORDS_IN_A_WARNING)
            warnings.append(
                f"in {rows}, column {quote(name)} has what training never saw ({words})"
                + self._consequences[name]
            )
        return warnings


class _BatchCells:
    """A `CellReader` for one batch."""

    def __init__(self, encoder: Encoder, batch: Batch) -> None:
        self._encoder = encoder
        self._first_row = batch.first_row
        self._cells = {
            column.name: batch[batch.header.require(column.name, "the model needs")]
            for column in encoder.table.columns
        }
        # The numbers are read together, because any column may show the file's decimal mark.
        names = [column.name for column in encoder.table.columns if isinstance(column, Number)]
        named_cells = [(name, self._cells[name]) for name in names]
        numbers = encoder.numbers.read(named_cells, batch.first_row, encoder.way_out)
        self._numbers = dict(zip(names, numbers, strict=True))

    def numbers(self, name: str) -> Floats:
        return self._numbers[name]

    def days(self, name: str) -> Floats:
        return cells.days(self._cells[name], name, self._first_row)

    def lists(self, name: str, length: int) -> Floats:
        return cells.lists(self._cells[name], name, length, self._first_row)

    def category_indices(self, column: Category) -> Ints:
        words = cells.words(self._cells[column.name], column.name)
        return self._encoder.category_indices(column, words)


def with_weights_and_groups(
    rows: Dataset, batch: Batch, source: Source, numbers: NumberReader
) -> Dataset:
    """Return the rows with the weights and the groups that are columns of the batch."""
    if source.weights and (index := batch.header.find(source.weights)) is not None:
        column = batch[index]
        (weights,) = numbers.read([(source.weights, column)], batch.first_row, "drop the row")
        if np.isnan(weights).any():
            row = int(np.isnan(weights).argmax())
            cells.refuse_cell(
                column, row, source.weights, batch.first_row, "is not a weight; give one"
            )
        rows = replace(rows, weights=weights)
    if source.groups and (index := batch.header.find(source.groups)) is not None:
        words = cells.words(batch[index], source.groups)
        if words.has_missing:
            row = int(words.of_row.argmin())
            cells.refuse_cell(
                batch[index], row, source.groups, batch.first_row, "is not a group; give one"
            )
        rows = replace(rows, groups=row_values.number_groups(words.of_row))
    return rows
