"""What the rest of the package may ask about the thing that a model predicts."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask, indices_in
from usvm_cli.errors import InputError, quote
from usvm_cli.settings import Requested, Settings
from usvm_cli.targets.numbers import as_numbers
from usvm_cli.targets.roles import Role, Roles, roles_of_labels
from usvm_cli.words import WordIndex, listed, plain_label

if TYPE_CHECKING:
    from usvm_cli.data import Dataset


@dataclass(frozen=True, eq=False, kw_only=True)
class Target(ABC):
    """Inside the package every label is a number, and a target says what the numbers mean.

    The target of a data set knows how its file writes the labels. The target of a model, which
    `for_model` makes from it, also knows which labels the model can predict.

    The defaults here suit a target whose predictions are a few discrete labels.
    """

    # The numbers of the classes that a model tells apart, ascending. Real values have none.
    classes: Floats = field(default_factory=lambda: np.empty(0))

    # Whether the classes come from the training labels, as a classifier's do.
    learns_classes: ClassVar[bool] = False

    # Whether every training row must come with a label.
    needs_labels: ClassVar[bool] = True

    # Training

    @abstractmethod
    def for_model(self, data: Dataset, settings: Settings) -> Target:
        """Return the target of a model that is trained on these rows with these settings."""

    def training_rows(self, data: Dataset) -> Dataset:
        """Give each row the role that it has in training. Doing so twice changes nothing."""
        return data

    def check_training_rows(self, data: Dataset) -> None:  # noqa: B027
        """Refuse labels that no model could be trained on."""

    def classes_in(self, data: Dataset) -> Floats:
        """Return the classes that the labelled rows have, ascending."""
        return np.unique(data.labels[data.labelled])

    def strata(self, data: Dataset) -> tuple[Ints, int]:
        """Divide the labelled rows into strata, which every fold samples alike.

        Return each row's stratum, and how many there are. Any other row gets that count.
        """
        count = len(data.classes)
        return np.where(data.labelled, np.searchsorted(data.classes, data.labels), count), count

    def training_truth(self, data: Dataset) -> Floats:
        """Return what should be predicted for each training row, as `truth` does for new rows."""
        return data.class_of

    def rows_to_judge_training_by(self, data: Dataset) -> Mask:
        """Return which of the training rows a metric can be measured on."""
        return data.labelled & data.in_fit

    def describe_training_labels(self, data: Dataset) -> list[tuple[str, str]]:
        """Return any headings and texts for the summary of a new model."""
        return []

    # From the user's labels to numbers

    def read_numbers(self, data: Dataset) -> Dataset:
        """Encode labels that a file gave as numbers, and find each row's role."""
        return data.relabelled(data.labels, self.roles_of(data.labels), target=self)

    @property
    def reads_words(self) -> bool:
        """Whether a table's labels are compared as words, by `number_of_word`."""
        return False

    def number_of_word(self, word: str, exact: bool = False) -> float | None:
        """Encode a cell, as written if `exact`. NaN is no label, and None is a new one."""
        raise NotImplementedError

    def roles_of(self, labels: Floats) -> Roles:
        """Return the role of each row that is to be predicted, given its encoded label."""
        roles = roles_of_labels(labels)
        roles[(roles == Role.LABELLED) & ~np.isin(labels, self.predictable)] = Role.UNKNOWN
        return roles

    def encode_setting(self, name: str, label: float | str) -> float | None:
        """Return the number for a label that the setting of that name gives."""
        numbers = as_numbers([label]) if isinstance(label, str) else [label]
        if numbers is None:
            raise InputError(
                f"[[{name}]] names {quote(str(label))}, which is no label; it must be a number."
            )
        return float(numbers[0])

    def encode_settings(self, requested: Requested) -> Requested:
        """Return those settings, with a number for each label that they name."""
        encoded: dict[str, Any] = {}
        for name in ("universum_label", "positive"):
            if requested[name] is not None:
                encoded[name] = self.encode_setting(name, requested[name])
        if isinstance(weights := requested["class_weight"], dict):
            encoded["class_weight"] = {
                self.encode_setting("class_weight", label): weights[label] for label in weights
            }
        return requested.but(**encoded)

    # From numbers to the user's labels

    @property
    def abstains(self) -> bool:
        """Whether the last of the `predictable` labels means "none of the classes"."""
        return False

    @property
    def predictable(self) -> Floats:
        """The labels that the model can predict. A `Decision` holds indices into them."""
        return self.classes

    @property
    def shown(self) -> list[Any]:
        """The predictable labels as the user wrote them, with their own types, for JSON."""
        return [self.decode(label) for label in self.predictable.tolist()]

    @property
    def words(self) -> list[str]:
        """The predictable labels as `usvm predict` writes them."""
        return [str(label) for label in self.shown]

    @property
    def titles(self) -> list[str]:
        """What a report calls each predictable label."""
        return self.words

    def class_title(self, index: int) -> str:
        """Return what a picture's legend calls the rows of that class."""
        return f"class {self.words[index]}"

    def decode(self, label: float) -> Any:
        """Return the user's label that a number stands for."""
        return plain_label(label)

    def format(self, label: float) -> str:
        """Return the same as text, for a message."""
        return str(self.decode(label))

    def decode_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Undo `encode_settings`, to show the settings to the user."""
        return settings

    def describe(self) -> list[tuple[str, str]]:
        """Return any headings and texts that say what the model predicts."""
        return []

    def file_fields(self) -> dict[str, Any]:
        """Return what a model file keeps of the target, besides `classes` and the settings."""
        return {}

    @classmethod
    def restored(cls, classes: Floats, settings: Settings, stored: Mapping[str, Any]) -> Target:
        """Return a saved model's target, given the `file_fields` that were `stored`."""
        return cls()

    # Judging predictions

    def are_scored(self, roles: Roles) -> Mask:
        """Return which rows count in a metric: those with a label, known or not."""
        return (roles == Role.LABELLED) | (roles == Role.UNKNOWN)

    def can_judge_by(self, roles: Roles) -> bool:
        """Return whether the labels of these scored rows can be about this target at all."""
        return True

    def truth(self, labels: Floats, roles: Roles) -> Floats:
        """Return each label's index in `predictable`. Each other label gets its own, past them."""
        predictable = self.predictable
        order = np.argsort(predictable)
        indices = np.append(order, -1)[indices_in(predictable[order], labels)]
        is_other = (indices < 0) | (roles == Role.UNKNOWN)
        indices[is_other] = self._indices_of_others(labels[is_other])
        return indices

    def _indices_of_others(self, labels: Floats) -> Ints | int:
        return len(self.predictable) + np.unique(labels, return_inverse=True)[1]

    @property
    def metric_names(self) -> list[str]:
        """Every metric that applies, except the log loss, which needs probabilities."""
        names = ["accuracy", "balanced_accuracy", "precision", "recall", "f1"]
        if len(self.classes) == 2:
            names += ["auc", "average_precision"]
        return [*names, "mae"]

    @property
    def usual_metric_names(self) -> list[str]:
        """The few metrics that `predict` reports."""
        if len(self.classes) == 2:
            return ["accuracy", "balanced_accuracy", "auc"]
        return ["accuracy", "balanced_accuracy"]

    @property
    def compared_metric_names(self) -> list[str]:
        """The metrics that `compare` always shows."""
        return ["accuracy"]

    @abstractmethod
    def default_metric(self, settings: Settings) -> str:
        """Return the metric that a model with these settings is meant to do well on."""

    def search_metric(self, settings: Settings) -> str:
        """Return the metric that a search ranks by, where the rows call for no other."""
        return self.default_metric(settings)

    def positive_index(self, settings: Settings) -> int | None:
        """Return the class that precision, recall and F1 are about, if they are about one."""
        if settings.positive is None:
            return None
        return self.classes.tolist().index(settings.positive)

    def positive_label(self, index: int) -> Any:
        """Return the positive class as the user's files write it."""
        return self.shown[index]

    def find_class(self, word: str) -> float:
        """Return the number of the class that `evaluate --positive` names."""
        names = self.words[: len(self.classes)]
        index = WordIndex(names).find(word)
        if index is None:
            raise InputError(
                f"--positive must be one of the model's classes: {listed(names) or 'it has none'}."
            )
        return float(self.classes[index])

    def describe_constant(self, prediction: float, metric: str) -> str:
        """Name the constant prediction that does best on the metric."""
        return f"always predicting {listed([self.words[int(prediction)]])}"

    def explain_nothing_scored(self, data: Dataset) -> str:
        """Say why none of these rows can be scored."""
        known = f" ({listed(self.words)})" if self.words else ""
        return (
            f"no row has one of the model's labels{known}, so none can be scored; "
            "in a table, name their column with --label."
        )

    def prediction_rates(self, counts: Ints) -> dict[str, float]:
        """Return any rates that need no labels, given how often each label was predicted."""
        return {}
