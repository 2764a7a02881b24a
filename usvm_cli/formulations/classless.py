"""What the models without classes share: one machine over all the rows, and no universum."""

from collections.abc import Collection

from usvm_cli.data import Dataset
from usvm_cli.formulations.formulation import FOR_CLASSES, Classes, Formulation
from usvm_cli.settings import Settings, base_settings


class Classless(Formulation):
    classifies = False

    @property
    def machines(self) -> list[Classes]:
        return [()]

    @property
    def classifier_settings(self) -> set[str]:
        return {*FOR_CLASSES, "universum_label", "make_universum", "false_alarms"}.difference(
            self.takes
        )

    def with_defaults(self, given: Collection[str], data: Dataset | None = None) -> Settings:
        """A settings file that serves classifiers too must not change what the labels mean."""
        base = base_settings()
        return self.settings.but(**{name: base[name] for name in self.classifier_settings})
