"""Rows of points, each with a role and perhaps a label, a weight and a group."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask, indices_in, spans, take_rows
from usvm_cli.data import points as layout
from usvm_cli.data.columns import Columns
from usvm_cli.data.points import Points
from usvm_cli.errors import InputError
from usvm_cli.targets import Classes, Role, Roles, Target, roles_of_labels

# The limit on a row's weight, in medians. Beside a heavier row the rest are lost in rounding.
_HEAVIEST = 1e12

# A fingerprint reads about so many rows of a kernel matrix. All would take as long as the fit.
_FINGERPRINTED_KERNEL_ROWS = 200

# The fields that hold one entry for each row.
_ROW_FIELDS = ("labels", "roles", "weights", "serials", "groups", "held_out")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows in the order of their files, with what is known about each.

    A column of `points` is not a feature index: `features` maps one to the other. That lets
    `compacted` drop the features that are 0 in every row.
    """

    points: Points

    # The feature index of each column of `points`, ascending.
    features: Ints

    # Each row's label, as a number that `target` can decode, or NaN if it has none.
    labels: Floats

    # Factors on the rows' costs.
    weights: Floats | None = None

    # Each row's `Role`. Unless they are given, a row is labelled, or unlabelled if it has NaN.
    roles: Roles = field(default_factory=lambda: np.empty(0, np.int8))

    # What the labels and the columns mean.
    target: Target = field(default_factory=Classes)
    columns: Columns = field(default_factory=Columns)

    # How many of the last rows are a universum that was given apart from the data.
    appended: int = 0

    # With a precomputed kernel, each row's own column: K[i, j] is points[i, serials[j]]. These are
    # LIBSVM's serial numbers, counted from 0.
    serials: Ints | None = None

    # Each row's group. No fold splits a group.
    groups: Ints | None = None

    # The rows that a fold keeps out of its fit, if this is a fold.
    held_out: Mask | None = None

    def __post_init__(self) -> None:
        if not len(self.roles):
            object.__setattr__(self, "roles", roles_of_labels(self.labels))

    @classmethod
    def of(
        cls, points: Points, features: Ints, labels: Floats, weights: Floats | None = None
    ) -> Self:
        """Make a data set without the columns of zeros, in the layout that suits the points."""
        return cls(points, features, labels, weights).compacted()

    @classmethod
    def stacked(cls, parts: list[Dataset]) -> Dataset:
        """Join the points, labels, roles and weights of the parts, with the first one's target."""
        first = parts[0]
        if len(parts) == 1:
            return first
        features = np.unique(np.concatenate([part.features for part in parts]))
        weights = None
        if any(part.weights is not None for part in parts):
            weights = np.concatenate([part.row_weights for part in parts])
        return cls(
            layout.arranged(layout.stacked([part.over(features) for part in parts])),
            features,
            np.concatenate([part.labels for part in parts]),
            weights,
            np.concatenate([part.roles for part in parts]),
            first.target,
            first.columns,
        )

    def __len__(self) -> int:
        return len(self.labels)

    # Roles and labels

    @cached_property
    def labelled(self) -> Mask:
        return self.roles == Role.LABELLED

    @cached_property
    def universum(self) -> Mask:
        return self.roles == Role.UNIVERSUM

    @property
    def has_label(self) -> Mask:
        """Which rows came with a label of any kind, even the universum's or an unknown one."""
        return ~np.isnan(self.labels)

    @cached_property
    def classes(self) -> Floats:
        """The classes of the labelled rows, ascending. A regression has none."""
        return self.target.classes_in(self)

    @cached_property
    def _strata(self) -> tuple[Ints, int]:
        return self.target.strata(self)

    @property
    def class_of(self) -> Ints:
        """Each row's index in `classes`. A regression's labelled rows all have 0.

        A row that is not labelled, such as one of the universum, has `class_count`.
        """
        return self._strata[0]

    @property
    def class_count(self) -> int:
        """How many values `class_of` takes on the labelled rows."""
        return self._strata[1]

    def relabelled(self, labels: Floats, roles: Roles | None = None, **changes: Any) -> Self:
        """Return the rows with other labels, and with `changes` to any other fields.

        Unless `roles` is given, every row becomes labelled, or unlabelled if its label is NaN.
        """
        roles = roles_of_labels(labels) if roles is None else roles
        return replace(self, labels=labels, roles=roles, **changes)

    def marking_universum(self, rows: Mask) -> Self:
        """Return the data set with those rows as universum."""
        return replace(self, roles=np.where(rows, np.int8(Role.UNIVERSUM), self.roles))

    def with_universum(self, universum: Dataset) -> Dataset:
        """Return these rows, followed by those of `universum` without their labels."""
        count = len(universum)
        universum = universum.relabelled(np.full(count, np.nan))
        joined = Dataset.stacked([self, universum.marking_universum(np.ones(count, bool))])
        groups = self.groups
        if groups is not None:  # each new row is a group of its own
            groups = np.append(groups, -1 - len(self) - np.arange(count))
        return replace(joined, appended=self.appended + count, groups=groups)

    def for_training(self) -> Dataset:
        """Check the points, and give each row the role that it has in training."""
        self.columns.check_training_rows(self)
        return self.target.training_rows(self)

    # Weights and folds

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def holding_out(self, rows: Ints) -> Self:
        """Return the data set of a fold, whose fit must learn nothing from those rows."""
        held_out = np.zeros(len(self), bool)
        held_out[rows] = True
        return replace(self, held_out=held_out)

    @property
    def fit_weights(self) -> Floats:
        """How much each row counts in a fit: its weight, or nothing if it is held out."""
        if self.held_out is None:
            return self.row_weights
        return np.where(self.held_out, 0.0, self.row_weights)

    @property
    def in_fit(self) -> Mask:
        """Which rows are neither held out nor of weight 0."""
        return self.fit_weights > 0

    def points_in_fit(self) -> Points:
        """Return the labelled points that are `in_fit`, which decide the scaling and gamma."""
        chosen = self.labelled & self.in_fit
        return self.points if chosen.all() else self.points[chosen]

    # Taking rows and columns

    def compacted(self) -> Self:
        """Drop the columns of zeros, and choose a dense or a sparse layout."""
        if not self.columns.are_coordinates:
            return self
        points = layout.arranged(self.points)
        used = layout.nonzero_counts(points) > 0
        if not used.all():
            points = layout.arranged(
                layout.moved(points, np.cumsum(used) * used - 1, int(used.sum()))
            )
        return replace(self, points=points, features=self.features[used])

    def rows(self, chosen: Mask | Ints) -> Dataset:
        """Return some of the rows, with all that is known of them."""
        of_rows = {name: take_rows(getattr(self, name), chosen) for name in _ROW_FIELDS}
        return replace(self, points=self.points[chosen], appended=0, **of_rows).compacted()

    def sample(self, among: Mask | None = None) -> Dataset:
        """Return the points and labels of a few rows, spread evenly over those `among`."""
        rows = np.arange(len(self)) if among is None else np.flatnonzero(among)
        rows = layout.sample_of(self.points, rows)
        return Dataset(self.points[rows], self.features, self.labels[rows])

    def part(self, rows: slice) -> Dataset:
        """Return the points and labels of consecutive rows, with every column kept."""
        if rows.stop - rows.start == len(self):
            return self
        return Dataset(self.points[rows], self.features, self.labels[rows])

    def over(self, features: Ints) -> Points:
        """Return the points with `features` for columns. Other features are dropped."""
        points = layout.arranged(self.points)
        if np.array_equal(features, self.features):
            return points
        return layout.moved(points, indices_in(features, self.features), len(features))

    def norms_beyond(self, features: Ints, power: int = 2) -> Floats:
        """Return each row's `power_sums` over its features that are not among `features`."""
        others = self.features[indices_in(features, self.features) < 0]
        return layout.power_sums(self.over(others), power) if len(others) else np.zeros(len(self))

    def reindexed(self, shift: int) -> Self:
        """Return the rows with `shift` added to every feature index."""
        if len(self.features) and not int(self.features[0]) + shift >= 0:
            raise InputError(f"index {self.features[0]} cannot be moved by {shift}.")
        return replace(self, features=self.features + shift)

    def fingerprint(self) -> str:
        """Return a digest of the numbers and the order of the rows, however a file wrote them."""
        points = self.points
        if self.serials is not None:
            points = points[:: 1 + len(self) // _FINGERPRINTED_KERNEL_ROWS]
        digest = hashlib.sha256(layout.row_digests(points, self.features).astype("<u8").data)
        labels = np.where(self.has_label & ~self.universum, self.labels + 0.0, np.inf)
        digest.update(labels.astype("<f8").data)
        if self.serials is not None:
            digest.update(self.serials.astype("<i8").data)
        return digest.hexdigest()


def check_weights(weights: Floats) -> None:
    """Refuse sample weights that no fit could use."""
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
    """Make rows from their nonzero `values` and the feature `indices` of those, row after row.

    `counts` has each row's number of nonzeros, and the indices ascend within a row. This may
    overwrite `indices`.
    """
    top_index = int(indices.max(initial=0))
    parts = [indices[part] for part in spans(len(indices), layout.ENTRIES_AT_ONCE)]
    if top_index <= 4 * len(indices):  # a table of every index is no larger than the data
        used = np.zeros(top_index + 1, dtype=bool)
        for part in parts:
            used[part] = True
        features = np.flatnonzero(used)
        column_of = (np.cumsum(used) - 1).astype(indices.dtype)
        for part in parts:
            part[:] = column_of.take(part)
    else:
        features, indices = np.unique(indices, return_inverse=True)
    points = layout.from_rows(values, indices, counts, len(features))
    return Dataset(layout.arranged(points), features.astype(np.int64), labels)
