"""Reading files by name: standard input, and compression."""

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

STANDARD = "-"
_COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


def display(path: str) -> str:
    return "standard input" if path == STANDARD else path


@contextmanager
def blaming(path: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise error.at(display(path)) from None


def compressor_of(path: str) -> str | None:
    return _COMPRESSORS.get(Path(path).suffix.lower())


@contextmanager
def reading(path: str) -> Iterator[IO[str]]:
    """The text of a file, with every kind of line end made a newline."""
    compressor = compressor_of(path)
    try:
        with ExitStack() as stack:
            source = 0 if path == STANDARD else os.path.expanduser(path)
            raw = stack.enter_context(open(source, "rb", closefd=path != STANDARD))
            stream = import_module(compressor).open(raw) if compressor else raw
            yield stack.enter_context(io.TextIOWrapper(stream, "utf-8-sig", errors="replace"))
    except EOFError:
        raise InputError(f"{path}: the compressed file is cut off; copy it again.") from None
    except (OSError, LZMAError, zlib.error) as error:
        cause = getattr(error, "strerror", None)
        damaged = f"it is damaged, or is not compressed as {Path(path).suffix} says"
        raise InputError(f"cannot read {display(path)}: {cause or damaged}.") from None


def fraction_read(stream: IO[str]) -> float:
    """0 for a pipe, whose length nobody knows."""
    size = os.fstat(stream.fileno()).st_size
    with suppress(OSError):
        return os.lseek(stream.fileno(), 0, os.SEEK_CUR) / max(size, 1)
    return 0.0


def read_text(path: str, most: int, kind: str) -> str:
    with reading(path) as stream:
        parts, size = [], 0
        while size <= most and (part := stream.read(2**20)):
            parts.append(part)
            size += len(part)
    if size > most:
        raise InputError(f"{display(path)} is over {most // 2**20:,} MB, the limit for {kind}.")
    return "".join(parts)
