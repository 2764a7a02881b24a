"""The plain SVM: one machine for each pair of classes."""

from itertools import combinations
from typing import ClassVar

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.formulations.formulation import Classes, Formulation
from usvm_cli.formulations.rows import Rows
from usvm_cli.formulations.rules import Intervals, Rule, Votes
from usvm_cli.problem import Terms


class Plain(Formulation):
    title = "SVM"
    takes: ClassVar[tuple[str, ...]] = ()

    @property
    def machines(self) -> list[Classes]:
        return list(combinations(range(self.classes), 2))

    def terms(self, rows: Rows, classes: Classes, universum_cost: float) -> list[Terms]:
        sides = zip((rows.of_class[k] for k in classes), (-1, +1), strict=True)
        return [Terms(members, sign, 1, rows.labelled_costs(members)) for members, sign in sides]

    def term_count(self, labelled: int, universum: int) -> float:
        return 2 * labelled / self.classes + 2 * universum

    def rule(self, thresholds: list[Floats]) -> Rule:
        centres = np.concatenate(thresholds)
        return Votes(self.machines, centres) if self.classes > 2 else Intervals(centres[0])


FORMULATION = Plain
