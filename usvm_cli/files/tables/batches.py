"""A table's rows, a few megabytes at a time, whatever holds them."""

import os
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usvm_cli.data import folded
from usvm_cli.errors import InputError, quote
from usvm_cli.files import streams
from usvm_cli.files.tables import cells, text
from usvm_cli.files.tables.names import Header
from usvm_cli.runtime import Progress, memory

_TOTALS = ("total", "totals", "grand total", "sum")
_CELLS_AT_ONCE = 2**21


class Batch:
    def __init__(self, arrow: pa.Table, first_row: int) -> None:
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
        for place in range(min(self.arrow.num_columns, 2) * (len(self) > 2)):
            last = str(self[place][-1].as_py())
            if (
                folded(last).rstrip(":") in _TOTALS
                and self[place].index(last).as_py() == len(self) - 1
            ):
                raise InputError(f"the last row, {quote(last)}, holds totals; remove it.")


def each_batch(path: str, wanted: Sequence[str], progress: Progress | None) -> Iterator[Batch]:
    if path.lower().endswith(".parquet"):
        found: Iterator[pa.Table] = _parquet(path, progress)
    else:
        found = map(_without_empty_rows, text.batches(path, wanted, progress))
    first_row = 1
    for arrow in filter(len, found):
        yield Batch(arrow, first_row)
        first_row += len(arrow)
    if first_row == 1:
        raise InputError(f"{streams.display(path)} has a header and no rows.")


def whole(path: str, wanted: Sequence[str], progress: Progress | None) -> Batch:
    parts, size = [], 0
    for batch in each_batch(path, wanted, progress):
        parts.append(batch.arrow)
        size += 2 * batch.arrow.nbytes + 40 * len(batch) * batch.arrow.num_columns
        memory.require(size, streams.display(path), "train on fewer rows")
    return Batch(pa.concat_tables(parts), 1)


def _without_empty_rows(arrow: pa.Table) -> pa.Table:
    empty = np.arange(len(arrow))
    for column in arrow.columns:
        own = column if len(empty) == len(arrow) else column.take(empty)
        empty = empty[pc.equal(pc.utf8_trim_whitespace(own), "").to_numpy(zero_copy_only=False)]
        if not len(empty):
            return arrow
    return arrow.filter(~np.isin(np.arange(len(arrow)), empty))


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
