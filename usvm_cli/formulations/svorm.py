"""SVORM: ranks along one direction, with a threshold between each two adjacent ones."""

from collections.abc import Iterator

from usvm_cli import targets
from usvm_cli.arrays import Floats
from usvm_cli.formulations.formulation import (
    CLASSIFIER_SETTINGS,
    UNIVERSUM_SOURCES,
    ClassIndices,
    Formulation,
    Scheme,
)
from usvm_cli.formulations.rows import Rows
from usvm_cli.formulations.rules import NEITHER, Intervals, Rule
from usvm_cli.problem import Terms


class Ordinal(Formulation):
    """Support vector ordinal regression. With two classes, a universum is the middle rank."""

    title = "SVORM"
    takes = (*CLASSIFIER_SETTINGS, *UNIVERSUM_SOURCES, "universum_cost", "thresholds")

    @property
    def machines(self) -> list[ClassIndices]:
        return [tuple(range(self.classes))]

    @property
    def scheme(self) -> Scheme:
        return "ranks" if self.classes > 2 else "sign"

    def specialised(self, target: targets.Target) -> targets.Target:
        assert isinstance(target, targets.Classes)
        return target.as_ranks() if self.is_ordinal else target

    @property
    def takes_universum(self) -> bool:
        return not self.is_ordinal

    @property
    def uses_universum_cost(self) -> bool:
        """Whether the universum cost has an effect. It is also the cost of the inner ranks."""
        if self.is_ordinal:
            return not self.settings.hard_margin
        return super().uses_universum_cost

    def terms(self, rows: Rows, classes: ClassIndices, universum_cost: float) -> list[Terms]:
        """Return terms that put each threshold between its two adjacent ranks, or all ranks."""
        ranks = [rows.of_class[class_index] for class_index in classes]
        costs = [rows.labelled_costs(members) for members in ranks]
        if not self.settings.hard_margin:
            costs[1:-1] = [universum_cost * rows.weights[members] for members in ranks[1:-1]]
        neutral = self.neutral_rows(rows, classes)
        if len(neutral) and universum_cost > 0:
            ranks.insert(1, neutral)  # between the two classes
            costs.insert(1, universum_cost * rows.weights[neutral])

        terms = []
        for threshold in range(len(ranks) - 1):
            if self.settings.thresholds == "all":
                constrained_ranks = range(len(ranks))
            else:
                constrained_ranks = range(threshold, threshold + 2)
            for rank in constrained_ranks:
                sign = -1 if rank <= threshold else +1
                terms.append(Terms(ranks[rank], sign, 1, costs[rank], threshold))
        return terms

    def threshold_count(self, universum_cost: float) -> int:
        has_middle_rank = self.classes == 2 and self.has_universum and universum_cost > 0
        return 2 if has_middle_rank else self.classes - 1

    def term_count(self, labelled: int, universum: int) -> float:
        threshold_count = self.classes if universum else self.classes - 1
        if self.settings.thresholds == "all":
            return labelled * threshold_count + 2 * universum
        # A row has a term for the threshold on each side of its rank. The outer ranks have one.
        return labelled * (2 - 2 / self.classes) + 2 * universum

    def rule(self, thresholds: Floats) -> Rule:
        (theta,) = thresholds
        if self.is_ordinal:
            return Intervals(0.0, tuple(theta), tuple(range(self.classes)))
        if self.settings.three_way:
            return Intervals(theta.mean(), tuple(theta[[0, -1]] - theta.mean()), (0, NEITHER, 1))
        return Intervals(theta.mean())

    def faults(self) -> Iterator[str]:
        if self.is_ordinal and self.uses_universum_cost and self.settings.universum_cost == 0:
            yield "SVORM needs a [[universum_cost]] above 0, for the inner ranks"

    def idle(self) -> Iterator[tuple[str, str]]:
        yield "epsilon", "SVORM learns the width of its tube"
        if self.classes == 2 and not self.has_universum:
            yield "thresholds", "two ranks have one threshold"
        if self.is_ordinal and self.settings.hard_margin:
            yield "universum_cost", "[[hard_margin]] makes every rank's cost infinite"
        yield from super().idle()


FORMULATION = Ordinal
