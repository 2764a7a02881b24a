"""Writing files: each appears whole, and those of one command appear together or not at all."""

import errno
import io
import os
import secrets
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

from usvm_cli.errors import InputError
from usvm_cli.files.streams import STANDARD, compressor_of

_drafts: dict[Path, io.FileIO] = {}  # of the whole process
_any_replaced = threading.Event()
# Each target of the running command, with its draft, or None if it is to be removed.
_pending: ContextVar[dict[Path, Path | None] | None] = ContextVar("pending", default=None)


class Pipe(io.FileIO):
    """Once its reader has left, as `head` does, it drops what is written and the work goes on."""

    reader_left = False

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows reports the second
                raise
            self.reader_left = True
            return len(data)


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
            _discard(_new_draft(target))


@contextmanager
def together() -> Iterator[None]:
    """What is written or removed inside the block takes effect at its end, unless it fails."""
    if _pending.get() is not None:
        yield
        return
    pending: dict[Path, Path | None] = {}
    token = _pending.set(pending)
    try:
        yield
        _put_in_place(pending)
    finally:
        _pending.reset(token)
        for draft in filter(None, pending.values()):
            _discard(draft)


@contextmanager
def writing(path: str) -> Iterator[BinaryIO]:
    with _explaining(path), together():
        if path == STANDARD:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
            return
        target = _target(path)
        if _is_device(target):
            with io.BufferedWriter(Pipe(target, "a")) as device:
                yield device
            return
        _plan(target, draft := _new_draft(target))
        with io.BufferedWriter(_drafts[draft]) as raw:
            with _compressing(raw, compressor_of(path)) as stream:
                yield stream
            raw.flush()
            os.fsync(raw.fileno())


def remove(path: str) -> bool:
    """Say whether there is such a file."""
    named = Path(os.path.expanduser(path))
    if found := named.is_file():
        with together():
            _plan(named, None)
    return found


def abandon() -> bool:
    """For a process that is about to end without unwinding. False if it is too late to undo."""
    if _any_replaced.is_set():
        return False
    for draft in list(_drafts):
        _discard(draft)
    return True


def _plan(target: Path, draft: Path | None) -> None:
    pending = _pending.get()
    assert pending is not None
    pending[target] = draft


def _new_draft(target: Path) -> Path:
    draft = target.with_name(f".usvm-{secrets.token_hex(8)}.part")
    _drafts[draft] = io.FileIO(draft, "x")
    return draft


def _put_in_place(pending: dict[Path, Path | None]) -> None:
    for target, draft in pending.items():
        _any_replaced.set()
        with _explaining(str(target)):
            if draft is None:
                target.unlink()
                continue
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)


def _discard(draft: Path) -> None:
    with suppress(OSError, KeyError):
        _drafts.pop(draft).close()  # Windows removes no file that is open
        draft.unlink()


def _target(path: str) -> Path:
    """Links are followed, so that the file is replaced and not the link."""
    named = Path(os.path.expanduser(path))
    return named if _is_device(named) else Path(os.path.realpath(named))


def _is_device(target: Path) -> bool:
    if target.is_relative_to("/dev/fd") or str(target) in ("/dev/stdout", "/dev/stderr"):
        return True  # even when the shell has pointed it at a file
    return os.path.exists(target) and not os.path.isfile(target) and not os.path.isdir(target)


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
    except FileNotFoundError:
        raise InputError(f"cannot write {path}: its folder does not exist.") from None
    except OSError as error:
        name = "standard output" if path == STANDARD else path
        raise InputError(f"cannot write {name}: {error.strerror}.") from None
