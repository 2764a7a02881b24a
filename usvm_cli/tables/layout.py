"""Finding the separator and the header of delimited text, from the rows at its start.

A file may have a title or notes above its header. Python's csv module splits these few rows, since
Arrow must be told how many cells a row has.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

from usvm_cli.errors import InputError, quote
from usvm_cli.features import MOST_COLUMNS
from usvm_cli.files.source import Source
from usvm_cli.tables.names import name_key
from usvm_cli.words import is_missing

# The separators that are tried. The first wins a tie, as cells hold commas most often.
_SEPARATORS = "\t;|,"

# A table of one column is given a separator that text never holds: ASCII's unit separator.
_NO_SEPARATOR = "\x1f"

# The layout is found from the first so many rows that are not empty.
_OPENING_ROWS = 200

# Of a wide table fewer rows are read: until there are so many cells, and at least `_FEWEST_ROWS`.
_OPENING_CELLS = 20_000
_FEWEST_ROWS = 10

# So many rows must have one cell more than the header for the first to be taken as a row's name.
_FEWEST_NAMED_ROWS = 3

# So many numbers that rise or fall all the way are names, such as wavelengths, and not a row.
_LONG_SERIES = 8

# A column holds sentences if its cells have this many spaces on average.
_SENTENCE_SPACES = 3

# Matches a cell that is written in digits, as "-1.5e3", "$1,200" and "2024-01-31 09:30" are.
_FIGURES = re.compile(r"[-+($€£]*[.,]?\d[\d.,:/ TZ+-]*([eE][+-]?\d+)?[%)]?")

# Matches a number such as "20,1" or "-1.250", or a word for a missing one.
_WITH_A_DECIMAL_COMMA = re.compile(r"-?[\d.]+(,\d+)?|[^,\d]*")

_NO_HEADER = (
    "If the file has no header, add [[no_header]], and name its columns 1, 2, 3 and so on. If it "
    "has one, add [[skip_rows={lines}]]."
)


class Expected(NamedTuple):
    """What the reader knows of a table's columns before it opens the file."""

    # The names that the header must have.
    names: Sequence[str] = ()

    # For a file without a header, the names of its columns for each width that it may have.
    names_by_width: dict[int, list[str]] | None = None

    # Whether the names come from a model. A row that has them all is then surely the header.
    is_trained: bool = False


class Layout(NamedTuple):
    """How delimited text is to be split into rows and cells."""

    separator: str
    names: list[str]

    # The index of the first character below the header.
    start: int

    # Whether spaces after a separator must be skipped, which Arrow cannot do.
    is_padded: bool

    # The first cell of each row above the header, such as a title.
    titles: list[str]


class _Row(NamedTuple):
    """A row near the start of the file, which may be the header."""

    cells: list[str]
    filled_count: int
    lines_above: int
    end: int  # the index of the character after it


class _Split(NamedTuple):
    """The opening rows as one separator splits them, and which of them is then the header."""

    separator: str
    rows: list[_Row]
    header_index: int
    found_count: int  # of the expected names; without a header, 1 if the width is as expected

    @property
    def width(self) -> int:
        return len(self.rows[self.header_index].cells)

    @property
    def evenness(self) -> float:
        """The fraction of the rows that are as wide as the header."""
        return sum(len(row.cells) == self.width for row in self.rows) / len(self.rows)

    @property
    def merit(self) -> tuple[int, bool, float]:
        return self.found_count, self.width > 1, self.evenness


def detect(opening: str, is_whole_file: bool, source: Source, expected: Expected) -> Layout:
    """Return the layout of a file that starts with `opening`, below any rows to be skipped."""
    text = io.StringIO(opening, newline="")
    has_header = not source.no_header and expected.names_by_width is None

    def split_by(separator: str) -> _Split | None:
        rows = _opening_rows(text, separator, source, is_whole_file)
        if not rows:
            return None
        if not has_header:
            return _Split(separator, rows, 0, len(rows[0].cells) in (expected.names_by_width or ()))
        first_only = source.skip_rows is not None
        return _Split(separator, rows, *_find_header(rows, expected.names, first_only))

    splits = [split for each in source.separator or _SEPARATORS if (split := split_by(each))]
    if not splits:
        if is_whole_file and len(opening) <= csv.field_size_limit():
            raise InputError("it has no rows.")
        raise InputError("its first row is over the limit of 4 MB, or of 128 kB for one cell.")
    best = max(splits, key=lambda split: split.merit)
    # Words are parted by spaces too, so those are the separator only if nothing speaks against it.
    is_doubtful = best.width == 1 or best.evenness < 1
    if is_doubtful and not source.separator and (by_spaces := split_by(" ")):
        is_even = by_spaces.evenness == 1 or by_spaces.found_count > best.found_count
        is_one_column = best.found_count and not has_header and not _has_figures(by_spaces.rows[0])
        if is_even and by_spaces.merit > best.merit and not is_one_column:
            best = by_spaces
    if best.width > MOST_COLUMNS:
        raise InputError(
            f"it has {best.width:,} columns or more, and the limit is {MOST_COLUMNS:,}; use LIBSVM "
            "text, or a Parquet column of lists."
        )

    if not source.separator and (best.width == 1 or _has_only_decimal_commas(best, source)):
        best = split_by(_NO_SEPARATOR) or best
    is_padded = best.separator == " " or _has_padded_quotes(text, best.separator, source)
    if not has_header:
        return Layout(best.separator, _numbered_names(best.width, expected), 0, is_padded, [])
    header = best.rows[best.header_index]
    if source.skip_rows is None:
        _refuse_data_as_header(best, expected)
    names = _fitted_names(best, is_quoted=opening[: header.end].rstrip().endswith('"'))
    above = [next(filter(str.strip, row.cells)) for row in best.rows[: best.header_index]]
    titles = [cell for cell in above if not cell.startswith(("sep=", "```"))]
    return Layout(best.separator, names, header.end, is_padded, titles)


