"""The metric and the class weights that a search uses when the user gives none."""

from typing import Any

from usvm_cli.data import Dataset
from usvm_cli.formulations import Formulation
from usvm_cli.settings import Requested
from usvm_cli.training import ranking


def default_metric(data: Dataset, formulation: Formulation, has_rare_class: bool) -> str:
    """Return a metric that a constant prediction cannot win."""
    settings = formulation.settings
    if formulation.scheme == "inside":
        return "auc"  # the threshold is set apart from the search, by the rate of false alarms
    if formulation.scheme == "value":
        # Among very uneven targets, a few extreme ones would decide the RMSE.
        return "mae" if len(formulation.default_costs(data)) > 1 else "rmse"
    metric = formulation.target(data).default_metric(settings)
    if metric != "accuracy" or not has_rare_class:
        return metric
    # These models predict at the classes' true frequencies, so their labels all look alike.
    if settings.probability:
        return "log_loss"
    if settings.calibrates and formulation.classes == 2:
        return "auc"
    return "balanced_accuracy"


def class_weights_to_try(
    data: Dataset, formulation: Formulation, requested: Requested
) -> list[Any]:
    """Return the values of `class_weight` to search: None, and one that balances the classes.

    The list is empty if the user chose the weights, or if there is nothing to balance.
    """
    settings = formulation.settings
    if not requested.leaves_open("class_weight") or not ranking.is_uneven(data):
        return []
    if not settings.needs_ranking and formulation.target(data).default_metric(settings) != "mae":
        return [None, "balanced"]
    return [None, "ranking"] if ranking.can_balance(data, settings) else []
