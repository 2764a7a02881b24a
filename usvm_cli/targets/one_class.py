"""The target of a one-class model: 1 for a row like the training rows, and -1 for an outlier."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask
from usvm_cli.errors import InputError, printable, quote
from usvm_cli.settings import Requested, Settings
from usvm_cli.targets.numbers import as_numbers
from usvm_cli.targets.roles import Role, Roles
from usvm_cli.targets.target import Target
from usvm_cli.words import WordIndex, folded, is_missing, listed

if TYPE_CHECKING:
    from usvm_cli.data import Dataset

_OUTLIER = -1.0
_NORMAL = 1.0

NO_LABELS = (
    "a one-class SVM needs labelled outliers to be judged by, and these rows have none. Give rows "
    "of both kinds, with --label for a table, and name the outliers' label with [[positive]]."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class OneClass(Target):
    """Training needs no labels. Rows that are labelled as outliers serve only to judge it."""

    classes: Floats = field(default_factory=lambda: np.array([_OUTLIER, _NORMAL]))

    # The label that the user's files give to outliers. Any other label is then a normal row's.
    # Without one, labels are ignored in training, and count later only if all are -1 or 1.
    outlier_label: str | None = None

    needs_labels: ClassVar = False

    @classmethod
    def with_outliers(cls, words: Sequence[str], word_of: Ints, asked: str | None) -> OneClass:
        """Find the outliers' label among the distinct `words`, given each row's index into them.

        Unless one is `asked` for, it is the rarer of two, and in a tie the first.
        """
        keys = [_key(word) for word in words]
        if asked is not None and _key(asked) not in keys:
            raise InputError(
                f"[[positive]] names {quote(asked)}, which is no label; they are {listed(words)}."
            )
        if len(words) < 2:
            raise InputError(NO_LABELS if asked is None else "every row is labelled as an outlier.")
        if asked is not None:
            return cls(outlier_label=words[keys.index(_key(asked))])
        if len(words) > 2:
            raise InputError(
                f"name the outliers' label with [[positive]]; there are {listed(words)}."
            )
        return cls(outlier_label=words[int(np.bincount(word_of).argmin())])

    def for_model(self, data: Dataset, settings: Settings) -> OneClass:
        return self

    def training_rows(self, data: Dataset) -> Dataset:
        """Every row is normal, except a known outlier and any universum that was given."""
        roles = np.where(data.universum, Role.UNIVERSUM, Role.LABELLED).astype(np.int8)
        if self.outlier_label is not None:
            roles[data.labels == _OUTLIER] = Role.OUTLIER
        return data.relabelled(np.where(roles == Role.OUTLIER, _OUTLIER, _NORMAL), roles)

    def training_truth(self, data: Dataset) -> Floats:
        return data.labelled.astype(np.int64)

    def rows_to_judge_training_by(self, data: Dataset) -> Mask:
        """Normal rows alone cannot judge a model, which could call every row normal."""
        return data.in_fit & (data.roles == Role.OUTLIER).any()

    def read_numbers(self, data: Dataset) -> Dataset:
        if self.outlier_label is None:
            return super().read_numbers(data)
        labels = np.where(np.isnan(data.labels), np.nan, _NORMAL)
        if (number := as_numbers([self.outlier_label])) is not None:
            labels[data.labels == number[0]] = _OUTLIER
        return super().read_numbers(data.relabelled(labels))

    @property
    def reads_words(self) -> bool:
        return True

    def number_of_word(self, word: str, exact: bool = False) -> float | None:
        if is_missing(word):
            return np.nan
        if self.outlier_label is None:
            return {"-1": _OUTLIER, "1": _NORMAL}.get(_key(word))
        is_outlier = WordIndex([self.outlier_label]).find(word) is not None
        return _OUTLIER if is_outlier else _NORMAL

    def encode_settings(self, requested: Requested) -> Requested:
        """`positive` has done its work once the rows are read, by naming the outliers."""
        return super().encode_settings(requested.without(["positive"]))

    @property
    def titles(self) -> list[str]:
        return ["outlier", "normal"]

    def class_title(self, index: int) -> str:
        return ("outliers", "normal rows")[index]

    def describe(self) -> list[tuple[str, str]]:
        if self.outlier_label is None:
            return []
        label = printable(self.outlier_label)
        return [("outliers", f"the rows labelled {label}, left out of the fit")]

    def file_fields(self) -> dict[str, Any]:
        return {"outlier_label": self.outlier_label}

    @classmethod
    def restored(cls, classes: Floats, settings: Settings, stored: Mapping[str, Any]) -> OneClass:
        return cls(outlier_label=stored["outlier_label"])

    def can_judge_by(self, roles: Roles) -> bool:
        """Labels other than -1 and 1 are about something else than outliers."""
        return not (roles == Role.UNKNOWN).any()

    def default_metric(self, settings: Settings) -> str:
        return "balanced_accuracy"

    def search_metric(self, settings: Settings) -> str:
        return "auc"  # the threshold is set apart from the search, by the rate of false alarms

    def prediction_rates(self, counts: Ints) -> dict[str, float]:
        return {"outside": float(counts[0] / counts.sum())}

    def positive_index(self, settings: Settings) -> int:
        return 0  # the outliers

    def positive_label(self, index: int) -> Any:
        return self.outlier_label or super().positive_label(index)

    def describe_constant(self, prediction: float, metric: str) -> str:
        return "calling every row normal" if prediction else "calling every row an outlier"

    def explain_nothing_scored(self, data: Dataset) -> str:
        if data.has_label.any():
            return "the labels are not -1 and 1; name the outliers' label with --positive."
        return super().explain_nothing_scored(data)


def _key(word: str) -> str:
    """Labels are compared as folded words, and +1 is the same as 1."""
    return folded(word).removeprefix("+")
