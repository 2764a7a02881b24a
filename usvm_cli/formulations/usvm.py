"""The Universum SVM: the plain SVM, and a tube around the boundary for the universum."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.formulations.formulation import UNIVERSUM_SOURCES, Classes
from usvm_cli.formulations.rows import Rows
from usvm_cli.formulations.rules import NEITHER, Intervals, Rule
from usvm_cli.formulations.svm import Plain
from usvm_cli.problem import Terms


class Universum(Plain):
    title, width_name = "U-SVM", "epsilon"
    takes: ClassVar[tuple[str, ...]] = (*UNIVERSUM_SOURCES, "universum_cost", "epsilon")

    def terms(self, rows: Rows, classes: Classes, universum_cost: float) -> list[Terms]:
        terms = super().terms(rows, classes, universum_cost)
        if universum_cost == 0:
            return terms
        neutral = self.neutral_rows(rows, classes)
        costs = universum_cost * rows.weights[neutral]
        return terms + [Terms(neutral, sign, -self.settings.epsilon, costs) for sign in (-1, +1)]

    def rule(self, thresholds: list[Floats]) -> Rule:
        if not self.settings.three_way:
            return super().rule(thresholds)
        epsilon = self.settings.epsilon  # each wall belongs to its class
        return Intervals(thresholds[0][0], (np.nextafter(-epsilon, 0), epsilon), (0, NEITHER, 1))

    def faults(self) -> Iterator[str]:
        if self.settings.three_way and self.settings.epsilon == 0:
            yield "[[three_way]] needs an [[epsilon]] above 0, or nothing is inside the tube"


FORMULATION = Universum
