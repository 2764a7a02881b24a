"""Writes files so that each appears whole, and those of one command together or not at all.

Output goes first to a draft, which is a hidden temporary file beside its target. The drafts are
renamed over their targets only when all have been written. Devices and pipes are written directly.
"""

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
from usvm_cli.files.streams import STANDARD_STREAM, compressor_of

# The gzip compression level, from 1 (fastest) to 9 (smallest).
_GZIP_LEVEL = 6

# Every draft in the process, with its file, so that `abandon` can remove them all.
_drafts: dict[Path, io.FileIO] = {}

# This is set once any target is about to be replaced or removed, which cannot be undone.
_any_replaced = threading.Event()

# Each target of the current `together` block, with its draft, or None if it is to be removed.
_pending: ContextVar[dict[Path, Path | None] | None] = ContextVar("pending", default=None)


class Pipe(io.FileIO):
    """An output that drops what is written once its reader has left, as `head` does."""

    reader_left = False

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            # Windows reports a closed pipe as EINVAL.
            if error.errno not in (errno.EPIPE, errno.EINVAL):
                raise
            self.reader_left = True
            return len(data)


def check_writable(path: str, inputs: Iterable[str]) -> None:
    """Raise InputError if `path` cannot be written or is one of the `inputs`.

    Commands call this before their work starts, so that a bad path does not waste it.
    """
    if path == STANDARD_STREAM:
        return
    target = _target(path)
    for source in inputs:
        with suppress(OSError):
            input_status = os.stat(0 if source == STANDARD_STREAM else os.path.expanduser(source))
            if target.is_file() and os.path.samestat(input_status, target.stat()):
                raise InputError(f"the output {path} is also an input; choose another name.")
    with _explaining_errors(path):
        if target.is_dir() or path.endswith(os.sep):
            raise InputError(f"cannot write {path}: it is a folder; name a file in it.")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"cannot write {path}: it is read-only.")
        if not _is_device(target):
            _discard(_new_draft(target))


@contextmanager
def together() -> Iterator[None]:
    """Make the writes and removals inside the block take effect at its end, unless it fails.

    A nested block is part of the outermost one.
    """
    if _pending.get() is not None:
        yield
        return
    pending: dict[Path, Path | None] = {}
    token = _pending.set(pending)
    try:
        yield
        _commit(pending)
    finally:
        _pending.reset(token)
        for draft in pending.values():
            if draft is not None:
                _discard(draft)


@contextmanager
def writing(path: str) -> Iterator[BinaryIO]:
    """Yield a binary stream whose contents replace the file `path` if the block succeeds.

    The file is compressed if its suffix says so. Inside a `together` block, it is replaced only
    when that block ends. A failure to write is raised as an InputError.
    """
    with _explaining_errors(path), together():
        if path == STANDARD_STREAM:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
            return
        target = _target(path)
        if _is_device(target):
            with io.BufferedWriter(Pipe(target, "a")) as device:
                yield device
            return
        draft = _new_draft(target)
        _schedule(target, draft)
        with io.BufferedWriter(_drafts[draft]) as raw:
            with _compressing(raw, compressor_of(path)) as stream:
                yield stream
            raw.flush()
            os.fsync(raw.fileno())


def remove(path: str) -> bool:
    """Remove a file, at the end of the `together` block if any; return whether it exists."""
    expanded = Path(os.path.expanduser(path))
    exists = expanded.is_file()
    if exists:
        with together():
            _schedule(expanded, None)
    return exists


def abandon() -> bool:
    """Remove every draft, for a process that is about to end without unwinding.

    Return False, and remove nothing, if it is too late because targets are already being replaced.
    """
    if _any_replaced.is_set():
        return False
    for draft in list(_drafts):
        _discard(draft)
    return True


def _schedule(target: Path, draft: Path | None) -> None:
    """Record that `draft` is to replace `target`, or with None that it is to be removed."""
    pending = _pending.get()
    assert pending is not None
    pending[target] = draft


def _new_draft(target: Path) -> Path:
    """Create and open an empty draft beside `target`, and return its path."""
    draft = target.with_name(f".usvm-{secrets.token_hex(8)}.part")
    _drafts[draft] = io.FileIO(draft, "x")
    return draft


def _commit(pending: dict[Path, Path | None]) -> None:
    """Replace or remove each pending target. A replaced file keeps its permissions."""
    for target, draft in pending.items():
        _any_replaced.set()
        with _explaining_errors(str(target)):
            if draft is None:
                target.unlink()
                continue
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)


def _discard(draft: Path) -> None:
    """Close and delete a draft, if it is still there."""
    with suppress(OSError, KeyError):
        _drafts.pop(draft).close()  # Windows cannot remove a file that is open.
        draft.unlink()


def _target(path: str) -> Path:
    """Return the path to write. Links are followed, so that the file is replaced, not the link."""
    expanded = Path(os.path.expanduser(path))
    return expanded if _is_device(expanded) else Path(os.path.realpath(expanded))


def _is_device(target: Path) -> bool:
    """Return whether `target` is a device or a pipe, which is written to and never replaced."""
    if target.is_relative_to("/dev/fd") or str(target) in ("/dev/stdout", "/dev/stderr"):
        return True  # This holds even when the shell has pointed it at a file.
    return os.path.exists(target) and not os.path.isfile(target) and not os.path.isdir(target)


@contextmanager
def _compressing(raw: BinaryIO, compressor: str | None) -> Iterator[BinaryIO]:
    """Yield a stream that compresses into `raw` with the module named, or `raw` if None."""
    if compressor is None:
        yield raw
        return
    module = import_module(compressor)
    if compressor == "gzip":
        # By default gzip records the time and the draft's name, so equal models would differ.
        compressed = module.GzipFile(
            filename="", mode="wb", compresslevel=_GZIP_LEVEL, fileobj=raw, mtime=0
        )
    else:
        compressed = module.open(raw, "wb")
    with compressed as stream:
        yield stream


@contextmanager
def _explaining_errors(path: str) -> Iterator[None]:
    """Turn an OSError inside the block into an InputError that says why `path` is unwritten."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"cannot write {path}: its folder does not exist.") from None
    except OSError as error:
        name = "standard output" if path == STANDARD_STREAM else path
        raise InputError(f"cannot write {name}: {error.strerror}.") from None
