"""Reading a table's rows in batches of a few megabytes, from delimited text or from Parquet."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from usvm_cli.arrays import Ints, Mask
from usvm_cli.errors import InputError, Warn
from usvm_cli.files import streams
from usvm_cli.files.source import Source
from usvm_cli.runtime import Progress, memory
from usvm_cli.tables import cells, delimited
from usvm_cli.tables.cells import Cells
from usvm_cli.tables.layout import Expected
from usvm_cli.tables.names import Header

# The estimate of the memory that a whole table needs allows for so many copies of Arrow's data.
_ARROW_COPIES = 2

# The same estimate allows so many further bytes for each value.
_BYTES_PER_VALUE = 40

# The limit on the size of one column, in bytes. Arrow's plain strings have 32-bit offsets.
_MOST_COLUMN_BYTES = 2**31 - 2**27


@dataclass(frozen=True, eq=False)
class Batch:
    """Some rows of a table. `batch[index]` gives the cells of the column at that index."""

    arrays: list[pa.Array]
    header: Header

    # The number of each row, counted from 1 below the header.
    row_numbers: Ints

    # What parts the cells of delimited text. Without one, the columns came with their types.
    separator: str | None = None

    @classmethod
    def of(
        cls, table: pa.Table, header: Header, first_row: int = 1, separator: str | None = None
    ) -> Batch:
        arrays = [cells.joined(column) for column in table.columns]
        return cls(arrays, header, first_row + np.arange(len(table)), separator)

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __getitem__(self, index: int) -> Cells:
        return Cells(self.header.names[index], cells.plain(self.arrays[index]), self.row_numbers)

    def keeping(self, rows: Mask) -> Batch:
        """Return the rows that the mask marks, which keep their numbers."""
        if rows.all():
            return self
        mask = pa.array(rows)
        arrays = [array.filter(mask) for array in self.arrays]
        return replace(self, arrays=arrays, row_numbers=self.row_numbers[rows])


def read_batches(
    source: Source,
    expected: Expected,
    exact_names: Collection[str],
    warn: Warn,
    progress: Progress | None,
) -> Iterator[Batch]:
    """Yield a table's rows in batches. `exact_names` are for the `Header`."""
    header = None
    first_row = 1
    for table, separator in _read_chunks(source, expected, warn, progress):
        header = header or Header(table.column_names, exact_names)
        if len(table):
            yield Batch.of(table, header, first_row, separator)
        first_row += len(table)
    if first_row == 1:
        raise InputError(f"{streams.display_name(source.path)} has a header and no rows.")


def _read_chunks(
    source: Source, expected: Expected, warn: Warn, progress: Progress | None
) -> Iterator[tuple[pa.Table, str | None]]:
    if source.is_parquet:
        from usvm_cli.tables import parquet

        for table in parquet.read_chunks(source.path, progress):
            yield table, None
        return
    yield from delimited.read_chunks(source, expected, warn, progress)


def joined(batches: Iterator[Batch], name: str) -> Batch:
    """Return all the batches as one, refusing a table that is too large. `name` is its file's."""
    parts = []
    needed_bytes = column_bytes = 0
    for batch in batches:
        parts.append(batch)
        sizes = np.array([array.nbytes for array in batch.arrays])
        value_count = sum(map(cells.count_values, batch.arrays))
        needed_bytes += _ARROW_COPIES * int(sizes.sum()) + _BYTES_PER_VALUE * value_count
        memory.require(needed_bytes, name, "train on fewer rows")
        column_bytes += sizes
        if np.max(column_bytes) > _MOST_COLUMN_BYTES:
            limit = memory.format_bytes(_MOST_COLUMN_BYTES)
            raise InputError(f"{name} has a column of over {limit}, which is the limit.")
    if len(parts) == 1:
        return parts[0]
    numbers = [str(index) for index in range(len(parts[0].arrays))]
    tables = [pa.Table.from_arrays(part.arrays, numbers) for part in parts]
    try:
        whole = pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowTypeError, pa.ArrowInvalid:
        raise InputError(f"the parts of {name} give a column different types.") from None
    return Batch.of(whole, parts[0].header, separator=parts[0].separator)
