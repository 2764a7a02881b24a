"""Reads LIBSVM text, in which each line is one row: `label index:value index:value ...`.

For speed, the text is parsed in chunks, with array operations and a JSON decoder. That finds only
whether a chunk is malformed; `diagnosis` then says where and why.
"""

import re
import struct
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import msgspec
import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset, from_indices, from_rows
from usvm_cli.errors import InputError
from usvm_cli.files import streams
from usvm_cli.files.diagnosis import LARGEST_INDEX, WEIGHTED_ROWS, fault_in
from usvm_cli.runtime import Progress, memory, parallel_map
from usvm_cli.targets import LARGEST_LABEL

# The limit on a line's length, in characters. It keeps a file without newlines out of memory.
MAX_LINE_LENGTH = 64 * 2**20

# The characters that are parsed at a time. A chunk's temporary arrays fit the CPU's cache.
_CHUNK_CHARACTERS = 2**19

# The chunks that are read before any is parsed, which is enough to keep the threads busy.
_CHUNKS_PER_BATCH = 8

# The memory check assumes that training needs this many copies of the values and the indices.
_DATA_COPIES = 2

# It also assumes this many bytes for each row.
_BYTES_PER_ROW = 400

# Any index with fewer digits than this fits in an int32.
_INT32_DIGITS = 10

# Matches a comment, which runs to the end of its line.
_COMMENT = re.compile(r"#[^\n]*")

# Matches a word such as qid:3, with which ranking data name a row's query.
_QUERY_ID = re.compile(r"(?<![^ \t\n])qid:[0-9]+(?![^ \t\n])")

# Matches what is read as a space: whitespace other than newlines and ASCII's separator codes, and
# the byte order mark, which concatenated files have inside them.
_ODD_SPACE = re.compile(r"[^\S\n\x1c-\x1f]|\ufeff")

# The only characters that may remain once those three have been removed.
_ALPHABET = b"0123456789.eE+-: \t\n"

_decode_numbers = msgspec.json.Decoder(list[float]).decode


class _Rows(NamedTuple):
    """The rows of one chunk, with their index:value pairs laid end to end."""

    values: Floats
    indices: Ints
    counts: Ints  # The number of pairs in each row.
    labels: Floats  # A row without a label has NaN.


class _MalformedError(Exception):
    """The text is refused; `fault_in` can say where and why."""


def read(path: str, need_labels: bool = False, progress: Progress | None = None) -> Dataset:
    """Return every row of a LIBSVM file.

    With `need_labels`, a row without a label is refused. `progress` receives the fraction of the
    file that has been read.
    """
    # A bytearray grows in place, where joining a list of arrays would need the memory twice.
    values, indices, counts, labels = (bytearray() for _ in range(4))
    index_type: np.dtype = np.dtype(np.int32)
    for batch in _parsed_batches(path, need_labels, None, progress):
        for rows in batch:
            # Widen the indices read so far when the first one that needs 64 bits appears.
            if rows.indices.itemsize > index_type.itemsize:
                indices = bytearray(np.frombuffer(indices, index_type).astype(np.int64).data)
                index_type = rows.indices.dtype
            rows = rows._replace(indices=rows.indices.astype(index_type, copy=False))
            for buffer, array in zip((values, indices, counts, labels), rows, strict=True):
                buffer += array.data
        row_count = len(labels) // np.dtype(np.float64).itemsize
        size = _DATA_COPIES * (len(values) + len(indices)) + _BYTES_PER_ROW * row_count
        purpose = f"{streams.display_name(path)}, which has over {row_count:,} rows,"
        memory.require(size, purpose, "train on fewer rows")
    return from_indices(
        np.frombuffer(values),
        np.frombuffer(indices, index_type),
        np.frombuffer(counts, np.int64),
        np.frombuffer(labels),
    )


def read_batches(path: str, classes: Floats, progress: Progress | None = None) -> Iterator[Dataset]:
    """Yield the same rows as `read`, a few megabytes at a time. Labels are optional.

    Rows that seem to start with label:weight, where the label is one of `classes`, are refused.
    """
    for batch in _parsed_batches(path, False, classes, progress):
        yield from_indices(*_concatenated(batch))


def read_dense_batches(
    path: str, need_labels: bool, progress: Progress | None
) -> Iterator[Dataset]:
    """Yield the rows as dense matrices, a few megabytes at a time, for a precomputed kernel.

    A batch has a column for each index from 0 to the largest that it mentions, even with a zero.
    """
    for batch in _parsed_batches(path, need_labels, None, progress, keep_zeros=True):
        values, indices, counts, labels = _concatenated(batch)
        width = int(indices.max(initial=0)) + 1
        purpose = f"{streams.display_name(path)}, as a matrix of {width - 1:,} columns,"
        memory.require(8 * len(labels) * width, purpose, "check that it holds kernel values")
        yield Dataset(from_rows(values, indices, counts, width).toarray(), np.arange(width), labels)


