"""Recognising data that parse without an error but probably mean something else.

Examples are a file that opens with a count of its rows, a precomputed kernel that is read as
features, and amounts that are read as classes.
"""

from collections.abc import Iterator

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.data import Dataset
from usvm_cli.data import points as layout
from usvm_cli.errors import InputError
from usvm_cli.words import format_label

# Up to so many different numbers are taken for classes, whatever they look like.
_MANY_CLASSES = 20

# A class is tiny if it has at most so many rows.
_TINY_CLASS_ROWS = 2

# Labels look like amounts if at least this fraction of the classes are tiny, because amounts thin
# out towards the ends of their range.
_TINY_CLASS_FRACTION = 0.1

# Beyond so many classes, their codes are seldom scattered over a wide range, as round prices are.
_MANY_CODES = 50

_LIKE_PRECOMPUTED = "as in LIBSVM's precomputed kernels"


def check_training_file(data: Dataset) -> Iterator[str]:
    """Refuse LIBSVM text that is surely misread, and yield a warning where it may be."""
    if data.target.learns_classes:
        yield from _judge_classes(data)
    if data.columns.are_coordinates:
        _refuse_all_zeros(data)
        yield from _judge_first_row(data)
        yield from _judge_index_zero(data)


def _judge_classes(data: Dataset) -> Iterator[str]:
    """Yield a warning if the labels include another program's mark for unlabelled rows."""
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


def _refuse_all_zeros(data: Dataset) -> None:
    if not data.points.size:
        raise InputError(
            "no row has a feature other than 0, so there is nothing to learn from; "
            'a row is "label index:value ...".'
        )


def _judge_first_row(data: Dataset) -> Iterator[str]:
    """Refuse a first row that counts the rows or the features, and warn of one that may."""
    if not data.target.learns_classes:
        refuse_count_of_rows(data)
        return
    if not _opens_with_a_lone_number(data, data.labels[1:]):
        return
    is_multiclass = len(data.classes) > 2
    if not is_multiclass and len(data) <= 3:
        return  # So small a file may well have an empty row as one of its two classes.
    number = data.labels[0]
    counts = [len(data) - 1]
    if is_multiclass:
        counts += [len(data.features), data.features[-1]]
    if number in counts:
        raise InputError(_count_message(format_label(number), "remove that line"))
    if is_multiclass:
        yield _count_message(format_label(number), "it is read as a class of one empty row")


def _judge_index_zero(data: Dataset) -> Iterator[str]:
    """Refuse a precomputed kernel that is read as features, and warn of what may be one."""
    if not _index_zero_numbers_the_rows(data):
        return
    has_a_value_for_every_row = len(data) == data.features[-1] == len(data.features) - 1
    if len(data) > 2 and has_a_value_for_every_row:
        raise InputError(
            f"index 0 numbers the rows and each has a value for every row, {_LIKE_PRECOMPUTED}; "
            "add [[kernel=precomputed]]."
        )
    yield f"index 0 is read as a feature, though it numbers the rows {_LIKE_PRECOMPUTED}."


def refuse_amounts(data: Dataset) -> None:
    """Refuse numbers as classes where they look like prices, ages or counts."""
    classes = data.classes
    if data.target.reads_words or len(classes) <= _MANY_CLASSES:
        return
    sizes = np.bincount(data.class_of)[: len(classes)]
    has_a_tail = np.mean(sizes <= _TINY_CLASS_ROWS) >= _TINY_CLASS_FRACTION
    is_scattered = len(classes) > _MANY_CODES and np.ptp(classes) > 2 * len(classes)
    if has_a_tail or is_scattered:
        low, high = format_label(classes[0]), format_label(classes[-1])
        raise InputError(
            f"the labels are {len(classes):,} different numbers from {low} to {high}, which look "
            "like amounts. To predict an amount, add [[model=svr]]; if they are ranks, "
            "[[model=svorm]]; and if they are classes, [[model=usvm]]."
        )


def refuse_count_line(data: Dataset, model_labels: Floats) -> None:
    """Refuse rows to predict that open with a count, which would shift every prediction a line."""
    if not len(data.features):
        return
    other_labels = data.labels[1:]
    others_suit_the_model = (
        np.isnan(other_labels).all() or np.isin(other_labels, model_labels).any()
    )
    if others_suit_the_model and _opens_with_a_lone_number(
        data, np.append(model_labels, other_labels)
    ):
        raise InputError(_count_message(format_label(data.labels[0]), "remove that line"))


def refuse_count_of_rows(data: Dataset) -> None:
    """Refuse a file whose first row is only the number of rows that follow it."""
    count = len(data) - 1
    if _opens_with_a_lone_number(data, data.labels[1:]) and count > 1 and data.labels[0] == count:
        raise InputError(_count_message(str(count), "remove that line"))


def _count_message(number: str, ending: str) -> str:
    return (
        f"the first row is only the number {number}, as in formats that open with a count; "
        f"{ending}."
    )


def _opens_with_a_lone_number(data: Dataset, labels: Floats) -> bool:
    """Return whether the first row is only a positive whole number that is not among `labels`."""
    number = data.labels[0]
    has_features = layout.squared_norms(data.points[:1]).any()
    if has_features or data.universum[0]:
        return False
    return bool(number > 0 and number % 1 == 0 and number not in labels)


def _index_zero_numbers_the_rows(data: Dataset) -> bool:
    """Return whether index 0 holds a different serial number, counted from 1, in every row."""
    if data.features[0] != 0:
        return False
    numbers = layout.as_dense(data.points[:, :1]).ravel()
    largest_serial = max(len(data), int(data.features[-1]))
    if not (numbers.min() >= 1 and numbers.max() <= largest_serial):
        return False
    return not (numbers % 1).any() and len(np.unique(numbers)) == len(data)
