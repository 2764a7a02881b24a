"""Reading a table's numbers, whether it writes them with a decimal point or a decimal comma."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usvm_cli.arrays import Floats
from usvm_cli.errors import InputError, quote
from usvm_cli.tables.cells import are_numbers, is_text, matches, missing_as_null, refuse_any

# Matches a number whose mark could be a decimal mark or a thousands separator, such as "1.234" or
# "-12,500". It does not match "0.125", "1.23" or "1234.567".
_AMBIGUOUS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"

# A test is tried on so many cells before the whole column, since they often settle it.
_TRIAL_CELLS = 20

# A column seems to have thousands separators if the median of its whole numbers is more than so
# many times the median of its other numbers.
_SUSPICIOUS_RATIO = 10

_SAVE_PLAINLY = "save it with decimal points, commas between the cells, and no thousands separators"


class NumberReader:
    """Reads the numbers of one file, and learns its decimal mark from any column that shows it."""

    def __init__(self, separator: str) -> None:
        self._separator = separator
        self._decimal_marks: set[str] = set()  # Those that some cell has used unambiguously.

    def read(
        self, columns: list[tuple[str, pa.Array]], first_row: int, way_out: str
    ) -> list[Floats]:
        """Return the values of each column, given as its name and cells, with NaN where missing.

        `way_out` says what to do about a cell that is not a number.
        """
        casts = [_cast_to_floats(cells) for _, cells in columns]
        for (_, cells), values in zip(columns, casts, strict=True):
            if self._needs_parsing(cells, values):
                self._learn_decimal_marks(cells)

        for index, (name, cells) in enumerate(columns):
            if self._needs_parsing(cells, casts[index]):
                casts[index] = self._parse(missing_as_null(cells), name, first_row, way_out)
            values = casts[index]
            if values is None:
                raise InputError(
                    f"column {quote(name)} holds {cells.type}, not numbers; {way_out}."
                )
            if is_text(cells) and (self._separator != "," or self._decimal_marks):
                _refuse_thousands_separators(cells, values, name, first_row)
            fault = "is not finite; correct it or leave it empty"
            refuse_any(cells, np.isinf(values), name, first_row, fault)
        return casts

    @property
    def _point_may_separate_thousands(self) -> bool:
        """Whether the file has decimal commas, or has semicolons and has shown no mark so far."""
        return "," in self._decimal_marks or (self._separator == ";" and not self._decimal_marks)

    def _needs_parsing(self, cells: pa.Array, cast: Floats | None) -> bool:
        """Return whether this is text that Arrow's cast could not read, or may have misread."""
        return is_text(cells) and (cast is None or self._point_may_separate_thousands)

    def _learn_decimal_marks(self, cells: pa.Array) -> None:
        for mark in {".", ","} - self._decimal_marks:
            marked = cells.filter(pc.match_substring(cells, mark))
            if _any_is_unambiguous(marked[:_TRIAL_CELLS]) or _any_is_unambiguous(marked):
                self._decimal_marks.add(mark)

    def _parse(self, cells: pa.Array, name: str, first_row: int, way_out: str) -> Floats:
        """Return the numbers in text that has null for a missing value, and either decimal mark."""
        is_present = cells.is_valid().to_numpy(zero_copy_only=False)
        fault = f"is not a plain number; correct it, or {way_out}"
        refuse_any(cells, is_present & ~are_numbers(cells), name, first_row, fault)
        if self._point_may_separate_thousands:
            self._refuse_ambiguous(cells, ".", name, first_row)
        self._refuse_ambiguous(cells, ",", name, first_row)
        with_points = pc.replace_substring(cells, ",", ".")
        return with_points.cast(pa.float64()).to_numpy(zero_copy_only=False)

    def _refuse_ambiguous(self, cells: pa.Array, mark: str, name: str, first_row: int) -> None:
        """Refuse a cell such as "1,234", unless the file or the column shows what `mark` means."""
        if self._decimal_marks == {mark}:
            return
        text = cells.fill_null("")
        has_mark = pc.match_substring(text, mark).to_numpy(zero_copy_only=False)
        if not has_mark.any():
            return
        other_mark = "," if mark == "." else "."
        is_ambiguous = matches(text, _AMBIGUOUS) & has_mark
        shows_decimal_mark = (has_mark & ~is_ambiguous).any()
        if shows_decimal_mark and not pc.any(pc.match_substring(text, other_mark)).as_py():
            return
        if other_mark in self._decimal_marks:
            reason = f"other cells have a decimal {quote(other_mark)}"
        else:
            reason = "no cell shows which"
        fault = f"may have a decimal mark or a thousands separator, and {reason}; {_SAVE_PLAINLY}"
        refuse_any(cells, is_ambiguous, name, first_row, fault)


def _cast_to_floats(cells: pa.Array) -> Any:
    """Return the cells as floats if Arrow can read all that are not missing, and otherwise None."""
    if pa.types.is_temporal(cells.type):
        return None
    values = _try_cast(cells)
    if values is None and is_text(cells):
        return _try_cast(missing_as_null(cells))
    return values


def _try_cast(cells: pa.Array) -> Floats | None:
    try:
        # A cast that fails is slow, so a few cells are tried first.
        cells[:_TRIAL_CELLS].cast(pa.float64(), safe=False)
        return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowException:
        return None


def _any_is_unambiguous(cells: pa.Array) -> bool:
    """Return whether any cell is a number whose mark cannot be a thousands separator."""
    return bool((are_numbers(cells) & ~matches(cells, _AMBIGUOUS)).any())


def _refuse_thousands_separators(
    cells: pa.Array, values: Floats, name: str, first_row: int
) -> None:
    """Refuse a column such as 919, 987, 1.131, whatever the other columns' decimal mark is.

    Its whole numbers are all below 1000, and the rest look far smaller and have three decimals.
    """
    sizes = np.abs(values)
    with np.errstate(invalid="ignore"):
        has_fraction = sizes % 1 > 0
        is_whole = sizes % 1 == 0
    if not has_fraction.any() or not is_whole.any():
        return
    if sizes[has_fraction].min() <= 1 or sizes[is_whole].max() >= 1000:
        return
    if (
        np.median(sizes[is_whole]) > _SUSPICIOUS_RATIO * np.median(sizes[has_fraction])
        and matches(cells, _AMBIGUOUS)[has_fraction].all()
    ):
        fault = f"seems to have a thousands separator; {_SAVE_PLAINLY}"
        refuse_any(cells, has_fraction, name, first_row, fault)
