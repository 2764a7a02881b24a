"""Numbers as a table writes them, with either decimal mark."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usvm_cli.arrays import Floats
from usvm_cli.errors import InputError, quote
from usvm_cli.tables.cells import are_numbers, is_text, matches, refuse_cell, without_gaps

_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"  # what either mark could be
_PLAINLY = "save it with decimal points, commas between the cells, and no thousands separators"


class Numbers:
    """Reads one file's numbers, with NaN for a gap. Any column may show its decimal mark."""

    def __init__(self, separator: str) -> None:
        self._separator, self._marks = separator, set[str]()

    def read(
        self, columns: list[tuple[str, pa.Array]], first_row: int, way_out: str
    ) -> list[Floats]:
        found = [self._as_typed(cells) for _, cells in columns]
        for (_, cells), values in zip(columns, found, strict=True):
            if is_text(cells) and (values is None or self._minds_points):
                self._learn(cells)
        for place, (name, cells) in enumerate(columns):
            if is_text(cells) and (found[place] is None or self._minds_points):
                found[place] = self._as_written(without_gaps(cells), name, first_row, way_out)
            elif found[place] is None:
                raise InputError(
                    f"column {quote(name)} holds {cells.type}, not numbers; {way_out}."
                )
            if is_text(cells) and (self._separator != "," or self._marks):
                _refuse_thousands(cells, found[place], name, first_row)
            for row in np.flatnonzero(np.isinf(found[place]))[:1].tolist():
                refuse_cell(cells, row, name, first_row, "is not finite; mend it or leave it empty")
        return found

    @property
    def _minds_points(self) -> bool:
        """Whether a point may part the thousands."""
        return "," in self._marks or (self._separator == ";" and not self._marks)

    def _as_typed(self, cells: pa.Array) -> Any:
        """None unless Arrow can read them all."""
        if pa.types.is_temporal(cells.type):
            return None
        for attempt in (lambda: cells, lambda: without_gaps(cells))[: 1 + is_text(cells)]:
            with suppress(pa.ArrowException):
                own = attempt()
                own[:20].cast(pa.float64(), safe=False)  # failing is slow
                return own.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return None

    def _learn(self, cells: pa.Array) -> None:
        for mark in {".", ","} - self._marks:
            marked = cells.filter(pc.match_substring(cells, mark))
            if any(
                (are_numbers(part) & ~matches(part, _THOUSANDS)).any()
                for part in (marked[:20], marked)
            ):
                self._marks.add(mark)

    def _as_written(self, cells: pa.Array, name: str, first_row: int, way_out: str) -> Floats:
        present, text = cells.is_valid().to_numpy(zero_copy_only=False), cells.fill_null("")
        for row in np.flatnonzero(present & ~are_numbers(cells))[:1].tolist():
            refuse_cell(
                cells, row, name, first_row, f"is not a plain number; mend it, or {way_out}"
            )
        for mark, other in (".,", ",."):
            marked = pc.match_substring(text, mark).to_numpy(zero_copy_only=False)
            if marked.any() and self._marks != {mark} and (mark == "," or self._minds_points):
                unclear = matches(text, _THOUSANDS) & marked
                speaks = (marked & ~unclear).any() and not pc.any(
                    pc.match_substring(text, other)
                ).as_py()
                for row in np.flatnonzero(unclear & (not speaks))[:1].tolist():
                    also = (
                        f"other cells have a decimal {quote(other)}"
                        if other in self._marks
                        else "no cell shows which"
                    )
                    fault = (
                        f"may have a decimal mark or a thousands separator, and {also}; {_PLAINLY}"
                    )
                    refuse_cell(cells, row, name, first_row, fault)
        return (
            pc.replace_substring(cells, ",", ".").cast(pa.float64()).to_numpy(zero_copy_only=False)
        )


def _refuse_thousands(cells: pa.Array, values: Floats, name: str, first_row: int) -> None:
    """As in 919 beside 1.131, whatever the other columns' decimal mark is."""
    sizes = np.abs(values)
    with np.errstate(invalid="ignore"):
        marked, whole = sizes % 1 > 0, sizes % 1 == 0
    if not (marked.any() and whole.any() and sizes[marked].min() > 1 and sizes[whole].max() < 1000):
        return
    if (
        np.median(sizes[whole]) > 10 * np.median(sizes[marked])
        and matches(cells, _THOUSANDS)[marked].all()
    ):
        refuse_cell(
            cells,
            int(marked.argmax()),
            name,
            first_row,
            f"seems to have a thousands separator; {_PLAINLY}",
        )
