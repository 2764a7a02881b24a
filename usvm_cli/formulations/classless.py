"""What the models without classes share: one machine over all the rows, and no universum."""

from usvm_cli.formulations.formulation import CLASSIFIER_SETTINGS, ClassIndices, Formulation


class Classless(Formulation):
    @property
    def machines(self) -> list[ClassIndices]:
        return [()]

    @property
    def foreign_settings(self) -> set[str]:
        of_classifiers = {*CLASSIFIER_SETTINGS, "universum_label", "make_universum"}
        return (super().foreign_settings | of_classifiers).difference(self.takes)
