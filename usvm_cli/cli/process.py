"""The process around a command: its standard streams, its signals and its exit status."""

import gc
import io
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import Any, NoReturn, TextIO

from usvm_cli.cli import usvm
from usvm_cli.files import outputs

# The exit status after an unexpected exception, which is EX_SOFTWARE in sysexits.h. Python's usual
# status, 1, would be taken for a failed check.
_FAULT = 70

# The exit status for wrong options or input.
_BAD_USAGE = 2

# By the shell's convention, a process that a signal ends exits with this plus the signal's number.
_SIGNAL_STATUS_BASE = 128

# The signals that stop a command. No platform has all of them.
_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")

# While the command runs, the main thread wakes this often, in seconds, to handle any signal.
_SIGNAL_POLL_SECONDS = 0.1

# Importing the libraries makes so many objects that, at Python's usual rate, looking for garbage
# among them takes a tenth of a short command.
_ALLOCATIONS_PER_COLLECTION = 500_000

# The file descriptor of standard error.
_STDERR = 2


class _StderrPipe(outputs.Pipe):
    """Standard error, which ignores a failed write because there is nowhere left to report it."""

    def write(self, data: Any) -> int:
        with suppress(OSError):
            return super().write(data)
        return len(data)


class _PandasBlocker:
    """An import hook that hides pandas, which no command uses and Arrow takes 0.3 s to load."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def main() -> NoReturn:
    """Run the command in `sys.argv`, and end the process with its exit status."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # usvm divides the work among threads itself.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    sys.meta_path.insert(0, _PandasBlocker())
    _prepare_streams()
    status = _FAULT

    def run_command() -> None:
        nonlocal status
        try:
            usvm.main(prog_name="usvm")
        except SystemExit as ending:
            status = int(ending.code or 0)
        except Exception as error:
            print(f"Error: usvm failed unexpectedly ({error!r}).", file=sys.stderr)

    # Python handles signals only in the main thread, and not while that is in compiled code. So the
    # command runs in another thread, which leaves the main one free to respond at once.
    _install_signal_handlers()
    worker = threading.Thread(target=run_command, daemon=True)
    worker.start()
    while worker.is_alive():
        worker.join(_SIGNAL_POLL_SECONDS)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)  # An orderly shutdown of NumPy and Numba would only take time.


def _prepare_streams() -> None:
    """Reopen stderr and stdout so that a reader who leaves early cannot change the exit status."""
    sys.stderr = _reopen(sys.stderr or open(os.devnull, "w"), _StderrPipe)  # noqa: SIM115
    if sys.stdout is None:
        print("Error: standard output is closed; send it to /dev/null instead.", file=sys.stderr)
        sys.exit(_BAD_USAGE)
    sys.stdout = _reopen(sys.stdout, outputs.Pipe)


def _reopen(stream: TextIO, pipe_type: type[outputs.Pipe]) -> TextIO:
    """Return a copy of the stream that writes through `pipe_type`. A terminal is left as it is."""
    if stream.isatty():
        return stream
    buffer = io.BufferedWriter(pipe_type(os.dup(stream.fileno()), "w"))
    return io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True)


def _install_signal_handlers() -> None:
    for name in _STOP_SIGNALS:
        number = getattr(signal, name, None)
        if number is None:
            continue
        is_under_nohup = name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN
        if not is_under_nohup:
            signal.signal(number, lambda caught, _: _abandon(_SIGNAL_STATUS_BASE + caught))


def _abandon(status: int) -> None:
    """Remove unfinished output files, stop any child processes and exit at once.

    If finished files are already being moved into place, return and let the command complete.
    """
    if os.isatty(_STDERR):  # Leave the line that holds the progress bar or the echoed ^C.
        with suppress(OSError):
            os.write(_STDERR, b"\n")
    # The command's thread may fail when its unfinished files are closed, so silence it.
    stderr = sys.stderr
    sys.stderr = io.StringIO()
    if not outputs.abandon():
        sys.stderr = stderr
        return
    # An import here could block on the command's thread. If that thread never imported this module,
    # it started no child processes.
    with suppress(KeyError, AttributeError):
        sys.modules["usvm_cli.solvers.engines.backend"].stop_children()
    os._exit(status)
