"""Reading a table's columns of numbers: settling their decimal mark, and checking their units."""

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usvm_cli.arrays import Floats, Mask, spans
from usvm_cli.errors import quote
from usvm_cli.features import Number
from usvm_cli.runtime import parallel_map
from usvm_cli.tables import cells, numerals
from usvm_cli.tables.cells import Cells
from usvm_cli.tables.numerals import COMMA, POINT, Numerals
from usvm_cli.tables.problems import ColumnError
from usvm_cli.words import TRUTH_VALUES

# Columns are parsed together in stacks of about so many cells.
_STACK_CELLS = 2**17

# A column seems to have thousands separators if the median of its whole numbers is more than so
# many times the median of its other numbers.
_SUSPICIOUS_RATIO = 10

# The currencies whose amounts are written with a decimal point.
_WITH_A_POINT = ("$", "£")

_NAME_THE_MARK = "decimal", [".", ","]


class Numbers(NamedTuple):
    """One column as it was read. Where there is an `error`, the values are only a best effort."""

    values: Floats
    error: ColumnError | None = None
    unit: str | None = ""  # the one that the cells have, or None if units are ignored
    code: str | None = None  # a cell with a leading zero, if all the cells are whole numbers

    def checked(self) -> Floats:
        """Return the values, or raise the error."""
        if self.error:
            raise self.error
        return self.values


class NumberReader:
    """Reads the numbers of one file.

    A cell such as "1,250" is read by the first decimal mark that is known: the one that the user
    gave, that its column shows, that the file shows, or that training had.
    """

    def __init__(self, separator: str | None, given: str | None, trained: str | None) -> None:
        self._separator = separator
        self._given = ord(given) if given else None
        self._trained = ord(trained) if trained else None
        self._shown: set[int] = set()

    @property
    def decimal_mark(self) -> Literal[".", ","] | None:
        """The file's decimal mark, if it is known and there is only one."""
        marks = {self._given} if self._given else self._shown
        if len(marks) != 1:
            return None
        return "." if POINT in marks else ","

    def read(self, columns: Sequence[tuple[Cells, Number]], learns_units: bool) -> list[Numbers]:
        """Read the cells of each column, given what is known of it so far."""
        arrays = [column.array for column, _ in columns if column.is_text]
        per_stack = 1 + _STACK_CELLS // max(len(arrays[0]), 1) if arrays else 1
        stacks = parallel_map(lambda part: _parse(arrays[part]), spans(len(arrays), per_stack))
        parsed = [each for stack in stacks for each in stack]
        self._shown.update(*(each.marks for each in parsed))
        parsed.reverse()

        read = []
        for column, known in columns:
            if column.is_text:
                read.append(self._settle(column, known, parsed.pop(), learns_units))
            elif cells.is_numeric(column.array.type):
                values = column.array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
                read.append(_finite(Numbers(values), column, known))
            else:
                values = np.full(len(column.array), np.nan)
                read.append(Numbers(values, column.wrong_type("numbers")))
        return read

    def _settle(self, column: Cells, known: Number, parsed: _Parsed, learns_units: bool) -> Numbers:
        cell = parsed.numerals
        agrees = self._given is None or parsed.marks <= {self._given}
        if parsed.is_simple and agrees and known.unit != "%":
            return Numbers(cell.values)
        unit = _only_unit(cell)
        numbers = Numbers(cell.values, unit=None if unit and known.unit is None else unit)
        if cell.has_leading_zero.any() and not parsed.marks and not cell.open_mark.any():
            code = column.array[int(cell.has_leading_zero.argmax())].as_py().strip()
            numbers = numbers._replace(code=code)
        try:
            if cell.open_mark.any():
                self._read_open_marks(column, known, parsed)
            if cell.is_bad.any():
                _read_bad_cells(column, known, cell)
            if known.unit is not None:
                _check_units(column, cell, None if learns_units else known.unit)
        except ColumnError as error:
            return numbers._replace(error=error)
        return _finite(numbers, column, known)

    def _read_open_marks(self, column: Cells, known: Number, parsed: _Parsed) -> None:
        """Multiply by 1000 each ambiguous cell whose mark separates thousands."""
        cell = parsed.numerals
        is_open = cell.open_mark > 0
        mark = self._given or self._mark_for(parsed)
        fault = "may have a decimal mark or a thousands separator"
        if mark is None:
            raise column.error_at(is_open, fault, _NAME_THE_MARK)
        has_thousands = is_open & (cell.open_mark != mark)
        cell.values[has_thousands] = np.round(1000 * cell.values[has_thousands])
        if self._given or parsed.marks:
            return
        is_doubtful = _doubtful_cells(cell.values, is_open, has_thousands, known, bool(self._shown))
        if is_doubtful.any():
            raise column.error_at(is_doubtful, fault, _NAME_THE_MARK)

    def _mark_for(self, parsed: _Parsed) -> int | None:
        """Return the decimal mark of a column, or None if nothing tells."""
        if marks := parsed.marks or self._shown:
            return next(iter(marks)) if len(marks) == 1 else None
        cell = parsed.numerals
        # Programs write semicolons between the cells where the comma is their decimal mark.
        has_plain_points = self._separator != ";" and not (cell.open_mark == COMMA).any()
        if self._trained is None and (has_plain_points or _only_unit(cell) in _WITH_A_POINT):
            return POINT
        return self._trained


