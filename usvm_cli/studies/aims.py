"""The metric and the class weights that a search uses when the user gives none."""

from typing import Any

from usvm_cli.data import Dataset
from usvm_cli.formulations import Formulation
from usvm_cli.settings import Requested
from usvm_cli.training import balancing


def default_metric(data: Dataset, formulation: Formulation, has_rare_class: bool) -> str:
    """Return a metric that a constant prediction cannot win."""
    settings = formulation.settings
    metric = formulation.target(data).search_metric(settings)
    if metric == "rmse" and len(formulation.default_costs(data)) > 1:
        return "mae"  # the targets are very uneven, so a few extreme ones would decide the RMSE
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
    if not requested.leaves_open("class_weight") or not balancing.is_uneven(data):
        return []
    if not settings.needs_ranking and formulation.target(data).default_metric(settings) != "mae":
        return [None, "balanced"]
    return [None, "ranking"] if balancing.can_balance(data, settings) else []
