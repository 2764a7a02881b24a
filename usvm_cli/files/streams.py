"""Opens input by name, whether it is a file, a compressed file or standard input."""

import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from lzma import LZMAError
from pathlib import Path
from typing import IO, Any, BinaryIO

from usvm_cli.errors import InputError

# The path that stands for standard input or standard output.
STANDARD_STREAM = "-"

# The standard library's module for each suffix of a compressed file.
_COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}

# `read_text` reads this many characters at a time, so that it can stop soon after its limit.
_CHUNK_CHARACTERS = 2**20

# The contents of the pipe that a `keeping` block has read, by its path.
_kept: ContextVar[dict[str, bytes] | None] = ContextVar("kept", default=None)


def display_name(path: str) -> str:
    """Return the name by which messages refer to the input `path`."""
    return "standard input" if path == STANDARD_STREAM else path


@contextmanager
def errors_about(path: str) -> Iterator[None]:
    """Put the input's name before the message of any InputError raised inside the block."""
    try:
        yield
    except InputError as error:
        raise error.at(display_name(path)) from None


def compressor_of(path: str) -> str | None:
    """Return the name of the compression module that the path's suffix calls for, or None."""
    return _COMPRESSORS.get(Path(path).suffix.lower())


@contextmanager
def keeping(path: str) -> Iterator[None]:
    """Let `path` be read more than once inside the block, even if it is a pipe."""
    expanded = os.path.expanduser(path)
    if os.path.isfile(expanded) or os.path.isdir(expanded):
        yield
        return
    with _explaining_errors(path), _open(path) as raw:
        token = _kept.set({path: raw.read()})
    try:
        yield
    finally:
        _kept.reset(token)


@contextmanager
def reading_bytes(path: str) -> Iterator[BinaryIO]:
    """Open `path`, decompressing it if its suffix says so.

    A failure to read, even inside the block, is raised as an InputError.
    """
    compressor = compressor_of(path)
    with _explaining_errors(path), _open(path) as raw:
        yield import_module(compressor).open(raw) if compressor else raw


@contextmanager
def reading(path: str) -> Iterator[IO[str]]:
    """Open `path` as `reading_bytes` does, but as UTF-8 text.

    Every kind of line end becomes a newline, and invalid bytes become U+FFFD.
    """
    with reading_bytes(path) as raw, io.TextIOWrapper(raw, "utf-8-sig", "replace") as stream:
        yield stream


def _open(path: str) -> BinaryIO:
    kept = _kept.get() or {}
    if path in kept:
        return io.BytesIO(kept[path])
    source = 0 if path == STANDARD_STREAM else os.path.expanduser(path)
    return open(source, "rb", closefd=path != STANDARD_STREAM)


@contextmanager
def _explaining_errors(path: str) -> Iterator[None]:
    """Turn a failure to read inside the block into an InputError that gives its cause."""
    try:
        yield
    except EOFError:
        raise InputError(f"{path}: the compressed file is cut off; copy it again.") from None
    except (OSError, LZMAError, zlib.error) as error:
        cause = getattr(error, "strerror", None)
        damaged = f"it is damaged, or is not compressed as {Path(path).suffix} says"
        raise InputError(f"cannot read {display_name(path)}: {cause or damaged}.") from None


def fraction_read(stream: IO[Any]) -> float:
    """Return the fraction of the file read so far, or 0 for a pipe, whose length is unknown."""
    with suppress(OSError):
        size = os.fstat(stream.fileno()).st_size
        return os.lseek(stream.fileno(), 0, os.SEEK_CUR) / max(size, 1)
    return 0.0


def read_text(path: str, max_characters: int, kind: str) -> str:
    """Return the whole text of a file, refusing one that is longer than `max_characters`.

    `kind` describes the file in that refusal, as in "a settings file".
    """
    chunks = []
    size = 0
    with reading(path) as stream:
        while size <= max_characters and (chunk := stream.read(_CHUNK_CHARACTERS)):
            chunks.append(chunk)
            size += len(chunk)
    if size > max_characters:
        megabytes = max_characters // 2**20
        raise InputError(f"{display_name(path)} is over {megabytes:,} MB, the limit for {kind}.")
    return "".join(chunks)
