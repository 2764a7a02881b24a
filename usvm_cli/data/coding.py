"""Labels of any type, to the numbers that a model holds and back."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.data.dataset import as_written, listed, plain_label
from usvm_cli.data.schema import Labels, Name, as_numbers
from usvm_cli.data.table import folded
from usvm_cli.errors import InputError, quote
from usvm_cli.settings import Settings

NO_CLASS = "none"  # the answer for none of the classes, where they are not numbers


class Coding(NamedTuple):
    """The user's labels, in the order of the numbers that stand for them."""

    classes: np.ndarray
    numbers: Floats
    universum: Any  # its label, if it has one
    universum_number: float | None
    is_named: bool  # whether the numbers alone cannot give the labels back

    @classmethod
    def of(
        cls, y: np.ndarray, order: list[Any] | None, universum: Any, ranked: bool
    ) -> tuple["Coding", Floats]:
        """Also each row's number, or NaN in the universum. `order` is a Categorical's."""
        labelled = np.ones(len(y), bool) if universum is None else np.asarray(y != universum)
        classes, class_of = np.unique(y[labelled], return_inverse=True)
        numbers = None if y.dtype.kind == "M" else as_numbers(classes.tolist())
        ranks = np.arange(len(classes), dtype=float)
        if order is not None:
            for name in (name for name in classes.tolist() if name not in order):
                raise InputError(f"[[ranks]] lacks the label {name!r}; list every one.")
            ranks = np.array([order.index(name) for name in classes], dtype=float)
            agree = numbers is not None and np.array_equal(np.argsort(numbers), np.argsort(ranks))
            if ranked and len(classes) > 2 and not agree:  # only ranks overrule numbers
                numbers = None
        own = None if numbers is None or universum is None else as_numbers([*numbers, universum])
        is_named = numbers is None or y.dtype.kind not in "iuf"
        numbers = ranks if numbers is None else numbers
        universum_number = None
        if universum is not None:
            universum_number = float(numbers.max(initial=0) + 1 if own is None else own[-1])
            is_named |= own is None or isinstance(universum, str)
        labels = np.full(len(y), np.nan)
        labels[labelled] = numbers[class_of]
        by_number = np.argsort(numbers)
        return cls(
            classes[by_number], numbers[by_number], universum, universum_number, is_named
        ), labels

    @classmethod
    def restored(cls, labels: Labels) -> "Coding":
        count = len(labels.classes)
        universum = None if labels.universum is None else plain_label(labels.universum)
        names: list[Any] = labels.names or list(map(plain_label, labels.classes))
        try:
            with np.errstate(all="raise"):
                classes = np.array(names[:count], dtype=labels.dtype)
        except (ValueError, TypeError, ArithmeticError):
            raise InputError(f"the model's labels cannot be of its type, {labels.dtype}.") from None
        own = names[count] if len(names) > count else universum
        return cls(classes, labels.classes, own, labels.universum, bool(labels.names))

    @property
    def words(self) -> dict[float, str] | None:
        """Each label by its number, for messages; None if the numbers speak for themselves."""
        if not self.is_named:
            return None
        words = dict(zip(self.numbers.tolist(), map(str, _plain(self.classes)), strict=True))
        if self.universum_number is not None:
            words[float(self.universum_number)] = str(self.universum)
        return words

    def only(self, numbers: Floats) -> "Coding":
        """Without the classes that training left out."""
        kept = np.isin(self.numbers, numbers)
        return self._replace(classes=self.classes[kept], numbers=self.numbers[kept])

    def labels(self, abstains: bool) -> Labels:
        """As a model keeps them."""
        names = None
        if self.is_named:
            named = _plain(self.classes) + ([] if self.universum is None else [self.universum])
            names = list(map(_name, named))
        dtype = "str" if self.classes.dtype.kind == "U" else self.classes.dtype.name
        return Labels(self.numbers, self.universum_number, abstains, names, dtype)

    def answers(self, abstains: bool) -> np.ndarray:
        """The classes, and last any neutral label."""
        if not abstains:
            return self.classes
        neutral = np.array([0 if self.universum is None else self.universum])
        kind, dtype = kind_of(neutral), self.classes.dtype
        alike = kind == kind_of(self.classes) and dtype.kind != "b"
        with np.errstate(all="ignore"):
            if alike and kind == "numbers" and neutral.astype(dtype) == neutral:
                neutral = neutral.astype(dtype)
        return np.concatenate([self.classes, neutral], dtype=None if alike else object)

    def number_of(self, name: Any, setting: str) -> float | None:
        numbers = dict(zip(self.classes, self.numbers.tolist(), strict=True))
        if name is not None and name not in numbers:
            raise InputError(f"{setting} names {name!r}, but the classes are {self.classes}.")
        return numbers.get(name)

    def name_of(self, number: float | None) -> Any:
        return dict(zip(self.numbers.tolist(), _plain(self.classes), strict=True)).get(
            number, number
        )

    def weights_by_number(self, weights: Any) -> Any:
        if not isinstance(weights, Mapping):
            return weights
        return {self.number_of(name, "class_weight"): weight for name, weight in weights.items()}

    def weights_by_name(self, weights: Any) -> Any:
        if not isinstance(weights, Mapping):
            return weights
        return {self.name_of(number): weight for number, weight in weights.items()}


def kind_of(labels: np.ndarray) -> str:
    """Labels of unlike kinds are never equal."""
    kind = (np.array(labels[0]) if labels.dtype == object and len(labels) else labels).dtype.kind
    return {"U": "strings", "S": "bytes", "M": "dates", "O": "objects"}.get(kind, "numbers")


def _plain(labels: np.ndarray) -> list[Any]:
    """As Python's own types, where it has them."""
    return list(labels) if labels.dtype.kind == "M" else labels.tolist()


def _name(label: Any) -> Name:
    if isinstance(label, np.generic) and label.dtype.kind != "M":
        label = label.item()
    return label if type(label) in (bool, int, float) else str(label)


def with_numbers(settings: Settings, names: Mapping[float, str] | None) -> Settings:
    """With each label that the user's settings name as the number that stands for it."""
    numbers = {folded(word): number for number, word in (names or {}).items()}

    def number(label: Any, setting: str) -> float:
        word = as_written(label)
        if names is None and not isinstance(label, str):
            return label
        if (key := folded(word or "NA")) not in numbers:
            known = f"they are {listed(list(names.values()))}" if names else "it must be a number"
            raise InputError(f"[[{setting}]] names {quote(word)}, which is no label; {known}.")
        return numbers[key]

    if names is None and str(settings.universum_label).lower() == "none":
        settings = settings.but(universum_label=None)
    if settings.universum_label is not None:
        settings = settings.but(universum_label=number(settings.universum_label, "universum_label"))
    elif names and settings.abstains:
        settings = settings.but(universum_label=max(names))
    if settings.positive is not None:
        settings = settings.but(positive=number(settings.positive, "positive"))
    if isinstance(weights := settings.class_weight, dict):
        settings = settings.but(
            class_weight={number(key, "class_weight"): weights[key] for key in weights}
        )
    return settings


def with_words(settings: Settings, names: Mapping[float, str] | None) -> Settings:
    """The reverse, to be shown."""
    words: dict[Any, Any] = dict(names or {})
    own = {
        name: words.get(label := getattr(settings, name), label)
        for name in ("universum_label", "positive")
    }
    if isinstance(weights := settings.class_weight, dict):
        own["class_weight"] = {words.get(key, key): weight for key, weight in weights.items()}
    return settings.but(**own)
