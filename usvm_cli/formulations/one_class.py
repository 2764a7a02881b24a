"""The one-class SVM: a plane that separates most rows from the origin of the kernel's space."""

import numpy as np

from usvm_cli import targets
from usvm_cli.arrays import Floats
from usvm_cli.data import Dataset, spreads_differ
from usvm_cli.formulations.classless import Classless
from usvm_cli.formulations.formulation import ClassIndices, Scheme
from usvm_cli.formulations.rows import Rows
from usvm_cli.formulations.rules import Intervals, Rule
from usvm_cli.problem import Terms
from usvm_cli.settings import Requested


class OneClass(Classless):
    """Schölkopf's one-class SVM. Rows that are known to be outliers take no part in the fit."""

    title = "one-class SVM"
    takes = ("nu", "false_alarms", "positive")
    shown = ("nu",)
    scheme: Scheme = "inside"
    target_type = targets.OneClass
    holds_out_rows_of_no_class = True

    def with_defaults(self, requested: Requested, data: Dataset | None = None) -> Requested:
        # With the linear kernel the boundary does not close around the rows.
        requested = requested.with_defaults(kernel="rbf")
        if "nu" not in requested.given:
            # The default nu is also the default rate of false alarms, and nu follows that rate.
            requested = requested.with_defaults(false_alarms=requested["nu"])
            requested = requested.but(nu=requested["false_alarms"] or requested["nu"])
        if data is not None and _needs_scaling(requested, data):
            is_dense = isinstance(data.points, np.ndarray)
            requested = requested.but(scale="standard" if is_dense else "maxabs")
        return super().with_defaults(requested, data)

    def terms(self, rows: Rows, classes: ClassIndices, universum_cost: float) -> list[Terms]:
        (members,) = rows.of_class
        costs = rows.weights[members]
        return [Terms(members, +1, 0, costs, total=self.settings.nu * float(costs.sum()))]

    def term_count(self, labelled: int, universum: int) -> float:
        return labelled

    def rule(self, thresholds: Floats) -> Rule:
        # The scores grow with the number of rows, and the threshold grows with them.
        theta = float(thresholds[0][0])
        return Intervals(theta, unit=abs(theta) or 1.0)


def _needs_scaling(requested: Requested, data: Dataset) -> bool:
    """Return whether the widest column would hide the outliers of the others.

    A one-class model has no labels that would ever show this, so it scales by default.
    """
    is_unscaled = requested.leaves_open("scale") and data.columns.default_scale == "none"
    has_distances = requested["kernel"] in ("rbf", "laplace")
    if not is_unscaled or not has_distances or "gamma" in requested.given:
        return False
    return spreads_differ(data.points)


FORMULATION = OneClass
