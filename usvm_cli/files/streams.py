"""Opens input by name as text, whether it is a file, a compressed file or standard input."""

import io
import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from lzma import LZMAError
from pathlib import Path
from typing import IO

from usvm_cli.errors import InputError

# The path that stands for standard input or standard output.
STANDARD_STREAM = "-"

# The standard library's module for each suffix of a compressed file.
_COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}

# `read_text` reads this many characters at a time, so that it can stop soon after its limit.
_CHUNK_CHARACTERS = 2**20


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
def reading(path: str) -> Iterator[IO[str]]:
    """Open `path` as UTF-8 text, decompressing it if its suffix says so.

    Every kind of line end becomes a newline, and invalid bytes become U+FFFD. A failure to read,
    even inside the block, is raised as an InputError.
    """
    compressor = compressor_of(path)
    try:
        with ExitStack() as stack:
            source = 0 if path == STANDARD_STREAM else os.path.expanduser(path)
            raw = stack.enter_context(open(source, "rb", closefd=path != STANDARD_STREAM))
            stream = import_module(compressor).open(raw) if compressor else raw
            yield stack.enter_context(io.TextIOWrapper(stream, "utf-8-sig", errors="replace"))
    except EOFError:
        raise InputError(f"{path}: the compressed file is cut off; copy it again.") from None
    except (OSError, LZMAError, zlib.error) as error:
        cause = getattr(error, "strerror", None)
        damaged = f"it is damaged, or is not compressed as {Path(path).suffix} says"
        raise InputError(f"cannot read {display_name(path)}: {cause or damaged}.") from None


def fraction_read(stream: IO[str]) -> float:
    """Return the fraction of the file read so far, or 0 for a pipe, whose length is unknown."""
    size = os.fstat(stream.fileno()).st_size
    with suppress(OSError):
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
