"""A CSV file as people save it, in batches of cells that are all text."""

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
from usvm_cli.tables.names import key

_SEPARATORS = ",;\t|"
_OPENING_ROWS, _OPENING = 50, 2**20  # in which the header is looked for; characters
_CHUNK = 2**23  # characters
_FILLER = re.compile(r"[\s,;|]*|\s*```\w*\s*")  # lines that hold nothing


class Layout(NamedTuple):
    separator: str
    names: list[str]
    lines: int  # up to the end of the header


def batches(path: str, wanted: Sequence[str], progress: Progress | None) -> Iterator[pa.Table]:
    """The header is the first row that holds the most of the `wanted` names."""
    with streams.reading(path) as stream:
        opening = _checked(_whole_rows(stream, _OPENING), path)
        if not opening.strip():
            raise InputError(f"{streams.display_name(path)} is empty: it has no rows.")
        layout = _layout(opening, set(map(key, wanted)))
        if len(layout.names) > MOST_COLUMNS:
            raise InputError(
                f"{streams.display_name(path)} has {len(layout.names):,} columns, and the limit is "
                f"{MOST_COLUMNS:,}; use LIBSVM text, or a Parquet column of lists."
            )
        text = "".join(opening.split("\n", layout.lines)[layout.lines :])
        while text := text + _checked(_whole_rows(stream, _CHUNK), path):
            if progress:
                progress(streams.fraction_read(stream))
            yield _parsed(text, layout, path)
            text = ""


def _whole_rows(stream: IO[str], size: int) -> str:
    """A line break inside quotes ends no row."""
    parts = [stream.read(size) + stream.readline(MAX_LINE_LENGTH)]
    inside, extra = parts[0].count('"') % 2, 0
    while inside and extra < _CHUNK and (line := stream.readline(MAX_LINE_LENGTH)):
        parts.append(line)
        inside, extra = (inside + line.count('"')) % 2, extra + len(line)
    return "".join(parts)


def _checked(text: str, path: str) -> str:
    if text.startswith(("PK\x03\x04", "\ufffd\ufffd\x11")):
        raise InputError(
            f"{streams.display_name(path)} is a workbook; save its sheet as CSV UTF-8."
        )
    if "\ufffd" in text or "\0" in text[:4]:
        raise InputError(f"{streams.display_name(path)} is not UTF-8 text; save it as CSV UTF-8.")
    return text


def _layout(opening: str, wanted: set[str]) -> Layout:
    def candidate(separator: str) -> tuple[tuple[int, int], Layout]:
        reader, rows = (
            csv.reader(io.StringIO(opening), delimiter=separator, skipinitialspace=True),
            [],
        )
        with suppress(csv.Error):  # a huge cell, as a wrong separator gives
            for cells in reader:
                if filled := [key(cell) for cell in cells if cell.strip()]:
                    rows.append(
                        (len(wanted.intersection(filled)), len(filled), cells, reader.line_num)
                    )
                if len(rows) == _OPENING_ROWS:
                    break
        fullest = max((row[1] for row in rows), default=0)
        full = [row for row in rows if 2 * row[1] > fullest or row[0] == row[1] == len(wanted) > 1]
        found, size, names, lines = max(full, key=lambda row: row[0], default=(0, 0, [""], 0))
        below = [row[2] for row in rows if row[3] > lines]
        trailing = all(len(cells) == len(names) + 1 and not cells[-1].strip() for cells in below)
        numbered = all(cells[0].isdigit() for cells in below) and len(
            {cells[0] for cells in below}
        ) == len(below)
        if trailing and not numbered:  # R writes row numbers, and no name above them
            names = [*names, ""]
        return (found, size), Layout(separator, names, lines)

    return max(map(candidate, _SEPARATORS), key=lambda pair: pair[0])[1]


def _parsed(text: str, layout: Layout, path: str) -> pa.Table:
    separator, faults = layout.separator, []

    def judge(row: Any) -> str:
        if not _FILLER.fullmatch(row.text):
            faults.append(row)
        return "error" if faults else "skip"

    if ' "' in text:  # Arrow would take the quotes for text
        text = re.sub(f'(?<=[{separator}]) +"', '"', text)
    places = list(map(str, range(len(layout.names))))
    raw = f"{text}\n".encode()
    try:
        cells = arrow_csv.read_csv(
            pa.BufferReader(raw),
            arrow_csv.ReadOptions(column_names=places, use_threads=False, block_size=len(raw) + 1),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=judge
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(places, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid as error:
        fault = f"it cannot be read ({printable(str(error))})"
        if faults:
            row, count = quote(faults[0].text), faults[0].actual_columns
            fault = f"the row {row} has {count} cells, and the header {len(places)}"
        raise InputError(
            f"{streams.display_name(path)}: {fault}. Close every quote, and put in quotes any "
            f"cell that holds {quote(separator)}."
        ) from None
    if '"' in text and len(cells) < text.count("\n"):
        _refuse_open_quotes(cells, separator, path)
    return cells.rename_columns(layout.names).replace_schema_metadata({"separator": separator})


def _refuse_open_quotes(cells: pa.Table, separator: str, path: str) -> None:
    """A stray quote makes one cell of all the rows up to the next."""
    gaps = cells.num_columns - 1
    for column in cells.columns:
        for cell in column.filter(pc.match_substring(column, "\n")).to_pylist():
            lines = sum(bool(line.strip()) for line in cell.split("\n")[1:])
            if cell.count(separator) >= gaps * lines and lines >= (1 if gaps > 1 else 3):
                raise InputError(
                    f"{streams.display_name(path)}: a quote opens the cell {quote(cell)}, which "
                    f"runs on over {lines:,} more rows; close it or remove it."
                )
