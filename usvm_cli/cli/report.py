"""Prints a command's results to stdout, and its notices, warnings and progress to stderr."""

import math
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click
import msgspec

from usvm_cli.errors import InputError, as_flag, format_settings

# Progress is shown only once a command has run for this many seconds.
_LONG_WORK = 1.0

# When stderr is not a terminal, the first line of progress comes after this many seconds.
_FIRST_LINE = 15.0

# The wait between those lines doubles up to this many seconds, and no further, because a CI service
# may end a job that stays silent.
_LONGEST_SILENCE = 60.0

# The layout of the progress bar, in tqdm's notation.
_BAR_FORMAT = "{desc}: {percentage:3.0f}% |{bar:30}| {elapsed}"


class Report:
    """Everything that one run of a command tells the user, in the form that --json and -q ask."""

    def __init__(self, as_json: bool, quiet: bool) -> None:
        self.as_json = as_json
        self.quiet = quiet
        # An output file named - takes stdout, and the summary then goes to stderr.
        self.stdout_is_taken = False
        # A command sets this to say which check failed, and the exit status is then 1.
        self.failure: str | None = None
        # The JSON result repeats every warning so far.
        self.warnings: list[str] = []
        # This is the time that each stage of the command has taken.
        self.seconds: dict[str, float] = {}

        self._started = time.perf_counter()
        self._lock = threading.Lock()
        self._bar: Any = None
        self._last_progress = ("", 1.0)  # The task, and the fraction of it that was done.
        self._next_log_seconds = _FIRST_LINE

    def notice(self, message: str) -> None:
        """Print a message to stderr, unless the command is quiet."""
        self.close_progress_bar()
        if not self.quiet:
            click.echo(format_settings(message, as_flag), err=True)

    def warn(self, messages: Iterable[str]) -> None:
        """Give each of these warnings."""
        for message in messages:
            self.warning(message)

    def warning(self, message: str) -> None:
        """Print a warning and keep it for the JSON result, unless it has been given already."""
        message = format_settings(message, as_flag)
        if message not in self.warnings:
            self.warnings.append(message)
            self.notice(f"Warning: {message}")

    def result(self, json_result: dict[str, Any], lines: Iterable[str]) -> None:
        """Print the command's result: `json_result` under --json, and otherwise `lines`."""
        self.close_progress_bar()
        if self.as_json:
            json_result = json_result | {"warnings": self.warnings}
            text = msgspec.json.encode(json_result, enc_hook=lambda array: array.tolist())
            self.write(msgspec.json.format(text, indent=0) + b"\n")
        elif self.stdout_is_taken:
            self.notice("\n".join(lines))
        elif not self.quiet:
            self.write("".join(f"{line}\n" for line in lines).encode(errors="surrogateescape"))

    def write(self, text: bytes) -> bool:
        """Write to stdout, and return whether anyone is still reading it.

        A reader that has left, as `head` does, is not an error, so the exit status stays right.
        """
        if sys.stdout.isatty():
            self.close_progress_bar()
        try:
            sys.stdout.buffer.write(text)
            sys.stdout.buffer.flush()
        except OSError as error:
            raise InputError(f"cannot write standard output: {error.strerror}.") from None
        pipe = getattr(sys.stdout.buffer, "raw", None)
        return not getattr(pipe, "reader_left", False)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        """Add the time spent in the `with` block to that stage's total."""
        started = time.perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0.0) + time.perf_counter() - started

    def timed(self, stage: str, items: Iterator[Any]) -> Iterator[Any]:
        """Yield the items, and add the time spent waiting for each to that stage's total."""
        while True:
            with self.timing(stage):
                item = next(items, None)
            if item is None:
                return
            yield item

    def progress(self, task: str, fraction: float) -> None:
        """Show that this fraction of a task is done. Any thread may call this.

        A fraction of NaN says only that work goes on, so an unfinished task is shown again.
        """
        elapsed = time.perf_counter() - self._started
        if math.isnan(fraction):
            last_task, last_fraction = self._last_progress
            if last_fraction < 1:
                task, fraction = last_task, last_fraction
            else:
                fraction = 0.0
        self._last_progress = task, fraction
        if self.quiet or elapsed < _LONG_WORK:
            return
        if sys.stderr.isatty():
            self._draw_progress_bar(task, fraction)
        else:
            self._log_progress(f"{task}: {fraction:.0%} after {elapsed:,.0f} s", elapsed)

    def close_progress_bar(self) -> None:
        """Erase the progress bar, if there is one, so that other text can be printed."""
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def _draw_progress_bar(self, task: str, fraction: float) -> None:
        with self._lock:
            if self._bar is None:
                from tqdm import tqdm

                self._bar = tqdm(
                    desc=task, total=1.0, leave=False, bar_format=_BAR_FORMAT, miniters=0
                )
            if task != self._bar.desc:
                self._bar.desc = task
                self._bar.n = 0.0
            self._bar.update(max(fraction - self._bar.n, 0))

    def _log_progress(self, line: str, elapsed: float) -> None:
        """Print a line of progress if one is due. A log file cannot show a bar."""
        with self._lock:
            if elapsed >= self._next_log_seconds:
                self._next_log_seconds = elapsed + min(elapsed, _LONGEST_SILENCE)
                click.echo(line, err=True)


def table(rows: Sequence[Sequence[str]], left: int = 1) -> list[str]:
    """Return the lines of a table whose first `left` columns align left, and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [
            cell.ljust(widths[index]) if index < left else cell.rjust(widths[index])
            for index, cell in enumerate(row)
        ]
        lines.append("  ".join(cells).rstrip())
    return lines


def describe_rejections(fractions: dict[str, float | None]) -> str:
    """Return a phrase that says what fraction of each kind of row a model rejected."""
    kinds = {"known": "the rows of known classes", "universum": "the rows of no class"}
    return " and ".join(
        f"{fraction:.1%} of {kinds[kind]}"
        for kind, fraction in fractions.items()
        if fraction is not None
    )
