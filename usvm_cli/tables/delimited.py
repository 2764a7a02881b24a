"""Reading delimited text, such as CSV, into Arrow tables whose cells are all text.

The text is cut into chunks anywhere. Arrow parses each, and says where its last whole row ends.
"""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from usvm_cli.errors import InputError, Warn, printable, quote
from usvm_cli.files import streams
from usvm_cli.files.libsvm import MAX_LINE_LENGTH
from usvm_cli.files.source import Source
from usvm_cli.runtime import Progress, memory
from usvm_cli.tables import quotes
from usvm_cli.tables.layout import Expected, Layout, detect, row_reader
from usvm_cli.words import counted, listed

# The layout is found within so many characters at the start of the file.
_OPENING_CHARACTERS = 2**22

# The rest of the file is parsed in chunks of so many characters.
_CHUNK_CHARACTERS = 2**23

# Other formats that may come under the name of a table, by the bytes that they start with.
_OTHER_FORMATS = {
    b"PK\x03\x04": "a workbook; save its sheet as CSV UTF-8",
    b"\xd0\xcf\x11\xe0": "a workbook; save its sheet as CSV UTF-8",
    b"PAR1\x15": "Parquet, which must be a file whose name ends in .parquet",
}


def read_chunks(
    source: Source, expected: Expected, warn: Warn, progress: Progress | None
) -> Iterator[tuple[pa.Table, str]]:
    """Yield the rows below the header, a few megabytes at a time, with the file's separator."""
    with _reading(source) as (raw, stream), streams.errors_about(source.path):
        for _ in range(source.skip_rows or 0):
            if not stream.readline(MAX_LINE_LENGTH):
                break
        opening = stream.read(_OPENING_CHARACTERS)
        is_whole_file = len(opening) < _OPENING_CHARACTERS
        opening = opening.removeprefix("\ufeff")
        if "\0" in opening[:4]:
            raise UnicodeError
        if not opening.strip() and is_whole_file:
            raise InputError("it is empty, so it has no rows.")
        layout = detect(opening, is_whole_file, source, expected)
        if layout.titles:
            warn(
                f"skipped {counted(len(layout.titles), 'row')} above the header of "
                f"{streams.display_name(source.path)} ({listed(layout.titles, limit=3)})."
            )

        body = opening[layout.start :]
        if layout.is_padded:
            chunks = _without_padding(body, stream, layout.separator, source)
        else:
            read_chunk = partial(stream.read, _CHUNK_CHARACTERS)
            chunks = chain([body + read_chunk()], iter(read_chunk, ""))
        quoting = "double" if layout.is_padded else source.quoting or "double"
        parser = _Parser(layout, quoting, warn)
        for chunk in chunks:
            if progress:
                progress(streams.fraction_read(raw))
            yield (
                parser.parse(chunk, is_last=is_whole_file and not layout.is_padded),
                layout.separator,
            )
        if parser.unfinished:
            yield parser.parse("", is_last=True), layout.separator


@contextmanager
def _reading(source: Source) -> Iterator[tuple[IO[bytes], IO[str]]]:
    """Open the file as bytes and as text, and refuse bytes that are not of its encoding."""
    name = streams.display_name(source.path)
    with streams.reading_bytes(source.path) as raw:
        is_zstandard = source.path.lower().endswith(".zst")
        buffered: Any = io.BufferedReader(
            pa.CompressedInputStream(raw, "zstd") if is_zstandard else raw
        )
        for signature, description in _OTHER_FORMATS.items():
            if buffered.peek().startswith(signature):
                raise InputError(f"{name} is {description}.")
        try:
            yield raw, io.TextIOWrapper(buffered, source.encoding or "utf-8", newline="")
        except UnicodeError:
            raise InputError(
                f"{name} is not {source.encoding or 'UTF-8'} text; name its encoding, as in "
                "[[encoding=cp1252]] or [[encoding=utf-16]], or save it as CSV UTF-8."
            ) from None


def _without_padding(body: str, stream: IO[str], separator: str, source: Source) -> Iterator[str]:
    """Yield the text of the rows again, without the spaces that follow each separator."""
    read_line = partial(stream.readline, MAX_LINE_LENGTH)
    lines = chain(io.StringIO(body + read_line(), newline=""), iter(read_line, ""))
    chunk = io.StringIO()
    writer = csv.writer(chunk, delimiter=separator)
    try:
        for cells in row_reader(lines, separator, source, strict=True):
            writer.writerow(cells)
            if chunk.tell() > _CHUNK_CHARACTERS:
                yield chunk.getvalue()
                chunk.seek(0)
                chunk.truncate()
    except csv.Error as error:
        raise InputError(f"a row cannot be read ({error}). {quotes.STRAY}.") from None
    yield chunk.getvalue()


