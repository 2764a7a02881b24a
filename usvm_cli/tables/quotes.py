"""Checking the cells that Arrow has parsed for signs that a quote did not mean what it took it to.

Arrow lets a quoted cell end in mid-cell, so stray quotes would change cells or swallow rows.
"""

import pyarrow as pa
import pyarrow.compute as pc

from usvm_cli.errors import InputError, Warn, quote
from usvm_cli.words import counted

STRAY = "Close or remove the quote, or add [[quoting=none]] if quotes are plain characters"
BACKSLASHES = "If a backslash escapes a quote, as Spark writes it, add [[quoting=backslash]]"

# In each column, so many cells are looked for in the text.
_TRIAL_CELLS = 20


def check(table: pa.Table, text: str, separator: str, warn: Warn) -> None:
    """Check the cells that have a backslash or a line break against the `text` that held them."""
    if '\\"' in text:
        for column in table.columns:
            _refuse_escaped_quotes(column, text)
    if len(table) >= max(text.count("\n"), text.count("\r")):
        return
    for index, column in enumerate(table.columns):
        has_break = pc.or_(pc.match_substring(column, "\n"), pc.match_substring(column, "\r"))
        position = 0
        for cell in column.filter(has_break).to_pylist():
            position = text.find(_quoted(cell), position)
            if position < 0:
                rows = counted(len(cell.splitlines()) - 1, "more row")
                raise InputError(
                    f"a quote opens the cell {quote(cell)}, which runs on over {rows}. {STRAY}."
                )
            if _looks_like_rows(cell, separator, index, table.num_columns):
                warn(
                    "a quoted cell holds lines that look like whole rows, and is read as one cell. "
                    "If quotes are plain characters, add [[quoting=none]]."
                )


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _refuse_escaped_quotes(column: pa.ChunkedArray, text: str) -> None:
    """Refuse a cell that the text holds neither quoted nor as it stands."""
    has_both = pc.and_(pc.match_substring(column, "\\"), pc.match_substring(column, '"'))
    for cell in column.filter(has_both)[:_TRIAL_CELLS].to_pylist():
        if _quoted(cell) not in text and cell not in text:
            raise InputError(f"a cell that is wrongly quoted reads {quote(cell)}. {BACKSLASHES}.")


def _looks_like_rows(cell: str, separator: str, index: int, column_count: int) -> bool:
    """Return whether a cell in that column has just the separators that swallowed rows would have.

    An address of two lines may have as many commas by chance, so there it takes three lines.
    """
    counts = [line.count(separator) for line in cell.splitlines()]
    if column_count == 1 or len(counts) < (3 if separator == "," else 2):
        return False
    whole_rows = [column_count - 1] * (len(counts) - 2)
    return counts == [column_count - 1 - index, *whole_rows, index]
