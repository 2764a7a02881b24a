"""Balanced costs, for a fit that would otherwise ignore the rare classes.

Where one class is rare and hard to tell apart, the hinge loss is least at w = 0. Such a model
predicts one class for every row, and its scores are rounding noise. Balanced costs give a w that
ranks the rows, and calibration then moves the decision threshold to suit the class frequencies.
"""

import numpy as np

from usvm_cli.data import Dataset, sample_of
from usvm_cli.formulations import formulation_for
from usvm_cli.kernels import kernel_of
from usvm_cli.model import Machines, Metric, Predictions, jackknife_error
from usvm_cli.settings import Requested, Settings
from usvm_cli.training import calibration, universum_cost
from usvm_cli.training.folds import class_sizes, independent_sizes
from usvm_cli.training.validation import Scored, pooled_readings
from usvm_cli.training.workspace import Workspace

# Data are lopsided when one class has this fraction of the rows.
_LOPSIDED = 0.8

# Below this ratio of the commonest class to the others' mean, balancing would change little.
_UNEVEN = 1.25

# With fewer rows outside the commonest class, folds cannot choose anything.
_MIN_RARE_ROWS = 10

# A fit has given up on the rarer classes when it gets no more than this fraction of their rows
# right.
_GIVEN_UP = 0.15

# This fraction applies instead where the ranking matters, which suffers well before the labels do.
_GIVEN_UP_FOR_RANKING = 0.5

# This many rows of the rarer classes are enough to tell whether a fit has given up.
_RARE_SAMPLE_ROWS = 200

# Balancing multiplies a rare row's cost, which can overfit. So lower costs are tried as well, as
# these multiples of the automatic one.
_LINEAR_COST_FACTORS = (0.001, 0.01, 0.1, 1.0)

# With a nonlinear kernel, the lowest of those costs are slow and gain nothing.
_KERNEL_COST_FACTORS = (0.1, 1.0)

# The plain fit is kept unless another beats it by this many standard errors.
_STANDARD_ERRORS = 0.5

# The jackknife that estimates the standard error splits the held-out rows into this many blocks.
_JACKKNIFE_BLOCKS = 30


def _class_totals(data: Dataset) -> np.ndarray:
    """Return the total weight of each class's rows."""
    return np.bincount(data.class_of, data.row_weights)[: len(data.classes)]


def is_lopsided(data: Dataset) -> bool:
    """Return whether always predicting the commonest class would be right most of the time."""
    totals = _class_totals(data)
    return bool(len(totals) > 1 and totals.max() >= _LOPSIDED * totals.sum())


def is_uneven(data: Dataset) -> bool:
    """Return whether balanced costs would make a real difference."""
    totals = np.sort(_class_totals(data))
    return bool(len(totals) > 1 and totals[-1] >= _UNEVEN * totals[:-1].mean())


def can_balance(data: Dataset, settings: Settings) -> bool:
    """Return whether the model can use balanced costs and still predict at the true frequencies."""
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
    """Return whether to try balanced costs, given the `machines` of the plain fit.

    What the user `requested` is never overruled.
    """
    if not requested.leaves_open("class_weight") or not can_balance(data, settings):
        return False
    if not requested.leaves_open("cost") and not settings.needs_ranking:
        return False
    totals = _class_totals(data)
    commonest = totals.argmax()
    if np.delete(class_sizes(data), commonest).sum() < _MIN_RARE_ROWS:
        return False
    if np.count_nonzero(independent_sizes(data) > 1) < 2:
        return False  # No folds could be made.
    if len(machines) > 1 and totals[commonest] < totals.sum() / 2:
        return False  # No pair is lopsided enough to repay a search over many machines.
    if settings.needs_ranking and len(totals) == 2 and is_lopsided(data):
        return True
    rare_rows = np.flatnonzero(data.labelled & (data.class_of != commonest))
    rare_rows = sample_of(data.points, rare_rows, _RARE_SAMPLE_ROWS)
    predicted = workspace.read(settings, machines, rare_rows).decision.classes
    limit = _GIVEN_UP_FOR_RANKING if settings.needs_ranking else _GIVEN_UP
    return bool(np.mean(predicted == data.class_of[rare_rows]) <= limit)


def candidates(requested: Requested, settings: Settings) -> list[Settings]:
    """Return the plain fit's settings, followed by the balanced ones in order of rising cost."""
    factors: tuple[float, ...] = (1.0,)
    if requested.leaves_open("cost"):
        factors = _LINEAR_COST_FACTORS if kernel_of(settings).is_linear else _KERNEL_COST_FACTORS
    balanced = settings.but(class_weight="ranking")
    return [settings, *(balanced.but(cost=settings.cost * factor) for factor in factors)]


def choose(data: Dataset, choices: list[Settings], workspace: Workspace) -> Settings:
    """Return the one of `candidates` whose scores say the most about held-out rows."""
    plain_settings, *balanced_settings = choices
    fold_rows = calibration.held_out_rows(data, plain_settings)
    sizes = class_sizes(data)
    if sizes.sum() - sizes.max() >= calibration.ONE_FOLD_FROM:
        fold_rows = fold_rows[:1]
    # The plain fit comes last, since each fit starts from the one before and it may be stiff.
    in_order = [*balanced_settings, plain_settings.but(probability=True)]
    trials = [universum_cost.candidates(data, settings)[0] for settings in in_order]
    held_out = pooled_readings(data, trials, fold_rows, workspace, "balancing the classes")
    *balanced, plain = (_with_probabilities(data, plain_settings, scored) for scored in held_out)

    metric = _metric_to_choose_by(data, plain_settings)
    losses = [metric.loss(predictions.score(metric)) for predictions in balanced]
    best = int(np.argmin(losses))
    block_of = plain.blocks(_JACKKNIFE_BLOCKS)
    differences = plain.jackknife(metric, block_of) - balanced[best].jackknife(metric, block_of)
    gain = metric.loss(plain.score(metric)) - losses[best]
    standard_error = np.nan_to_num(jackknife_error(differences))
    return balanced_settings[best] if gain > _STANDARD_ERRORS * standard_error else plain_settings


def _metric_to_choose_by(data: Dataset, settings: Settings) -> Metric:
    """Return the log loss, or the AUC if the operating point needs a high recall.

    A high recall needs the whole ranking to be right, whereas the log loss minds mostly its top.
    """
    goal = (settings.operating_point or "").partition("=")[0]
    name = "auc" if goal in ("recall", "balanced_accuracy") else "log_loss"
    return Metric(name, len(data.classes))


def _with_probabilities(data: Dataset, settings: Settings, scored: Scored) -> Predictions:
    """Return the predictions for held-out rows, with probabilities fitted on those same rows."""
    assert scored.reading.margins is not None
    form = calibration.probabilities_of(data, settings, scored)
    log_probabilities = form.log_probabilities(scored.reading.margins)
    decision = scored.reading.decision._replace(log_probabilities=log_probabilities)
    return scored.predictions(data, decision)
