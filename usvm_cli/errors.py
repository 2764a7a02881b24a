"""What can go wrong, and the exit status of each."""

import re
from collections.abc import Callable
from typing import Self

_SETTING = re.compile(r"\[\[([a-z_0-9]+)(?:=([\w.-]+))?\]\]")
Spelling = Callable[[str, str | None], str]


def as_flag(name: str, value: str | None = None) -> str:
    flag = "--" + name.replace("_", "-")
    return flag if value is None else f"{flag} {value}"


def as_argument(name: str, value: str | None = None) -> str:
    if name == "model" and value:  # in Python, a model is a class
        return "OneClassSVM" if value == "one-class" else value.upper()
    return name if value is None else f'{name}="{value}"'


def spelt(message: str, spelling: Spelling) -> str:
    """Messages name a setting as [[name]] or [[name=value]], for each front end to spell."""
    return _SETTING.sub(lambda found: spelling(found[1], found[2]), message)


def printable(word: str) -> str:
    """A user's word, short and with nothing in it that a terminal would obey."""
    shown = f"{word[:40]}..." if len(word) > 40 else word
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in shown)


def quote(word: str) -> str:
    return f'"{printable(word)}"'


class UsvmError(Exception):
    """A failure whose message is written for the user."""

    exit_status: int

    @property
    def message(self) -> str:
        """With its settings still to be `spelt`."""
        return self.args[0]

    def __str__(self) -> str:
        return spelt(self.message, as_argument)

    def at(self, place: str) -> Self:
        return type(self)(f"{place}: {self.message}")


class InputError(UsvmError, ValueError):
    """Bad usage or bad input."""

    exit_status = 2


class NotCertifiedError(UsvmError, RuntimeError):
    """No certified solution: the time ran out, the engines stalled, or no margin exists."""

    exit_status = 3


class EngineError(Exception):
    """Why an engine has no solution to offer. Another engine may still find one."""


class MissingExtraError(UsvmError, ImportError):
    """An optional dependency is not installed."""

    exit_status = 2

    def __init__(self, feature: str, package: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs {package}: install usvm with its '{extra}' extra "
            f'(in a clone, pip install ".[{extra}]"), or pip install {package}.'
        )
