"""What the models without classes share: one machine over all the rows, and no universum."""

from usvm_cli.formulations.formulation import CLASSIFIER_SETTINGS, ClassIndices, Formulation


class Classless(Formulation):
    """The base of regression and of the one-class model."""

    @property
    def machines(self) -> list[ClassIndices]:
        return [()]

    @property
    def foreign_settings(self) -> set[str]:
        classifier_settings = {*CLASSIFIER_SETTINGS, "universum_label", "make_universum"}
        return (super().foreign_settings | classifier_settings).difference(self.takes)
