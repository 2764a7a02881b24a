"""Reading LIBSVM text: `label index:value index:value ...`, one row a line."""

import re
import struct
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import msgspec
import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset, from_indices, from_rows
from usvm_cli.data.dataset import LARGEST_LABEL
from usvm_cli.errors import InputError
from usvm_cli.files import streams
from usvm_cli.files.diagnosis import LARGEST_INDEX, WEIGHTED_ROWS, fault_in
from usvm_cli.runtime import Progress, memory, parallel_map

LONGEST_LINE = 64 * 2**20
_CHUNK = 2**19  # characters; its temporaries fit the CPU's cache
_CHUNKS_AT_ONCE = 8  # enough to keep the threads busy
_COMMENT = re.compile(r"#[^\n]*")
_QUERY_ID = re.compile(r"(?<![^ \t\n])qid:[0-9]+(?![^ \t\n])")
_ODD_SPACE = re.compile(r"[^\S\n\x1c-\x1f]|\ufeff")  # joined files have byte order marks inside
_ALPHABET = b"0123456789.eE+-: \t\n"
_decode_numbers = msgspec.json.Decoder(list[float]).decode


class _Rows(NamedTuple):
    values: Floats
    indices: Ints
    counts: Ints
    labels: Floats  # NaN for a row without one


class _MalformedError(Exception):
    """The text is refused; `fault_in` can say where and why."""


def read(path: str, need_labels: bool = False, progress: Progress | None = None) -> Dataset:
    # A bytearray grows in place, where joining a list of arrays would need the memory twice.
    values, indices, counts, labels = (bytearray() for _ in range(4))
    index_type: np.dtype = np.dtype(np.int32)
    for batch in _parsed(path, need_labels, None, progress):
        for rows in batch:
            if rows.indices.itemsize > index_type.itemsize:
                indices = bytearray(np.frombuffer(indices, index_type).astype(np.int64).data)
                index_type = rows.indices.dtype
            rows = rows._replace(indices=rows.indices.astype(index_type, copy=False))
            for buffer, part in zip((values, indices, counts, labels), rows, strict=True):
                buffer += part.data
        size = 2 * (len(values) + len(indices)) + 50 * len(labels)
        purpose = f"{streams.display(path)}, which has over {len(labels) // 8:,} rows,"
        memory.require(size, purpose, "train on fewer rows")
    numbers = np.frombuffer(indices, index_type), np.frombuffer(counts, np.int64)
    return from_indices(np.frombuffer(values), *numbers, np.frombuffer(labels))


def read_batches(path: str, classes: Floats, progress: Progress | None = None) -> Iterator[Dataset]:
    """The same rows as `read`, a few megabytes at a time.

    Rows are refused that seem to start with one of the `classes` and a weight.
    """
    for batch in _parsed(path, False, classes, progress):
        yield from_indices(*map(np.concatenate, zip(*batch, strict=True)))


def read_dense_batches(
    path: str, need_labels: bool, progress: Progress | None
) -> Iterator[Dataset]:
    """With a column for each index from 0 to the last that the batch spells out, even as a zero."""
    for batch in _parsed(path, need_labels, None, progress, keeps_zeros=True):
        values, indices, counts, labels = map(np.concatenate, zip(*batch, strict=True))
        width = int(indices.max(initial=0)) + 1
        purpose = f"{streams.display(path)}, as a matrix of {width - 1:,} columns,"
        memory.require(8 * len(labels) * width, purpose, "check that it holds kernel values")
        yield Dataset(from_rows(values, indices, counts, width).toarray(), np.arange(width), labels)


def _parsed(
    path: str,
    need_labels: bool,
    classes: Floats | None,
    progress: Progress | None,
    keeps_zeros: bool = False,
) -> Iterator[list[_Rows]]:
    def parse(numbered: tuple[int, str]) -> _Rows | InputError:
        first_line, text = numbered
        text = _without_extras(text)
        try:
            rows = _parse(text, need_labels)
            if classes is not None and _are_weighted(rows, classes):
                return InputError(f"{streams.display(path)}: {WEIGHTED_ROWS}.")
            return _tidied(rows, keeps_zeros)
        except _MalformedError:
            offset, fault = fault_in(text, need_labels)
            return InputError(f"{streams.display(path)}, line {first_line + offset}: {fault}")

    chunks, empty = _chunks(path, progress), True
    while texts := list(islice(chunks, _CHUNKS_AT_ONCE)):
        batch = []
        for rows in parallel_map(parse, texts):
            if isinstance(rows, InputError):  # returned, so that the first fault is the one named
                raise rows
            if len(rows.labels):
                batch.append(rows)
        if batch:
            empty = False
            yield batch
    if empty:
        raise InputError(f"{streams.display(path)} is empty: it has no rows.")


def _chunks(path: str, progress: Progress | None) -> Iterator[tuple[int, str]]:
    """Whole lines, with the number of the first."""
    line = 1
    with streams.reading(path) as stream:
        while text := stream.read(_CHUNK):
            rest = stream.readline(LONGEST_LINE)
            if len(rest) == LONGEST_LINE:
                raise InputError(
                    f"{streams.display(path)}, line {line + text.count(chr(10))}: the line is over "
                    f"{LONGEST_LINE // 2**20} MB long, which is the limit; is this LIBSVM text?"
                )
            text += rest
            if progress:
                progress(streams.fraction_read(stream))
            yield line, text
            # Several times as fast as str.count.
            line += int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))


