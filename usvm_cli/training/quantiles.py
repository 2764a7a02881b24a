"""Thresholds that a given fraction of new rows will fall below."""

import numpy as np

from usvm_cli.arrays import Floats


def quantile_for_new_rows(values: Floats, weights: Floats, fraction: float) -> float:
    """Return the value below which `fraction` of new rows are expected to fall.

    A new row falls below the k-th least of n values with a chance of k / (n + 1). Here the ranks
    are weighted, and the new row is given the mean weight.
    """
    order = np.argsort(values, kind="stable")
    mean_weight = weights.mean()
    ranks = np.cumsum(weights[order]) + (mean_weight - weights[order]) / 2
    return float(np.interp(fraction, ranks / (weights.sum() + mean_weight), values[order]))
