"""A model of many features, drawn as histograms of the rows' scores."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from usvm_cli.arrays import Floats, Mask
from usvm_cli.data import Dataset
from usvm_cli.model import Model, Predictor
from usvm_cli.plots import style

# The most classes that get a histogram each, or ranks that get a tick.
_MOST_PANELS = 30

# The picture of ranks grows by one row's height for every so many ranks.
_RANKS_PER_ROW = 6

# The quantiles of the scores at which the picture of ranks ends. A few far rows would otherwise
# squeeze the rest.
_SHOWN_QUANTILES = (0.002, 0.998)

# With many machines, the rows are thinned until they have about this many scores in all.
_MOST_SCORES = 10**7


def panel_grid(model: Model) -> tuple[int, int]:
    """Return how many rows and columns of histograms the model's picture needs room for."""
    class_count = min(len(model.classes), _MOST_PANELS)
    if model.formulation.is_ordinal:
        return 1 + class_count // _RANKS_PER_ROW, 1
    count = 1 if len(model.machines) == 1 else class_count
    columns = math.ceil(math.sqrt(count))
    return math.ceil(count / columns), columns


def omitted_classes(model: Model) -> str | None:
    """Return a phrase that says which classes are drawn, or None if all of them are."""
    if len(model.machines) == 1 or len(model.classes) <= _MOST_PANELS:
        return None
    return f"only the first {_MOST_PANELS} of {len(model.classes):,} classes"


def draw_projections(panel: SubFigure, model: Model, data: Dataset) -> None:
    """Draw histograms of the scores: for the one machine, for each class, or for each rank."""
    if model.formulation.is_ordinal:
        _draw_ranks(panel, model, data)
        return
    grid = panel.subplots(*panel_grid(model), squeeze=False).ravel()
    if len(model.machines) == 1:
        _draw_one_machine(grid[0], model, data)
    else:
        _draw_each_class(list(grid), model, data)
    panel.supylabel("fraction of the group's rows", fontsize="medium")
    panel.legend(*grid[0].get_legend_handles_labels(), **style.LEGEND)


def _draw_ranks(panel: SubFigure, model: Model, data: Dataset) -> None:
    """Draw a strip with a histogram for each rank, shaded where its rows should lie."""
    axes = panel.subplots()
    scores = Predictor(model).decide(data, exact=False).scores
    thresholds = model.machines[0].thresholds
    count = len(model.classes)
    least, most = np.quantile(scores, _SHOWN_QUANTILES)
    least, most = min(least, thresholds[0] - 0.5), max(most, thresholds[-1] + 0.5)
    bins = np.linspace(least, most, _bin_count(scores) + 1)
    ends = [least, *thresholds, most]
    for rank, label in enumerate(model.classes):
        heights = np.histogram(scores[style.rows_of_class(data, label)].clip(least, most), bins)[0]
        name = "predicted correctly" if rank == 0 else None  # one legend entry serves all
        axes.fill_between(ends[rank : rank + 2], rank, rank + 1, color="0.9", lw=0, label=name)
        tops = rank + 0.9 * heights / heights.max(initial=1)
        axes.stairs(tops, bins, baseline=rank, fill=True, color=style.colour(model, rank))
    axes.vlines(thresholds, 0, count, label="threshold", color="black", linewidth=0.8)
    named = range(0, count, 1 + count // _MOST_PANELS)
    axes.set_yticks(
        [rank + 0.4 for rank in named], [style.class_name(model, rank) for rank in named]
    )
    axes.set(xlabel="score", xlim=(least, most), ylim=(0, count))
    panel.legend(**style.LEGEND)


def _bin_count(scores: Floats) -> int:
    return int(np.clip(2 * math.sqrt(len(scores)), 20, 80))


def _draw_one_machine(axes: Axes, model: Model, data: Dataset) -> None:
    """Draw each class's histogram of f(x) on the same axes, with the model's lines."""
    groups = []
    for index, label in enumerate(model.classes):
        rows = style.rows_of_class(data, label)
        groups.append((style.class_name(model, index), rows, style.colour(model, index)))
    scores = Predictor(model).decide(data, exact=False).scores
    _histograms(axes, scores, groups, style.rows_of_no_class(model, data))
    for level in style.levels(model):
        for index, score in enumerate(level.scores):
            axes.axvline(score, label=level.name if index == 0 else None, **level.line_style)
    axes.set_xlabel("score f(x)")


def _draw_each_class(grid: list[Axes], model: Model, data: Dataset) -> None:
    """Draw, for each class, histograms of the rows' least margin over that class's machines."""
    stride = 1 + len(data) * len(model.machines) // _MOST_SCORES
    data = data.rows(np.arange(0, len(data), stride))
    confidences = model.rule.confidences(Predictor(model).scores(data))
    reject_threshold = model.calibration.reject_threshold
    for index, axes in enumerate(grid):
        if index >= len(model.classes):
            axes.set_visible(False)
            continue
        members = style.rows_of_class(data, model.classes[index])
        groups = [
            ("this class", members, style.PALETTE[1]),
            ("other classes", data.labelled & ~members, style.PALETTE[0]),
        ]
        _histograms(axes, confidences[:, index], groups, style.rows_of_no_class(model, data))
        axes.axvline(0, label="decision boundary", **style.BOUNDARY)
        axes.axvline(1, label="margin", **style.MARGIN)
        if reject_threshold is not None:
            axes.axvline(reject_threshold, label="reject threshold", **style.REJECT)
        axes.set_xlabel(f"least margin for {style.class_name(model, index)}", fontsize="small")


def _histograms(
    axes: Axes, scores: Floats, groups: list[tuple[str, Mask, Any]], of_no_class: dict[str, Mask]
) -> None:
    """Draw a histogram that sums to 1 for each (name, rows, colour), and for rows of no class."""
    bins = np.histogram_bin_edges(np.append(scores, [scores.min() - 1e-3]), _bin_count(scores))
    others = [
        (name, rows, "black" if name == "other labels" else style.UNIVERSUM)
        for name, rows in of_no_class.items()
    ]
    for name, rows, colour in [*groups, *others]:
        if rows.any():
            fractions = np.histogram(scores[rows], bins)[0] / rows.sum()
            axes.stairs(fractions, bins, fill=True, color=colour, alpha=0.45, label=name)
            axes.stairs(fractions, bins, color=colour)
