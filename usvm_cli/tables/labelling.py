"""Reading the labels of a training table, as the numbers that a model holds."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.errors import InputError
from usvm_cli.files.source import Source
from usvm_cli.formulations import formulation_of
from usvm_cli.settings import Requested
from usvm_cli.tables import cells
from usvm_cli.tables.choosing import Surveyed
from usvm_cli.tables.problems import ColumnError
from usvm_cli.tables.spellings import Case, Words, read_words
from usvm_cli.targets import (
    LARGEST_LABEL,
    MOST_CLASSES,
    NO_CLASS,
    Classes,
    Coding,
    OneClass,
    Target,
    as_numbers,
)
from usvm_cli.words import WordIndex, folded, format_label, is_missing, listed

# Matches a number that is written with a decimal point or with none, such as "+1" or "2.50".
_WITH_A_POINT = re.compile(r"[+-]?[0-9]+(\.[0-9]*)?")


class Labels(NamedTuple):
    """The labels of a table's rows."""

    numbers: Floats  # the universum's too, and NaN for a row without a label
    target: Target  # what the numbers mean
    remarks: list[str]
    spellings: tuple[str, ...] = ()  # see `Table.label_spellings`


def read_labels(column: Surveyed, source: Source, target: Target, requested: Requested) -> Labels:
    """Read a column of classes, ranks or targets. Labels that are codes stay as written."""
    universum = requested["universum_label"]
    universum_is_a_word = isinstance(universum, str) and as_numbers([universum]) is None
    numbers = column.numbers
    are_words = not numbers or source.ranks or universum_is_a_word
    if target.learns_classes and are_words:
        return _read_words(column, source, requested)
    assert numbers
    if error := numbers.error:
        # A model cannot do without its label, and only classes can be words.
        useless = ["ignore"] if target.learns_classes else ["ignore", "categorical"]
        remedies = [remedy for remedy in error.remedies if remedy not in useless]
        raise ColumnError(error.column, error.fault, *remedies)
    values = numbers.values + 0.0
    if (too_large := np.abs(values) > LARGEST_LABEL).any():
        fault = f"is above the limit of {LARGEST_LABEL}"
        remedies = ["categorical"] if target.learns_classes else []
        raise column.cells.error_at(too_large, fault, *remedies)
    if not target.learns_classes or not column.cells.is_text:
        return Labels(values, target, [])

    words, word_of = cells.distinct(cells.stacked([column.cells.array]))
    if len(words) > 2 * MOST_CLASSES:
        return Labels(values, target, [])
    written: dict[float, list[str]] = {}
    for word in words.take(np.argsort(-np.bincount(word_of), kind="stable")).to_pylist():
        if _WITH_A_POINT.fullmatch(word):
            written.setdefault(float(word), []).append(word)
    # 1 and 1.0 are one class, but 3.1 and 3.10 are versions, and 007 is a code.
    has_twins = any(value % 1 and len(spellings) > 1 for value, spellings in written.items())
    if has_twins or cells.matches(words, r"^0\d").any():
        return _read_words(column, source, requested)
    merges = [f"{other} as {each[0]}" for each in written.values() for other in each[1:]]
    unusual = [each[0] for value, each in sorted(written.items()) if each[0] != format_label(value)]
    return Labels(values, target, [f"reading {listed(merges)}"] if merges else [], tuple(unusual))


def _words_of(column: Surveyed, na_is_missing: bool) -> Words:
    """Return the words of a column of labels, and refuse an NA that may be a class."""
    declared = column.declared
    words = read_words(column.cells, declared.case, na_is_missing or declared.allows_missing)
    if "NA" in words.words and declared.case is not Case.EXACT:
        is_na = words.of_row == words.words.index("NA")
        fault = "may be a class or a missing label"
        raise column.cells.error_at(is_na, fault, "exact", "allow_missing")
    return words


def _read_words(column: Surveyed, source: Source, requested: Requested) -> Labels:
    settings = requested.outline
    asked = requested["universum_label"]
    universum_word = None if asked is None else format_label(asked)
    universum_is_missing = universum_word is not None and is_missing(universum_word)
    words = _words_of(column, universum_is_missing)
    word_index = WordIndex(words.words, words.aliases)

    # Each class goes by its folded word, which sorts it, unless another folds alike.
    key_counts = Counter(map(folded, words.words))
    keys = [folded(word) if key_counts[folded(word)] == 1 else word for word in words.words]

    def key_of(word: str) -> str:
        index = word_index.find(word)
        return folded(word) if index is None else keys[index]

    universum_key = None if universum_word is None else key_of(universum_word)
    order = [key_of(word) for word in source.ranks] or None
    if order and len(set(order)) < len(order):
        raise InputError("[[ranks]] names a label twice.")
    present = np.array(keys[words.has_missing :], object)
    coding, numbers = Coding.of(present, order, universum_key, ranked=True)
    is_ordinal = formulation_of(settings, len(coding.classes)).is_ordinal
    if is_ordinal and not order and as_numbers(coding.classes.tolist()) is None:
        raise InputError(
            f"the labels are words ({listed(words.words[words.has_missing :])}); give their order "
            "with [[ranks]]."
        )

    pairs = zip(numbers.tolist(), words.words[words.has_missing :], strict=True)
    names = {number: word for number, word in pairs if not np.isnan(number)}
    if coding.universum_number is not None:
        names[coding.universum_number] = universum_word or "NA"
        numbers = np.nan_to_num(numbers, nan=coding.universum_number)
    elif settings.abstains:
        if NO_CLASS in keys:
            raise InputError(
                f'"{NO_CLASS}" is a class, so name another label for the rejected rows with '
                "[[universum_label]]."
            )
        names[float(coding.numbers.max(initial=0) + 1)] = NO_CLASS
    if words.has_missing:
        of_missing = coding.universum_number if universum_is_missing else None
        numbers = np.append(np.nan if of_missing is None else of_missing, numbers)
    return Labels(numbers[words.of_row], Classes(names=names, dtype="str"), words.remarks)


def read_outliers(column: Surveyed, asked: str | None) -> Labels:
    """Return -1 for each known outlier and 1 for each other row, and the target that says so."""
    words = read_words(column.cells, Case.MERGE_ALL, na_is_missing=True)
    if words.has_missing:
        raise column.cells.error_at(words.of_row == 0, "is not a label")
    target = OneClass.with_outliers(words.words, words.of_row, asked)
    numbers = np.array([target.number_of_word(word) for word in words.words])
    return Labels(numbers[words.of_row], target, words.remarks)
