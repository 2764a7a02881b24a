"""A table's rows, a few megabytes at a time, whatever holds them."""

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

_TOTALS = ("total", "totals", "grand total", "sum", "average", "mean")
_CELLS_AT_ONCE = 2**21


class Batch:
    def __init__(self, arrow: pa.Table, first_row: int, skipped: int = 0) -> None:
        """`skipped` rows among them had only empty cells."""
        self.skipped = skipped
        self.header, self.first_row = Header(arrow.column_names), first_row
        self.separator = (arrow.schema.metadata or {}).get(b"separator", b",").decode()
        self.arrow, self._columns = arrow, dict[int, pa.Array]()

    def __len__(self) -> int:
        return self.arrow.num_rows

    def __getitem__(self, place: int) -> pa.Array:
        if place not in self._columns:
            self._columns[place] = cells.plain(self.arrow.column(place))
        return self._columns[place]

    def refuse_totals(self) -> None:
        """Among the last rows, where notes may follow them."""
        for place in range(min(self.arrow.num_columns, 100) * (len(self) > 3)):
            for word in self[place][-3:].to_pylist() if cells.is_text(self[place]) else ():
                if (
                    folded(word).rstrip(":") in _TOTALS
                    and self[place].index(word).as_py() >= len(self) - 3
                ):
                    raise InputError(f"the row {quote(word)} at the end holds totals; remove it.")


def each_batch(path: str, wanted: Sequence[str], progress: Progress | None) -> Iterator[Batch]:
    if path.lower().endswith(".parquet"):
        found = ((arrow, 0) for arrow in _parquet(path, progress))
    else:
        found = (_without_fillers(arrow) for arrow in text.batches(path, wanted, progress))
    first_row = 1
    for arrow, skipped in found:
        if len(arrow):
            yield Batch(arrow, first_row, skipped)
        first_row += len(arrow)
    if first_row == 1:
        raise InputError(f"{streams.display_name(path)} has a header and no rows.")


def whole(path: str, wanted: Sequence[str], progress: Progress | None) -> Batch:
    parts, size = [], 0
    for batch in each_batch(path, wanted, progress):
        parts.append(batch.arrow)
        size += 2 * batch.arrow.nbytes + 40 * len(batch) * batch.arrow.num_columns
        memory.require(size, streams.display_name(path), "train on fewer rows")
    return Batch(pa.concat_tables(parts), 1)


def _without_fillers(arrow: pa.Table) -> tuple[pa.Table, int]:
    """Without empty rows, or the header again. Also how many empty ones were before the last."""
    empty = _rows_of(arrow, [""] * arrow.num_columns)
    again = _rows_of(arrow, [name.strip() for name in arrow.column_names])
    if not len(empty) + len(again):
        return arrow, 0
    kept = np.setdiff1d(np.arange(len(arrow)), np.append(empty, again))
    return arrow.take(kept), int(np.count_nonzero(empty < kept.max(initial=0)))


def _rows_of(arrow: pa.Table, words: list[str]) -> Ints:
    rows = np.arange(len(arrow))
    for column, word in zip(arrow.columns, words, strict=True):
        if len(rows):
            own = column if len(rows) == len(arrow) else column.take(rows)
            rows = rows[
                pc.equal(pc.utf8_trim(own, " \t\ufeff"), word).to_numpy(zero_copy_only=False)
            ]
    return rows


def _parquet(path: str, progress: Progress | None) -> Iterator[pa.Table]:
    from pyarrow import parquet

    try:
        with open(os.path.expanduser(path), "rb") as stream:  # Arrow would take a path for a URL
            file = parquet.ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
            if not (count := file.metadata.num_rows):
                return
            first = file.metadata.row_group(0)
            values = sum(first.column(i).num_values for i in range(first.num_columns))
            done = 0
            for batch in file.iter_batches(
                1 + _CELLS_AT_ONCE * first.num_rows // (values + 1), use_threads=False
            ):
                done += len(batch)
                if progress:
                    progress(done / count)
                yield pa.Table.from_batches([batch])
    except (OSError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or is not Parquet"
        raise InputError(f"cannot read {path}: {cause}.") from None
