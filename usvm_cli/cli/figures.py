"""How metrics and their differences are written."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from usvm_cli.model import Difference

_SHARES = ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "agreement", "outside")
_TITLES = {"f1": "F1", "auc": "AUC", "mae": "MAE", "rmse": "RMSE", "r2": "R²"}


def title(name: str) -> str:
    return _TITLES.get(name, name.replace("_", " "))


def figure(name: str, value: float | None, sign: str = "") -> str:
    if value is None or math.isnan(value):
        return "-"
    return format(
        value, sign + (".2%" if name in _SHARES else ".5g" if name in ("mae", "rmse") else ".4f")
    )


def difference(name: str, found: Difference) -> str:
    middle, low, high = (figure(name, value, "+") for value in found)
    return (
        f"{middle} (too few rows for an interval)"
        if low == "-"
        else f"{middle} (95%: {low} to {high})"
    )