def _concatenated(batch: list[_Rows]) -> _Rows:
    """Join the rows of several chunks."""
    return _Rows(*(np.concatenate(arrays) for arrays in zip(*batch, strict=True)))


def _parsed_batches(
    path: str,
    need_labels: bool,
    classes: Floats | None,
    progress: Progress | None,
    keep_zeros: bool = False,
) -> Iterator[list[_Rows]]:
    """Yield lists of chunks that were parsed in parallel, in the order of the file.

    InputError is raised at the first malformed line, or if the file has no rows. If `classes` is
    given, rows that seem to start with label:weight are refused too.
    """

    def parse(chunk: tuple[int, str]) -> _Rows | InputError:
        """Return a chunk's rows or its error. Raising could report a later fault first."""
        first_line, text = chunk
        text = _without_extras(text)
        try:
            rows = _parse(text, need_labels)
            if classes is not None and _are_weighted(rows, classes):
                return InputError(f"{streams.display_name(path)}: {WEIGHTED_ROWS}.")
            return _canonical(rows, keep_zeros)
        except _MalformedError:
            offset, fault = fault_in(text, need_labels)
            return InputError(f"{streams.display_name(path)}, line {first_line + offset}: {fault}")

    chunks = _chunks(path, progress)
    empty = True
    while texts := list(islice(chunks, _CHUNKS_PER_BATCH)):
        batch = []
        for rows in parallel_map(parse, texts):
            if isinstance(rows, InputError):
                raise rows
            if len(rows.labels):
                batch.append(rows)
        if batch:
            empty = False
            yield batch
    if empty:
        raise InputError(f"{streams.display_name(path)} is empty: it has no rows.")


def _chunks(path: str, progress: Progress | None) -> Iterator[tuple[int, str]]:
    """Yield the file in chunks of whole lines, each as its first line's number and its text."""
    line = 1
    with streams.reading(path) as stream:
        while text := stream.read(_CHUNK_CHARACTERS):
            rest = stream.readline(MAX_LINE_LENGTH)
            if len(rest) == MAX_LINE_LENGTH:
                raise InputError(
                    f"{streams.display_name(path)}, line {line + text.count(chr(10))}: "
                    f"the line is over {MAX_LINE_LENGTH // 2**20} MB long, which is the limit; "
                    "is this LIBSVM text?"
                )
            text += rest
            if progress:
                progress(streams.fraction_read(stream))
            yield line, text
            # Counting newlines with NumPy is several times as fast as str.count.
            line += int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))


def _without_extras(text: str) -> str:
    """Remove comments and query ids, and turn unusual whitespace into spaces."""
    if "#" in text:
        text = _COMMENT.sub("", text)
    if not text.isascii() or "\f" in text:
        text = _ODD_SPACE.sub(" ", text)
    return _QUERY_ID.sub("", text) if "q" in text else text


def _parse(text: str, need_labels: bool) -> _Rows:
    """Return the rows of `text` as they are written, or raise _MalformedError.

    A word is a label, an index or a value. Array operations find the words and read the indices.
    The labels and the values that remain are then decoded as one JSON list.
    """
    raw = bytearray(f" {text}\n", "utf-8")
    chars = np.frombuffer(raw, np.uint8)
    colons, newlines = chars == ord(":"), np.flatnonzero(chars == ord("\n"))
    separators = (chars <= ord(" ")) | colons
    # For each word, find the position just before its first character, and that of its last.
    before_starts, ends = np.flatnonzero(separators[1:] != separators[:-1]).reshape(-1, 2).T.copy()
    # An index is followed by a colon, and a value follows one.
    is_index = colons[1:].take(ends)
    is_value = colons.take(before_starts)
    index_words, number_words = np.flatnonzero(is_index), np.flatnonzero(~is_index)
    # Find the first word of each line that is not blank.
    row_starts = np.unique(np.append(0, np.searchsorted(before_starts, newlines)))[:-1]
    has_label = ~is_index[row_starts]
    pair_count = np.count_nonzero(colons)
    # Each colon must join one index to one value, and every other word must be a row's label.
    if (
        len(index_words) != pair_count
        or np.count_nonzero(is_value & ~is_index) != pair_count
        or len(number_words) != pair_count + np.count_nonzero(has_label)
        or (need_labels and not has_label.all())
    ):
        raise _MalformedError

    indices = _take_indices(chars, before_starts.take(index_words), ends.take(index_words))
    numbers = _parse_numbers(text, raw, before_starts.take(number_words), ends.take(number_words))
    are_values = is_value.take(number_words)
    labels = np.full(len(row_starts), np.nan)
    # Adding 0 turns a label of -0 into 0.
    labels[has_label] = numbers[~are_values] + 0.0
    if not np.isfinite(numbers).all() or (np.abs(labels) > LARGEST_LABEL).any():
        raise _MalformedError
    counts = np.diff(row_starts, append=len(before_starts)) // 2
    return _Rows(numbers[are_values], indices, counts, labels)


