"""The package's exceptions, their exit statuses, and the formatting of their messages."""

import re
from collections.abc import Callable
from typing import Self

# Matches a setting that a message names as [[name]] or [[name=value]].
_SETTING = re.compile(r"\[\[([a-z_0-9]+)(?:=([\w.-]+))?\]\]")

# A function that formats a setting's name and optional value as one front end writes them.
SettingFormatter = Callable[[str, str | None], str]

# A function that shows the user a warning.
Warn = Callable[[str], None]

# A message shows at most this many characters of a word from the user's input.
_MAX_SHOWN_CHARACTERS = 40


def as_flag(name: str, value: str | None = None) -> str:
    """Format a setting for the command line, as in `--kernel rbf`."""
    flag = "--" + name.replace("_", "-")
    return flag if value is None else f"{flag} {value}"


def as_argument(name: str, value: str | None = None) -> str:
    """Format a setting for Python, as in `kernel="rbf"`."""
    if name == "model" and value:  # In Python, a model is a class.
        return "OneClassSVM" if value == "one-class" else value.upper()
    return name if value is None else f'{name}="{value}"'


def format_settings(message: str, spelling: SettingFormatter) -> str:
    """Return `message` with each [[name]] or [[name=value]] formatted by `spelling`."""
    return _SETTING.sub(lambda match: spelling(match[1], match[2]), message)


def printable(word: str) -> str:
    """Return a user's word shortened, with anything that a terminal would obey escaped."""
    shown = word
    if len(word) > _MAX_SHOWN_CHARACTERS:
        shown = f"{word[:_MAX_SHOWN_CHARACTERS]}..."
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in shown)


def quote(word: str) -> str:
    """Return a user's word made `printable` and put in double quotes."""
    return f'"{printable(word)}"'


class UsvmError(Exception):
    """A failure whose message is written for the user."""

    exit_status: int

    @property
    def message(self) -> str:
        """The message with its settings still written as [[name]], for `format_settings`."""
        return self.args[0]

    def __str__(self) -> str:
        return format_settings(self.message, as_argument)

    def at(self, location: str) -> Self:
        """Return the same error with a location, such as a file's name, before its message."""
        return type(self)(f"{location}: {self.message}")


class InputError(UsvmError, ValueError):
    """The settings or the data cannot be used as they are."""

    exit_status = 2


class AmountsError(InputError):
    """The labels were to be classes, but they can only be amounts."""


class NotCertifiedError(UsvmError, RuntimeError):
    """No solution was certified: the time ran out, the engines stalled, or no margin exists."""

    exit_status = 3


class EngineError(Exception):
    """One engine has no solution to offer, for the reason given. Another may still find one."""


class MissingExtraError(UsvmError, ImportError):
    """An optional dependency is not installed."""

    exit_status = 2

    def __init__(self, feature: str, package: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs {package}: install usvm with its '{extra}' extra "
            f'(in a clone, pip install ".[{extra}]"), or pip install {package}.'
        )
