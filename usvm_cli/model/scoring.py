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
# This is the work budget, in blocks times rows.
_JACKKNIFE_WORK = 5e6

# The fewest blocks of a jackknife. Its interval is then only a little wider than with the most.
_FEWEST_BLOCKS = 30

# The most blocks of a jackknife, however few the rows.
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
        """Return the metric's value, or NaN where these rows leave it undefined."""
        return metric.measure(self.truth, self.decision, self.weights)

    def scores_resampled(self, metric: Metric, block_of: Ints, counts: Floats) -> Floats:
        """Return the metric for each row of `counts`, which says how often to take each block."""
        batches = spans(len(counts), 1 + _WEIGHTS_AT_ONCE // len(block_of))
        weightings = (counts[batch].take(block_of, axis=1) * self.weights for batch in batches)
        return np.concatenate(
            [metric.measure_each(self.truth, self.decision, weights) for weights in weightings]
        )

    def blocks(self, most_blocks: int) -> Ints:
        """Deal the rows at random into up to `most_blocks` blocks, and return each row's block.

        The rows of a group stay together.
        """
        groups = np.arange(len(self.truth)) if self.groups is None else self.groups
        distinct_groups, group_of = np.unique(groups, return_inverse=True)
        return (np.random.default_rng(0).permutation(len(distinct_groups)) % most_blocks)[group_of]

    def jackknife(self, metric: Metric, block_of: Ints | None = None) -> Floats:
        """Return the metric without each block of rows in turn.

        The default blocks are the same for any predictions of the same rows.
        """
        if block_of is None:
            count = np.clip(_JACKKNIFE_WORK / len(self.truth), _FEWEST_BLOCKS, _MOST_BLOCKS)
            block_of = self.blocks(int(count))
        return self.scores_resampled(metric, block_of, 1 - np.eye(block_of.max() + 1))
