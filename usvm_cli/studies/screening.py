"""Which candidates of a search the first fold already rules out."""

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.formulations import Decision
from usvm_cli.model import Metric, jackknife_error

LEAST_ROWS = 150  # of a fold; with fewer it rules out little, and the search is quick anyway
_BLOCKS, _STANDARD_ERRORS = 12, 2.5


def are_hopeless(
    metric: Metric, truth: Floats, weights: Floats, decisions: list[Decision]
) -> list[bool]:
    """Those that are worse than the best of them, by far more than the rows' chance explains."""
    losses = np.array([metric.loss(metric.measure(truth, one, weights)) for one in decisions])
    if np.isnan(losses).any():
        return [False] * len(decisions)
    left_out = np.array([metric.leaving_out(truth, one, weights, _BLOCKS) for one in decisions])
    errors = np.array(list(map(jackknife_error, left_out - left_out[losses.argmin()])))
    return (losses - losses.min() > _STANDARD_ERRORS * errors).tolist()
