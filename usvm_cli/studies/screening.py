"""Which candidates of a search the first fold already rules out."""

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.formulations import Decision
from usvm_cli.model import Metric

LEAST_ROWS = 150  # of a fold; with fewer it rules out little, and the search is quick anyway
_BLOCKS, _STANDARD_ERRORS = 12, 2.5


def are_hopeless(
    metric: Metric, truth: Floats, weights: Floats, decisions: list[Decision]
) -> list[bool]:
    """Those that are worse than the best of them, by far more than the rows' chance explains."""
    losses = np.array([metric.loss(metric.measure(truth, one, weights)) for one in decisions])
    if np.isnan(losses).any():
        return [False] * len(decisions)
    leader = decisions[losses.argmin()]
    errors = metric.standard_errors(truth, weights, decisions, leader, _BLOCKS)
    return (losses - losses.min() > _STANDARD_ERRORS * errors).tolist()