def _without_extras(text: str) -> str:
    if "#" in text:
        text = _COMMENT.sub("", text)
    if not text.isascii() or "\f" in text:
        text = _ODD_SPACE.sub(" ", text)
    return _QUERY_ID.sub("", text) if "q" in text else text


def _parse(text: str, need_labels: bool) -> _Rows:
    """Find the words with array operations, read the indices, and leave the numbers as JSON."""
    raw = bytearray(f" {text}\n", "utf-8")
    chars = np.frombuffer(raw, np.uint8)
    colons, newlines = chars == ord(":"), np.flatnonzero(chars == ord("\n"))
    gaps = (chars <= ord(" ")) | colons
    befores, lasts = np.flatnonzero(gaps[1:] != gaps[:-1]).reshape(-1, 2).T.copy()
    is_index, is_value = colons[1:].take(lasts), colons.take(befores)
    index_words, number_words = np.flatnonzero(is_index), np.flatnonzero(~is_index)
    firsts = np.unique(np.append(0, np.searchsorted(befores, newlines)))[:-1]  # words, of the rows
    has_label = ~is_index[firsts]
    pairs = np.count_nonzero(colons)
    if (
        len(index_words) != pairs
        or np.count_nonzero(is_value & ~is_index) != pairs
        or len(number_words) != pairs + np.count_nonzero(has_label)
        or (need_labels and not has_label.all())
    ):
        raise _MalformedError

    indices = _take_indices(chars, befores.take(index_words), lasts.take(index_words))
    numbers = _numbers(text, raw, befores.take(number_words), lasts.take(number_words))
    are_values = is_value.take(number_words)
    labels = np.full(len(firsts), np.nan)
    labels[has_label] = numbers[~are_values] + 0.0
    if not np.isfinite(numbers).all() or (np.abs(labels) > LARGEST_LABEL).any():
        raise _MalformedError
    counts = np.diff(firsts, append=len(befores)) // 2
    return _Rows(numbers[are_values], indices, counts, labels)


def _take_indices(chars: np.ndarray, befores: Ints, lasts: Ints) -> Ints:
    """Read whole numbers from their last digit back, and blank them and their colons out."""
    lengths = lasts - befores
    longest = int(lengths.max(initial=0))
    if longest > len(str(LARGEST_INDEX)):
        raise _MalformedError
    kind = np.uint32 if longest < 10 else np.uint64
    indices: Ints = np.zeros(len(lasts), kind)
    chars[1:][lasts] = ord(" ")
    for place in range(longest):
        at = np.maximum(lasts - place, befores)
        digits = (chars.take(at) - np.uint8(ord("0"))) * (lengths > place)
        if digits.max() > 9:
            raise _MalformedError
        indices += digits * kind(10**place)
        chars[at] = ord(" ")
    if longest >= 10 and indices.max() > LARGEST_INDEX:
        raise _MalformedError
    return indices.view(np.int32 if longest < 10 else np.int64)


def _numbers(text: str, raw: bytearray, befores: Ints, lasts: Ints) -> Floats:
    """`raw` is the text with its indices blanked out."""
    if not len(lasts):
        _check_alphabet(text)
        return np.empty(0)
    chars = np.frombuffer(raw, np.uint8)
    plus = befores[chars[1:].take(befores) == ord("+")] + 1
    chars[plus[chars[plus + 1] >= ord(".")]] = ord(" ")
    chars[1:][lasts] = ord(",")
    chars[0], chars[lasts[-1] + 1] = ord("["), ord("]")
    try:
        numbers = _decode_numbers(raw)
    except msgspec.DecodeError:  # JSON has no ".5", "5." or "05"
        _check_alphabet(text)  # Python would read "1_0" and "nan" too
        try:
            numbers = list(map(float, bytes(raw[1 : lasts[-1] + 1]).split(b",")))
        except ValueError:
            raise _MalformedError from None
    if len(numbers) != len(lasts):  # the text had commas of its own
        raise _MalformedError
    return np.frombuffer(struct.pack(f"{len(numbers)}d", *numbers))


def _check_alphabet(text: str) -> None:
    if text.encode().translate(None, _ALPHABET):
        raise _MalformedError


def _are_weighted(rows: _Rows, classes: Floats) -> bool:
    """Whether every row starts with a class and a colon, and only there is the order broken."""
    if not np.isnan(rows.labels).all() or rows.counts.max(initial=0) < 3:
        return False
    firsts = np.cumsum(rows.counts) - rows.counts
    falls = np.setdiff1d(np.flatnonzero(rows.indices[1:] <= rows.indices[:-1]), firsts - 1)
    return bool(
        len(falls) and np.isin(falls, firsts).all() and np.isin(rows.indices[firsts], classes).all()
    )


def _tidied(rows: _Rows, keeps_zeros: bool) -> _Rows:
    """With each row's indices in order."""
    values, indices, counts, labels = rows
    row = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    same_row = row[1:] == row[:-1]
    if (same_row & (indices[1:] <= indices[:-1])).any():
        order = np.lexsort((indices, row))
        values, indices = values[order], indices[order]
        if (same_row & (indices[1:] == indices[:-1])).any():
            raise _MalformedError
    if not keeps_zeros and not values.all():
        kept = (values != 0) | (indices == 0)  # 0:0 shows that the file counts from 0
        values, indices = values[kept], indices[kept]
        counts = np.bincount(row[kept], minlength=len(counts))
    return _Rows(values, indices, counts, labels)
