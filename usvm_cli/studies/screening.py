"""Which candidates of a search the first fold already rules out."""

import numpy as np

from usvm_cli.model import Metric, Predictions, jackknife_error
from usvm_cli.studies.cross_validation import CrossValidation

# The fewest rows of a fold that screens. With fewer, it rules out little and the search is quick.
_LEAST_ROWS = 150

# A metric that depends on a rare class is mostly chance until the fold has so many rows of it.
_LEAST_RARE_ROWS = 30

# The standard error of a difference is a jackknife's over so many blocks of the fold's rows.
_BLOCKS = 12

# A candidate is hopeless when it is this many standard errors behind the best.
_STANDARD_ERRORS = 2.5


def can_screen(split: CrossValidation, metric: Metric) -> bool:
    """Return whether the first fold holds enough independent rows to rule anything out."""
    data, rows = split.data, split.folds[0]
    if len(rows) < _LEAST_ROWS:
        return False
    if data.groups is not None and len(np.unique(data.groups[rows])) < _BLOCKS:
        return False
    if metric.class_count and metric.name != "accuracy":
        return len(rows) - int(np.bincount(data.class_of[rows]).max()) >= _LEAST_RARE_ROWS
    return True


def are_hopeless(metric: Metric, candidates: list[Predictions]) -> list[bool]:
    """Return, for each, whether it is worse than the best by far more than chance explains."""
    losses = np.array([metric.loss(each.score(metric)) for each in candidates])
    if not candidates or np.isnan(losses).any():
        return [False] * len(candidates)
    block_of = candidates[0].blocks(_BLOCKS)
    replicates = np.array([each.jackknife(metric, block_of) for each in candidates])
    errors = np.array([jackknife_error(row) for row in replicates - replicates[losses.argmin()]])
    return (losses - losses.min() > _STANDARD_ERRORS * errors).tolist()
