"""What the columns of a data set are, and what the rest of the package may ask about them."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from usvm_cli.arrays import Ints, Mask
from usvm_cli.data import points as layout
from usvm_cli.data import profiles
from usvm_cli.data.profiles import Profile

if TYPE_CHECKING:
    from usvm_cli.data.dataset import Dataset
    from usvm_cli.features import Step

# Fewer rows than this say nothing about which columns a file has.
_TELLING_ROWS = 10

# What would happen by chance less often than this is taken for a mistake.
_BY_CHANCE = 1e-9


@dataclass(frozen=True, eq=False, kw_only=True)
class Columns:
    """Numbers that go by their index, as in LIBSVM text or an array.

    Column j of an array is feature j + 1, and a file's indices are kept as they are. The other
    kinds of columns, a table's and a precomputed kernel's, are subclasses in features/.
    """

    # How the training rows used the common features. A model of format 1 has none.
    profile: Profile | None = None

    # How many columns the training array had. A LIBSVM file has no width.
    width: int | None = None

    # The names of the columns, if that array was a data frame.
    names: list[str] | None = None

    # What a summary calls one feature.
    noun: ClassVar = "feature"

    # Whether a feature may be scaled, or dropped when it is 0 in every row.
    are_coordinates: ClassVar = True

    # The steps that make the points ready for scaling, in order.
    steps: ClassVar[tuple[type[Step], ...]] = ()

    @property
    def default_scale(self) -> str:
        """The value of `scale` when the user leaves it open."""
        return "none"

    @property
    def has_text(self) -> bool:
        """Whether some of the features are the terms of free text."""
        return False

    def check_training_rows(self, data: Dataset) -> None:
        """Refuse points that no model could be trained on."""

    def for_model(self, data: Dataset) -> Columns:
        """Return these columns with what a model should remember of its training rows."""
        return replace(self, profile=Profile.of(data.sample(data.labelled)))

    def are_scaled(self, features: Ints) -> Mask | bool:
        """Return which of the features `scale` applies to."""
        return True

    @property
    def are_all_numeric(self) -> bool:
        """Whether every column holds numbers, and none holds words."""
        return True

    def positions(self, features: Ints) -> Ints:
        """Return where the features would be in an array, as scikit-learn's gamma counts them."""
        return features

    @property
    def input_names(self) -> list[str] | None:
        """The names of the columns that the user must give, if they go by name."""
        return self.names

    @property
    def label_name(self) -> str | None:
        """The name of the column that held the labels, if there was one."""
        return None

    def titles(self, features: Ints) -> list[str]:
        """Return a name for each of the features, for a report or an axis."""
        names = dict(enumerate(self.names or [], start=1))
        return [names.get(index, f"feature {index}") for index in features.tolist()]

    def are_legible(self, features: Ints) -> Mask:
        """Return which of the features mean something to a reader, and are worth listing."""
        return np.ones(len(features), bool)

    def weight_groups(self, features: Ints) -> Ints:
        """Return for each feature the first of those that share a learnt weight with it."""
        return features

    def group_titles(self, groups: Ints) -> list[str]:
        """Return a name for each of those groups."""
        return self.titles(groups)

    def describe(self) -> dict[str, str]:
        """Say what each named column is."""
        return {}

    def form_a_plane(self, trained: Ints, given: Ints) -> bool:
        """Return whether a model's features and those of some rows are just two numbers."""
        return len(np.union1d(trained, given)) == 2

    def signs_of_mismatch(self, given: Ints, trained: Ints) -> list[str]:
        """Say what suggests that rows with the `given` features are not meant for the model."""
        return profiles.signs_of_mismatch(given, trained)

    def file_fields(self) -> dict[str, Any]:
        """Return the fields that these columns add at the top level of a model file."""
        return {}

    def checksum_fields(self) -> list[Any]:
        """Return what a model's checksum covers of the columns. Saved models depend on it."""
        return [self.width, self.names, None]

    def surplus_index(self, rows: Dataset) -> int | None:
        """Return an index past the array's last column that most of the rows use, as an id is."""
        sample = rows.sample()
        if self.width is None or len(sample) < _TELLING_ROWS:
            return None
        common = sample.features[2 * layout.nonzero_counts(sample.points) > len(sample)]
        return next((int(index) for index in common if index > self.width), None)

    def would_exceed(self, top_index: int, row_count: int) -> bool:
        """Return whether that many rows like the training rows would surely use a higher index."""
        if self.profile is None or row_count < _TELLING_ROWS:
            return False
        usage = self.profile.share[self.profile.features > top_index].max(initial=0)
        return bool((1 - usage) ** row_count < _BY_CHANCE)

    def index_shift_for(self, rows: Dataset, trained: Ints) -> int:
        """Return what to add to the rows' indices: 0, unless they seem to be counted otherwise."""
        if self.width is not None and 0 in rows.features[:1]:
            return 1
        return profiles.likely_index_shift(rows, trained, self.profile)
