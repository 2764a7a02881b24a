"""Labelled rows and universum rows over one set of features."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask, places_in, spans, taken
from usvm_cli.data import points as layout
from usvm_cli.data.points import Points
from usvm_cli.data.table import Table
from usvm_cli.errors import InputError, printable
from usvm_cli.runtime import cached_property

MOST_CLASSES = 1000
LARGEST_LABEL = 2**53 - 1  # beyond it, two whole numbers could be read as one class
_MOST_FRACTIONAL_LABELS = 20
_HEAVIEST = 1e12
_ONE_A_ROW = ("labels", "weights", "targets", "serials", "groups")


def plain_label(label: float) -> float:
    return int(label) if float(label).is_integer() else float(label)


def spell_label(label: float) -> str:
    return str(plain_label(label))


def as_written(label: float | str) -> str:
    """A label from the settings, where it may be a number or a word."""
    return label if isinstance(label, str) else spell_label(label)


def listed(words: Sequence[str], most: int = 10) -> str:
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(map(printable, words[:most])) + more


def list_labels(labels: Floats) -> str:
    return listed(list(map(spell_label, labels)))


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows in the order of their files. A column is kept only for a feature that is used."""

    points: Points
    features: Ints  # the file's index of each column, ascending
    labels: Floats  # NaN where there is none: in training, those rows are the universum
    weights: Floats | None = None  # multiply the rows' costs
    appended: int = 0  # how many of the last rows came as a universum of their own
    targets: Floats | None = None  # for regression, whose rows are all of one class
    serials: Ints | None = None  # where the points are kernel values, each row's own column
    groups: Ints | None = None  # no fold splits one
    table: Table | None = None  # where the rows came from one
    names: Mapping[float, str] | None = None  # of the labels, where a table's were words
    outlier_label: str | None = None  # for one class: as the user wrote it; those rows now have -1

    @classmethod
    def of(
        cls, points: Points, features: Ints, labels: Floats, weights: Floats | None = None
    ) -> Self:
        """Drop the columns of zeros, and choose the layout."""
        points = layout.arranged(points)
        used = layout.nonzero_counts(points) > 0
        if not used.all():
            points = layout.arranged(layout.moved(points, np.cumsum(used) * used - 1, used.sum()))
        return cls(points, features[used], labels, weights)

    @classmethod
    def stacked(cls, parts: list["Dataset"]) -> "Dataset":
        """Their points, labels and weights, end to end."""
        if len(parts) == 1:
            return parts[0]
        features = np.unique(np.concatenate([part.features for part in parts]))
        points = layout.arranged(layout.stacked([part.over(features) for part in parts]))
        labels, weights = np.hstack([[part.labels, part.row_weights] for part in parts])
        weighted = any(part.weights is not None for part in parts)
        return cls(points, features, labels, weights if weighted else None)

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def labelled(self) -> Mask:
        return ~np.isnan(self.labels)

    @cached_property
    def classes(self) -> Floats:
        return np.unique(self.labels[self.labelled])

    @cached_property
    def class_of(self) -> Ints:
        """Each row's place in `classes`; the universum comes after the last."""
        return np.searchsorted(self.classes, self.labels)

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def spell(self, label: float) -> str:
        return self.names[label] if self.names else spell_label(label)

    def weights_without(self, rows: Ints) -> Floats:
        weights = self.row_weights.copy()
        weights[rows] = 0
        return weights

    def rows(self, chosen: Mask | Ints) -> "Dataset":
        own = {name: taken(getattr(self, name), chosen) for name in _ONE_A_ROW}
        part = replace(self, points=self.points[chosen], appended=0, **own)
        if self.serials is not None:
            return part
        used = Dataset.of(part.points, part.features, part.labels)
        return replace(part, points=used.points, features=used.features)

    def sample(self, among: Mask | None = None) -> "Dataset":
        rows = np.arange(len(self)) if among is None else np.flatnonzero(among)
        rows = layout.sample_of(self.points, rows)
        return Dataset(self.points[rows], self.features, self.labels[rows])

    def part(self, rows: slice) -> "Dataset":
        whole = rows.stop - rows.start == len(self)
        return self if whole else Dataset(self.points[rows], self.features, self.labels[rows])

    def over(self, features: Ints) -> Points:
        """The points with `features` for columns. Other features are dropped."""
        points = layout.arranged(self.points)
        if np.array_equal(features, self.features):
            return points
        return layout.moved(points, places_in(features, self.features), len(features))

    def squares_beyond(self, features: Ints) -> Floats:
        """Each row's sum of squares over its features that are not among `features`."""
        others = self.features[places_in(features, self.features) < 0]
        return layout.squared_norms(self.over(others)) if len(others) else np.zeros(len(self))

    def with_universum(self, universum: "Dataset") -> "Dataset":
        """These rows, then those of `universum` without their labels."""
        none = np.full(len(universum), np.nan)
        joined = Dataset.stacked([self, replace(universum, labels=none)])
        targets = None if self.targets is None else np.append(self.targets, none)
        own = -1 - len(self) - np.arange(len(universum))
        groups = None if self.groups is None else np.append(self.groups, own)
        rows: Any = {
            name: getattr(joined, name) for name in ("points", "features", "labels", "weights")
        }
        return replace(
            self, **rows, appended=self.appended + len(universum), targets=targets, groups=groups
        )

    def reindexed(self, shift: int) -> Self:
        """With `shift` added to every index."""
        if len(self.features) and not int(self.features[0]) + shift >= 0:
            raise InputError(f"index {self.features[0]} cannot be moved by {shift}.")
        return replace(self, features=self.features + shift)

    def unlabelled(self, label: float | None) -> Self:
        """With the rows of that label made universum."""
        return replace(self, labels=np.where(self.labels == label, np.nan, self.labels))

    def as_one_class(self, keeps_targets: bool) -> Self:
        """With the labels made targets, or else forgotten."""
        if self.targets is not None:
            return self
        labels = np.where(self.labelled | (not keeps_targets), 1.0, np.nan)
        labels[len(self) - self.appended :] = np.nan
        return replace(self, labels=labels, targets=self.labels if keeps_targets else None)

    def fingerprint(self) -> str:
        """Depends on the numbers and the order of the rows, not on how a file spells them."""
        # A pass over a whole kernel matrix would take as long as the fit.
        points = self.points if self.serials is None else self.points[:: 1 + len(self) // 200]
        digest = hashlib.sha256(layout.row_digests(points, self.features).astype("<u8").data)
        labels = self.labels if self.targets is None else self.targets
        digest.update(np.where(self.labelled, labels + 0.0, np.inf).astype("<f8").data)
        digest.update(b"" if self.serials is None else self.serials.astype("<i8").data)
        return digest.hexdigest()

    def check_classes(self) -> None:
        classes = self.classes
        if len(classes) < 2:
            found = f"one class ({self.spell(classes[0])})" if len(classes) else "no labelled row"
            raise InputError(f"the data have {found}; training needs at least two classes.")
        if len(classes) > _MOST_FRACTIONAL_LABELS and (classes % 1).any():
            raise InputError(
                f"{len(classes):,} distinct labels, not all whole numbers, look like regression "
                "targets; use [[model=svr]], or bin them into classes or ranks."
            )
        if len(classes) > MOST_CLASSES:
            raise InputError(
                f"the data have {len(classes):,} classes, and the limit is {MOST_CLASSES:,}; "
                "check that the first column holds the label, and for amounts use [[model=svr]]."
            )


def check_weights(weights: Floats) -> None:
    if weights.min() < 0:
        raise InputError(f"row {weights.argmin() + 1} has a negative weight.")
    if not weights.any():
        raise InputError("every sample weight is zero, so there is nothing to fit.")
    if weights.max() > _HEAVIEST * np.median(weights[weights > 0]):
        raise InputError(
            f"a sample weight is over {_HEAVIEST:g} times the median, which is the limit: beside "
            "it the other rows are lost in rounding. Lower it."
        )


def from_indices(values: Floats, indices: Ints, counts: Ints, labels: Floats) -> Dataset:
    """Rows from their nonzeros, in ascending order of index. Overwrites `indices`."""
    top = int(indices.max(initial=0))
    parts = [indices[part] for part in spans(len(indices), layout.ENTRIES_AT_ONCE)]
    if top <= 4 * len(indices):  # a table of every index is no larger than the data
        used = np.zeros(top + 1, dtype=bool)
        for part in parts:
            used[part] = True
        features, column_of = np.flatnonzero(used), (np.cumsum(used) - 1).astype(indices.dtype)
        for part in parts:
            part[:] = column_of.take(part)
    else:
        features, indices = np.unique(indices, return_inverse=True)
    points = layout.from_rows(values, indices, counts, len(features))
    return Dataset(layout.arranged(points), features.astype(np.int64), labels)
