"""K-SVCR: the Universum SVM, with every other class as a pair's universum."""

from collections.abc import Iterator

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.formulations.formulation import CLASSIFIER_SETTINGS, UNIVERSUM_SOURCES, ClassIndices
from usvm_cli.formulations.rows import Rows
from usvm_cli.formulations.rules import Rule, Votes
from usvm_cli.formulations.usvm import Universum
from usvm_cli.settings import Settings

# An automatic sample of the other classes has as many rows as a pair, but at least this many.
_MIN_SAMPLE_ROWS = 1000


class KSVCR(Universum):
    """Each pair's machine keeps the rows of the other classes in a tube of half-width delta.

    Delta is the `epsilon` setting under another name.
    """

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
        return self.classes != 2  # this includes 0, when the data are not yet read

    def resolved(self, labelled: int) -> Settings:
        """Return the settings with the size of the sample that a pair takes of the other classes.

        At the automatic cost each of their rows is a light support vector, so a sample will do.
        """
        settings = super().resolved(labelled)
        pair_rows = 2 * labelled // self.classes
        if not self.samples_universum:
            return settings
        size = None if self.settings.make_universum else self.settings.universum_size
        if not size and settings.universum_cost == "auto":
            sample_rows = max(pair_rows, _MIN_SAMPLE_ROWS)
            if labelled - pair_rows > 2 * sample_rows:
                size = sample_rows
        return settings.but(universum_size=size)

    def neutral_rows(self, rows: Rows, classes: ClassIndices) -> Ints:
        """Return the universum and the other classes' rows, or an evenly spaced sample of them."""
        neutral = np.concatenate([super().neutral_rows(rows, classes), *rows.without(classes)])
        size = self.settings.universum_size
        if self.samples_universum and size and size < len(neutral):
            return neutral[np.arange(size) * len(neutral) // size]
        return neutral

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
