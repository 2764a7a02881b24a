"""Gathering everything that is wrong with a table, so that one run reports it all."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from usvm_cli.errors import InputError, as_flag, quote

# An error lists up to so many problems.
_PROBLEMS_SHOWN = 20


class _Remedy(NamedTuple):
    """A way past a problem with a column."""

    # What the flag does, in words that follow it.
    purpose: str

    # What to do to a data frame instead, if anything serves.
    for_frame: str | None = None

    # Whether it decides what the model is, and so is no help once the model is trained.
    needs_training: bool = True


_REMEDIES = {
    "ignore": _Remedy("to leave it out", "drop it from X"),
    "id": _Remedy("to copy it to the predictions"),
    "categorical": _Remedy("to read it as categories", "give it a categorical type"),
    "text": _Remedy("to read it as free text", "name it in the argument text"),
    "exact": _Remedy("to take its cells as written"),
    "ignore_case": _Remedy("to merge them"),
    "numeric": _Remedy("to take its numbers as they stand", "give it a float type", False),
    "allow_missing": _Remedy("to count such cells as missing", "correct or fill it in", False),
    "decimal": _Remedy("to name the decimal mark", "give it a float type", False),
    "date_format": _Remedy("to say how it is written", "give it a datetime type", False),
}


class ColumnError(Exception):
    """Something is wrong with one column. `fault` is a sentence without its full stop.

    Each of the `remedies` is the name of an option, which takes the column's name as its value, or
    else a pair of the option and the values to choose among.
    """

    def __init__(self, column: str, fault: str, *remedies: str | tuple[str, list[str]]) -> None:
        self.column = column
        self.fault = fault
        self.remedies = remedies

    @classmethod
    def about(cls, column: str, predicate: str, *remedies: str) -> ColumnError:
        """Return an error about the column as a whole, given a phrase such as "is an id"."""
        return cls(column, f"column {quote(column)} {predicate}", *remedies)


class Problems:
    """The problems of one table, each with the ways out that its user has."""

    def __init__(self, in_training: bool, of_frame: bool) -> None:
        self._in_training = in_training
        self._of_frame = of_frame
        self._messages: list[str] = []

    @contextmanager
    def noting(self) -> Iterator[None]:
        """End the block at its first problem, and note that problem instead of raising it."""
        try:
            yield
        except ColumnError as error:
            self.note(error)
        except InputError as error:
            self._messages.append(error.message)

    def note(self, error: ColumnError) -> None:
        ways_out = []
        for entry in error.remedies:
            name, values = (entry, [error.column]) if isinstance(entry, str) else entry
            remedy = _REMEDIES[name]
            if remedy.needs_training and not self._in_training:
                continue
            if not self._of_frame:
                flags = [f"{as_flag(name)} {_for_a_shell(value)}" for value in values]
                ways_out.append(f"{' or '.join(flags)} {remedy.purpose}")
            elif remedy.for_frame:
                ways_out.append(remedy.for_frame)
        advice = ", or ".join(dict.fromkeys(ways_out)) or "correct it"
        if ways_out and not self._of_frame:
            advice = f"add {advice}"
        self._messages.append(f"{error.fault}; {advice}.")

    def refuse_any(self) -> None:
        """Raise one InputError that lists the problems, if there are any."""
        messages = list(dict.fromkeys(self._messages))
        if len(messages) == 1:
            raise InputError(messages[0])
        if messages:
            lines = [f"  - {message}" for message in messages[:_PROBLEMS_SHOWN]]
            if len(messages) > _PROBLEMS_SHOWN:
                lines.append(f"  - and {len(messages) - _PROBLEMS_SHOWN:,} more.")
            raise InputError("\n".join([f"there are {len(messages):,} problems.", *lines]))


def _for_a_shell(value: str) -> str:
    """Return a flag's value so that it can be pasted. A line break in a name counts as a space."""
    return shlex.quote("".join(char if char.isprintable() else " " for char in value))
