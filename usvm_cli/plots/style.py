"""The colours, line styles, names and groups of rows that the pictures have in common."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps

from usvm_cli.arrays import Mask
from usvm_cli.data import Dataset
from usvm_cli.model import Model
from usvm_cli.targets import Role

# The grey of the rows that belong to no class.
UNIVERSUM = "0.45"

# The style of each kind of line, as keyword arguments for Matplotlib.
BOUNDARY: dict[str, Any] = {"color": "black", "linestyle": "solid", "linewidth": 1.6}
MARGIN: dict[str, Any] = {"color": "0.25", "linestyle": "dashed", "linewidth": 1.0}
TUBE: dict[str, Any] = {"color": "#2a8a4a", "linestyle": "dotted", "linewidth": 1.4}
REJECT: dict[str, Any] = {"color": "#8e2a8e", "linestyle": "dashdot", "linewidth": 1.4}

# The legend goes below the axes, where it hides no rows.
LEGEND: Any = {"loc": "outside lower center", "ncols": 4, "frameon": False, "fontsize": "small"}

# The classes' colours, which colour-blind readers can tell apart.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")

# A scatter plot of more points than this is rasterised, which keeps a vector file small.
MOST_VECTOR_POINTS = 5000


class Level(NamedTuple):
    """Lines of one kind: their name in a legend, the scores that they lie at, and their style."""

    name: str
    scores: list[float]
    line_style: dict[str, Any]


def colour(model: Model, index: int) -> Any:
    """Return the colour of the class at `index`. Ranks run along one colour scale."""
    count = len(model.classes)
    if model.formulation.is_ordinal:
        return colormaps["viridis"](0.9 * index / (count - 1))
    return PALETTE[index] if count <= len(PALETTE) else colormaps["turbo"](index / (count - 1))


def marker_area(point_count: int) -> float:
    """Return the area of a marker in square points, which shrinks as a scatter plot fills up."""
    return float(np.clip(4000 / point_count, 3, 24))


def class_name(model: Model, index: int) -> str:
    return as_text(model.target.class_title(index))


def rows_of_class(data: Dataset, label: float) -> Mask:
    """Return which rows are of that class. For one-class models, outliers are the class -1."""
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
    """Return text that is safe to draw. Matplotlib reads a formula between dollar signs."""
    return "".join(char if char.isprintable() else "?" for char in words).replace("$", r"\$")


def levels(model: Model) -> list[Level]:
    """Return the lines of a model with one machine, at values that `predict --scores` prints."""
    machine, settings = model.machines[0], model.settings
    if model.formulation.is_ordinal:
        theta = machine.thresholds
        lines = [Level("threshold", sorted(set(theta)), BOUNDARY)]
        if len(theta) < 3:  # the margins of more thresholds would crowd the picture
            lines.append(Level("margin", sorted({*(theta - 1), *(theta + 1)}), MARGIN))
        return lines
    if not model.formulation.classifies:
        return [Level("decision boundary", [0.0], BOUNDARY)]

    theta = machine.thresholds - machine.middle
    lines = [
        Level("decision boundary", [model.calibration.effective_threshold], BOUNDARY),
        Level("margin", sorted({theta[0] - 1, theta[-1] + 1}), MARGIN),
    ]
    if len(theta) > 1:
        lines.append(Level("thresholds", sorted(set(theta)), TUBE))
    elif machine.universum_cost and model.formulation.has_tube:
        lines.append(Level("ε-tube", sorted({-settings.epsilon, settings.epsilon}), TUBE))
    # Printed scores are measured from the decision threshold.
    origin = model.calibration.decision_threshold or 0.0
    if (reject := model.calibration.reject_threshold) is not None:
        lines.append(Level("reject threshold", sorted({origin - reject, origin + reject}), REJECT))
    return [line._replace(scores=[score - origin for score in line.scores]) for line in lines]
