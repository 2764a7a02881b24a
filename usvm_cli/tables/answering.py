"""A table's rows, as a model takes them."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from usvm_cli.data import Dataset, Labels, Table
from usvm_cli.errors import InputError, quote
from usvm_cli.files import streams
from usvm_cli.files.source import Ids, Source
from usvm_cli.runtime import Progress
from usvm_cli.tables import batches, cells
from usvm_cli.tables.batches import Batch
from usvm_cli.tables.encoding import Encoder, as_rows, row_facts
from usvm_cli.tables.names import Header


class Answerable:
    """The rows of one file, as a model of `table` takes them."""

    def __init__(
        self, table: Table, labels: Labels | None, source: Source, fills_gaps: bool = True
    ) -> None:
        """Without `labels`, those of the rows are not read."""
        self._table, self._labels, self._source, self._fills_gaps = (
            table,
            labels,
            source,
            fills_gaps,
        )
        self._encoder: Encoder | None = None
        self._skipped = 0
        self._wanted = [column.name for column in table.columns]

    @property
    def warnings(self) -> list[str]:
        found = self._encoder.warnings if self._encoder else []
        empty = f"rows whose cells are all empty are skipped ({self._skipped:,}); see --id."
        return found + [empty] * bool(self._skipped)

    def batches(self, progress: Progress | None) -> Iterator[tuple[Dataset, Ids | None]]:
        for batch in batches.each_batch(self._source.path, self._wanted, progress):
            with streams.blaming(self._source.path):
                batch.refuse_totals()
                rows, place = self.rows(batch), self._place(batch, "id")
                assert self._encoder
                rows = replace(rows, **row_facts(batch, self._source, self._encoder.numbers))
                name = "" if place is None else batch.header.names[place]
                ids = (
                    None
                    if place is None
                    else Ids(name, cells.texts(batch[place], name).to_pylist())
                )
            self._skipped += batch.skipped
            yield rows, ids

    def whole(self) -> Dataset:
        batch = batches.whole(self._source.path, self._wanted, None)
        with streams.blaming(self._source.path):
            rows = self.rows(batch)
            assert self._encoder
            used = Dataset.of(rows.points, rows.features, rows.labels)
            return replace(
                used, table=self._table, **row_facts(batch, self._source, self._encoder.numbers)
            )

    def rows(self, batch: Batch) -> Dataset:
        self._encoder = self._encoder or Encoder(self._table, batch.separator)
        values, labels = self._encoder.values(batch), np.full(len(batch), np.nan)
        for name, own in zip(self._wanted, values, strict=True):
            if not self._fills_gaps and np.isnan(own).any():
                row = batch.first_row + np.isnan(own).argmax()
                raise InputError(f"row {row:,} has no {quote(name)}, and this model fills no gaps.")
        if self._labels and (place := self._place(batch, "label")) is not None:
            labels = self._encoder.labels(batch, place, self._labels)
        return as_rows(self._table, values, labels)

    def _place(self, batch: Batch, role: str) -> int | None:
        """Of the column that the user names, or else of the one that training did."""
        if (name := getattr(self._source, role)) is not None:
            return batch.header.require(name, f"--{role} names")
        return batch.header.find(getattr(self._table, role))


def read_frame(table: Table, frame: Any) -> Dataset:
    if not hasattr(frame, "columns"):
        raise InputError(
            "this model was trained on a table, and needs a data frame with its columns."
        )
    if not len(frame):
        raise InputError("the data frame has no rows.")
    names = list(getattr(frame, "column_names", frame.columns))
    header, own = Header(list(map(str, names))), {}
    for column in table.columns:
        part = frame[names[header.require(column.name, "the model needs")]]
        try:
            own[column.name] = pa.array(part)
        except (pa.ArrowException, TypeError):  # words and numbers together
            own[column.name] = pa.array(list(map(str, part)))
    reader = Answerable(table, None, Source(""))
    rows = reader.rows(Batch(pa.table(own), 1))
    for warning in reader.warnings:
        warnings.warn(warning, stacklevel=5)
    return rows
