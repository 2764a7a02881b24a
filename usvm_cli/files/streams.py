"""Opening files by name: standard streams, compression, and output that is all or nothing."""

import io
import os
import secrets
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from lzma import LZMAError
from pathlib import Path
from typing import IO, BinaryIO

from usvm_cli.errors import InputError

STANDARD = "-"
_COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_unfinished: set[Path] = set()


def display(path: str) -> str:
    return "standard input" if path == STANDARD else path


def _compressor(path: str) -> str | None:
    return _COMPRESSORS.get(Path(path).suffix.lower())


@contextmanager
def reading(path: str) -> Iterator[IO[str]]:
    """The text of a file, with every kind of line end made a newline."""
    compressor = _compressor(path)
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


def check_writable(path: str, inputs: Iterable[str]) -> None:
    """Find out before the work starts."""
    if path == STANDARD:
        return
    target = _target(path)
    for source in inputs:
        with suppress(OSError):
            opened = os.stat(0 if source == STANDARD else os.path.expanduser(source))
            if target.is_file() and os.path.samestat(opened, target.stat()):
                raise InputError(f"the output {path} is also an input; choose another name.")
    with _explaining(path):
        if target.is_dir() or path.endswith(os.sep):
            raise InputError(f"cannot write {path}: it is a folder; name a file in it.")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"cannot write {path}: it is read-only.")
        if not _is_device(target):
            with _draft(target):
                pass


@contextmanager
def writing(path: str) -> Iterator[BinaryIO]:
    """The file appears, whole, only if the block ends without an error."""
    with _explaining(path), ExitStack() as stack:
        if path == STANDARD:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
            return
        target = _target(path)
        if _is_device(target):
            yield stack.enter_context(open(target, "ab"))
            return
        draft, raw = stack.enter_context(_draft(target))
        with _compressing(raw, _compressor(path)) as stream:
            yield stream
        raw.flush()
        os.fsync(raw.fileno())
        raw.close()
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)


def discard_unfinished() -> None:
    """For a process that is about to end without unwinding."""
    for draft in list(_unfinished):
        draft.unlink(missing_ok=True)


def _target(path: str) -> Path:
    """Links are followed, so that the file is replaced and not the link."""
    named = Path(os.path.expanduser(path))
    return named if _is_device(named) else Path(os.path.realpath(named))


def _is_device(target: Path) -> bool:
    if target.is_relative_to("/dev/fd") or str(target) in ("/dev/stdout", "/dev/stderr"):
        return True  # even when the shell has pointed it at a file
    return os.path.exists(target) and not os.path.isfile(target) and not os.path.isdir(target)


@contextmanager
def _draft(target: Path) -> Iterator[tuple[Path, BinaryIO]]:
    draft = target.with_name(f".usvm-{secrets.token_hex(8)}.part")
    _unfinished.add(draft)
    try:
        with open(draft, "xb") as raw:
            yield draft, raw
    finally:
        with suppress(OSError):
            draft.unlink()
        _unfinished.discard(draft)


@contextmanager
def _compressing(raw: BinaryIO, compressor: str | None) -> Iterator[BinaryIO]:
    if compressor is None:
        yield raw
        return
    module = import_module(compressor)
    # By default gzip would record the time and the draft's name, and equal models would differ.
    opened = (
        module.GzipFile("", "wb", 6, raw, 0) if compressor == "gzip" else module.open(raw, "wb")
    )
    with opened as stream:
        yield stream


@contextmanager
def _explaining(path: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except FileNotFoundError:
        raise InputError(f"cannot write {path}: its folder does not exist.") from None
    except OSError as error:
        name = "standard output" if path == STANDARD else path
        raise InputError(f"cannot write {name}: {error.strerror}.") from None
