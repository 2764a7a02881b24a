"""One class: a plane that parts most rows from the origin of the kernel's space."""

from collections.abc import Collection

from usvm_cli.arrays import Floats
from usvm_cli.data import Dataset
from usvm_cli.formulations.classless import Classless
from usvm_cli.formulations.formulation import Classes, Scheme
from usvm_cli.formulations.rows import Rows
from usvm_cli.formulations.rules import Intervals, Rule
from usvm_cli.problem import Terms
from usvm_cli.settings import Settings


class OneClass(Classless):
    title = "one-class SVM"
    takes = ("nu",)
    scheme: Scheme = "inside"
    needs_labels = False
    answers = (-1.0, 1.0)

    def with_defaults(self, given: Collection[str], data: Dataset | None = None) -> Settings:
        """Only with the RBF kernel does the boundary close around the rows."""
        settings = super().with_defaults(given)
        return settings if "kernel" in given else settings.but(kernel="rbf")

    def view(self, data: Dataset) -> Dataset:
        return data.as_one_class(keeps_targets=False)

    def terms(self, rows: Rows, classes: Classes, universum_cost: float) -> list[Terms]:
        (members,) = rows.of_class
        costs = rows.weights[members]
        return [Terms(members, +1, 0, costs, total=self.settings.nu * float(costs.sum()))]

    def term_count(self, labelled: int, universum: int) -> float:
        return labelled

    def rule(self, thresholds: Floats) -> Rule:
        return Intervals(thresholds[0][0])


FORMULATION = OneClass
