"""Files of neighbouring formats, which parse as LIBSVM text and mean something else."""

from collections.abc import Iterator

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.data import Dataset, spell_label
from usvm_cli.data import points as layout
from usvm_cli.errors import InputError

_COUNT = "the first row is only the number {}, as in formats that open with a count; {}."
_MANY_CLASSES = 20
_PRECOMPUTED = "as in LIBSVM's precomputed kernels"


def judge_training_rows(data: Dataset, classifies: bool) -> Iterator[str]:
    """Refuse what cannot be meant, and yield a notice of what may not be."""
    if not data.points.size:
        raise InputError(
            "no row has a feature other than 0, so there is nothing to learn from; "
            'a row is "label index:value ...".'
        )
    if not classifies:
        refuse_count_of_rows(data)
    elif _opens_with_a_stranger(data, data.labels[1:]) and (len(data.classes) > 2 or len(data) > 3):
        number = spell_label(data.labels[0])
        widths = [len(data.features), data.features[-1]] if len(data.classes) > 2 else []
        if data.labels[0] in (len(data) - 1, *widths):
            raise InputError(_COUNT.format(number, "remove that line"))
        if len(data.classes) > 2:
            yield "Note: " + _COUNT.format(number, "it is read as a class of one empty row")
    if _numbers_its_rows(data):
        if 2 < len(data) == data.features[-1] == len(data.features) - 1:
            raise InputError(
                f"index 0 numbers the rows and each has a value for every row, {_PRECOMPUTED}; "
                "add [[kernel=precomputed]]."
            )
        yield f"Note: index 0 is read as a feature, though it numbers the rows {_PRECOMPUTED}."


def judge_classes(data: Dataset) -> Iterator[str]:
    if len(data.classes) > max(_MANY_CLASSES, len(data) / 4):
        yield (
            f"Note: {len(data):,} rows have {len(data.classes):,} distinct labels, which are read "
            "as classes. If they are amounts, use [[model=svr]]."
        )
    if data.table:
        return
    if data.classes.tolist() == [-2, -1, 1]:
        yield (
            "The labels -2, -1 and 1 are read as three classes. "
            "If this is a UniverSVM file, add --universum-label -2."
        )
    if data.classes.tolist() == [-1, 0, 1]:
        yield (
            "The labels -1, 0 and 1 are read as three classes. If this is an SVMlight file, "
            "whose 0 marks rows without a label, remove them or add --universum-label 0."
        )


def refuse_count_line(data: Dataset, known: Floats) -> None:
    """In rows to be answered, it would put every answer on the wrong line."""
    rest = data.labels[1:]
    others_fit = len(data.features) and (np.isnan(rest).all() or np.isin(rest, known).any())
    if others_fit and _opens_with_a_stranger(data, np.append(known, rest)):
        raise InputError(_COUNT.format(spell_label(data.labels[0]), "remove that line"))


def refuse_count_of_rows(data: Dataset) -> None:
    if _opens_with_a_stranger(data, data.labels[1:]) and data.labels[0] == len(data) - 1 > 1:
        raise InputError(_COUNT.format(len(data) - 1, "remove that line"))


def _opens_with_a_stranger(data: Dataset, labels: Floats) -> bool:
    """With a row that has no features, and a whole number that is none of `labels`."""
    first = data.labels[0]
    empty = not layout.squared_norms(data.points[:1]).any()
    return bool(empty and first > 0 and first % 1 == 0 and first not in labels)


def _numbers_its_rows(data: Dataset) -> bool:
    if data.features[0] != 0:
        return False
    numbers = layout.as_dense(data.points[:, :1]).ravel()
    if not (numbers.min() >= 1 and numbers.max() <= max(len(data), int(data.features[-1]))):
        return False
    return not (numbers % 1).any() and len(np.unique(numbers)) == len(data)
