"""Reading the labels of a table whose classes or targets a model already knows."""

import numpy as np

from usvm_cli.data import Dataset
from usvm_cli.features import Number, Table
from usvm_cli.files.source import Source
from usvm_cli.tables import cells
from usvm_cli.tables.cells import Cells
from usvm_cli.tables.encoding import WordTally
from usvm_cli.tables.names import is_among
from usvm_cli.tables.numbers import NumberReader
from usvm_cli.targets import Role, Target
from usvm_cli.words import folded


class LabelReader:
    """Reads the labels of one file's batches, and counts those that training never saw."""

    def __init__(self, target: Target, table: Table, source: Source) -> None:
        self._target = target
        self._table = table
        self._source = source
        self._serials: dict[str, int] = {}  # of the unknown labels, to tell them apart
        self._unknown: dict[str, WordTally] = {}  # by the name of their column

    @property
    def warnings(self) -> list[str]:
        tallies = self._unknown.items()
        return [
            f"{tally.describe(name, 'has what training never saw')}." for name, tally in tallies
        ]

    def read(self, rows: Dataset, column: Cells, numbers: NumberReader) -> Dataset:
        """Return the rows with the labels that are in that column."""
        if self._target.reads_words:
            return self._read_words(rows, column)
        are_truths = self._target.classes.tolist() == [0, 1]  # These may be written as words too.
        known = Number(
            column.name,
            allows_missing=self._table.label_allows_missing
            or is_among(column.name, self._source.allow_missing),
            unit=None,
            whole=are_truths,
            span=(0, 1) if are_truths else None,
        )
        (read,) = numbers.read([(column, known)], learns_units=False)
        return self._target.read_numbers(rows.relabelled(read.checked() + 0.0))

    def _read_words(self, rows: Dataset, column: Cells) -> Dataset:
        target = self._target
        distinct, word_of_row = cells.distinct(column.text())
        words = distinct.to_pylist()
        numbers = [target.number_of_word(word, self._table.exact_label) for word in words]
        is_unknown = np.array([number is None for number in numbers])
        row_counts = np.bincount(word_of_row)
        for index in np.flatnonzero(is_unknown):
            numbers[index] = self._serials.setdefault(folded(words[index]), len(self._serials))
            if target.needs_labels:
                tally = self._unknown.setdefault(column.name, WordTally())
                tally.add(words[index].strip(), int(row_counts[index]))
        labels = np.array(numbers, float)
        roles = target.roles_of(labels)
        roles[is_unknown] = Role.UNKNOWN
        return rows.relabelled(labels[word_of_row], roles[word_of_row], target=target)
