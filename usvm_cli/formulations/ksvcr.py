"""K-SVCR: the Universum SVM, with every other class as a pair's universum."""

from collections.abc import Iterator

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.formulations.formulation import UNIVERSUM_SOURCES, Classes
from usvm_cli.formulations.rows import Rows
from usvm_cli.formulations.rules import Rule, Votes
from usvm_cli.formulations.usvm import Universum


class KSVCR(Universum):
    title = "K-SVCR"
    takes = (*UNIVERSUM_SOURCES, "universum_cost", "epsilon", "vote")
    machines_share_rows = True
    has_tube = True

    @property
    def universum_role(self) -> str:
        return f"delta {self.settings.epsilon:g}"

    @property
    def takes_universum(self) -> bool:
        return self.classes <= 2

    @property
    def uses_universum_cost(self) -> bool:
        return self.classes > 2 or super().uses_universum_cost

    def neutral_rows(self, rows: Rows, classes: Classes) -> Ints:
        return np.concatenate([super().neutral_rows(rows, classes), *rows.without(classes)])

    def term_count(self, labelled: int, universum: int) -> float:
        return super().term_count(labelled, universum) + 2 * labelled * (1 - 2 / self.classes)

    def rule(self, thresholds: list[Floats]) -> Rule:
        if self.classes > 2 and self.settings.vote == "tube":
            return Votes(self.classes, np.concatenate(thresholds), self.settings.epsilon)
        return super().rule(thresholds)

    def faults(self) -> Iterator[str]:
        if self.settings.epsilon >= 1:
            yield "K-SVCR needs [[delta]] below 1; [[model=usvm]] allows any width"
        yield from super().faults()

    def idle(self) -> Iterator[tuple[str, str]]:
        if self.classes == 2:
            yield "vote", "two classes need no vote; see [[three_way]]"
        yield from super().idle()


FORMULATION = KSVCR
