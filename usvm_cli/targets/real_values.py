"""The target of a regression. Each row's label is the value to predict."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.errors import InputError
from usvm_cli.settings import Settings
from usvm_cli.targets.roles import Roles, roles_of_labels
from usvm_cli.targets.target import Target

if TYPE_CHECKING:
    from usvm_cli.data import Dataset


# A logarithm above this is taken back as this, so that the prediction stays finite.
LARGEST_LOGARITHM = 300.0

# A model of a logarithm predicts no more than this multiple of the greatest training target.
_MOST_GROWTH = 2.0


def transformed(targets: Floats, transform: str) -> Floats:
    """Return the targets as `target_transform` has them fitted, and refuse any that it cannot."""
    if transform == "none":
        return targets
    floor = 0 if transform == "log" else -1
    if (targets <= floor).any():
        raise InputError(
            f"[[target_transform={transform}]] needs targets above {floor}, and one is "
            f"{np.nanmin(targets):g}."
        )
    return np.log(targets) if transform == "log" else np.log1p(targets)


def untransformed(scores: Floats, transform: str) -> Floats:
    """Undo `transformed`."""
    if transform == "none":
        return scores
    scores = np.minimum(scores, LARGEST_LOGARITHM)
    return np.exp(scores) if transform == "log" else np.expm1(scores)


def prediction_limits(data: Dataset, settings: Settings) -> tuple[float, float] | None:
    """Return the least and the greatest prediction of a model of a logarithm, or else None.

    The exponential would turn one mistyped feature into an absurd amount, and `log1p` would give
    amounts below 0 where there were none.
    """
    if settings.target_transform == "none":
        return None
    targets = data.labels[data.labelled & data.in_fit]
    return min(float(targets.min()), 0.0), max(_MOST_GROWTH * float(targets.max()), 0.0)


@dataclass(frozen=True, eq=False, kw_only=True)
class RealValues(Target):
    def for_model(self, data: Dataset, settings: Settings) -> RealValues:
        return self

    def classes_in(self, data: Dataset) -> Floats:
        return np.empty(0)

    def strata(self, data: Dataset) -> tuple[Ints, int]:
        """All the labelled rows are one stratum."""
        return np.where(data.labelled, 0, 1), 1

    def training_truth(self, data: Dataset) -> Floats:
        return data.labels

    def describe_training_labels(self, data: Dataset) -> list[tuple[str, str]]:
        values = data.labels[data.labelled]
        return [("targets", f"from {values.min():.12g} to {values.max():.12g}")]

    def roles_of(self, labels: Floats) -> Roles:
        return roles_of_labels(labels)

    def truth(self, labels: Floats, roles: Roles) -> Floats:
        return labels

    @property
    def metric_names(self) -> list[str]:
        return ["rmse", "mae", "r2"]

    @property
    def usual_metric_names(self) -> list[str]:
        return self.metric_names

    @property
    def compared_metric_names(self) -> list[str]:
        return self.metric_names

    def default_metric(self, settings: Settings) -> str:
        return "rmse"

    def describe_constant(self, prediction: float, metric: str) -> str:
        statistic = "median" if metric == "mae" else "mean"
        return f"always predicting the {statistic} ({prediction:.6g})"
