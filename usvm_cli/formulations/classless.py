"""What the models without classes share: one machine over all the rows, and no universum."""

from usvm_cli.formulations.formulation import FOR_CLASSES, Classes, Formulation


class Classless(Formulation):
    @property
    def machines(self) -> list[Classes]:
        return [()]

    @property
    def foreign_settings(self) -> set[str]:
        of_classifiers = {*FOR_CLASSES, "universum_label", "make_universum"}
        return (super().foreign_settings | of_classifiers).difference(self.takes)
