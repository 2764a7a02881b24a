"""The process around a command: its start, its interruption and its exit."""

import os
import signal
import sys
import threading
from contextlib import suppress
from typing import NoReturn

from usvm_cli.cli import usvm


def main() -> NoReturn:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # our own threads do the sharing out
    if sys.stdout is None:
        print("Error: standard output is closed; send it to /dev/null instead.", file=sys.stderr)
        sys.exit(2)
    status = 1

    def run() -> None:
        nonlocal status
        try:
            usvm.main(prog_name="usvm")
        except SystemExit as ending:
            status = int(ending.code or 0)

    # Only the main thread hears signals, so it does nothing else and can answer at once.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda caught, _: _abandon(128 + caught))
    worker = threading.Thread(target=run, daemon=True)
    worker.start()
    while worker.is_alive():
        worker.join(0.1)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    os._exit(status)  # unloading NumPy and Numba in good order would only take time


def _abandon(status: int) -> NoReturn:
    # Importing here could wait for the worker, and what it never imported needs no clearing up.
    with suppress(KeyError, AttributeError):
        sys.modules["usvm_cli.files.streams"].discard_unfinished()
    with suppress(KeyError, AttributeError):
        sys.modules["usvm_cli.engines.backend"].stop_children()
    if os.isatty(2):
        os.write(2, b"\n")
    os._exit(status)
