"""The plain SVM: one machine for each pair of classes, or for each class against the rest."""

from collections.abc import Iterator
from itertools import combinations
from typing import ClassVar

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.formulations.formulation import CLASSIFIER_SETTINGS, ClassIndices, Formulation, Scheme
from usvm_cli.formulations.rows import Rows
from usvm_cli.formulations.rules import Greatest, Intervals, Rule, Votes
from usvm_cli.problem import Terms


class Plain(Formulation):
    """The C-SVM. In a pair's machine, the greater class is on the positive side."""

    title = "SVM"
    takes: ClassVar[tuple[str, ...]] = (*CLASSIFIER_SETTINGS, "multiclass")

    @property
    def scheme(self) -> Scheme:
        if self.classes <= 2:
            return "sign"
        if self.settings.multiclass == "rest" and "multiclass" in self.takes:
            return "rest"
        return "pairs"

    @property
    def machines(self) -> list[ClassIndices]:
        return list(combinations(range(self.classes), 1 if self.scheme == "rest" else 2))

    @property
    def machines_share_rows(self) -> bool:
        return self.scheme != "pairs"

    def terms(self, rows: Rows, classes: ClassIndices, universum_cost: float) -> list[Terms]:
        if len(classes) == 2:
            return [rows.side(classes[0], -1), rows.side(classes[1], +1)]
        others = np.concatenate(rows.without(classes))
        return [Terms(others, -1, 1, rows.labelled_costs(others)), rows.side(classes[0], +1)]

    def term_count(self, labelled: int, universum: int) -> float:
        return (labelled if self.scheme == "rest" else 2 * labelled / self.classes) + 2 * universum

    def rule(self, thresholds: Floats) -> Rule:
        centres = thresholds[:, 0]
        if self.scheme == "rest":
            return Greatest(centres)
        return Votes(self.classes, centres) if self.scheme == "pairs" else Intervals(centres[0])

    def idle(self) -> Iterator[tuple[str, str]]:
        if self.classes == 2:
            yield "multiclass", "two classes need only one machine"
        yield from super().idle()


FORMULATION = Plain
