"""Comparing and listing the words that users write: labels, categories and column names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from usvm_cli.errors import printable

# The ways in which a table says that a value is missing, as `folded` gives them.
MISSING_WORDS = ("", "na", "n/a", "nan", "null", "?", "#n/a", "<na>", "nat")

# A whole number that was saved with decimals, such as 3.0. Three zeros may be thousands instead.
_WHOLE_NUMBER = re.compile(r"([+-]?\d+)[.,]0{0,2}")


def folded(word: str) -> str:
    """Return a key that is the same for words which differ only in how they were typed or saved.

    It ignores letter case, spacing, Unicode forms, a final full stop and the zeros of 3.00.
    """
    word = " ".join(unicodedata.normalize("NFKC", word).casefold().split())
    if whole_number := _WHOLE_NUMBER.fullmatch(word):
        return whole_number[1]
    return word.rstrip(".") or word


def is_missing(word: str) -> bool:
    """Return whether the word says that a value is missing, as "NA" does."""
    return not word_key(word)


def word_key(word: str) -> str:
    """Return the key that a table's word is looked up by: `folded`, or "" if it is missing."""
    key = folded(word)
    return "" if key in MISSING_WORDS else key


def plain_label(label: float) -> float:
    """Return the label as an int if it is a whole number, so that it prints without decimals."""
    return int(label) if float(label).is_integer() else float(label)


def format_label(label: float | str) -> str:
    """Return a label, which may be a number or a word, as a user would type it."""
    return label if isinstance(label, str) else str(plain_label(label))


def listed(words: Sequence[str], limit: int = 10) -> str:
    """Join up to `limit` words with commas, and say how many more there are."""
    shown = ", ".join(map(printable, words[:limit]))
    if len(words) > limit:
        return f"{shown} and {len(words) - limit:,} more"
    return shown


def list_labels(labels: Iterable[float]) -> str:
    """List labels that are numbers, for a message."""
    return listed([format_label(label) for label in labels])
