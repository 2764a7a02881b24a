"""Comparing and listing the words that users write: labels, categories and column names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal

from usvm_cli.errors import printable

# The ways in which a table says that a value is missing, as `folded` gives them.
MISSING_WORDS = ("", "na", "n/a", "nan", "null", "?", "#n/a", "<na>", "nat")

# Written just so, these are an element and two names, and not missing values.
_NOT_MISSING = ("Na", "Nan", "Nat")

# The words for true and false, as `folded` gives them, with the number that each stands for.
TRUTH_VALUES = {"true": 1, "false": 0, "yes": 1, "no": 0}

# A number without an exponent, such as "007" or "-3.10".
_DECIMAL = re.compile(r"[+-]?[0-9]+(\.[0-9]*)?")


# A whole number that was saved with decimals, such as 3.0. Three zeros may be thousands instead.
_WHOLE_NUMBER = re.compile(r"([+-]?\d+)[.,]0{0,2}")


def tidied(word: str) -> str:
    """Return a word without what spacing, Unicode forms and a final full stop add to it."""
    word = " ".join(unicodedata.normalize("NFKC", word).split())
    return word.rstrip(".") or word


def folded(word: str) -> str:
    """Return a key that is the same for words which differ only in how they were typed or saved.

    It ignores letter case, spacing, Unicode forms, a final full stop and the zeros of 3.00.
    """
    word = tidied(word).casefold()
    whole_number = _WHOLE_NUMBER.fullmatch(word)
    return whole_number[1] if whole_number else word


def is_missing(word: str) -> bool:
    """Return whether the word says that a value is missing, as "NA" does."""
    return folded(word) in MISSING_WORDS and word.strip() not in _NOT_MISSING


class WordIndex:
    """Finds which of some known words a spelling means. The known word "" is a missing value.

    A spelling that is known as it stands wins. Any other must fit exactly one known word.
    """

    def __init__(
        self,
        words: Sequence[str],
        aliases: Iterable[tuple[str, int]] = (),
        exact: bool = False,
        matches_values: bool = True,
    ) -> None:
        """`aliases` are more spellings, each with the index of its word.

        If `exact`, only spaces around a word are ignored. Otherwise words are compared as `folded`,
        and with `matches_values` also by value, so that 2134 finds "02134" and 1 finds "True".
        """
        self._words = words
        self._as_written = dict(aliases) | {word: index for index, word in enumerate(words)}
        self._exact = exact
        self._matches_values = matches_values
        # These two are built only when a spelling is not known as it stands.
        self._by_key: Mapping[str, int] | None = None
        self._by_value: Mapping[Decimal | None, int] | None = None

    def knows(self, spelling: str) -> bool:
        """Return whether the spelling is a known word or alias, just as it stands."""
        return spelling in self._as_written

    def find(self, spelling: str) -> int | None:
        """Return the index of the word that the spelling means, or None if there is none."""
        if spelling in self._as_written:
            return self._as_written[spelling]
        if not self._exact and is_missing(spelling):
            return self._as_written.get("")
        key_of = str.strip if self._exact else folded
        if self._by_key is None:
            self._by_key = _unique_indices([key_of(word) for word in self._words])
        key = key_of(spelling)
        if key in self._by_key or self._exact:
            return self._by_key.get(key)
        if key in MISSING_WORDS:
            return self._as_written.get("")
        return self._find_value(key) if self._matches_values else None

    def _find_value(self, key: str) -> int | None:
        if self._by_value is None:
            self._by_value = _unique_indices([_value_of(folded(word)) for word in self._words])
        value = _value_of(key)
        is_two_valued = self._by_value.keys() <= {0, 1, None} and sum(map(bool, self._words)) <= 2
        if value is None or (key in TRUTH_VALUES and not is_two_valued):
            return None
        index = self._by_value.get(value)
        if index is not None and folded(self._words[index]) in TRUTH_VALUES and not is_two_valued:
            return None
        return index


def _value_of(key: str) -> Decimal | None:
    """Return the number that a folded word spells or stands for, or None if it is no number."""
    if key in TRUTH_VALUES:
        return Decimal(TRUTH_VALUES[key])
    return Decimal(key) if _DECIMAL.fullmatch(key) else None


def _unique_indices[Key](keys: Sequence[Key]) -> dict[Key, int]:
    """Return the index of each key that occurs only once."""
    counts = Counter(keys)
    return {key: index for index, key in enumerate(keys) if counts[key] == 1}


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


def counted(count: int, noun: str) -> str:
    """Return a phrase such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def list_labels(labels: Iterable[float]) -> str:
    """List labels that are numbers, for a message."""
    return listed([format_label(label) for label in labels])
