"""What the rest of the package may ask of a model. docs/mathematics.md has each one's terms."""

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

UNIVERSUM_SOURCES = ("universum", "universum_label", "make_universum")
CLASSIFIER_SETTINGS: tuple[str, ...] = (
    "cost",
    "class_weight",
    "hard_margin",
    "probability",
    "reject",
)
CLASSIFIER_SETTINGS += ("positive", "operating_point")
ClassIndices = tuple[int, ...]  # places among a model's classes; one past the last is the universum
# How the machines tell the classes apart; or that there is a value to give, or only one class.
Scheme = Literal["sign", "pairs", "rest", "ranks", "value", "inside"]


@dataclass(frozen=True)
class Formulation(ABC):
    settings: Settings
    classes: int
    has_universum: bool | None

    title: ClassVar[str]
    takes: ClassVar[tuple[str, ...]]  # of the settings that not every model takes
    shown: ClassVar[tuple[str, ...]] = ("cost",)  # the settings that describe it in one line
    target_type: ClassVar[type[targets.Target]] = targets.Classes

    @property
    @abstractmethod
    def scheme(self) -> Scheme: ...

    @property
    @abstractmethod
    def machines(self) -> list[ClassIndices]:
        """The classes that each one tells apart."""

    @abstractmethod
    def terms(self, rows: Rows, classes: ClassIndices, universum_cost: float) -> list[Terms]: ...

    @abstractmethod
    def term_count(self, labelled: int, universum: int) -> float:
        """About how many one machine has, on that many rows."""

    @abstractmethod
    def rule(self, thresholds: Floats) -> Rule:
        """Given a line of thresholds for each machine."""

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
        return (
            requested if data is None else requested.with_defaults(scale=data.columns.default_scale)
        )

    def default_costs(self, data: Dataset) -> list[float]:
        """The automatic cost; then any higher ones that held-out rows should choose among."""
        return [1.0]

    @property
    def keeps_probabilities(self) -> bool:
        """Whether the model holds them, because they were asked for or to choose its labels."""
        ranks_many = self.settings.class_weight == "ranking" and self.classes > 2
        return self.settings.probability or ranks_many

    @property
    def holds_out_rows_of_no_class(self) -> bool:
        """Whether the model has a prediction for rows of no class, so that folds can score them."""
        return self.settings.abstains

    @property
    def foreign_settings(self) -> set[str]:
        """The settings of other kinds of model, which this one must leave unset."""
        return {"false_alarms"}

    def threshold_count(self, universum_cost: float) -> int:
        return 1

    @property
    def is_ordinal(self) -> bool:
        return self.scheme == "ranks"

    @property
    def has_tube(self) -> bool:
        """Whether epsilon sets the width of one."""
        return False

    @property
    def universum_role(self) -> str | None:
        """For a summary."""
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
        return "universum" in self.takes

    @property
    def uses_universum_cost(self) -> bool:
        return self.takes_universum and self.has_universum is not False

    @property
    def samples_universum(self) -> bool:
        return False

    def resolved(self, labelled: int) -> Settings:
        """With what that many rows decide of its universum."""
        if self.takes_universum:
            return self.settings
        return self.settings.but(make_universum=None, universum_size=None)

    def neutral_rows(self, rows: Rows, classes: ClassIndices) -> Ints:
        """Those that are of neither side, for one machine."""
        return rows.universum if self.takes_universum else rows.universum[:0]

    def faults(self) -> Iterator[str]:
        """Why this model, in particular, cannot be trained as asked."""
        yield from ()

    def idle(self) -> Iterator[tuple[str, str]]:
        """Settings that make no difference to this model here, and why."""
        if "universum" in self.takes and not self.takes_universum:
            why = f"on three or more classes {self.title} takes no universum; use [[model=usvm]]"
            yield from ((name, why) for name in UNIVERSUM_SOURCES)
        elif self.takes_universum and not self.uses_universum_cost:
            why = "there is no universum; give one with [[universum]]"
            yield from ((name, why) for name in ("universum_cost", "epsilon"))
        if not self.settings.make_universum and not self.samples_universum:
            yield "universum_size", "it belongs to [[make_universum]]"


def formulation_of(
    settings: Settings, classes: int = 0, has_universum: bool | None = None
) -> Formulation:
    """Without the last two, it knows only what holds for any data."""
    module = settings.model.replace("-", "_")
    return load(f"{__package__}.{module}").FORMULATION(settings, classes, has_universum)


def formulation_for(data: Dataset, settings: Settings) -> Formulation:
    has_universum = bool(data.universum.any()) or bool(settings.make_universum)
    return formulation_of(settings, len(data.classes), has_universum)
