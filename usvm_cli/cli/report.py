"""Results go to stdout; notices and progress go to stderr."""

import math
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from operator import call
from typing import Any

import click
import msgspec

from usvm_cli.errors import InputError, as_flag, format_settings

_LONG_WORK, _FIRST_LINE, _LONGEST_SILENCE = 1.0, 15.0, 60.0  # seconds


class Report:
    def __init__(self, as_json: bool, quiet: bool) -> None:
        self.as_json, self.quiet = as_json, quiet
        self.stdout_is_taken = False  # by an output file named -
        self.failure: str | None = None  # of a check or a gate
        self.warnings: list[str] = []  # all that were given, for --json
        self.seconds: dict[str, float] = {}
        self._bar: Any = None
        self._next_line, self._progress = _FIRST_LINE, ("", 1.0)
        self._started, self._lock = time.perf_counter(), threading.Lock()

    def notice(self, message: str) -> None:
        self.close()
        if not self.quiet:
            click.echo(format_settings(message, as_flag), err=True)

    def warn(self, messages: Iterable[str]) -> None:
        for message in messages:
            self.warning(message)

    def warning(self, message: str) -> None:
        """Say it once, on stderr and in the JSON."""
        message = format_settings(message, as_flag)
        if message not in self.warnings:
            self.warnings.append(message)
            self.notice(f"Warning: {message}")

    def result(self, figures: dict[str, Any], lines: Iterable[str]) -> None:
        """The figures as JSON, or else the lines."""
        self.close()
        if self.as_json:
            figures = figures | {"warnings": self.warnings}
            text = msgspec.json.encode(figures, enc_hook=lambda numbers: numbers.tolist())
            self.write(msgspec.json.format(text, indent=0) + b"\n")
        elif self.stdout_is_taken:
            self.notice("\n".join(lines))
        elif not self.quiet:
            self.write("".join(f"{line}\n" for line in lines).encode(errors="surrogateescape"))

    def write(self, text: bytes) -> bool:
        """Say whether anyone is still reading. If not, the exit status must still be right."""
        if sys.stdout.isatty():
            self.close()
        try:
            sys.stdout.buffer.write(text)
            sys.stdout.buffer.flush()
        except OSError as error:
            raise InputError(f"cannot write standard output: {error.strerror}.") from None
        return not getattr(getattr(sys.stdout.buffer, "raw", None), "reader_left", False)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0.0) + time.perf_counter() - started

    def timed(self, stage: str, items: Iterator[Any]) -> Iterator[Any]:
        """With the time that each item takes to come."""
        while True:
            with self.timing(stage):
                item = next(items, None)
            if item is None:
                return
            yield item

    def progress(self, task: str, fraction: float) -> None:
        elapsed, (last_task, last) = time.perf_counter() - self._started, self._progress
        if math.isnan(fraction):
            task, fraction = (last_task, last) if last < 1 else (task, 0.0)
        self._progress = task, fraction
        if self.quiet or elapsed < _LONG_WORK:
            return
        if not sys.stderr.isatty():
            self._log(f"{task}: {fraction:.0%} after {elapsed:,.0f} s", elapsed)
            return
        with self._lock:
            if self._bar is None:
                from tqdm import tqdm

                layout = "{desc}: {percentage:3.0f}% |{bar:30}| {elapsed}"
                self._bar = tqdm(desc=task, total=1.0, leave=False, bar_format=layout, miniters=0)
            if task != self._bar.desc:
                self._bar.desc, self._bar.n = task, 0.0
            self._bar.update(max(fraction - self._bar.n, 0))

    def _log(self, line: str, elapsed: float) -> None:
        """A log has no bar, and a CI service may end a job that stays silent."""
        with self._lock:
            if elapsed >= self._next_line:
                self._next_line = elapsed + min(elapsed, _LONGEST_SILENCE)
                click.echo(line, err=True)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def table(rows: Sequence[Sequence[str]], left: int = 1) -> list[str]:
    """Aligned columns: the first `left` of them to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.ljust if place < left else str.rjust for place in range(len(widths))]
    return ["  ".join(map(call, pads, row, widths)).rstrip() for row in rows]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shares(turned_away: dict[str, float | None]) -> str:
    kinds = {"known": "the rows of known classes", "universum": "the rows of no class"}
    return " and ".join(
        f"{fraction:.1%} of {kinds[kind]}"
        for kind, fraction in turned_away.items()
        if fraction is not None
    )
