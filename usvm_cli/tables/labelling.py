"""The labels of a training table, as the numbers that a model holds."""

from typing import Any

import numpy as np

from usvm_cli.arrays import Floats, Mask
from usvm_cli.data import NO_CLASS, Coding, as_numbers, folded, listed, spell_label
from usvm_cli.data.dataset import LARGEST_LABEL
from usvm_cli.errors import InputError, quote
from usvm_cli.files import outliers
from usvm_cli.files.source import Source
from usvm_cli.formulations import Formulation, formulation_of
from usvm_cli.tables import cells, survey
from usvm_cli.tables.batches import Batch
from usvm_cli.tables.numbers import Numbers


def read_labels(
    batch: Batch, place: int, numbers: Numbers, source: Source, formulation: Formulation
) -> tuple[Floats, dict[float, str] | None]:
    """Each row's number, with the universum's as any other; and their names, if they are words."""
    name, column, settings = batch.header.names[place], batch[place], formulation.settings
    given: Any = settings.universum_label
    marker = spell_label(given) if isinstance(given, float) else given
    key = None if marker is None else "" if cells.is_gap(marker) else folded(marker)
    is_numeric = cells.is_numeric(column.type) or (
        cells.is_text(column) and survey.kind_of_text(column) == "number"
    )
    said = source.ranks or batch.header.find(name) in map(batch.header.find, source.categorical)
    if not formulation.classifies or (
        is_numeric and not said and not isinstance(settings.universum_label, str)
    ):
        way_out = (
            "add --categorical for labels that are words"
            if formulation.classifies
            else "drop the row"
        )
        (labels,) = numbers.read([(name, column)], 1, way_out)
        _refuse_gaps(np.isnan(labels), name, formulation)
        for row in np.flatnonzero(np.abs(labels) > LARGEST_LABEL)[:1].tolist():
            cells.refuse_cell(column, row, name, 1, f"is above the limit of {LARGEST_LABEL}")
        return labels + 0.0, None

    words = cells.words(column, name)
    order = [folded(word) for word in source.ranks] or None
    if key != "" and words.keys[0] == "":
        _refuse_gaps(words.of_row == 0, name, formulation)
    coding, of_word = Coding.of(np.array(words.keys), order, key, ranked=True)
    is_ordinal = formulation_of(settings, len(coding.classes)).is_ordinal
    if is_ordinal and not order and as_numbers(coding.classes.tolist()) is None:
        raise InputError(
            f"the labels are words ({listed(words.spellings)}); give their order with [[ranks]]."
        )
    if order and len(set(order)) < len(order):
        raise InputError("[[ranks]] names a label twice.")
    names = {
        float(one): word
        for one, word in zip(of_word, words.spellings, strict=True)
        if not np.isnan(one)
    }
    neutral = (
        coding.numbers.max(initial=0) + 1 if marker is None else coding.universum_number or 0.0
    )
    if marker is None and settings.abstains and NO_CLASS in words.keys:
        raise InputError(
            f'"{NO_CLASS}" is a class, so name another answer with [[universum_label]].'
        )
    if marker is not None or settings.abstains:
        names[float(neutral)] = NO_CLASS if marker is None else marker or "NA"
    return np.nan_to_num(of_word, nan=neutral)[words.of_row], names


def read_outliers(batch: Batch, label: str | None, asked: str | None) -> tuple[Floats, str]:
    """Return -1 for each known outlier and 1 for each other row, and the outliers' label."""
    if label is None:
        raise InputError(outliers.NO_LABELS)
    column = batch[batch.header.require(label, "")]
    words = cells.words(column, label)
    if words.keys[0] == "":
        cells.refuse_cell(column, int(words.of_row.argmin()), label, 1, "is no label; give one")
    return outliers.mark_outliers(words.spellings, words.of_row, asked)


def _refuse_gaps(gaps: Mask, name: str, formulation: Formulation) -> None:
    if gaps.any():
        more = f" (nor have {gaps.sum() - 1:,} more)" if gaps.sum() > 1 else ""
        universum = ", or if they are universum add [[universum_label=NA]]" * formulation.classifies
        raise InputError(
            f"row {gaps.argmax() + 1:,} has no {quote(name)}{more}; drop such rows{universum}."
        )