class _Parsed(NamedTuple):
    """The numerals of one column, and what they have in common."""

    numerals: Numerals
    marks: set[int]  # the decimal marks that its cells show
    is_simple: bool  # whether it holds finite numbers alone, each of which has one reading


def _parse(arrays: list[pa.Array]) -> list[_Parsed]:
    """Parse columns of equal length in one stack."""
    stack = numerals.parse(arrays)

    def any_in_column(is_marked: Mask) -> Any:
        return is_marked.reshape(len(arrays), -1).any(axis=1).tolist()

    shows = {mark: any_in_column(stack.shown_mark == mark) for mark in (POINT, COMMA)}
    is_unusual = stack.is_bad | stack.has_leading_zero | np.isinf(stack.values)
    has_unusual = any_in_column(is_unusual | (stack.unit_indices > 0))
    has_open = {mark: any_in_column(stack.open_mark == mark) for mark in (POINT, COMMA)}
    parsed = []
    for index, column in enumerate(stack.split(len(arrays))):
        marks = {mark for mark in shows if shows[mark][index]}
        is_settled = all(marks == {mark} for mark in has_open if has_open[mark][index])
        parsed.append(_Parsed(column, marks, is_settled and not has_unusual[index]))
    return parsed


def _doubtful_cells(
    values: Floats, is_open: Mask, has_thousands: Mask, known: Number, file_shows_mark: bool
) -> Mask:
    """Return the ambiguous cells whose other reading suits their column far better."""
    has_decimals = is_open & ~has_thousands
    if known.span is None:
        # In a column such as 919, 987, 1.131, the whole numbers all stop short of 1000.
        whole = np.abs(values[~is_open & ~np.isnan(values)])
        if not len(whole) or not has_decimals.any() or whole.max() >= 1000:
            return np.zeros(len(values), bool)
        typical = np.median(np.abs(values[has_decimals]))
        return has_decimals & (np.median(whole) > _SUSPICIOUS_RATIO * typical)

    low, high = known.span
    other_values = np.where(has_thousands, values / 1000, values * 1000)
    other_fits = is_open & (other_values >= low) & (other_values <= high)
    if known.whole:
        return has_decimals & (other_fits | (values % 1 > 0))
    return other_fits & ((values < low) | (values > high)) & (not file_shows_mark)


def _read_bad_cells(column: Cells, known: Number, cell: Numerals) -> None:
    """Refuse the cells that are no numbers, except true and false where training had 1 and 0."""
    is_bad = cell.is_bad
    if known.whole and known.span == (0, 1):
        words = pc.ascii_lower(cells.stacked([column.array]))
        for word, value in TRUTH_VALUES.items():
            is_word = cells.as_mask(pc.equal(words, word))
            cell.values[is_word] = value
            is_bad = is_bad & ~is_word
    if is_bad.any() and not known.allows_missing:
        fault = "is not a number"
        is_only_the_first = is_bad[0] and column.row_numbers[0] == 1 and is_bad.sum() == 1
        if is_only_the_first and not re.search("[0-9]|inf", column.array[0].as_py().lower()):
            fault += " (if that row holds units, remove it)"
        raise column.error_at(is_bad, fault, "allow_missing", "categorical", "ignore")


def _only_unit(cell: Numerals) -> str | None:
    """Return the unit that the cells have, which is "" for none, or None if they have several."""
    indices = np.flatnonzero(np.bincount(cell.unit_indices)[1:]) + 1
    if len(indices) > 1:
        return None
    return cell.units[indices[0]] if len(indices) else ""


def _check_units(column: Cells, cell: Numerals, trained_unit: str | None) -> None:
    """Refuse a cell with another unit than training had, or in training than most cells have.

    A cell may leave the unit out, unless that is %, since 15% may then be written as 15 or 0.15.
    """
    unit = trained_unit
    if unit is None:
        counts = np.bincount(cell.unit_indices, minlength=2)
        unit = cell.units[1 + counts[1:].argmax()] if counts[1:].any() else ""
    is_allowed = np.array([each == unit or (not each and unit != "%") for each in cell.units])
    is_other = ~is_allowed[cell.unit_indices] & (np.abs(cell.values) > 0)
    if is_other.any():
        others = "other cells" if trained_unit is None else "the training cells"
        has = f"have the unit {quote(unit)}" if unit else "have no unit"
        fault = f"is unlike {others}, which {has}"
        raise column.error_at(is_other, fault, "numeric", "categorical", "ignore")


def _finite(numbers: Numbers, column: Cells, known: Number) -> Numbers:
    """Return the numbers with NaN for any that is infinite, and an error unless that is allowed."""
    is_infinite = np.isinf(numbers.values)
    if not is_infinite.any():
        return numbers
    numbers = numbers._replace(values=np.where(is_infinite, np.nan, numbers.values))
    if known.allows_missing:
        return numbers
    return numbers._replace(error=column.error_at(is_infinite, "is not finite", "allow_missing"))
