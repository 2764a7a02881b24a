"""The interface of every kind of model. docs/mathematics.md gives each one's hinge terms."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal

from usvm_cli import targets
from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset
from usvm_cli.formulations.rows import Rows
from usvm_cli.formulations.rules import Rule
from usvm_cli.problem import Terms
from usvm_cli.runtime import load
from usvm_cli.settings import Requested, Settings

# The settings that supply universum rows.
UNIVERSUM_SOURCES = ("universum", "universum_label", "make_universum")

# The settings that every classifier takes.
CLASSIFIER_SETTINGS: tuple[str, ...] = (
    "cost",
    "class_weight",
    "hard_margin",
    "probability",
    "reject",
    "positive",
    "operating_point",
)

# Indices into a model's classes. The index one past the last stands for the universum.
ClassIndices = tuple[int, ...]

# How the machines' scores become a prediction:
#   sign    one machine separates two classes;
#   pairs   each pair of classes has a machine, and they vote;
#   rest    each class has a machine against the rest, and the greatest score wins;
#   ranks   one machine has a threshold between each two adjacent ranks;
#   value   the score is itself the prediction, as in regression;
#   inside  one machine separates a single class from its outliers.
Scheme = Literal["sign", "pairs", "rest", "ranks", "value", "inside"]


@dataclass(frozen=True)
class Formulation(ABC):
    """One kind of model, with its settings and with what is known so far of the data."""

    settings: Settings
    classes: int  # the number of classes; 0 if there are none, or the data are not yet read
    has_universum: bool | None  # None until the data are read

    title: ClassVar[str]  # the model's name in messages
    takes: ClassVar[tuple[str, ...]]  # the settings that it takes, beyond those of every model
    shown: ClassVar[tuple[str, ...]] = ("cost",)  # the settings that describe it in one line
    target_type: ClassVar[type[targets.Target]] = targets.Classes

    @property
    @abstractmethod
    def scheme(self) -> Scheme:
        """How the machines' scores become a prediction."""

    @property
    @abstractmethod
    def machines(self) -> list[ClassIndices]:
        """For each machine, the classes that it tells apart."""

    @abstractmethod
    def terms(self, rows: Rows, classes: ClassIndices, universum_cost: float) -> list[Terms]:
        """Return the hinge terms of the machine that tells these `classes` apart."""

    @abstractmethod
    def term_count(self, labelled: int, universum: int) -> float:
        """Estimate one machine's number of terms, from the labelled and universum row counts."""

    @abstractmethod
    def rule(self, thresholds: Floats) -> Rule:
        """Return the decision rule, given a row of thresholds for each machine."""

    @property
    def classifies(self) -> bool:
        return self.target_type.learns_classes

    def target(self, data: Dataset) -> targets.Target:
        """Return the target of this model, once it is trained on those rows."""
        return self.specialised(data.target.for_model(data, self.settings))

    def specialised(self, target: targets.Target) -> targets.Target:
        """Return the target with whatever more this model makes of its labels."""
        return target

    def with_defaults(self, requested: Requested, data: Dataset | None = None) -> Requested:
        """Fill in this model's own defaults, as far as the data are known.

        A settings file may serve several models, so what only the others can take is dropped.
        """
        requested = requested.without(self.foreign_settings)
        if data is None:
            return requested
        return requested.with_defaults(scale=data.columns.default_scale)

    def default_costs(self, data: Dataset) -> list[float]:
        """Return the automatic cost, then any higher ones for held-out rows to choose among."""
        return [1.0]

    @property
    def keeps_probabilities(self) -> bool:
        """Whether the model holds probabilities, either on request or to choose its labels."""
        ranks_many = self.settings.class_weight == "ranking" and self.classes > 2
        return self.settings.probability or ranks_many

    @property
    def holds_out_rows_of_no_class(self) -> bool:
        """Whether the model has a prediction for rows of no class, so that folds can score them."""
        return self.settings.abstains

    @property
    def foreign_settings(self) -> set[str]:
        """The settings of other kinds of model, which this one must leave unset."""
        return {"false_alarms", "target_transform"}

    def threshold_count(self, universum_cost: float) -> int:
        """Return the number of thresholds that each machine has."""
        return 1

    @property
    def is_ordinal(self) -> bool:
        return self.scheme == "ranks"

    @property
    def has_tube(self) -> bool:
        """Whether the universum is kept in a tube around the boundary, of half-width epsilon."""
        return False

    @property
    def universum_role(self) -> str | None:
        """A phrase for summaries that says how the universum is used."""
        return None

    @property
    def machines_share_rows(self) -> bool:
        """Whether every machine has terms for every labelled row."""
        return True

    @property
    def has_many_support_vectors(self) -> bool:
        """Whether, as a rule, most of the rows become support vectors."""
        return False

    @property
    def takes_universum(self) -> bool:
        """Whether the model can use a universum, with this number of classes."""
        return "universum" in self.takes

    @property
    def uses_universum_cost(self) -> bool:
        """Whether the universum cost has an effect, or may have one once the data are read."""
        return self.takes_universum and self.has_universum is not False

    @property
    def samples_universum(self) -> bool:
        """Whether `universum_size` limits how many rows of other classes a machine takes."""
        return False

    def resolved(self, labelled: int) -> Settings:
        """Return the settings with the universum's filled in, for that many labelled rows."""
        if self.takes_universum:
            return self.settings
        return self.settings.but(make_universum=None, universum_size=None)

    def neutral_rows(self, rows: Rows, classes: ClassIndices) -> Ints:
        """Return the rows that are on neither side of the machine for these `classes`."""
        return rows.universum if self.takes_universum else rows.universum[:0]

    def faults(self) -> Iterator[str]:
        """Yield the reasons, special to this model, why it cannot be trained as asked."""
        yield from ()

    def idle(self) -> Iterator[tuple[str, str]]:
        """Yield each setting that makes no difference to this model here, with the reason."""
        if "universum" in self.takes and not self.takes_universum:
            reason = f"on three or more classes {self.title} takes no universum; use [[model=usvm]]"
            for name in UNIVERSUM_SOURCES:
                yield name, reason
        elif self.takes_universum and not self.uses_universum_cost:
            reason = "there is no universum; give one with [[universum]]"
            yield "universum_cost", reason
            yield "epsilon", reason
        if not self.settings.make_universum and not self.samples_universum:
            yield "universum_size", "it belongs to [[make_universum]]"


def formulation_of(
    settings: Settings, classes: int = 0, has_universum: bool | None = None
) -> Formulation:
    """Return the formulation that the settings name.

    Without `classes` and `has_universum`, it knows only what holds for any data.
    """
    module = settings.model.replace("-", "_")
    return load(f"{__package__}.{module}").FORMULATION(settings, classes, has_universum)


def formulation_for(data: Dataset, settings: Settings) -> Formulation:
    """Return the formulation that the settings name, for training on `data`."""
    has_universum = bool(data.universum.any()) or bool(settings.make_universum)
    return formulation_of(settings, len(data.classes), has_universum)
