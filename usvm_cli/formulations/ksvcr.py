"""K-SVCR: the Universum SVM, with every other class as a pair's universum."""

from collections.abc import Iterator

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.formulations.formulation import Classes
from usvm_cli.formulations.rows import Rows
from usvm_cli.formulations.rules import Rule, Votes
from usvm_cli.formulations.usvm import Universum


class KSVCR(Universum):
    title, width_name = "K-SVCR", "delta"
    takes = (*Universum.takes, "vote")
    machines_share_rows = True

    @property
    def takes_universum(self) -> bool:
        return self.classes <= 2

    @property
    def uses_universum_cost(self) -> bool:
        return self.classes > 2 or super().uses_universum_cost

    def neutral_rows(self, rows: Rows, classes: Classes) -> Ints:
        others = (members for k, members in enumerate(rows.of_class) if k not in classes)
        return np.concatenate([super().neutral_rows(rows, classes), *others])

    def term_count(self, labelled: int, universum: int) -> float:
        return super().term_count(labelled, universum) + 2 * labelled * (1 - 2 / self.classes)

    def rule(self, thresholds: list[Floats]) -> Rule:
        if self.classes > 2 and self.settings.vote == "tube":
            return Votes(self.machines, np.concatenate(thresholds), self.settings.epsilon)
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
