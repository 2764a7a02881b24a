"""The process around a command: its start, its interruption and its exit."""

import io
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import Any, NoReturn, TextIO

from usvm_cli.cli import usvm
from usvm_cli.files import outputs

_FAULT = 70  # EX_SOFTWARE; Python's own 1 would read as a failed check


class _Notices(outputs.Pipe):
    def write(self, data: Any) -> int:
        with suppress(OSError):  # there is nowhere left to say so
            return super().write(data)
        return len(data)


class _WithoutPandas:
    """Arrow would take 0.3 s to load pandas, for which no command has a use."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def main() -> NoReturn:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # our own threads do the sharing out
    sys.meta_path.insert(0, _WithoutPandas())
    sys.stderr = _reopened(sys.stderr or open(os.devnull, "w"), _Notices)  # noqa: SIM115
    if sys.stdout is None:
        print("Error: standard output is closed; send it to /dev/null instead.", file=sys.stderr)
        sys.exit(2)
    sys.stdout = _reopened(sys.stdout, outputs.Pipe)
    status = _FAULT

    def run() -> None:
        nonlocal status
        try:
            usvm.main(prog_name="usvm")
        except SystemExit as ending:
            status = int(ending.code or 0)
        except Exception as error:
            print(f"Error: usvm failed unexpectedly ({error!r}).", file=sys.stderr)

    # Only the main thread hears signals, so it does nothing else and can answer at once.
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK"):
        number = getattr(signal, name, None)
        under_nohup = name == "SIGHUP" and number and signal.getsignal(number) == signal.SIG_IGN
        if number and not under_nohup:
            signal.signal(number, lambda caught, _: _abandon(128 + caught))
    worker = threading.Thread(target=run, daemon=True)
    worker.start()
    while worker.is_alive():
        worker.join(0.1)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)  # unloading NumPy and Numba in good order would only take time


def _reopened(stream: TextIO, kind: type[outputs.Pipe]) -> TextIO:
    """So that a reader who leaves early cannot change the exit status."""
    if stream.isatty():
        return stream
    buffer = io.BufferedWriter(kind(os.dup(stream.fileno()), "w"))
    return io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True)


def _abandon(status: int) -> None:
    if os.isatty(2):
        with suppress(OSError):
            os.write(2, b"\n")
    notices, sys.stderr = sys.stderr, io.StringIO()  # the worker may trip over a closed draft
    if not outputs.abandon():  # the work is done
        sys.stderr = notices
        return
    # Importing here could wait for the worker, and what it never imported needs no clearing up.
    with suppress(KeyError, AttributeError):
        sys.modules["usvm_cli.solvers.engines.backend"].stop_children()
    os._exit(status)
