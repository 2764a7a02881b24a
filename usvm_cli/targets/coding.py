"""Choosing numbers to stand for labels of any type, and getting the labels back."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.errors import InputError
from usvm_cli.targets.classes import Classes, Name
from usvm_cli.targets.numbers import as_numbers


class Coding(NamedTuple):
    """The user's own label objects, which a `Classes` target keeps only as plain names."""

    classes: np.ndarray  # the labels, in the order of their numbers
    numbers: Floats  # ascending
    universum: Any  # the universum's label, or None
    universum_number: float | None
    needs_names: bool  # whether the numbers alone cannot give the labels back

    @classmethod
    def of(
        cls, y: np.ndarray, order: list[Any] | None, universum: Any, ranked: bool
    ) -> tuple[Coding, Floats]:
        """Return a coding of the labels `y`, and each row's number, which is NaN in the universum.

        Labels that are or spell numbers keep them. Others are numbered in their declared `order`,
        or else in sorted order. If the classes are `ranked`, `order` overrules their own numbers.
        """
        labelled = np.ones(len(y), bool) if universum is None else np.asarray(y != universum)
        classes, class_of = np.unique(y[labelled], return_inverse=True)
        own_numbers = None if y.dtype.kind == "M" else as_numbers(classes.tolist())
        ranks = np.arange(len(classes), dtype=float)
        if order is not None:
            ranks = _ranks_in(order, classes)
            if ranked and len(classes) > 2 and not _sort_alike(own_numbers, ranks):
                own_numbers = None
        numbers = ranks if own_numbers is None else own_numbers
        needs_names = own_numbers is None or y.dtype.kind not in "iuf"

        universum_number = None
        if universum is not None:
            together = None if own_numbers is None else as_numbers([*own_numbers, universum])
            if together is None:
                universum_number = float(numbers.max(initial=0) + 1)
            else:
                universum_number = float(together[-1])
            needs_names |= together is None or isinstance(universum, str)

        labels = np.full(len(y), np.nan)
        labels[labelled] = numbers[class_of]
        ascending = np.argsort(numbers)
        coding = cls(
            classes[ascending], numbers[ascending], universum, universum_number, needs_names
        )
        return coding, labels

    @classmethod
    def restored(cls, target: Classes) -> Coding:
        """Return the coding of a model that was read from a file."""
        try:
            with np.errstate(all="raise"):
                classes = np.array(target.shown[: len(target.classes)], dtype=target.dtype)
        except ValueError, TypeError, ArithmeticError:
            raise InputError(f"the model's labels cannot be of its type, {target.dtype}.") from None
        number = target.universum_label
        universum = None if number is None else target.decode(number)
        return cls(classes, target.classes, universum, number, bool(target.names))

    @property
    def target(self) -> Classes:
        """The target of rows that are labelled with these numbers."""
        dtype = "str" if self.classes.dtype.kind == "U" else self.classes.dtype.name
        if not self.needs_names:
            return Classes(dtype=dtype)
        names = {number: _as_name(label) for number, label in self._labels_by_number.items()}
        if self.universum_number is not None:
            names[float(self.universum_number)] = _as_name(self.universum)
        return Classes(names=names, dtype=dtype)

    @property
    def _labels_by_number(self) -> dict[float, Any]:
        # `tolist` would turn some of NumPy's dates into integers.
        labels = list(self.classes) if self.classes.dtype.kind == "M" else self.classes.tolist()
        return dict(zip(self.numbers.tolist(), labels, strict=True))

    def only(self, numbers: Floats) -> Coding:
        """Return the coding without any class that training left out."""
        kept = np.isin(self.numbers, numbers)
        return self._replace(classes=self.classes[kept], numbers=self.numbers[kept])

    def predictable(self, abstains: bool) -> np.ndarray:
        """Return the user's labels for `Target.predictable`, in one array."""
        if not abstains:
            return self.classes
        no_class = np.array([0 if self.universum is None else self.universum])
        kind, dtype = kind_of(no_class), self.classes.dtype
        is_alike = kind == kind_of(self.classes) and dtype.kind != "b"
        with np.errstate(all="ignore"):
            if is_alike and kind == "numbers" and no_class.astype(dtype) == no_class:
                no_class = no_class.astype(dtype)
        return np.concatenate([self.classes, no_class], dtype=None if is_alike else object)

    def number_of(self, label: Any, setting: str) -> float | None:
        """Return the number of the class that an argument names, or None for None."""
        numbers = dict(zip(self.classes, self.numbers.tolist(), strict=True))
        if label is not None and label not in numbers:
            raise InputError(f"{setting} names {label!r}, but the classes are {self.classes}.")
        return numbers.get(label)

    def label_of(self, number: float | None) -> Any:
        """Undo `number_of`."""
        return None if number is None else self._labels_by_number.get(number, number)

    def weights_by_number(self, weights: Any) -> Any:
        """Encode the keys of a `class_weight` argument, if it is a mapping."""
        if not isinstance(weights, Mapping):
            return weights
        return {self.number_of(label, "class_weight"): weights[label] for label in weights}

    def weights_by_label(self, weights: Any) -> Any:
        """Undo `weights_by_number`."""
        if not isinstance(weights, Mapping):
            return weights
        return {self.label_of(number): weight for number, weight in weights.items()}


def kind_of(labels: np.ndarray) -> str:
    """Name the kind of the labels, such as "strings". Labels of unlike kinds are never equal."""
    if labels.dtype == object and len(labels):
        labels = np.array(labels[0])
    kinds = {"U": "strings", "S": "bytes", "M": "dates", "O": "objects"}
    return kinds.get(labels.dtype.kind, "numbers")


def _ranks_in(order: list[Any], classes: np.ndarray) -> Floats:
    for label in classes.tolist():
        if label not in order:
            raise InputError(f"[[ranks]] lacks the label {label!r}; list every one.")
    return np.array([order.index(label) for label in classes], dtype=float)


def _sort_alike(numbers: Floats | None, ranks: Floats) -> bool:
    return numbers is not None and np.array_equal(np.argsort(numbers), np.argsort(ranks))


def _as_name(label: Any) -> Name:
    """Return the label as a type that JSON has."""
    if isinstance(label, np.generic) and label.dtype.kind != "M":
        label = label.item()
    return label if type(label) in (bool, int, float) else str(label)
