"""Predictions beside the truth, and a metric's value on them as the rows are resampled."""

from typing import NamedTuple, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints, spans
from usvm_cli.data import Dataset
from usvm_cli.formulations import Decision
from usvm_cli.model.metrics import Metric
from usvm_cli.targets import Target

# Take so many weights at a time, so that the metric's temporary arrays stay in the CPU's cache.
_WEIGHTS_AT_ONCE = 2**17

# Each block of a jackknife costs a pass over the rows, so there are fewer blocks as the rows grow.
# With the fewest, an interval is only a little wider than with the most.
_JACKKNIFE_WORK = 5e6
_FEWEST_BLOCKS = 30
_MOST_BLOCKS = 500


class Predictions(NamedTuple):
    """What a model predicted for some rows, with their true classes or targets."""

    truth: Floats
    decision: Decision
    weights: Floats  # 0 for a row that is not scored
    groups: Ints | None = None  # rows of one group are not independent, and are resampled together

    @classmethod
    def of_rows(cls, rows: Dataset, target: Target, decision: Decision) -> Self:
        """Set a decision on some new rows beside the labels that came with them."""
        truth = np.nan_to_num(target.truth(rows.labels, rows.roles))
        return cls(truth, decision, target.are_scored(rows.roles) * rows.row_weights)

    def score(self, metric: Metric) -> float:
        return metric.measure(self.truth, self.decision, self.weights)

    def scores_under(self, metric: Metric, block_of: Ints, counts: Floats) -> Floats:
        """Return the metric for each line of `counts`, which says how often to take each block."""
        lines = spans(len(counts), 1 + _WEIGHTS_AT_ONCE // len(block_of))
        weightings = (counts[some].take(block_of, axis=1) * self.weights for some in lines)
        return np.concatenate(
            [metric.measure_each(self.truth, self.decision, weights) for weights in weightings]
        )

    def blocks(self, most: int) -> Ints:
        """Deal the rows at random into up to `most` blocks, with each group in one of them."""
        groups = np.arange(len(self.truth)) if self.groups is None else self.groups
        names, group_of = np.unique(groups, return_inverse=True)
        return (np.random.default_rng(0).permutation(len(names)) % most)[group_of]

    def jackknife(self, metric: Metric, block_of: Ints | None = None) -> Floats:
        """Return the metric without each block of rows in turn.

        The default blocks are the same for any predictions of the same rows.
        """
        if block_of is None:
            count = np.clip(_JACKKNIFE_WORK / len(self.truth), _FEWEST_BLOCKS, _MOST_BLOCKS)
            block_of = self.blocks(int(count))
        return self.scores_under(metric, block_of, 1 - np.eye(block_of.max() + 1))
