"""Formats the names and values of metrics, and the differences between two models' metrics."""

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from usvm_cli.model import Difference

# These metrics are fractions, and are shown as percentages.
_FRACTIONS = ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "agreement", "outside")

# These metrics are in the target's units, so they are shown to a number of significant digits.
_IN_TARGET_UNITS = ("mae", "rmse")

# So is any other value of at least this magnitude, such as the R² of absurd predictions.
_LARGEST_IN_FULL = 1e5

# The titles of the metrics whose names are abbreviations.
_TITLES = {"f1": "F1", "auc": "AUC", "mae": "MAE", "rmse": "RMSE", "r2": "R²"}

# This is shown for a value that is absent or undefined.
NO_VALUE = "-"


def metric_title(name: str) -> str:
    """Return a metric's name as it is written in a sentence or a heading."""
    return _TITLES.get(name, name.replace("_", " "))


def format_metric(name: str, value: float | None, sign: str = "") -> str:
    """Return a metric's value as text. With `sign="+"`, a positive value shows its sign too."""
    if value is None or math.isnan(value):
        return NO_VALUE
    if name in _FRACTIONS:
        return f"{value:{sign}.2%}"
    if name in _IN_TARGET_UNITS or abs(value) >= _LARGEST_IN_FULL:
        return f"{value:{sign}.5g}"
    return f"{value:{sign}.4f}"


def format_difference(name: str, difference: Difference) -> str:
    """Return a difference in a metric as text, with its 95% confidence interval."""
    estimate, low, high = (format_metric(name, value, "+") for value in difference)
    if low == NO_VALUE:
        return f"{estimate} (too few rows for a confidence interval)"
    return f"{estimate} (95% interval {low} to {high})"
