"""What a model's labels and columns mean to its user, for both front ends."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask, places_in
from usvm_cli.data import points as layout
from usvm_cli.data.dataset import LARGEST_LABEL, Dataset, plain_label, spell_label
from usvm_cli.data.profiles import Profile, miscount
from usvm_cli.data.table import Table

_TELLING_ROWS, _BY_CHANCE = 10, 1e-9
Name: TypeAlias = str | bool | int | float


@dataclass(frozen=True, slots=True, eq=False)
class Labels:
    """Inside a model, labels are numbers. From Python they may stand for values of any type."""

    classes: Floats  # ascending; none for regression
    universum: float | None = None  # the label that marks universum rows
    abstains: bool = False  # whether the neutral label is an answer
    names: list[Name] | None = None  # of the classes and `universum`, unless they are the numbers
    dtype: str | None = None  # of the labels in Python
    outlier: str | None = None  # for one class, the label that the user's files give to outliers

    @property
    def neutral(self) -> float:
        return self.universum or 0.0

    @property
    def answers(self) -> Floats:
        """The labels that the model can give: the classes, and last any neutral one."""
        return np.append(self.classes, self.neutral) if self.abstains else self.classes

    @property
    def words(self) -> list[str]:
        """The answers as their user wrote them."""
        if self.names:
            return [str(name) for name in self.names[: len(self.answers)]]
        return list(map(spell_label, self.answers))

    @property
    def shown(self) -> list[Any]:
        """The answers, for JSON."""
        return (
            self.names[: len(self.answers)] if self.names else list(map(plain_label, self.answers))
        )

    @property
    def by_number(self) -> dict[float, str] | None:
        """The names, the universum's too."""
        numbers = np.append(self.classes, self.neutral).tolist()
        return dict(zip(numbers, map(str, self.names), strict=False)) if self.names else None

    def from_file(self, labels: Floats) -> Floats:
        """Where the names spell numbers, a data file holds those, in whatever order they rank."""
        if self.outlier is not None:
            return outliers_marked(labels, self.outlier)
        spelt = as_numbers(self.names) if self.names and self.dtype else None
        if spelt is None:
            return labels
        own = np.append(self.classes, self.neutral)[: len(spelt)]
        # A label that is none of the model's must not be taken for a number that one stands for.
        found = np.where(np.isin(labels, own), labels + 0.5, labels)
        for number, label in zip(spelt, own, strict=True):
            found[labels == number] = label
        return found

    def truth(self, labels: Floats, rejects: bool) -> Floats:
        """Each label's place in `answers`, or one past them; for regression, the targets."""
        if not len(answers := self.answers):
            return labels
        order = np.argsort(answers)
        places = np.append(order, -1)[places_in(answers[order], labels)]
        if rejects:  # a label that is no class is what the last answer is for
            return places % len(answers)
        places[places < 0] = len(answers) + np.unique(labels[places < 0], return_inverse=True)[1]
        return places

    def are_scored(self, labels: Floats) -> Mask:
        """Rows without a label are not, nor are the universum's unless they are an answer."""
        return ~np.isnan(labels) & (self.abstains | (labels != self.universum))


def outliers_marked(labels: Floats, outlier: str) -> Floats:
    """Return -1 for each label that is the outliers', and 1 for any other."""
    number = as_numbers([outlier])
    is_outlier = np.zeros(len(labels), bool) if number is None else labels == number[0]
    return np.where(np.isnan(labels), np.nan, np.where(is_outlier, -1.0, 1.0))


def as_numbers(names: list[Any]) -> Floats | None:
    """The distinct numbers that the labels are or spell, if they do."""
    try:
        numbers = np.array([float(name) for name in names])
    except (TypeError, ValueError, OverflowError):
        return None
    exact = (np.abs(numbers) <= LARGEST_LABEL).all() and len(np.unique(numbers)) == len(names)
    return numbers if exact else None


@dataclass(frozen=True, slots=True, eq=False)
class Columns:
    """Column j of an array is saved as feature j + 1. A file's indices are kept as they are."""

    features: Ints  # those that training used, ascending
    profile: Profile | None  # format 1 has none
    width: int | None = None  # of the array; a file has none
    names: list[str] | None = None  # of a data frame's columns
    are_kernel_values: bool = False  # then there is one for each training row
    table: Table | None = None  # of a model that was trained on one

    @classmethod
    def of(cls, data: Dataset) -> Self:
        if data.serials is not None:
            return cls(data.features, None, len(data.features), are_kernel_values=True)
        if data.table is not None:
            return cls(data.features, None, table=data.table)
        return cls(data.features, Profile.of(data.sample(data.labelled)))

    def titles(self, features: Ints) -> list[str]:
        if self.table:
            return self.table.titles(features)
        names = dict(enumerate(self.names or [], start=1))
        return [names.get(index, f"feature {index}") for index in features.tolist()]

    def surplus(self, rows: Dataset) -> int | None:
        """An index past the array's last column that most of many rows use, as an id would be."""
        sample = rows.sample()
        if self.width is None or len(sample) < _TELLING_ROWS:
            return None
        common = sample.features[2 * layout.nonzero_counts(sample.points) > len(sample)]
        return next((int(index) for index in common if index > self.width), None)

    def needs_more_than(self, top: int, rows: int) -> bool:
        """Whether that many rows would all but surely use an index above `top`."""
        share = (
            self.profile.share[self.profile.features > top].max(initial=0) if self.profile else 0
        )
        return bool(rows >= _TELLING_ROWS and (1 - share) ** rows < _BY_CHANCE)

    def miscount(self, rows: Dataset) -> int:
        """What should be added to the indices of `rows`: 0, unless they are counted otherwise."""
        if self.width is not None and 0 in rows.features[:1]:
            return 1
        return miscount(rows, self.features, self.profile)


@dataclass(frozen=True, slots=True, eq=False)
class Schema:
    labels: Labels
    columns: Columns