def _take_indices(chars: np.ndarray, before_starts: Ints, ends: Ints) -> Ints:
    """Return the indices, and overwrite them and their colons in `chars` with spaces.

    All the indices are read at once, one decimal digit at a time, starting from the units.
    """
    lengths = ends - before_starts
    longest = int(lengths.max(initial=0))
    if longest > len(str(LARGEST_INDEX)):
        raise _MalformedError
    unsigned_type = np.uint32 if longest < _INT32_DIGITS else np.uint64
    indices: Ints = np.zeros(len(ends), unsigned_type)
    chars[1:][ends] = ord(" ")
    for power in range(longest):
        positions = np.maximum(ends - power, before_starts)
        digits = (chars.take(positions) - np.uint8(ord("0"))) * (lengths > power)
        # The subtraction is unsigned, so every character but a digit gives more than 9.
        if digits.max() > 9:
            raise _MalformedError
        indices += digits * unsigned_type(10**power)
        chars[positions] = ord(" ")
    if longest >= _INT32_DIGITS and indices.max() > LARGEST_INDEX:
        raise _MalformedError
    return indices.view(np.int32 if longest < _INT32_DIGITS else np.int64)


def _parse_numbers(text: str, raw: bytearray, before_starts: Ints, ends: Ints) -> Floats:
    """Return the labels and the values, in the order in which they are written.

    `raw` is the text with its indices blanked out. It is rewritten in place as a JSON list.
    """
    if not len(ends):
        _check_alphabet(text)
        return np.empty(0)
    chars = np.frombuffer(raw, np.uint8)
    # JSON has no leading plus. Blank it out, unless another sign or a separator follows it.
    plus_signs = before_starts[chars[1:].take(before_starts) == ord("+")] + 1
    chars[plus_signs[chars[plus_signs + 1] >= ord(".")]] = ord(" ")
    chars[1:][ends] = ord(",")
    chars[0], chars[ends[-1] + 1] = ord("["), ord("]")
    try:
        numbers = _decode_numbers(raw)
    except msgspec.DecodeError:  # JSON has no ".5", "5." or "05", so let Python try.
        _check_alphabet(text)  # Python would also accept "1_0" and "nan".
        try:
            numbers = list(map(float, bytes(raw[1 : ends[-1] + 1]).split(b",")))
        except ValueError:
            raise _MalformedError from None
    if len(numbers) != len(ends):  # The text had commas of its own.
        raise _MalformedError
    return np.frombuffer(struct.pack(f"{len(numbers)}d", *numbers))


def _check_alphabet(text: str) -> None:
    """Raise _MalformedError if `text` has a character that LIBSVM text cannot contain."""
    if text.encode().translate(None, _ALPHABET):
        raise _MalformedError


def _are_weighted(rows: _Rows, classes: Floats) -> bool:
    """Return whether the rows seem to start with label:weight, which parses as index:value.

    They do if no row has a label, every row's first index is one of `classes`, and the indices
    fail to ascend somewhere, but only straight after a row's first pair.
    """
    if not np.isnan(rows.labels).all() or rows.counts.max(initial=0) < 3:
        return False
    row_starts = np.cumsum(rows.counts) - rows.counts
    descents = np.setdiff1d(np.flatnonzero(rows.indices[1:] <= rows.indices[:-1]), row_starts - 1)
    return bool(
        len(descents)
        and np.isin(descents, row_starts).all()
        and np.isin(rows.indices[row_starts], classes).all()
    )


def _canonical(rows: _Rows, keep_zeros: bool) -> _Rows:
    """Return the rows with their indices sorted and, unless `keep_zeros`, their zeros dropped.

    _MalformedError is raised if a row repeats an index.
    """
    values, indices, counts, labels = rows
    row = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    same_row = row[1:] == row[:-1]
    if (same_row & (indices[1:] <= indices[:-1])).any():
        order = np.lexsort((indices, row))
        values, indices = values[order], indices[order]
        if (same_row & (indices[1:] == indices[:-1])).any():
            raise _MalformedError
    if not keep_zeros and not values.all():
        # The pair 0:0 is kept, because it shows that the file counts its features from 0.
        kept = (values != 0) | (indices == 0)
        values, indices = values[kept], indices[kept]
        counts = np.bincount(row[kept], minlength=len(counts))
    return _Rows(values, indices, counts, labels)