class _Parser:
    """Parses the consecutive chunks of one file.

    An ending is added to each chunk, which closes any open quote and then gives the last row too
    many cells. Arrow hands that row back, and it is carried over to the next chunk.
    """

    def __init__(self, layout: Layout, quoting: str, warn: Warn) -> None:
        self._layout = layout
        self._quoting = quoting
        self._warn = warn
        self._ending = 'x"' + layout.separator * (len(layout.names) + 1)
        # The real names may repeat, so the columns go by their indices until they are parsed.
        self._numbers = [str(index) for index in range(len(layout.names))]
        self.unfinished = ""

    def parse(self, chunk: str, is_last: bool) -> pa.Table:
        """Return the rows that the chunk completes."""
        text = self.unfinished + chunk
        held_back = ""
        if is_last and text and not text.endswith(("\n", "\r")):
            text += "\n"
        elif not is_last and text.endswith("\r"):  # It may be the first half of a line end.
            text, held_back = text[:-1], "\r"
        table, uneven_rows = self._read(f"{text}{self._ending}\n".encode())
        self.unfinished = uneven_rows.pop().text.removesuffix(self._ending) + held_back

        if self._quoting == "double" and '"' in text:
            quotes.check(table, text, self._layout.separator, self._warn)
        if uneven_rows:
            self._refuse_uneven(uneven_rows[0])
        if is_last and self.unfinished:
            raise InputError(
                f"a quote in the row {quote(self.unfinished)} is never closed. {quotes.STRAY}."
            )
        if len(text) > MAX_LINE_LENGTH and _first_row_length(table, text) > MAX_LINE_LENGTH:
            raise InputError(
                f"the row {quote(text)} is over {memory.format_bytes(MAX_LINE_LENGTH)} "
                f"long, which is the limit. Perhaps a quote in it is never closed."
            )
        return table.rename_columns(self._layout.names)

    def _read(self, encoded: bytes) -> tuple[pa.Table, list[Any]]:
        """Return the rows that have the right number of cells, and the first and last others."""
        uneven_rows: list[Any] = []

        def skip(row: Any) -> str:
            is_filler = not row.text.strip(f" \t{self._layout.separator}") or row.text[:3] == "```"
            if not is_filler or row.text.endswith(self._ending):
                uneven_rows[1:] = [row]
            return "skip"

        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(encoded),
                arrow_csv.ReadOptions(
                    column_names=self._numbers, use_threads=False, block_size=len(encoded) + 1
                ),
                arrow_csv.ParseOptions(
                    delimiter=self._layout.separator,
                    quote_char=False if self._quoting == "none" else '"',
                    escape_char="\\" if self._quoting == "backslash" else False,
                    newlines_in_values=True,
                    # In a table of one column, an empty line is a row with a missing value.
                    ignore_empty_lines=len(self._numbers) > 1,
                    invalid_row_handler=skip,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(self._numbers, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid as error:
            raise InputError(f"it cannot be read ({printable(str(error))}).") from None
        return table, uneven_rows

    def _refuse_uneven(self, row: Any) -> None:
        separator = self._layout.separator
        advice = f"Put in quotes any cell that holds {quote(separator)}, or see [[separator]]"
        if '\\"' in row.text and self._quoting == "double":
            advice = quotes.BACKSLASHES
        elif "\n" in row.text:
            advice = quotes.STRAY
        elif row.actual_columns < row.expected_columns:
            advice = "Complete the row, or remove it if it is a note"
        raise InputError(
            f"the row {quote(row.text)} has {counted(row.actual_columns, 'cell')}, and the "
            f"table has {row.expected_columns:,} columns. {advice}."
        )


def _first_row_length(table: pa.Table, text: str) -> int:
    """Return the size of the first row of the text, which is all of it if the table is empty.

    Only that row can be longer than a chunk, since it alone is carried over from earlier ones.
    """
    if not len(table):
        return len(text)
    return sum(pc.binary_length(column[0]).as_py() for column in table.columns)
