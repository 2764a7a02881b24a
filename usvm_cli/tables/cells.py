"""The cells of one column, and what every kind of column needs done to them."""

import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usvm_cli.arrays import Ints, Mask
from usvm_cli.errors import quote
from usvm_cli.tables.problems import ColumnError
from usvm_cli.words import MISSING_WORDS

# What stands for a missing number or date. The last three are not missing values in a column of
# words, where they may be categories.
_MISSING_NUMBER_WORDS = pa.array([*MISSING_WORDS, "none", "-", "."])

# Whole numbers below this fit in an int64, and so are written without an exponent.
_LARGEST_WHOLE_FLOAT = 2.0**63

_UUID_BYTES = 16


class Cells(NamedTuple):
    """One column of a batch. Text is as it was written, and never null."""

    name: str
    array: pa.Array
    row_numbers: Ints

    @property
    def is_text(self) -> bool:
        return self.array.type == pa.string()

    def keeping(self, rows: Mask) -> Cells:
        if rows.all():
            return self
        return Cells(self.name, self.array.filter(pa.array(rows)), self.row_numbers[rows])

    def text(self) -> pa.Array:
        """Return cells of any plain type as text, with "" for a missing one."""
        array = self.array
        if self.is_text:
            return array
        try:
            if pa.types.is_floating(array.type):
                return _floats_as_text(array)
            if is_uuid(array.type):
                cells = getattr(array, "storage", array).to_pylist()
                return pa.array([str(uuid.UUID(bytes=cell)) if cell else "" for cell in cells])
            return array.cast(pa.string()).fill_null("")
        except pa.ArrowInvalid, pa.ArrowNotImplementedError:
            raise self.wrong_type("words") from None

    def wrong_type(self, wanted: str) -> ColumnError:
        """Return the error for a column whose type cannot give what is `wanted`."""
        return ColumnError.about(self.name, f"holds {self.array.type}, not {wanted}", "ignore")

    def error_at(self, is_bad: Mask, fault: str, *remedies: Any) -> ColumnError:
        """Return an error that quotes the first cell that `is_bad` marks, and counts the others."""
        row = int(is_bad.argmax())
        cell = self.array[row].as_py()
        shown = quote("" if cell is None else str(cell))
        others = np.count_nonzero(is_bad) - 1
        if others + 1 == len(is_bad) > 1:  # Counting them all as missing would leave nothing.
            remedies = tuple(remedy for remedy in remedies if remedy != "allow_missing")
        more = f" (and {others:,} more)" if others else ""
        place = f"row {self.row_numbers[row]:,}, column {quote(self.name)}"
        return ColumnError(self.name, f"{place}: {shown}{more} {fault}", *remedies)


def joined(column: pa.ChunkedArray) -> pa.Array:
    """Return a column as one array."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def plain(array: pa.Array) -> pa.Array:
    """Return booleans and every kind of string as plain text. Other columns keep their type."""
    if array.type != pa.string():
        if pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        if str(array.type) not in ("string", "large_string", "string_view", "bool", "null"):
            return array
        array = array.cast(pa.string())
    return array.fill_null("") if array.null_count else array


def is_list(kind: pa.DataType) -> bool:
    return hasattr(kind, "value_field")


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def count_values(array: pa.Array) -> int:
    """Count the cells, or for a column of lists their entries."""
    return len(array.values) if is_list(array.type) else len(array)


def is_uuid(kind: pa.DataType) -> bool:
    return getattr(kind, "storage_type", kind) == pa.binary(_UUID_BYTES)


def _floats_as_text(array: pa.Array) -> pa.Array:
    """Write whole numbers in full, since an id that was stored as a float must not become 1e+12."""
    values = array.to_numpy(zero_copy_only=False).astype(float)
    is_whole = (np.abs(values) < _LARGEST_WHOLE_FLOAT) & (values == np.floor(values))
    whole = pa.array(np.where(is_whole, values, 0).astype(np.int64)).cast(pa.string())
    text = pc.if_else(is_whole, whole, array.cast(pa.string()))
    return pc.if_else(np.isnan(values), "", text)


def stacked(arrays: Sequence[pa.Array]) -> pa.Array:
    """Return the text of several columns end to end, without the spaces around each cell.

    A call of Arrow costs as much as thousands of cells do, so a wide table is worked on in stacks.
    """
    return pc.utf8_trim_whitespace(arrays[0] if len(arrays) == 1 else pa.concat_arrays(arrays))


def as_mask(flags: pa.Array) -> Mask:
    return flags.to_numpy(zero_copy_only=False)


def matches(text: pa.Array, pattern: str) -> Mask:
    """Return which cells match a regular expression, in the RE2 syntax that Arrow uses."""
    if not len(text):  # This saves compiling the pattern.
        return np.zeros(0, bool)
    return as_mask(pc.match_substring_regex(text, pattern))


def extract(text: pa.Array, pattern: str) -> tuple[Mask, dict[str, pa.Array]]:
    """Return which cells match, and each named group's text, which is "" where there is none."""
    groups = pc.extract_regex(text, pattern)
    fields = zip(groups.type, groups.flatten(), strict=True)
    return as_mask(groups.is_valid()), {field.name: part.fill_null("") for field, part in fields}


def are_missing_numbers(text: pa.Array) -> Mask:
    """Return which cells of trimmed text stand for a missing number, date or time."""
    return as_mask(pc.is_in(pc.ascii_lower(text), _MISSING_NUMBER_WORDS))


def distinct(text: pa.Array) -> tuple[pa.Array, Ints]:
    """Return the distinct cells in the order that they first occur, and each row's among them."""
    encoded = text.dictionary_encode()
    return encoded.dictionary, encoded.indices.to_numpy()


def bytes_at(text: pa.Array, position: int) -> Ints:
    """Return each cell's byte at that position, which counts from the end if it is negative.

    A cell that is too short gives 0. Arrow's own slicing would copy every cell.
    """
    _, offsets_buffer, data_buffer = text.buffers()
    if data_buffer is None or not data_buffer.size:
        return np.zeros(len(text), np.uint8)
    offsets = np.frombuffer(offsets_buffer, np.int32, len(text) + 1, 4 * text.offset)
    starts, stops = offsets[:-1], offsets[1:]
    indices = (stops if position < 0 else starts) + position
    is_inside = (indices >= starts) & (indices < stops)
    return np.frombuffer(data_buffer, np.uint8).take(indices, mode="clip") * is_inside
