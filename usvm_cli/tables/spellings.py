"""Deciding which spellings in a column of words are the same category or the same class."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Ints
from usvm_cli.errors import quote
from usvm_cli.tables import cells
from usvm_cli.tables.cells import Cells
from usvm_cli.tables.problems import ColumnError
from usvm_cli.words import TRUTH_VALUES, folded, is_missing, listed, tidied

# A word with up to so many letters may be a code in which case counts, as in the genotype "Aa".
_SHORT_CODE_LETTERS = 2

# These are short, but are words.
_SHORT_WORDS = ("no", "ok")

# Among words of up to so many characters, "NA" may be a code too, as for North America.
_CODE_CHARACTERS = 3

# A remark names at most so many spellings.
_SPELLINGS_IN_A_REMARK = 3


class Case(Enum):
    """What to make of spellings that differ only in letter case."""

    MERGE_WORDS = auto()  # Merge words such as Male and male, and refuse short codes.
    KEEP_CODES = auto()  # Merge words, and keep short codes apart.
    MERGE_ALL = auto()
    EXACT = auto()  # Merge nothing at all, and take only an empty cell as missing.


class Words(NamedTuple):
    """A column of words, each of which may have several spellings."""

    # The commonest spelling of each word, in alphabetical order. A missing value is "", and first.
    words: list[str]

    # The index of each row's word.
    of_row: Ints

    # The other spellings, each with the index of its word.
    aliases: tuple[tuple[str, int], ...]

    # Phrases that tell the user what was merged or kept apart.
    remarks: list[str]

    @property
    def has_missing(self) -> bool:
        return self.words[0] == ""


def read_words(column: Cells, case: Case, na_is_missing: bool = False) -> Words:
    """Return the distinct words of a column, and which of them each row has.

    Among short codes "NA" is a code too, unless `na_is_missing`.
    """
    distinct, spelling_of_row = cells.distinct(column.text())
    spellings = distinct.to_pylist()
    if case is not Case.EXACT:
        spellings = [spelling.strip() for spelling in spellings]
    keys, remarks = _keys(column.name, spellings, case, na_is_missing)

    counts: dict[str, int] = {}
    for spelling, count in zip(spellings, np.bincount(spelling_of_row).tolist(), strict=True):
        counts[spelling] = counts.get(spelling, 0) + count
    key_of = dict(zip(spellings, keys, strict=True))
    commonest = {("", ""): ""}
    for spelling in sorted(counts, key=lambda spelling: -counts[spelling]):
        commonest.setdefault(key_of[spelling], spelling)
    index_of = {key: index for index, key in enumerate(sorted(set(keys)))}
    words = [commonest[key] for key in index_of]

    aliases = tuple(
        (spelling, index_of[key])
        for spelling, key in sorted(key_of.items())
        if key[0] and spelling != commonest[key]
    )
    if aliases:
        merges = [f"{spelling} as {words[index]}" for spelling, index in aliases]
        remarks.append(f"reading {listed(merges, _SPELLINGS_IN_A_REMARK)}")
    of_row = np.array([index_of[key] for key in keys], np.int64)[spelling_of_row]
    return Words(words, of_row, aliases, remarks)


def _keys(
    name: str, spellings: list[str], case: Case, na_is_missing: bool
) -> tuple[list[tuple[str, str]], list[str]]:
    """Return a key for each spelling that is equal for those of one word, and any remarks.

    A key is the folded word, and then what keeps it apart from others that fold alike.
    """
    if case is Case.EXACT:
        return [(folded(spelling) or spelling, spelling) for spelling in spellings], []
    keeps_na = not na_is_missing and _may_have_na_as_a_code(spellings)
    keys = [
        (
            ""
            if is_missing(spelling) and not (keeps_na and spelling == "NA")
            else folded(spelling),
            "",
        )
        for spelling in spellings
    ]
    variants: dict[str, set[str]] = {}
    for spelling, (key, _) in zip(spellings, keys, strict=True):
        if key:
            variants.setdefault(key, set()).add(spelling)
    variants = {key: set(map(tidied, each)) for key, each in variants.items() if len(each) > 1}
    variants = {key: each for key, each in variants.items() if len(each) > 1}
    if case is Case.MERGE_ALL or not variants:
        return keys, []

    numbers = {key for key in variants if key.lstrip("+-").isdigit()}  # such as 250 and 250.00
    codes = [key for key in variants if key not in numbers and _are_codes(key, variants[key])]
    if codes and case is Case.MERGE_WORDS:
        shown = " and ".join(map(quote, sorted(variants[codes[0]])[:_SPELLINGS_IN_A_REMARK]))
        predicate = f"has {shown}, which may be different codes"
        raise ColumnError.about(name, predicate, "exact", "ignore_case")
    apart = set(variants) if codes else numbers
    keys = [
        (key, tidied(spelling) if key in apart else "")
        for spelling, (key, _) in zip(spellings, keys, strict=True)
    ]
    groups = [" and ".join(sorted(variants[key])) for key in sorted(apart)]
    return keys, [f"keeping apart {listed(groups, _SPELLINGS_IN_A_REMARK)}"] if groups else []


def _are_codes(key: str, spellings: set[str]) -> bool:
    """Return whether case seems to carry meaning in these spellings of one folded word.

    It does in a short word, and where several mix the cases as no one types a word, as in "AaBB".
    """
    if sum(map(str.isalpha, key)) <= _SHORT_CODE_LETTERS:
        return key not in _SHORT_WORDS
    usual = key, key.upper(), key.title(), key.capitalize()
    return " " not in key and len(spellings.difference(usual)) > 1


def _may_have_na_as_a_code(spellings: list[str]) -> bool:
    """Return whether "NA" is among these spellings, and the others are short codes like it."""
    if "NA" not in spellings:
        return False
    others = [spelling for spelling in spellings if not is_missing(spelling)]
    return any(len(word) > 1 for word in others) and all(
        len(word) <= _CODE_CHARACTERS
        and (word.isupper() or (word.istitle() and len(word) == 2))
        and word.lower() not in TRUTH_VALUES
        for word in others
    )
