"""The automatic universum cost."""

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

SHARES = (0.0, 0.3, 1.0, 3.0, 10.0)
_CAUTIOUS_SHARE = 0.3  # where folds cannot choose, the least of them does the least harm
_FOLDS = 5
_ONE_FOLD_FROM = 4000  # labelled rows; a fifth of them is enough to choose by
_TEMPERATURES = np.geomspace(1 / 16, 64, 41)


@dataclass(frozen=True, slots=True)
class Choice:
    share: float
    error_without: float  # of the held-out rows
    error_with: float  # at the best share above 0, even if that lost to none


def candidates(data: Dataset, settings: Settings) -> list[Trial]:
    """The universum costs to choose among: one trial if a rule settles it."""
    formulation = formulation_for(data, settings)
    if not formulation.uses_universum_cost:
        return [Trial(settings.but(universum_cost=0.0))]
    if settings.universum_cost != "auto":
        return [Trial(settings)]
    # Rows that are to be recognised need their full cost, or they are never answered.
    if formulation.is_ordinal or (settings.abstains and formulation.takes_universum):
        return [Trial(settings.but(universum_cost=settings.cost * _unit(data, settings)))]
    if len(formulation.machines) > 1 or independent_sizes(data).min() < _FOLDS:
        return [Trial(settings, _CAUTIOUS_SHARE)]
    return [Trial(settings, share) for share in SHARES]


def _unit(data: Dataset, settings: Settings) -> float:
    """A labelled row's mean weight, where the universum's rows have no weights of their own."""
    weights = data.row_weights
    if not settings.abstains or (weights[data.universum] != 1).any():
        return 1.0
    return float(weights[data.labelled].mean())


def folds_for(data: Dataset, settings: Settings) -> list[Ints]:
    folds = stratified_folds(data, _FOLDS, settings)
    return folds[:1] if class_sizes(data).sum() >= _ONE_FOLD_FROM else folds


def choose(data: Dataset, trials: list[Trial], folds: list[Ints], workspace: Workspace) -> Choice:
    """The share of least held-out loss, with half a standard error in the plain SVM's favour."""
    held_out = pooled_readings(data, trials, folds, workspace, "choosing the universum cost")
    rows = np.concatenate(folds)
    weights = Rows(data, trials[0].settings).weights[rows]
    weights /= weights.mean()
    scores = np.array([scored.reading.decision.scores for scored in held_out])
    margins = (2 * data.class_of[rows] - 1) * scores
    losses = np.array([_tempered_losses(row, weights) for row in margins])
    excess = losses - losses[0]
    doubt = excess.mean(axis=1) + excess.std(axis=1) / np.sqrt(len(rows)) / 2
    rival = 1 + int(doubt[1:].argmin())
    errors = ((margins <= 0) * weights).mean(axis=1)
    return Choice(
        SHARES[rival] if doubt[rival] < 0 else 0.0, float(errors[0]), float(errors[rival])
    )


def _tempered_losses(margins: Floats, weights: Floats) -> Floats:
    """Counts of errors are too noisy to choose by, and the margins' scale should not matter."""
    return min((weights * logistic_losses(scale * margins) for scale in _TEMPERATURES), key=np.sum)
