"""Reading a Parquet file, or a folder of Parquet parts, in chunks of a few megabytes."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from usvm_cli.errors import InputError
from usvm_cli.features import MOST_COLUMNS
from usvm_cli.files.libsvm import MAX_LINE_LENGTH
from usvm_cli.files.source import PARQUET_ENDING
from usvm_cli.runtime import Progress, memory

# A chunk holds about so many values.
_CHUNK_VALUES = 2**21

# It holds about so many bytes of text, however often the file repeats a long cell.
_CHUNK_TEXT_BYTES = 2**25

# The size of the buffer through which a file is read, in bytes.
_BUFFER_BYTES = 2**20

# The memory that each value of a row takes while it is decoded, in bytes.
_BYTES_PER_VALUE = 40

# How Hive names the folder of the rows that have no value in its column.
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def read_chunks(path: str, progress: Progress | None) -> Iterator[pa.Table]:
    """Yield the rows of every part in turn. A folder named like "year=2024" adds that column."""
    root = Path(os.path.expanduser(path))
    parts = _parts_in(root) if root.is_dir() else [root]
    if not parts:
        raise InputError(f"cannot read {path}: it is a folder, and holds no Parquet files.")
    names = None
    for index, part in enumerate(parts):
        folders = [name.partition("=") for name in part.relative_to(root).parts[:-1]]
        for chunk, fraction in _read_part(part):
            for name, equals, value in folders:
                if equals and name not in chunk.column_names:
                    cell = "" if value == _HIVE_NULL else unquote(value)
                    chunk = chunk.append_column(name, pa.repeat(cell, len(chunk)))
            names = names or chunk.column_names
            if sorted(chunk.column_names) != sorted(names):
                raise InputError(f"{part} has other columns than {parts[0]}; move one away.")
            if progress:
                progress((index + fraction) / len(parts))
            yield chunk if chunk.column_names == names else chunk.select(names)


def _parts_in(folder: Path) -> list[Path]:
    """Return the folder's Parquet files, with part-2 before part-10, but not the hidden ones."""

    def with_padded_numbers(part: Path) -> str:
        return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), str(part))

    parts = [
        part
        for part in folder.rglob("*")
        if part.is_file()
        and PARQUET_ENDING.search(part.name)
        and not any(name.startswith(("_", ".")) for name in part.relative_to(folder).parts)
    ]
    return sorted(parts, key=with_padded_numbers)


def _read_part(path: Path) -> Iterator[tuple[pa.Table, float]]:
    """Yield the chunks of one file, each with the fraction of its rows that are then read."""
    try:
        # The file is opened here because Arrow might take the path for a URL.
        with path.open("rb") as stream:
            metadata = parquet.read_metadata(stream)
            schema = metadata.schema.to_arrow_schema()
            if len(schema) > MOST_COLUMNS:
                raise InputError(
                    f"{path} has {len(schema):,} columns, and the limit is {MOST_COLUMNS:,}; use "
                    "LIBSVM text, or a column of lists."
                )
            if not metadata.num_rows:
                return
            # Text is read as a dictionary, which shows its full size before it is spelt out.
            text_names = [field.name for field in schema if "string" in str(field.type)]
            file = parquet.ParquetFile(
                stream,
                metadata=metadata,
                read_dictionary=text_names,
                pre_buffer=False,
                buffer_size=_BUFFER_BYTES,
            )
            rows_read = 0
            for batch in file.iter_batches(_rows_per_chunk(metadata, path), use_threads=False):
                rows_read += len(batch)
                for chunk in _decoded(batch, path):
                    yield chunk, rows_read / metadata.num_rows
    except MemoryError:
        raise
    except (OSError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or is not Parquet"
        raise InputError(f"cannot read {path}: {cause}.") from None


def _rows_per_chunk(metadata: parquet.FileMetaData, path: Path) -> int:
    """A cell may hold a list, so the first row group shows how many values a row has."""
    groups = (metadata.row_group(index) for index in range(metadata.num_row_groups))
    group = next(group for group in groups if group.num_rows)
    value_count = sum(group.column(index).num_values for index in range(group.num_columns))
    row_values = value_count // group.num_rows + 1
    memory.require(_BYTES_PER_VALUE * row_values, f"a row of {path}", "shorten its lists")
    return 1 + _CHUNK_VALUES // row_values


def _decoded(batch: pa.RecordBatch, path: Path) -> Iterator[pa.Table]:
    """Yield the rows with their dictionaries spelt out, in slices of a bounded size."""
    columns = batch.columns
    is_encoded = [pa.types.is_dictionary(column.type) for column in columns]
    row_bytes = np.zeros(len(batch), np.int64)
    for column in (column for column, encoded in zip(columns, is_encoded, strict=True) if encoded):
        if "string" in str(column.type.value_type):
            lengths = pc.binary_length(column.dictionary).take(column.indices)
            row_bytes += lengths.fill_null(0).to_numpy()
    if row_bytes.max() > MAX_LINE_LENGTH:
        limit = memory.format_bytes(MAX_LINE_LENGTH)
        raise InputError(f"{path} has a row with over {limit} of text, which is the limit.")
    starts = np.unique(np.cumsum(row_bytes) // _CHUNK_TEXT_BYTES, return_index=True)[1].tolist()
    for start, stop in zip(starts, [*starts[1:], len(batch)], strict=True):
        slices = [
            column[start:stop].dictionary_decode() if encoded else column[start:stop]
            for column, encoded in zip(columns, is_encoded, strict=True)
        ]
        yield pa.Table.from_arrays(slices, batch.schema.names)
