"""K-SVCR: the Universum SVM, with every other class as a pair's universum."""

from collections.abc import Iterator

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.formulations.formulation import CLASSIFIER_SETTINGS, UNIVERSUM_SOURCES, ClassIndices
from usvm_cli.formulations.rows import Rows
from usvm_cli.formulations.rules import Rule, Votes
from usvm_cli.formulations.usvm import Universum
from usvm_cli.settings import Settings

_SAMPLE = 1000  # rows of the other classes, or as many as a pair has


class KSVCR(Universum):
    title = "K-SVCR"
    takes = (*CLASSIFIER_SETTINGS, *UNIVERSUM_SOURCES, "universum_cost", "epsilon", "vote")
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

    @property
    def samples_universum(self) -> bool:
        return self.classes != 2  # until the data are read, it may

    def resolved(self, labelled: int) -> Settings:
        """At the automatic cost every other row is a light support vector, and a sample will do."""
        settings, pair = super().resolved(labelled), 2 * labelled // self.classes
        if not self.samples_universum:
            return settings
        size = None if self.settings.make_universum else self.settings.universum_size
        if (
            not size
            and settings.universum_cost == "auto"
            and labelled - pair > 2 * max(pair, _SAMPLE)
        ):
            size = max(pair, _SAMPLE)
        return settings.but(universum_size=size)

    def neutral_rows(self, rows: Rows, classes: ClassIndices) -> Ints:
        neutral = np.concatenate([super().neutral_rows(rows, classes), *rows.without(classes)])
        size = self.samples_universum and self.settings.universum_size
        return (
            neutral[np.arange(size) * len(neutral) // size]
            if size and size < len(neutral)
            else neutral
        )

    def term_count(self, labelled: int, universum: int) -> float:
        others = min(labelled * (1 - 2 / self.classes), self.settings.universum_size or np.inf)
        return super().term_count(labelled, universum) + 2 * others

    def rule(self, thresholds: Floats) -> Rule:
        if self.classes > 2 and self.settings.vote == "tube":
            return Votes(self.classes, thresholds[:, 0], self.settings.epsilon)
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
