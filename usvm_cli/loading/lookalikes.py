"""Files of neighbouring formats, which parse as LIBSVM text and mean something else."""

from collections.abc import Iterator

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.data import Dataset
from usvm_cli.data import points as layout
from usvm_cli.errors import InputError
from usvm_cli.words import format_label

_COUNT = "the first row is only the number {}, as in formats that open with a count; {}."

# Up to so many different numbers are taken for classes, whatever they look like.
_MANY_CLASSES = 20

# Amounts thin out towards their ends, so that a fraction of them occur only once or twice.
_TINY_CLASS = 2
_TINY_CLASSES = 0.1

# Beyond so many, codes for classes are seldom scattered, as round prices are.
_MANY_CODES = 50

_PRECOMPUTED = "as in LIBSVM's precomputed kernels"


def judge_training_file(data: Dataset) -> Iterator[str]:
    """Refuse what a file of LIBSVM text cannot mean, and yield a warning of what it may not."""
    if data.target.learns_classes:
        yield from _judge_classes(data)
    if data.columns.are_coordinates:
        yield from _judge_rows(data)


def _judge_rows(data: Dataset) -> Iterator[str]:
    if not data.points.size:
        raise InputError(
            "no row has a feature other than 0, so there is nothing to learn from; "
            'a row is "label index:value ...".'
        )
    if not data.target.learns_classes:
        refuse_count_of_rows(data)
    elif _opens_with_a_stranger(data, data.labels[1:]) and (len(data.classes) > 2 or len(data) > 3):
        number = format_label(data.labels[0])
        widths = [len(data.features), data.features[-1]] if len(data.classes) > 2 else []
        if data.labels[0] in (len(data) - 1, *widths):
            raise InputError(_COUNT.format(number, "remove that line"))
        if len(data.classes) > 2:
            yield _COUNT.format(number, "it is read as a class of one empty row")
    if _numbers_its_rows(data):
        if 2 < len(data) == data.features[-1] == len(data.features) - 1:
            raise InputError(
                f"index 0 numbers the rows and each has a value for every row, {_PRECOMPUTED}; "
                "add [[kernel=precomputed]]."
            )
        yield f"index 0 is read as a feature, though it numbers the rows {_PRECOMPUTED}."


def refuse_amounts(data: Dataset) -> None:
    """Refuse numbers as classes where they look like prices, ages or counts."""
    classes = data.classes
    if data.target.reads_words or len(classes) <= _MANY_CLASSES:
        return
    sizes = np.bincount(data.class_of)[: len(classes)]
    has_a_tail = np.mean(sizes <= _TINY_CLASS) >= _TINY_CLASSES
    is_scattered = len(classes) > _MANY_CODES and np.ptp(classes) > 2 * len(classes)
    if has_a_tail or is_scattered:
        low, high = format_label(classes[0]), format_label(classes[-1])
        raise InputError(
            f"the labels are {len(classes):,} different numbers from {low} to {high}, which look "
            "like amounts. To predict an amount, add [[model=svr]]; if they are ranks, "
            "[[model=svorm]]; and if they are classes, [[model=usvm]]."
        )


def _judge_classes(data: Dataset) -> Iterator[str]:
    if data.classes.tolist() == [-2, -1, 1]:
        yield (
            "the labels -2, -1 and 1 are read as three classes. "
            "If this is a UniverSVM file, add --universum-label -2."
        )
    if data.classes.tolist() == [-1, 0, 1]:
        yield (
            "the labels -1, 0 and 1 are read as three classes. If this is an SVMlight file, "
            "whose 0 marks rows without a label, remove them or add --universum-label 0."
        )


def refuse_count_line(data: Dataset, known: Floats) -> None:
    """In rows to be answered, it would put every answer on the wrong line."""
    rest = data.labels[1:]
    others_fit = len(data.features) and (np.isnan(rest).all() or np.isin(rest, known).any())
    if others_fit and _opens_with_a_stranger(data, np.append(known, rest)):
        raise InputError(_COUNT.format(format_label(data.labels[0]), "remove that line"))


def refuse_count_of_rows(data: Dataset) -> None:
    if _opens_with_a_stranger(data, data.labels[1:]) and data.labels[0] == len(data) - 1 > 1:
        raise InputError(_COUNT.format(len(data) - 1, "remove that line"))


def _opens_with_a_stranger(data: Dataset, labels: Floats) -> bool:
    """With a row that has no features, and a whole number that is none of `labels`."""
    first = data.labels[0]
    empty = not layout.squared_norms(data.points[:1]).any()
    return bool(
        empty and not data.universum[0] and first > 0 and first % 1 == 0 and first not in labels
    )


def _numbers_its_rows(data: Dataset) -> bool:
    if data.features[0] != 0:
        return False
    numbers = layout.as_dense(data.points[:, :1]).ravel()
    if not (numbers.min() >= 1 and numbers.max() <= max(len(data), int(data.features[-1]))):
        return False
    return not (numbers % 1).any() and len(np.unique(numbers)) == len(data)
