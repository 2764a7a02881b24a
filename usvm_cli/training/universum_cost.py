"""Choosing the automatic universum cost, by a rule or on held-out rows."""

from dataclasses import dataclass

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset
from usvm_cli.formulations import Rows, formulation_for
from usvm_cli.model import logistic_losses
from usvm_cli.settings import Settings
from usvm_cli.training.folds import class_sizes, independent_sizes, stratified_folds
from usvm_cli.training.path import Trial
from usvm_cli.training.validation import pooled_readings
from usvm_cli.training.workspace import Workspace

# The cost multipliers (see `Trial`) that held-out rows choose among. The first is the plain SVM.
_COST_MULTIPLIERS = (0.0, 0.3, 1.0, 3.0, 10.0)

# Where folds cannot choose, the least multiplier above 0 does the least harm.
_CAUTIOUS_MULTIPLIER = 0.3

# The number of folds that choose.
_FOLDS = 5

# From this many labelled rows, one held-out fifth is enough to choose by.
_ONE_FOLD_FROM = 4000

# The factors on the margins among which the one of least logistic loss is sought.
_INVERSE_TEMPERATURES = np.geomspace(1 / 16, 64, 41)


@dataclass(frozen=True, slots=True)
class Choice:
    """What held-out rows said of the universum. The field names are JSON keys, so they stay."""

    # The chosen cost multiplier, which is 0 if the universum did not help.
    share: float

    # The held-out error rate without the universum.
    error_without: float

    # The held-out error rate at the best multiplier above 0, even if that was not chosen.
    error_with: float


def candidates(data: Dataset, settings: Settings) -> list[Trial]:
    """Return a trial for each universum cost to choose among, or just one if a rule settles it."""
    formulation = formulation_for(data, settings)
    if not formulation.uses_universum_cost:
        return [Trial(settings.but(universum_cost=0.0))]
    if settings.universum_cost != "auto":
        return [Trial(settings)]
    # Universum rows that are to be recognised need their full cost, or they are never predicted.
    if formulation.is_ordinal or (settings.abstains and formulation.takes_universum):
        return [Trial(settings.but(universum_cost=settings.cost * _weight_unit(data, settings)))]
    if len(formulation.machines) > 1 or independent_sizes(data).min() < _FOLDS:
        return [Trial(settings, _CAUTIOUS_MULTIPLIER)]
    return [Trial(settings, multiplier) for multiplier in _COST_MULTIPLIERS]


def _weight_unit(data: Dataset, settings: Settings) -> float:
    """Return the factor that puts an unweighted universum on a par with weighted labelled rows.

    It is 1 unless the model abstains and the universum's rows have no weights of their own.
    """
    weights = data.row_weights
    if not settings.abstains or (weights[data.universum] != 1).any():
        return 1.0
    return float(weights[data.labelled].mean())


def folds_for(data: Dataset, settings: Settings) -> list[Ints]:
    """Return the rows that each fold holds out when a cost is chosen."""
    fold_rows = stratified_folds(data, _FOLDS, settings)
    return fold_rows[:1] if class_sizes(data).sum() >= _ONE_FOLD_FROM else fold_rows


def choose(
    data: Dataset, trials: list[Trial], fold_rows: list[Ints], workspace: Workspace
) -> Choice:
    """Choose the cost multiplier of least held-out loss among the trials from `candidates`.

    The universum is used only if it beats the plain SVM by half a standard error.
    """
    held_out = pooled_readings(data, trials, fold_rows, workspace, "choosing the universum cost")
    rows = np.concatenate(fold_rows)
    weights = Rows(data, trials[0].settings).weights[rows]
    weights /= weights.mean()
    # These arrays have a row for each trial, with the plain SVM first.
    scores = np.array([scored.reading.decision.scores for scored in held_out])
    margins = (2 * data.class_of[rows] - 1) * scores
    losses = np.array([_tempered_losses(trial_margins, weights) for trial_margins in margins])
    excess = losses - losses[0]
    excess_bounds = excess.mean(axis=1) + excess.std(axis=1) / np.sqrt(len(rows)) / 2
    best = 1 + int(excess_bounds[1:].argmin())
    multiplier = _COST_MULTIPLIERS[best] if excess_bounds[best] < 0 else 0.0
    error_rates = ((margins <= 0) * weights).mean(axis=1)
    return Choice(multiplier, float(error_rates[0]), float(error_rates[best]))


def _tempered_losses(margins: Floats, weights: Floats) -> Floats:
    """Return each row's weighted logistic loss, at the inverse temperature of least total.

    Counts of errors are too noisy to choose by, and the margins' scale should not matter.
    """
    losses = (weights * logistic_losses(factor * margins) for factor in _INVERSE_TEMPERATURES)
    return min(losses, key=np.sum)
