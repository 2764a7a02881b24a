"""The Universum SVM: the plain SVM, and a tube around the boundary for the universum.

There are two exceptions. With one machine for each class against the rest, the universum joins
every rest. Where rows are to be rejected, it does more good as one further class.
"""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.formulations.formulation import UNIVERSUM_SOURCES, ClassIndices
from usvm_cli.formulations.rows import Rows
from usvm_cli.formulations.rules import NEITHER, Guarded, Intervals, Rule, Votes
from usvm_cli.formulations.svm import Plain
from usvm_cli.problem import Terms


class Universum(Plain):
    """The plain SVM with terms for the universum, whose rows belong to none of the classes."""

    title = "U-SVM"
    takes: ClassVar[tuple[str, ...]] = (
        *Plain.takes,
        *UNIVERSUM_SOURCES,
        "universum_cost",
        "epsilon",
    )

    @property
    def has_tube(self) -> bool:
        return self.scheme != "rest" and self.settings.reject is None

    @property
    def universum_role(self) -> str:
        if self.has_tube:
            return f"epsilon {self.settings.epsilon:g}"
        return "among the rest" if self.scheme == "rest" else "as one further class"

    @property
    def _is_a_class(self) -> bool:
        """Whether the universum is a further class, with a guard machine against each real one."""
        has_effect = bool(self.has_universum) and self.settings.universum_cost != 0
        return has_effect and not self.has_tube and self.scheme != "rest"

    @property
    def machines(self) -> list[ClassIndices]:
        if not self._is_a_class:
            return super().machines
        guards = [(class_index, self.classes) for class_index in range(self.classes)]
        return super().machines + guards

    def terms(self, rows: Rows, classes: ClassIndices, universum_cost: float) -> list[Terms]:
        is_guard = self.classes in classes  # the index past the last class is the universum's
        if universum_cost == 0 and not is_guard:
            return Plain.terms(self, rows, classes, 0.0)
        neutral = self.neutral_rows(rows, classes)
        costs = universum_cost * rows.weights[neutral]
        if is_guard:
            return [rows.side(classes[0], -1), Terms(neutral, +1, 1, costs)]
        terms = super().terms(rows, classes, universum_cost)
        if not self.has_tube:
            return [Terms(neutral, -1, 1, costs), *terms]
        # Each universum row has a term for each wall of the tube.
        return terms + [Terms(neutral, sign, -self.settings.epsilon, costs) for sign in (-1, +1)]

    def neutral_rows(self, rows: Rows, classes: ClassIndices) -> Ints:
        if self._is_a_class and self.classes not in classes:
            return rows.universum[:0]  # only the guard machines see the universum
        return super().neutral_rows(rows, classes)

    def rule(self, thresholds: Floats) -> Rule:
        if self._is_a_class:
            voting = super().rule(thresholds[: -self.classes])
            assert isinstance(voting, Intervals | Votes)
            return Guarded(voting, thresholds[-self.classes :, 0])
        if not self.settings.three_way:
            return super().rule(thresholds)
        # A row exactly on a wall gets that side's class, so the lower wall moves in by one ulp.
        epsilon = self.settings.epsilon
        return Intervals(thresholds[0][0], (np.nextafter(-epsilon, 0), epsilon), (0, NEITHER, 1))

    def faults(self) -> Iterator[str]:
        if self.settings.three_way and self.settings.epsilon == 0:
            yield "[[three_way]] needs an [[epsilon]] above 0, or nothing is inside the tube"

    def idle(self) -> Iterator[tuple[str, str]]:
        yield from super().idle()
        if not self.has_tube and self.classes:
            yield "epsilon", f"the universum has no tube, and counts {self.universum_role}"


FORMULATION = Universum
