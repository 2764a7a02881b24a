"""Reading a table whose columns a model already knows."""

from collections.abc import Iterator

import numpy as np

from usvm_cli.data import Dataset
from usvm_cli.errors import InputError, quote
from usvm_cli.features import TableColumns
from usvm_cli.files import streams
from usvm_cli.files.source import Ids, Source
from usvm_cli.runtime import Progress
from usvm_cli.tables import batches, cells
from usvm_cli.tables.batches import Batch
from usvm_cli.tables.encoding import Encoder, with_weights_and_groups
from usvm_cli.targets import Target


class TableReader:
    """Reads the rows of one file into the features of `columns`."""

    def __init__(
        self,
        columns: TableColumns,
        target: Target | None,
        source: Source,
        allows_missing: bool = True,
    ) -> None:
        """Without a `target`, any labels that the rows have are ignored."""
        self._columns = columns
        self._target = target
        self._source = source
        self._allows_missing = allows_missing
        self._encoder: Encoder | None = None  # the first batch shows which separator it is for
        self._skipped_rows = 0

    @property
    def warnings(self) -> list[str]:
        """What the user should know of the rows that have been read so far."""
        warnings = self._encoder.warnings if self._encoder else []
        if self._skipped_rows:
            count = self._skipped_rows
            warnings.append(f"rows whose cells are all empty are skipped ({count:,}); see --id.")
        return warnings

    def batches(self, progress: Progress | None) -> Iterator[tuple[Dataset, Ids | None]]:
        """Yield a few megabytes of rows at a time, with their ids if they have any."""
        for batch in batches.read_batches(self._source.path, self._columns.input_names, progress):
            with streams.errors_about(self._source.path):
                batch.refuse_totals()
                rows, ids = self.rows(batch), self._ids(batch)
            self._skipped_rows += batch.skipped_rows
            yield rows, ids

    def whole(self) -> Dataset:
        """Return all the rows at once, over only the features that they use."""
        batch = batches.read_whole(self._source.path, self._columns.input_names, None)
        with streams.errors_about(self._source.path):
            return self.rows(batch).compacted()

    def rows(self, batch: Batch) -> Dataset:
        encoder = self._encoder = self._encoder or Encoder(self._columns.table, batch.separator)
        values = encoder.values(batch)
        if not self._allows_missing:
            self._refuse_missing(values, batch.first_row)
        rows = self._columns.encode(values, np.full(len(batch), np.nan))
        if self._target and (index := self._index_of(batch, "label")) is not None:
            rows = encoder.with_labels(rows, batch, index, self._target)
        return with_weights_and_groups(rows, batch, self._source, encoder.numbers)

    def _refuse_missing(self, values: list[np.ndarray], first_row: int) -> None:
        for name, numbers in zip(self._columns.input_names, values, strict=True):
            if np.isnan(numbers).any():
                raise InputError(
                    f"row {first_row + np.isnan(numbers).argmax():,} has no {quote(name)}, and "
                    "this model cannot fill in missing values, as it was trained on plain numbers."
                )

    def _ids(self, batch: Batch) -> Ids | None:
        index = self._index_of(batch, "id")
        if index is None:
            return None
        name = batch.header.names[index]
        return Ids(name, cells.as_text(batch[index], name).to_pylist())

    def _index_of(self, batch: Batch, role: str) -> int | None:
        """Find the "label" or the "id" column: the one that the user names, or else training's."""
        if (name := getattr(self._source, role)) is not None:
            return batch.header.require(name, f"--{role} names")
        return batch.header.find(getattr(self._columns.table, role))
