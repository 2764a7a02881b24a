"""Reading a table whose columns a model already knows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from usvm_cli.data import Dataset
from usvm_cli.errors import InputError, quote
from usvm_cli.features import Census, TableColumns
from usvm_cli.files import streams
from usvm_cli.files.source import Ids, Source
from usvm_cli.runtime import Progress
from usvm_cli.tables import batches, filler
from usvm_cli.tables.batches import Batch
from usvm_cli.tables.encoding import Encoder
from usvm_cli.tables.known_labels import LabelReader
from usvm_cli.tables.layout import Expected
from usvm_cli.tables.names import lookalikes
from usvm_cli.tables.problems import ColumnError, Problems
from usvm_cli.tables.row_facts import with_weights_and_groups
from usvm_cli.targets import Target
from usvm_cli.words import counted, listed

# From so many rows, a column in which all are missing is a fault of the file, and not chance.
_TELLING_ROWS = 3


class TableReader:
    """Reads the rows of one file or frame into the features of `columns`."""

    def __init__(
        self,
        columns: TableColumns,
        target: Target | None,
        source: Source | None,
        census: Census | None = None,
        can_fill: bool = True,
    ) -> None:
        """Without a `target` any labels are ignored, and without a `source` the rows are a frame's.

        The `census` counts the rows that are read. Unless `can_fill`, a missing value is refused.
        """
        self._columns = columns
        self._table = columns.table
        self._is_of_frame = source is None
        self._source = source or Source("")
        self._census = census or Census()
        self._can_fill = can_fill
        self._encoder: Encoder | None = None  # the first batch shows which separator it is for
        self._notes: list[str] = []
        self._empty_rows = self._repeated_headers = 0
        self._labels = target and LabelReader(target, self._table, self._source)

    @property
    def exact_names(self) -> set[str]:
        """The names that differ from another of training's only in case or punctuation."""
        table = self._table
        names = [*self._columns.input_names, *filter(None, (table.label, table.id))]
        return {*table.lookalike_names, *lookalikes(names)}

    @property
    def warnings(self) -> list[str]:
        """What the user should know of the rows that have been read so far."""
        warnings = list(dict.fromkeys(self._notes))
        if self._repeated_headers:
            warnings.append(f"skipped {counted(self._repeated_headers, 'repeat')} of the header.")
        if self._empty_rows:
            warnings.append(
                f"the table has {counted(self._empty_rows, 'empty row')}, predicted as if every "
                "value were missing."
            )
        warnings += self._encoder.warnings if self._encoder else []
        newly_missing = [
            column.name
            for column in self._table.columns
            if column.missing == 0
            and column.amount_count
            and self._census.counts.get(column.name, (0,))[0] > self._empty_rows
        ]
        if newly_missing:
            warnings.append(
                f"training had no missing values in {listed(newly_missing)}, and these rows do; "
                "the training mean stands in for them."
            )
        return warnings + (self._labels.warnings if self._labels else [])

    def batches(self, progress: Progress | None) -> Iterator[tuple[Dataset, Ids | None]]:
        """Yield a few megabytes of rows at a time, with their ids if they have any."""
        # A row of words could be data, whatever it spells, unless some column takes only numbers.
        can_tell_headers = any(column.amount_count for column in self._table.columns)
        for batch in self._read_batches(progress):
            with streams.errors_about(self._source.path):
                if can_tell_headers:
                    is_repeat = filler.repeated_headers(batch)
                    self._repeated_headers += int(is_repeat.sum())
                    batch = batch.keeping(~is_repeat)
                self._empty_rows += int(filler.empty_rows(batch).sum())
                if not len(batch):
                    continue
                rows, ids = self.rows(batch), self._ids(batch)
            yield rows, ids
        if not self._census.row_count:
            raise InputError(f"{streams.display_name(self._source.path)} has a header and no rows.")

    def whole(self, training_rows: int | None = None) -> Dataset:
        """Return all the rows that training would use, over only the features that they have.

        If the file is the one that a model's `training_rows` came from, any totals are left out.
        """
        name = streams.display_name(self._source.path)
        batch = batches.joined(self._read_batches(None), name)
        with streams.errors_about(self._source.path):
            batch = filler.without_filler(batch, self._notes.append)
            totals = self._table.rows_of_totals
            if training_rows and len(batch) == training_rows + len(totals):
                batch = batch.keeping(~np.isin(np.arange(len(batch)), totals))
            return self.rows(batch).compacted()

    def _read_batches(self, progress: Progress | None) -> Iterator[Batch]:
        names_by_width = None
        if width := self._table.headerless_width:
            names = [str(number) for number in range(1, width + 1)]
            unlabelled = [name for name in names if name != self._table.label]
            names_by_width = {len(unlabelled): unlabelled, width: names}
        expected = Expected(self._columns.input_names, names_by_width, is_trained=True)
        return batches.read_batches(
            self._source, expected, self.exact_names, self._notes.append, progress
        )

    def rows(self, batch: Batch) -> Dataset:
        """Return the rows of a batch, or refuse it with all its problems."""
        if self._encoder is None:
            self._encoder = Encoder(self._table, self._source, batch.separator)
        encoder = self._encoder
        problems = Problems(in_training=False, of_frame=self._is_of_frame)
        values = encoder.values(batch, problems)
        self._count(batch, values, problems)

        labelled = Dataset(np.empty((len(batch), 0)), np.empty(0, int), np.full(len(batch), np.nan))
        with problems.noting():
            if self._labels and (index := self._index_of(batch, "label")) is not None:
                labelled = self._labels.read(labelled, batch[index], encoder.number_reader)
        labelled = with_weights_and_groups(
            labelled, batch, self._source, encoder.number_reader, problems
        )
        problems.refuse_any()
        rows = self._columns.encode(values, labelled.labels)
        return replace(labelled, points=rows.points, features=rows.features, columns=rows.columns)

    def _count(self, batch: Batch, values: list[Any], problems: Problems) -> None:
        """Add the batch to the census, and note the missing values that cannot be accepted."""
        assert self._encoder is not None
        is_first = not self._census.row_count
        counts = {}
        for column, of_column in zip(self._encoder.columns, values, strict=True):
            if of_column is None:
                continue
            counts[column.name] = column.count(of_column)
            missing = counts[column.name].missing
            if missing and not self._can_fill:
                fault = (
                    f"row {batch.row_numbers[np.isnan(of_column).argmax()]:,} has no "
                    f"{quote(column.name)}, and this model cannot fill in missing values, as it "
                    "was trained on plain numbers"
                )
                problems.note(ColumnError(column.name, fault))
            is_new = column.missing == 0 and not column.allows_missing
            if is_first and is_new and missing == len(batch) >= _TELLING_ROWS:
                predicate = f"has no value in any of {len(batch):,} rows, and in training had all"
                problems.note(ColumnError.about(column.name, predicate, "allow_missing"))
        self._census.add(len(batch), counts)

    def _ids(self, batch: Batch) -> Ids | None:
        index = self._index_of(batch, "id")
        if index is None:
            return None
        column = batch[index]
        try:
            return Ids(column.name, column.text().to_pylist(), batch.arrays[index])
        except ColumnError as error:
            raise InputError(f"{error.fault}; name another with --id.") from None

    def _index_of(self, batch: Batch, role: str) -> int | None:
        """Find the "label" or the "id" column: the one that the user names, or else training's."""
        if (name := getattr(self._source, role)) is not None:
            return batch.header.require(name, f"--{role} names")
        return batch.header.find(getattr(self._table, role))
