"""Reading delimited text, such as CSV, into Arrow tables whose cells are all text.

The separator and the header are detected, since a file may have a title or notes above its header.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from usvm_cli.errors import InputError, printable, quote
from usvm_cli.features import MOST_COLUMNS
from usvm_cli.files import streams
from usvm_cli.files.libsvm import MAX_LINE_LENGTH
from usvm_cli.runtime import Progress
from usvm_cli.tables.names import name_key

# The separators that are tried. The first wins a tie.
_SEPARATORS = ",;\t|"

# The header is looked for in about so many characters at the start of the file.
_OPENING_CHARACTERS = 2**20

# Within those characters, it is looked for in the first so many rows that are not empty.
_OPENING_ROWS = 50

# The file is parsed in chunks of about so many characters.
_CHUNK_CHARACTERS = 2**23

# How an .xlsx file (a ZIP archive) and an .xls file begin, once they are decoded as UTF-8.
_WORKBOOK_SIGNATURES = ("PK\x03\x04", "\ufffd\ufffd\x11")

# Matches a line that holds no data, such as " ,, " or the Markdown fence "```csv".
_FILLER = re.compile(r"[\s,;|]*|\s*```\w*\s*")

# In a table of one or two columns, a cell must run on over so many more lines before it is blamed
# on a stray quote. Ordinary text could easily have as many separators as such rows do.
_RUN_ON_LINES_IF_NARROW = 3


class _Layout(NamedTuple):
    """How a file is laid out, if its cells are separated by `separator`."""

    separator: str
    names: list[str]

    # The number of lines up to the end of the header.
    header_lines: int

    # How many of the header's cells have a wanted name, and how many are not empty. The separator
    # with the greatest score is chosen.
    score: tuple[int, int]


class _OpeningRow(NamedTuple):
    """A row near the start of the file, which may be the header."""

    cells: list[str]
    wanted_count: int
    filled_count: int
    last_line: int


def read_chunks(
    path: str, wanted_names: Sequence[str], progress: Progress | None
) -> Iterator[pa.Table]:
    """Yield the rows below the header, which is the first row with the most `wanted_names`."""
    with streams.reading(path) as stream:
        opening = _read_rows(stream, _OPENING_CHARACTERS, path)
        if not opening.strip():
            raise InputError(f"{streams.display_name(path)} is empty: it has no rows.")
        layout = _detect_layout(opening, {name_key(name) for name in wanted_names})
        if len(layout.names) > MOST_COLUMNS:
            raise InputError(
                f"{streams.display_name(path)} has {len(layout.names):,} columns, and the limit is "
                f"{MOST_COLUMNS:,}; use LIBSVM text, or a Parquet column of lists."
            )
        below_header = "".join(opening.split("\n", layout.header_lines)[layout.header_lines :])
        chunk = below_header + _read_rows(stream, _CHUNK_CHARACTERS, path)
        while chunk:
            if progress:
                progress(streams.fraction_read(stream))
            yield _parse_chunk(chunk, layout, path)
            del chunk  # This frees its memory before the next chunk is read.
            chunk = _read_rows(stream, _CHUNK_CHARACTERS, path)


def _read_rows(stream: IO[str], size: int, path: str) -> str:
    """Return `size` characters and the rest of their last row, which may have breaks in quotes."""
    pieces = [stream.read(size) + stream.readline(MAX_LINE_LENGTH)]
    quote_count = pieces[0].count('"')
    extra_characters = 0
    while quote_count % 2 == 1 and extra_characters < _CHUNK_CHARACTERS:
        line = stream.readline(MAX_LINE_LENGTH)
        if not line:
            break
        pieces.append(line)
        quote_count += line.count('"')
        extra_characters += len(line)
    text = "".join(pieces)
    _require_utf8_text(text, path)
    return text


def _require_utf8_text(text: str, path: str) -> None:
    if text.startswith(_WORKBOOK_SIGNATURES):
        raise InputError(
            f"{streams.display_name(path)} is a workbook; save its sheet as CSV UTF-8."
        )
    # Bytes that are not UTF-8 were decoded as U+FFFD, and an early NUL suggests UTF-16 or UTF-32.
    if "\ufffd" in text or "\0" in text[:4]:
        raise InputError(f"{streams.display_name(path)} is not UTF-8 text; save it as CSV UTF-8.")


def _detect_layout(opening: str, wanted_keys: set[str]) -> _Layout:
    """Return the layout under the separator that gives the most convincing header."""
    layouts = [_layout_with(separator, opening, wanted_keys) for separator in _SEPARATORS]
    return max(layouts, key=lambda layout: layout.score)


def _layout_with(separator: str, opening: str, wanted_keys: set[str]) -> _Layout:
    rows = _opening_rows(separator, opening, wanted_keys)
    header = _choose_header(rows, len(wanted_keys))
    names = header.cells
    body = [row.cells for row in rows if row.last_line > header.last_line]
    if _rows_end_with_a_separator(body, len(names)):
        names = [*names, ""]
    return _Layout(separator, names, header.last_line, (header.wanted_count, header.filled_count))


def _opening_rows(separator: str, opening: str, wanted_keys: set[str]) -> list[_OpeningRow]:
    """Return the first rows that are not empty, as this separator splits them."""
    reader = csv.reader(io.StringIO(opening), delimiter=separator, skipinitialspace=True)
    rows = []
    with suppress(csv.Error):  # The wrong separator can give a cell that is too large to read.
        for cells in reader:
            if keys := [name_key(cell) for cell in cells if cell.strip()]:
                wanted_count = len(wanted_keys.intersection(keys))
                rows.append(_OpeningRow(cells, wanted_count, len(keys), reader.line_num))
            if len(rows) == _OPENING_ROWS:
                break
    return rows


def _choose_header(rows: list[_OpeningRow], wanted_count: int) -> _OpeningRow:
    """Return the first row with the most wanted names, passing over titles and notes.

    A row is a candidate if it is more than half as full as the fullest row, or if several names
    are wanted and it has exactly those.
    """
    if not rows:
        return _OpeningRow(cells=[""], wanted_count=0, filled_count=0, last_line=0)
    fullest = max(row.filled_count for row in rows)
    candidates = [
        row
        for row in rows
        if 2 * row.filled_count > fullest
        or (wanted_count > 1 and row.wanted_count == row.filled_count == wanted_count)
    ]
    return max(candidates, key=lambda row: row.wanted_count)


def _rows_end_with_a_separator(body: list[list[str]], name_count: int) -> bool:
    """Return whether every row has one cell more than the header because of a final separator."""
    if not all(len(cells) == name_count + 1 and not cells[-1].strip() for cells in body):
        return False
    # R also writes one cell more, but that is a row number at the start, with no name above it.
    first_cells = [cells[0] for cells in body]
    are_distinct = len(set(first_cells)) == len(first_cells)
    return not (are_distinct and all(cell.isdigit() for cell in first_cells))


def _parse_chunk(text: str, layout: _Layout, path: str) -> pa.Table:
    """Return whole rows of text as a table, whose metadata records the separator."""
    separator = layout.separator
    invalid_rows = []

    def handle_invalid_row(row: Any) -> str:
        """Tell Arrow whether to skip a row that has the wrong number of cells, or to fail."""
        if not _FILLER.fullmatch(row.text):
            invalid_rows.append(row)
        return "error" if invalid_rows else "skip"

    if ' "' in text:
        # Arrow takes a quote after a space for text. The pattern matches the spaces and the quote
        # that follow a separator, as in `1, "a"`, which becomes `1,"a"`.
        text = re.sub(f'(?<=[{separator}]) +"', '"', text)
    # The real names may repeat, so the columns go by their indices until they are parsed.
    numbered_names = [str(index) for index in range(len(layout.names))]
    encoded = f"{text}\n".encode()
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(encoded),
            arrow_csv.ReadOptions(
                column_names=numbered_names, use_threads=False, block_size=len(encoded) + 1
            ),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=handle_invalid_row
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(numbered_names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid as error:
        if invalid_rows:
            row = invalid_rows[0]
            fault = (
                f"the row {quote(row.text)} has {row.actual_columns} cells, "
                f"and the header has {len(layout.names)}"
            )
        else:
            fault = f"it cannot be read ({printable(str(error))})"
        raise InputError(
            f"{streams.display_name(path)}: {fault}. Close every quote, and put in quotes any "
            f"cell that holds {quote(separator)}."
        ) from None
    if '"' in text and len(table) < text.count("\n"):
        _refuse_stray_quotes(table, separator, path)
    return table.rename_columns(layout.names).replace_schema_metadata({"separator": separator})


def _refuse_stray_quotes(table: pa.Table, separator: str, path: str) -> None:
    """Refuse a cell that looks like several rows, which a stray quote has joined into one."""
    separators_per_row = table.num_columns - 1
    fewest_lines = 1 if separators_per_row > 1 else _RUN_ON_LINES_IF_NARROW
    for column in table.columns:
        for cell in column.filter(pc.match_substring(column, "\n")).to_pylist():
            more_lines = sum(1 for line in cell.split("\n")[1:] if line.strip())
            looks_like_rows = cell.count(separator) >= separators_per_row * more_lines
            if looks_like_rows and more_lines >= fewest_lines:
                raise InputError(
                    f"{streams.display_name(path)}: a quote opens the cell {quote(cell)}, which "
                    f"runs on over {more_lines:,} more rows; close it or remove it."
                )
