"""The target of a classifier: classes, or ranks, which are classes in an order."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask
from usvm_cli.errors import AmountsError, InputError, quote
from usvm_cli.settings import Requested, Settings
from usvm_cli.targets.numbers import as_numbers
from usvm_cli.targets.roles import Role, Roles
from usvm_cli.targets.target import Target
from usvm_cli.words import WordIndex, format_label, is_missing, listed, plain_label

if TYPE_CHECKING:
    from usvm_cli.data import Dataset

# A label of the user's that a model file can hold.
type Name = str | bool | int | float

# The prediction that means "none of the classes", where the classes are words.
NO_CLASS = "none"

# The limit on the number of classes. So many already need half a million pairwise machines.
MOST_CLASSES = 1000

# More different labels than this, if some have decimals, are taken for regression targets.
_MOST_FRACTIONAL_LABELS = 20

# The same limit where the labels have fewer than two rows each, on average.
_MOST_LONE_FRACTIONAL_LABELS = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class Classes(Target):
    # The user's label for each number, the universum's too. None if the labels are the numbers.
    names: Mapping[float, Name] | None = None

    # The NumPy type of the user's labels, if they came from Python or were a table's words.
    dtype: str | None = None

    # The number that marks universum rows. It is also the prediction for "none of the classes".
    universum_label: float | None = None

    # The two ways to predict "none of the classes": for rows that the model is least sure of, and
    # for rows inside the universum's tube.
    rejects: bool = False
    three_way: bool = False

    learns_classes: ClassVar = True
    noun: ClassVar = "classes"

    def for_model(self, data: Dataset, settings: Settings) -> Classes:
        return self.with_classes(data.classes, settings)

    def with_classes(self, classes: Floats, settings: Settings) -> Classes:
        """Return the target of a model of those classes, with only the names that it needs."""
        numbers = classes.tolist()
        if settings.universum_label is not None:
            numbers.append(settings.universum_label)
        return replace(
            self,
            classes=classes,
            names=self.names and {number: self.names[number] for number in numbers},
            universum_label=settings.universum_label,
            rejects=settings.reject is not None,
            three_way=settings.three_way,
        )

    def as_ranks(self) -> Ranks:
        return Ranks(**{field.name: getattr(self, field.name) for field in fields(self)})

    def check_training_rows(self, data: Dataset) -> None:
        classes = data.classes
        if len(classes) < 2:
            found = f"one class ({self.format(classes[0])})" if len(classes) else "no labelled row"
            raise InputError(f"the data have {found}; training needs at least two classes.")
        are_lone = 2 * len(classes) > np.count_nonzero(data.labelled)
        most_labels = _MOST_LONE_FRACTIONAL_LABELS if are_lone else _MOST_FRACTIONAL_LABELS
        if len(classes) > most_labels and (classes % 1).any():
            raise AmountsError(
                f"{len(classes):,} distinct labels, not all whole numbers, look like regression "
                "targets; use [[model=svr]], or bin them into classes or ranks."
            )
        if len(classes) > MOST_CLASSES:
            raise InputError(
                f"the data have {len(classes):,} classes, and the limit is {MOST_CLASSES:,}; "
                "check that the first column holds the label, and for amounts use [[model=svr]]."
            )

    def read_numbers(self, data: Dataset) -> Dataset:
        """Python's labels may spell numbers, as "7" does. A data file then holds those numbers."""
        names = self.names or {}
        written = as_numbers(list(names.values())) if names and self.dtype else None
        if written is None:
            return super().read_numbers(data)
        labels, is_known = data.labels.copy(), np.isnan(data.labels)
        for in_file, number in zip(written, names, strict=True):
            rows = data.labels == in_file
            labels[rows] = number
            is_known |= rows
        roles = self.roles_of(labels)
        roles[~is_known] = Role.UNKNOWN
        return data.relabelled(labels, roles, target=self)

    @property
    def reads_words(self) -> bool:
        return bool(self.names)

    def number_of_word(self, word: str, exact: bool = False) -> float | None:
        numbers, loose_index, exact_index = self._lookup
        index = (exact_index if exact else loose_index).find(word)
        return None if index is None else numbers[index]

    @cached_property
    def _lookup(self) -> tuple[list[float], WordIndex, WordIndex]:
        """Each label's number, and what finds a word among them: loosely, and as written.

        The last label is the missing one. It marks the universum if that has a name such as "NA".
        """
        names = {number: str(name) for number, name in (self.names or {}).items()}
        universum = self.universum_label
        is_universum = universum is not None and is_missing(names[universum])
        numbers = [*names, universum if universum is not None and is_universum else np.nan]
        words = [*names.values(), ""]
        return numbers, WordIndex(words), WordIndex(words, exact=True)

    def roles_of(self, labels: Floats) -> Roles:
        roles = super().roles_of(labels)
        if self.universum_label is not None:
            roles[labels == self.universum_label] = Role.UNIVERSUM
        return roles

    def encode_setting(self, name: str, label: float | str) -> float | None:
        if not self.names:
            if name == "universum_label" and str(label).lower() == "none":
                return None
            return super().encode_setting(name, label)
        word = format_label(label)
        number = self.number_of_word(word)
        if number is None or np.isnan(number):
            known = listed([str(each) for each in self.names.values()])
            raise InputError(
                f"[[{name}]] names {quote(word)}, which is no label; they are {known}."
            )
        return number

    def encode_settings(self, requested: Requested) -> Requested:
        encoded = super().encode_settings(requested)
        if self.names and encoded.outline.abstains and encoded["universum_label"] is None:
            return encoded.but(universum_label=max(self.names))  # it was added for `NO_CLASS`
        return encoded

    @property
    def abstains(self) -> bool:
        return self.rejects or self.three_way

    @property
    def predictable(self) -> Floats:
        """The classes, and then the label for "none of them" if the model abstains."""
        if not self.abstains:
            return self.classes
        return np.append(self.classes, self.universum_label or 0.0)

    def decode(self, label: float) -> Any:
        return (self.names or {}).get(label, plain_label(label))

    def decode_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        words: dict[Any, str] = {number: str(name) for number, name in (self.names or {}).items()}
        decoded = dict(settings)
        for name in ("universum_label", "positive"):
            decoded[name] = words.get(settings[name], settings[name])
        if isinstance(weights := settings["class_weight"], dict):
            decoded["class_weight"] = {words.get(key, key): weights[key] for key in weights}
        return decoded

    def describe(self) -> list[tuple[str, str]]:
        return [(self.noun, listed(self.words[: len(self.classes)]))]

    def file_fields(self) -> dict[str, Any]:
        return {"class_names": self.names and list(self.names.values()), "label_type": self.dtype}

    @classmethod
    def restored(cls, classes: Floats, settings: Settings, stored: Mapping[str, Any]) -> Classes:
        names = stored["class_names"]
        if names is not None:  # those of the classes, and then any universum's
            names = dict(zip([*classes.tolist(), settings.universum_label], names, strict=False))
        return cls(names=names, dtype=stored["label_type"]).with_classes(classes, settings)

    def are_scored(self, roles: Roles) -> Mask:
        """Universum rows count too, if the model can predict that a row is of no class."""
        return roles != Role.UNLABELLED if self.abstains else super().are_scored(roles)

    def _indices_of_others(self, labels: Floats) -> Ints | int:
        if self.rejects:  # a row of a class that training never saw should be rejected
            return len(self.classes)
        return super()._indices_of_others(labels)

    def default_metric(self, settings: Settings) -> str:
        if settings.operating_point:
            # With one of recall and precision fixed, the other tells a good model from a bad one.
            fixed = settings.operating_point.partition("=")[0]
            return {"recall": "precision", "precision": "recall"}.get(fixed, fixed)
        return "balanced_accuracy" if settings.class_weight == "balanced" else "accuracy"


@dataclass(frozen=True, eq=False, kw_only=True)
class Ranks(Classes):
    """Three or more ordered classes, so that an error has a size: the number of ranks missed."""

    noun: ClassVar = "ranks"

    def class_title(self, index: int) -> str:
        return f"rank {self.words[index]}"

    @property
    def usual_metric_names(self) -> list[str]:
        return [*super().usual_metric_names, "mae"]

    @property
    def compared_metric_names(self) -> list[str]:
        return [*super().compared_metric_names, "mae"]

    def default_metric(self, settings: Settings) -> str:
        return "mae"