def row_reader(lines: Iterable[str], separator: str, source: Source, **options: Any) -> Any:
    """Return a reader of those lines that skips the spaces after a separator."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip(" \r\n") + "\n" for line in lines)
    if source.quoting == "none":
        options["quoting"] = csv.QUOTE_NONE
    elif source.quoting == "backslash":
        options["escapechar"] = "\\"
    options.setdefault("skipinitialspace", True)
    return csv.reader(lines, delimiter=separator, **options)


def _opening_rows(
    text: io.StringIO, separator: str, source: Source, is_whole_file: bool
) -> list[_Row]:
    """Return the first rows that are not empty, as this separator splits them."""
    size = text.seek(0, io.SEEK_END)
    text.seek(0)
    reader = row_reader(text, separator, source)
    rows: list[_Row] = []
    lines_above = cell_count = 0
    with suppress(csv.Error):  # The wrong separator can give a cell that is too large to read.
        for cells in reader:
            is_cut_off = text.tell() == size and not is_whole_file
            if is_cut_off and (rows or len(cells) <= MOST_COLUMNS):
                break
            if filled_count := sum(map(bool, map(str.strip, cells))):
                rows.append(_Row(cells, filled_count, lines_above, text.tell()))
            lines_above = reader.line_num
            cell_count += len(cells)
            has_enough_cells = cell_count > _OPENING_CELLS and len(rows) >= _FEWEST_ROWS
            if len(rows) == _OPENING_ROWS or has_enough_cells:
                break
    return rows


def _find_header(rows: list[_Row], names: Sequence[str], first_only: bool) -> tuple[int, int]:
    """Return the index of the first row with the most of those names, and how many it has.

    Titles and notes are passed over: a row must be more than half as full as the fullest, or have
    the names and nothing else.
    """
    wanted = {name_key(name) for name in names}
    # A far longer cell, such as a whole row under the wrong separator, is not worth folding.
    longest = 4 * max(map(len, names), default=0) + 20
    fullest = max(row.filled_count for row in rows)
    best = None
    for index, row in enumerate(rows[:1] if first_only else rows):
        is_full = first_only or 2 * row.filled_count > fullest
        if not is_full and row.filled_count != len(wanted):
            continue
        found_count = len(wanted & {name_key(cell) for cell in row.cells if len(cell) <= longest})
        has_only_names = found_count == len(wanted) and (len(wanted) > 1 or len(row.cells) == 1)
        if (is_full or has_only_names) and (best is None or found_count > best[1]):
            best = index, found_count
            if found_count == len(wanted):
                break
    assert best is not None
    return best


def _refuse_data_as_header(split: _Split, expected: Expected) -> None:
    """Refuse a header that seems to be a row of data, or that has one above it."""
    header = split.rows[split.header_index]
    body = [row.cells for row in split.rows[split.header_index + 1 :]]
    body = [cells for cells in body if len(cells) == split.width and cells != header.cells]
    advice = _NO_HEADER.format(lines=header.lines_above)
    for row in split.rows[: split.header_index]:
        is_full = len(row.cells) == split.width and 2 * row.filled_count > split.width
        if (
            is_full
            and split.width > 1
            and not any(map(_is_a_name, row.cells, _columns(body), strict=False))
        ):
            raise InputError(
                f"line {header.lines_above + 1} has the names that were asked for, but line "
                f"{row.lines_above + 1} above it looks like a row of data. {advice}"
            )
    has_the_models_names = expected.is_trained and split.found_count
    if body and not has_the_models_names and _looks_like_data(header.cells, body):
        shown = quote(split.separator.join(header.cells))
        raise InputError(f"its first row, {shown}, looks like data and not like names. {advice}")


def _columns(rows: list[list[str]]) -> Iterator[list[str]]:
    """Yield the cells of each column that are not empty, without spaces around them."""
    for cells in zip(*rows, strict=True):
        yield [cell.strip() for cell in cells if cell.strip()]


def _looks_like_data(cells: list[str], body: list[list[str]]) -> bool:
    """Return whether a row has cells like those below it, and none that can only be a name."""
    if any(map(_is_a_name, cells, _columns(body), strict=False)):
        return False
    words = [cell.strip() for cell in cells if not _FIGURES.fullmatch(cell.strip())]
    for cell, column in zip(cells, _columns(body), strict=True):
        if cell.strip() in column and not _FIGURES.fullmatch(cell.strip()):
            return True
    figures = [cell for cell in cells if _FIGURES.fullmatch(cell.strip())]
    return bool(figures) and not _is_a_series(figures, has_other_names=any(words))


def _is_a_name(cell: str, column: list[str]) -> bool:
    """Return whether a cell is so unlike the column below it that it must be its name."""
    cell = cell.strip()
    if not column or _FIGURES.fullmatch(cell) or is_missing(cell) or cell in (".", "-"):
        return False
    if 2 * sum(bool(_FIGURES.fullmatch(each)) for each in column) > len(column):
        return True
    if sum(each.count(" ") for each in column) >= _SENTENCE_SPACES * len(column):
        return " " not in cell
    # Where every category repeats, one that is not among them is unlikely to be another.
    return cell not in column and all(column.count(each) > 1 for each in set(column))


def _is_a_series(figures: list[str], has_other_names: bool) -> bool:
    """Return whether numbers follow each other as names do: 0, 1, 2, or years, or wavelengths."""
    try:
        numbers = [float(figure) for figure in figures]
    except ValueError:
        return has_other_names and figures == sorted(set(figures))  # such as dates
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    if all(step == 1 for step in steps):
        return has_other_names or numbers[0] == 0 or len(numbers) > 1
    is_monotonic = all(step > 0 for step in steps) or all(step < 0 for step in steps)
    return is_monotonic and (has_other_names or len(numbers) >= _LONG_SERIES)


def _has_only_decimal_commas(split: _Split, source: Source) -> bool:
    """Return whether rows such as "20,1" are one number each, as a lone name or the user says."""
    first, *others = (row.cells for row in split.rows)
    has_one_name = len(first) == 1 and not _FIGURES.fullmatch(first[0])
    if split.separator != "," or not (has_one_name or source.decimal == ","):
        return False
    rows = others if has_one_name else [first, *others]
    return all(_WITH_A_DECIMAL_COMMA.fullmatch(",".join(cells)) for cells in rows)


def _has_figures(row: _Row) -> bool:
    return 2 * sum(bool(_FIGURES.fullmatch(cell)) for cell in row.cells) >= len(row.cells)


def _has_padded_quotes(text: io.StringIO, separator: str, source: Source) -> bool:
    """Return whether a quoted cell follows a space, as in `1, "Bath, UK"`."""
    # If the first such quote is inside a quoted cell, skipping spaces makes no difference.
    first_quote = text.getvalue().find(f'{separator} "')
    if source.quoting == "none" or first_quote < 0:
        return False
    readings = []
    for skips_spaces in (False, True):
        text.seek(0)
        cells: list[str] = []
        with suppress(csv.Error):
            for row in row_reader(text, separator, source, skipinitialspace=skips_spaces):
                cells += map(str.strip, row)
                if text.tell() > first_quote:
                    break
        readings.append(cells)
    return readings[0] != readings[1]


def _numbered_names(width: int, expected: Expected) -> list[str]:
    """Return the names of the columns of a file that has no header."""
    if expected.names_by_width is None:
        return [str(number) for number in range(1, width + 1)]
    if width not in expected.names_by_width:
        widths = " or ".join(map(str, expected.names_by_width))
        raise InputError(
            f"its first row has {width:,} cells. The model was trained without a header, so it "
            f"needs the same columns in the same order, with or without the label: {widths} cells."
        )
    return expected.names_by_width[width]


def _fitted_names(split: _Split, is_quoted: bool) -> list[str]:
    """Return the header's names, fitted to rows that all have one cell more or one fewer."""
    names = split.rows[split.header_index].cells
    body = [row.cells for row in split.rows[split.header_index + 1 :]]
    widths = {len(cells) for cells in body}
    if widths == {len(names) - 1} and not names[-1].strip():
        return names[:-1]
    if widths != {len(names) + 1}:
        return names
    first_cells = [cells[0].strip() for cells in body]
    are_distinct = len(set(first_cells)) == len(first_cells)
    # R gives each row a name, with nothing above it. An unquoted comma in every row would look the
    # same, but R puts its names in quotes.
    if are_distinct and is_quoted and (len(body) >= _FEWEST_NAMED_ROWS or body[0][-1].strip()):
        return ["", *names]
    if not any(cells[-1].strip() for cells in body):
        is_numbering = first_cells == [str(number) for number in range(1, len(body) + 1)]
        return names if is_numbering else [*names, ""]
    if are_distinct and split.separator != "," and len(body) >= _FEWEST_NAMED_ROWS:
        return ["", *names]
    return names
