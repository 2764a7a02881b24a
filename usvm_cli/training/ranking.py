"""Balanced costs, for a fit that would otherwise ignore the rare classes.

Where one class is rare and hard to tell apart, the hinge loss is least at w = 0. Such a model
predicts one class for every row, and its scores are rounding noise. Balanced costs give a w that
ranks the rows, and calibration then puts the boundary back where the class frequencies want it.
"""

import numpy as np

from usvm_cli.data import Dataset, sample_of
from usvm_cli.formulations import formulation_for
from usvm_cli.kernels import kernel_of
from usvm_cli.model import Machines, Metric, Predictions, jackknife_error
from usvm_cli.settings import Requested, Settings
from usvm_cli.training import calibration, selection
from usvm_cli.training.folds import class_sizes, independent_sizes
from usvm_cli.training.validation import Scored, pooled_readings
from usvm_cli.training.workspace import Workspace

# Data are lopsided when one class has this fraction of the rows.
_LOPSIDED = 0.8

# Below this ratio of the commonest class to the others' mean, balancing would change little.
_UNEVEN = 1.25

# With fewer rows outside the commonest class, folds cannot choose anything.
_FEWEST_RARE_ROWS = 10

# A fit has given up on the rarer classes when it gets no more than this fraction of their rows
# right. Its ranking suffers well before its labels do.
_GIVEN_UP = 0.15
_GIVEN_UP_FOR_RANKING = 0.5

# So many of those rows are enough to tell.
_SAMPLE = 200

# Balancing multiplies a rare row's cost, which can overfit. So lower costs are tried as well, as
# multiples of the automatic one. With a kernel, still lower ones are slow and gain nothing.
_LINEAR_FACTORS = (0.001, 0.01, 0.1, 1.0)
_KERNEL_FACTORS = (0.1, 1.0)

# From so many rows outside the commonest class, one held-out fifth is enough to choose by.
_ONE_FOLD_FROM = 2000

# The plain fit is kept unless another beats it by this many standard errors.
_STANDARD_ERRORS = 0.5
_BLOCKS = 30


def _class_totals(data: Dataset) -> np.ndarray:
    return np.bincount(data.class_of, data.row_weights)[: len(data.classes)]


def is_lopsided(data: Dataset) -> bool:
    """Whether always predicting the commonest class would be right most of the time."""
    totals = _class_totals(data)
    return bool(len(totals) > 1 and totals.max() >= _LOPSIDED * totals.sum())


def is_uneven(data: Dataset) -> bool:
    """Whether balanced costs would make a real difference."""
    totals = np.sort(_class_totals(data))
    return bool(len(totals) > 1 and totals[-1] >= _UNEVEN * totals[:-1].mean())


def can_balance(data: Dataset, settings: Settings) -> bool:
    """Whether such a model can take balanced costs and still predict at the true frequencies."""
    formulation = formulation_for(data, settings)
    if not formulation.classifies or settings.hard_margin or settings.three_way:
        return False
    return formulation.scheme != "rest" and is_uneven(data)


def is_worth_trying(
    data: Dataset,
    requested: Requested,
    settings: Settings,
    workspace: Workspace,
    machines: Machines,
) -> bool:
    """Given the plain fit. What the user `requested` is never overruled."""
    if not requested.leaves_open("class_weight") or not can_balance(data, settings):
        return False
    if not requested.leaves_open("cost") and not settings.needs_ranking:
        return False
    totals, independent = _class_totals(data), independent_sizes(data)
    commonest = totals.argmax()
    if np.delete(class_sizes(data), commonest).sum() < _FEWEST_RARE_ROWS:
        return False
    if np.count_nonzero(independent > 1) < 2:  # no folds could be made
        return False
    if len(machines) > 1 and totals[commonest] < totals.sum() / 2:
        return False  # no pair is lopsided enough to repay a search over many machines
    if settings.needs_ranking and len(totals) == 2 and is_lopsided(data):
        return True
    rare = np.flatnonzero(data.labelled & (data.class_of != commonest))
    rare = sample_of(data.points, rare, _SAMPLE)
    predicted = workspace.read(settings, machines, rare).decision.classes
    limit = _GIVEN_UP_FOR_RANKING if settings.needs_ranking else _GIVEN_UP
    return bool(np.mean(predicted == data.class_of[rare]) <= limit)


def candidates(requested: Requested, settings: Settings) -> list[Settings]:
    """The plain fit's settings, and then the balanced ones, by rising cost."""
    factors: tuple[float, ...] = (1.0,)
    if requested.leaves_open("cost"):
        factors = _LINEAR_FACTORS if kernel_of(settings).is_linear else _KERNEL_FACTORS
    balanced = settings.but(class_weight="ranking")
    return [settings, *(balanced.but(cost=settings.cost * factor) for factor in factors)]


def choose(data: Dataset, choices: list[Settings], workspace: Workspace) -> Settings:
    """Return the one of `candidates` whose scores say the most about held-out rows."""
    parts, sizes = calibration.held_out_rows(data, choices[0]), class_sizes(data)
    if sizes.sum() - sizes.max() >= _ONE_FOLD_FROM:
        parts = parts[:1]
    # The plain fit comes last, since each fit starts from the one before and it may be stiff.
    in_order = [*choices[1:], choices[0].but(probability=True)]
    trials = [selection.candidates(data, settings)[0] for settings in in_order]
    held_out = pooled_readings(data, trials, parts, workspace, "balancing the classes")
    *balanced, plain = (_with_probabilities(data, choices[0], scored) for scored in held_out)

    # A high recall needs the whole ranking to be right, where the log loss minds mostly its top.
    wish = (choices[0].operating_point or "").partition("=")[0]
    name = "auc" if wish in ("recall", "balanced_accuracy") else "log_loss"
    metric = Metric(name, len(data.classes))
    losses = [metric.loss(predictions.score(metric)) for predictions in balanced]
    best, block_of = int(np.argmin(losses)), plain.blocks(_BLOCKS)
    differences = plain.jackknife(metric, block_of) - balanced[best].jackknife(metric, block_of)
    gain = metric.loss(plain.score(metric)) - losses[best]
    error = np.nan_to_num(jackknife_error(differences))
    return choices[1 + best] if gain > _STANDARD_ERRORS * error else choices[0]


def _with_probabilities(data: Dataset, settings: Settings, scored: Scored) -> Predictions:
    assert scored.reading.margins is not None
    form = calibration.probabilities_of(data, settings, scored)
    logs = form.log_probabilities(scored.reading.margins)
    decision = scored.reading.decision._replace(log_probabilities=logs)
    return scored.predictions(data, decision)
