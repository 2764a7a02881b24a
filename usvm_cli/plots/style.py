"""What the pictures have in common."""

from typing import Any

import numpy as np
from matplotlib import colormaps

from usvm_cli.arrays import Mask
from usvm_cli.data import Dataset
from usvm_cli.model import Model
from usvm_cli.targets import Role

UNIVERSUM = "0.45"
BOUNDARY: dict[str, Any] = {"color": "black", "linestyle": "solid", "linewidth": 1.6}
MARGIN: dict[str, Any] = {"color": "0.25", "linestyle": "dashed", "linewidth": 1.0}
TUBE: dict[str, Any] = {"color": "#2a8a4a", "linestyle": "dotted", "linewidth": 1.4}
CUT: dict[str, Any] = {"color": "#8e2a8e", "linestyle": "dashdot", "linewidth": 1.4}
LEGEND: Any = {"loc": "outside lower center", "ncols": 4, "frameon": False, "fontsize": "small"}
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # colour-blind safe


def colour(model: Model, place: int) -> Any:
    count = len(model.classes)
    if model.formulation.is_ordinal:
        return colormaps["viridis"](0.9 * place / (count - 1))
    return PALETTE[place] if count <= len(PALETTE) else colormaps["turbo"](place / (count - 1))


def class_name(model: Model, place: int) -> str:
    return as_text(model.target.class_title(place))


def rows_of_class(data: Dataset, label: float) -> Mask:
    """Return which rows are of that class. To one class, the known outliers are the class -1."""
    return (data.labelled | (data.roles == Role.OUTLIER)) & (data.labels == label)


def rows_of_no_class(model: Model, data: Dataset) -> dict[str, Mask]:
    """Return the rows that are of none of the model's classes, by their name in a legend."""
    is_other = data.labelled & ~np.isin(data.labels, model.classes)
    return {
        "universum": data.universum,
        "no label": data.roles == Role.UNLABELLED,
        "other labels": is_other | (data.roles == Role.UNKNOWN),
    }


def as_text(words: str) -> str:
    """Matplotlib would read what is between dollar signs as a formula."""
    return "".join(char if char.isprintable() else "?" for char in words).replace("$", r"\$")


def levels(model: Model) -> list[tuple[str, list[float], dict[str, Any]]]:
    """The lines of a model with one machine, as values of what `predict --scores` prints."""
    machine, settings = model.machines[0], model.settings
    theta = machine.thresholds - (0 if model.formulation.is_ordinal else machine.middle)
    if model.formulation.is_ordinal:
        lines = [("threshold", sorted(set(theta)), BOUNDARY)]
        return lines + [("margin", sorted({*(theta - 1), *(theta + 1)}), MARGIN)] * (len(theta) < 3)
    if not model.formulation.classifies:
        return [("boundary", [0.0], BOUNDARY)]
    margins = ("margin", sorted({theta[0] - 1, theta[-1] + 1}), MARGIN)
    lines = [("boundary", [model.calibration.moved], BOUNDARY), margins]
    if len(theta) > 1:
        lines.append(("thresholds", sorted(set(theta)), TUBE))
    elif machine.universum_cost and model.formulation.has_tube:
        lines.append(("tube", sorted({-settings.epsilon, settings.epsilon}), TUBE))
    origin = model.calibration.decision_threshold or 0.0
    if (cut := model.calibration.reject_threshold) is not None:
        lines.append(("cut", sorted({origin - cut, origin + cut}), CUT))
    return [(name, [level - origin for level in at], look) for name, at, look in lines]
