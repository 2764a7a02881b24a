"""One class: a plane that parts most rows from the origin of the kernel's space."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.data import Dataset, spreads_differ
from usvm_cli.formulations.classless import Classless
from usvm_cli.formulations.formulation import Classes, Scheme
from usvm_cli.formulations.rows import Rows
from usvm_cli.formulations.rules import Intervals, Rule
from usvm_cli.problem import Terms
from usvm_cli.settings import Settings


class OneClass(Classless):
    """Rows that are known to be outliers have no label, and so take no part in the fit."""

    title = "one-class SVM"
    takes = ("nu", "false_alarms", "positive")
    shown = ("nu",)
    scheme: Scheme = "inside"
    needs_labels = False
    answers = (-1.0, 1.0)
    aim = "balanced_accuracy"
    holds_out_unlabelled_rows = True

    def with_defaults(self, given: Collection[str], data: Dataset | None = None) -> Settings:
        settings = super().with_defaults(given)
        if "kernel" not in given:  # only with this one does the boundary close around the rows
            settings = settings.but(kernel="rbf")
        if "nu" not in given and "false_alarms" not in given:
            settings = settings.but(false_alarms=settings.nu)
        elif "nu" not in given and settings.false_alarms:
            settings = settings.but(nu=settings.false_alarms)
        settings = settings.but(positive=None)  # it marks the outliers as the rows are read
        if data is None:
            return settings
        is_open = settings.kernel == "rbf" and settings.scale == "none"
        if is_open and not {"scale", "gamma"} & {*given} and spreads_differ(data.points):
            # No label would ever show that the widest column hides the outliers of the others.
            is_dense = isinstance(data.points, np.ndarray)
            settings = settings.but(scale="standard" if is_dense else "maxabs")
        return settings

    def view(self, data: Dataset) -> Dataset:
        viewed = data.as_one_class(keeps_targets=False)
        if data.outlier_label is None:
            return viewed
        is_normal = viewed.labelled & (data.labels == 1)
        return replace(viewed, labels=np.where(is_normal, 1.0, np.nan))

    def truth(self, data: Dataset) -> Floats:
        return data.labelled.astype(np.int64)

    def can_be_scored(self, data: Dataset) -> bool:
        return not data.labelled.all()

    def terms(self, rows: Rows, classes: Classes, universum_cost: float) -> list[Terms]:
        (members,) = rows.of_class
        costs = rows.weights[members]
        return [Terms(members, +1, 0, costs, total=self.settings.nu * float(costs.sum()))]

    def term_count(self, labelled: int, universum: int) -> float:
        return labelled

    def rule(self, thresholds: Floats) -> Rule:
        # The scores grow with the number of rows, and the threshold grows with them.
        theta = float(thresholds[0][0])
        return Intervals(theta, unit=abs(theta) or 1.0)


FORMULATION = OneClass
