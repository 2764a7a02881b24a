"""Reading a table's rows in batches of a few megabytes, from delimited text or from Parquet."""

import os
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usvm_cli.arrays import Ints
from usvm_cli.errors import InputError, quote
from usvm_cli.files import streams
from usvm_cli.runtime import Progress, memory
from usvm_cli.tables import cells, text
from usvm_cli.tables.names import Header
from usvm_cli.words import folded

# The words that mark a spreadsheet's row of totals.
_TOTALS_WORDS = ("total", "totals", "grand total", "sum", "average", "mean")

# Totals are looked for in so many rows at the end, because notes may follow them.
_TOTALS_ROWS = 3

# Totals are looked for in so many columns from the left.
_TOTALS_COLUMNS = 100

# A batch from a Parquet file holds about so many values.
_PARQUET_BATCH_VALUES = 2**21

# The size of the buffer through which a Parquet file is read, in bytes.
_PARQUET_BUFFER_BYTES = 2**20

# The estimate of the memory that a whole table needs allows for so many copies of Arrow's data.
_ARROW_COPIES = 2

# The same estimate allows so many further bytes for each cell.
_BYTES_PER_CELL = 40


class Batch:
    """Consecutive rows of a table. `batch[index]` gives the cells of the column at that index."""

    def __init__(self, arrow: pa.Table, first_row: int, skipped_rows: int = 0) -> None:
        """`first_row` counts from 1. `skipped_rows` is how many empty rows have been removed."""
        self.arrow = arrow
        self.first_row = first_row
        self.skipped_rows = skipped_rows
        self.header = Header(arrow.column_names)
        self.separator = (arrow.schema.metadata or {}).get(b"separator", b",").decode()
        self._columns: dict[int, pa.Array] = {}

    def __len__(self) -> int:
        return self.arrow.num_rows

    def __getitem__(self, index: int) -> pa.Array:
        if index not in self._columns:
            self._columns[index] = cells.normalised(self.arrow.column(index))
        return self._columns[index]

    def refuse_totals(self) -> None:
        """Refuse a batch whose last rows have a word such as "Total" that no earlier row has."""
        if len(self) <= _TOTALS_ROWS:
            return
        start = len(self) - _TOTALS_ROWS
        for index in range(min(self.arrow.num_columns, _TOTALS_COLUMNS)):
            column = self[index]
            if not cells.is_text(column):
                continue
            for word in column[start:].to_pylist():
                means_totals = folded(word).rstrip(":") in _TOTALS_WORDS
                if means_totals and column.index(word).as_py() >= start:
                    raise InputError(f"the row {quote(word)} at the end holds totals; remove it.")


def read_batches(
    path: str, wanted_names: Sequence[str], progress: Progress | None
) -> Iterator[Batch]:
    """Yield a table's rows in batches. The `wanted_names` help to find the header in a CSV file."""
    if path.lower().endswith(".parquet"):
        chunks = ((arrow, 0) for arrow in _read_parquet(path, progress))
    else:
        chunks = (
            _without_filler_rows(arrow) for arrow in text.read_chunks(path, wanted_names, progress)
        )
    first_row = 1
    for arrow, skipped_rows in chunks:
        if len(arrow):
            yield Batch(arrow, first_row, skipped_rows)
        first_row += len(arrow)
    if first_row == 1:
        raise InputError(f"{streams.display_name(path)} has a header and no rows.")


def read_whole(path: str, wanted_names: Sequence[str], progress: Progress | None) -> Batch:
    """Return all of a table's rows as one batch, refusing a table that is too large for memory."""
    tables = []
    needed_bytes = 0
    for batch in read_batches(path, wanted_names, progress):
        tables.append(batch.arrow)
        cell_count = len(batch) * batch.arrow.num_columns
        needed_bytes += _ARROW_COPIES * batch.arrow.nbytes + _BYTES_PER_CELL * cell_count
        memory.require(needed_bytes, streams.display_name(path), "train on fewer rows")
    return Batch(pa.concat_tables(tables), 1)


def _without_filler_rows(arrow: pa.Table) -> tuple[pa.Table, int]:
    """Return the table without empty rows and repeats of the header, and a count of empty rows.

    Empty rows after the last remaining row are not counted, since they shift no other row.
    """
    empty_rows = _rows_equal_to(arrow, [""] * arrow.num_columns)
    header_rows = _rows_equal_to(arrow, [name.strip() for name in arrow.column_names])
    if not len(empty_rows) and not len(header_rows):
        return arrow, 0
    kept = np.setdiff1d(np.arange(len(arrow)), np.append(empty_rows, header_rows))
    return arrow.take(kept), int(np.count_nonzero(empty_rows < kept.max(initial=0)))


def _rows_equal_to(arrow: pa.Table, words: list[str]) -> Ints:
    """Return the rows whose cells are these words, apart from spaces and byte-order marks."""
    rows = np.arange(len(arrow))
    for column, word in zip(arrow.columns, words, strict=True):
        if not len(rows):
            break
        candidates = column if len(rows) == len(arrow) else column.take(rows)
        is_equal = pc.equal(pc.utf8_trim(candidates, " \t\ufeff"), word)
        rows = rows[is_equal.to_numpy(zero_copy_only=False)]
    return rows


def _read_parquet(path: str, progress: Progress | None) -> Iterator[pa.Table]:
    from pyarrow import parquet

    try:
        # The file is opened here because Arrow might take the path for a URL.
        with open(os.path.expanduser(path), "rb") as stream:
            file = parquet.ParquetFile(stream, pre_buffer=False, buffer_size=_PARQUET_BUFFER_BYTES)
            row_count = file.metadata.num_rows
            if not row_count:
                return
            # A cell may hold a list, so the first row group shows how many values a row has.
            group = file.metadata.row_group(0)
            value_count = sum(group.column(index).num_values for index in range(group.num_columns))
            batch_rows = 1 + _PARQUET_BATCH_VALUES * group.num_rows // (value_count + 1)
            rows_read = 0
            for batch in file.iter_batches(batch_rows, use_threads=False):
                rows_read += len(batch)
                if progress:
                    progress(rows_read / row_count)
                yield pa.Table.from_batches([batch])
    except (OSError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or is not Parquet"
        raise InputError(f"cannot read {path}: {cause}.") from None
