"""The settings as a user asks for them, before the data have decided those that are left open."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from msgspec.structs import asdict

from usvm_cli.settings.declarations import DECLARED
from usvm_cli.settings.fields import Resources, Settings


@dataclass(frozen=True)
class Requested:
    """Only what was given is here, so a model can tell that from a default.

    A value may be a word such as "auto", and a label may be one of the user's own words.
    `training.resolve` turns this into the `Settings` of one model on one data set.
    """

    given: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Take the settings from among some parsed values."""
        return cls(_fields_of(Settings, values))

    @classmethod
    def exactly(cls, settings: Settings) -> Self:
        """Ask for settings that are resolved already, which leaves nothing to the data."""
        return cls(asdict(settings))

    def __getitem__(self, name: str) -> Any:
        return self.given.get(name, DECLARED[name].default)

    def leaves_open(self, name: str) -> bool:
        """Return whether the setting is absent, or is given as "auto"."""
        return self.given.get(name, "auto") == "auto"

    def but(self, **changes: Any) -> Requested:
        return Requested({**self.given, **changes})

    def without(self, names: Iterable[str]) -> Requested:
        dropped = set(names)
        return Requested({name: self.given[name] for name in self.given if name not in dropped})

    def with_defaults(self, **defaults: Any) -> Requested:
        """Fill in those of these settings that are left open."""
        return self.but(**{name: defaults[name] for name in defaults if self.leaves_open(name)})

    @property
    def outline(self) -> Settings:
        """Settings with a stand-in for all that the data must decide.

        They show which model is meant and which settings go together, before any row is read.
        """
        known: dict[str, Any] = {}
        for name, value in self.given.items():
            if name in ("universum_label", "positive") and isinstance(value, str):
                known[name] = 0.0  # the data will show which number stands for this word
            elif value not in DECLARED[name].open_words:
                known[name] = value
        return Settings(**known)


def resources_of(values: Mapping[str, Any]) -> Resources:
    """Take the resources from among some parsed values."""
    return Resources(**_fields_of(Resources, values))


def _fields_of(struct: type[Settings | Resources], values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: values[name] for name in struct.__struct_fields__ if name in values}
