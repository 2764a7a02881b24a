"""Reading the labels of a training table, as the numbers that a model holds."""

import numpy as np

from usvm_cli.arrays import Floats, Mask
from usvm_cli.errors import InputError, quote
from usvm_cli.files.source import Source
from usvm_cli.formulations import formulation_of
from usvm_cli.settings import Requested
from usvm_cli.tables import cells, survey
from usvm_cli.tables.batches import Batch
from usvm_cli.tables.numbers import NumberReader
from usvm_cli.targets import (
    LARGEST_LABEL,
    NO_CLASS,
    NO_LABELS,
    Classes,
    Coding,
    OneClass,
    Target,
    as_numbers,
)
from usvm_cli.words import folded, format_label, listed, word_key


def read_labels(
    batch: Batch,
    index: int,
    numbers: NumberReader,
    source: Source,
    target: Target,
    requested: Requested,
) -> tuple[Floats, Target]:
    """Return the number of each row's label, the universum's too, and what the numbers mean."""
    if target.learns_classes and _are_words(batch, index, source, requested):
        return _read_words(batch, index, source, requested)
    name, column = batch.header.names[index], batch[index]
    way_out = (
        "add --categorical for labels that are words" if target.learns_classes else "drop the row"
    )
    (labels,) = numbers.read([(name, column)], 1, way_out)
    _refuse_missing(np.isnan(labels), name, target)
    if (too_large := np.abs(labels) > LARGEST_LABEL).any():
        fault = f"is above the limit of {LARGEST_LABEL}"
        cells.refuse_cell(column, int(too_large.argmax()), name, 1, fault)
    return labels + 0.0, target


def _are_words(batch: Batch, index: int, source: Source, requested: Requested) -> bool:
    """Return whether the labels are words, by their look or by what the user has said."""
    header, column = batch.header, batch[index]
    if source.ranks or isinstance(requested["universum_label"], str):
        return True
    if any(header.find(name) == index for name in source.categorical):
        return True
    if cells.is_text(column):
        return survey.kind_of_text(column) != "number"
    return not cells.is_numeric(column.type)


def _read_words(
    batch: Batch, index: int, source: Source, requested: Requested
) -> tuple[Floats, Classes]:
    name, settings = batch.header.names[index], requested.outline
    words = cells.words(batch[index], name)
    universum_word = universum_key = None
    if requested["universum_label"] is not None:
        universum_word = format_label(requested["universum_label"])
        universum_key = word_key(universum_word)
    if universum_key != "" and words.has_missing:
        _refuse_missing(words.of_row == 0, name, Classes())

    order = [folded(word) for word in source.ranks] or None
    coding, number_of_word = Coding.of(np.array(words.keys), order, universum_key, ranked=True)
    is_ordinal = formulation_of(settings, len(coding.classes)).is_ordinal
    if is_ordinal and not order and as_numbers(coding.classes.tolist()) is None:
        raise InputError(
            f"the labels are words ({listed(words.spellings)}); give their order with [[ranks]]."
        )
    if order and len(set(order)) < len(order):
        raise InputError("[[ranks]] names a label twice.")

    pairs = zip(number_of_word.tolist(), words.spellings, strict=True)
    names = {number: word for number, word in pairs if not np.isnan(number)}
    if coding.universum_number is not None:
        names[coding.universum_number] = universum_word or "NA"
        number_of_word = np.nan_to_num(number_of_word, nan=coding.universum_number)
    elif settings.abstains:
        if NO_CLASS in words.keys:
            raise InputError(
                f'"{NO_CLASS}" is a class, so name another label for the rejected rows with '
                "[[universum_label]]."
            )
        names[float(coding.numbers.max(initial=0) + 1)] = NO_CLASS
    return number_of_word[words.of_row], Classes(names=names, dtype="str")


def read_outliers(batch: Batch, index: int | None, asked: str | None) -> tuple[Floats, OneClass]:
    """Return -1 for each known outlier and 1 for each other row, and the target that says so."""
    if index is None:
        raise InputError(NO_LABELS)
    name = batch.header.names[index]
    words = cells.words(batch[index], name)
    if words.has_missing:
        row = int(words.of_row.argmin())
        cells.refuse_cell(batch[index], row, name, 1, "is not a label; give one")
    target = OneClass.with_outliers(words.spellings, words.of_row, asked)
    return np.array([target.number_of_word(key) for key in words.keys])[words.of_row], target


def _refuse_missing(missing: Mask, name: str, target: Target) -> None:
    if not missing.any():
        return
    others = f" (nor have {missing.sum() - 1:,} more)" if missing.sum() > 1 else ""
    way_out = "drop such rows"
    if target.learns_classes:
        way_out += ", or if they are universum add [[universum_label=NA]]"
    raise InputError(f"row {missing.argmax() + 1:,} has no {quote(name)}{others}; {way_out}.")
