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

_MOST_PANELS = 30


def panel_grid(model: Model) -> tuple[int, int]:
    if model.formulation.is_ordinal:
        return 1 + min(len(model.classes), _MOST_PANELS) // 6, 1
    count = 1 if len(model.machines) == 1 else min(len(model.classes), _MOST_PANELS)
    columns = math.ceil(math.sqrt(count))
    return math.ceil(count / columns), columns


def omitted_classes(model: Model) -> str | None:
    if len(model.machines) == 1 or len(model.classes) <= _MOST_PANELS:
        return None
    return f"only the first {_MOST_PANELS} of {len(model.classes):,} classes"


def draw_projections(panel: SubFigure, model: Model, data: Dataset) -> None:
    if model.formulation.is_ordinal:
        _draw_ranks(panel, model, data)
        return
    grid = panel.subplots(*panel_grid(model), squeeze=False).ravel()
    draw = _draw_one_machine if len(model.machines) == 1 else _draw_each_class
    draw(list(grid), model, data)
    panel.supylabel("share of the group's rows", fontsize="medium")
    panel.legend(*grid[0].get_legend_handles_labels(), **style.LEGEND)


def _draw_ranks(panel: SubFigure, model: Model, data: Dataset) -> None:
    """One strip a rank, shaded where its rows should lie."""
    axes, scores = panel.subplots(), Predictor(model).decide(data, exact=False).scores
    theta, count = model.machines[0].thresholds, len(model.classes)
    least, most = np.quantile(scores, [0.002, 0.998])  # a few far rows would squeeze the rest
    least, most = min(least, theta[0] - 0.5), max(most, theta[-1] + 0.5)
    bins, ends = np.linspace(least, most, _bin_count(scores) + 1), [least, *theta, most]
    for place, label in enumerate(model.classes):
        heights = np.histogram(scores[style.rows_of_class(data, label)].clip(least, most), bins)[0]
        name = None if place else "answered rightly"
        axes.fill_between(ends[place : place + 2], place, place + 1, color="0.9", lw=0, label=name)
        tops = place + 0.9 * heights / max(heights.max(), 1)
        axes.stairs(tops, bins, baseline=place, fill=True, color=style.colour(model, place))
    axes.vlines(theta, 0, count, label="threshold", color="black", linewidth=0.8)
    shown = range(0, count, 1 + count // _MOST_PANELS)
    axes.set_yticks([place + 0.4 for place in shown], [style.class_name(model, k) for k in shown])
    axes.set(xlabel="score", xlim=(least, most), ylim=(0, count))
    panel.legend(**style.LEGEND)


def _bin_count(scores: Floats) -> int:
    return int(np.clip(2 * math.sqrt(len(scores)), 20, 80))


def _draw_one_machine(grid: list[Axes], model: Model, data: Dataset) -> None:
    (axes,) = grid
    groups = [
        (
            style.class_name(model, place),
            style.rows_of_class(data, label),
            style.colour(model, place),
        )
        for place, label in enumerate(model.classes)
    ]
    _histograms(
        axes,
        Predictor(model).decide(data, exact=False).scores,
        groups,
        style.rows_of_no_class(model, data),
    )
    for name, at, look in style.levels(model):
        for count, level in enumerate(at):
            axes.axvline(level, label=None if count else name, **look)
    axes.set_xlabel("f(x)")


def _draw_each_class(grid: list[Axes], model: Model, data: Dataset) -> None:
    """A row's projection for a class is its least margin over the class's machines."""
    data = data.rows(np.arange(0, len(data), 1 + len(data) * len(model.machines) // 10**7))
    confidences = model.rule.confidences(Predictor(model).scores(data))
    for place, axes in enumerate(grid):
        if place >= len(model.classes):
            axes.set_visible(False)
            continue
        own = style.rows_of_class(data, model.classes[place])
        groups = [("the class", own, "#d55e00"), ("the others", data.labelled & ~own, "#0072b2")]
        _histograms(axes, confidences[:, place], groups, style.rows_of_no_class(model, data))
        axes.axvline(0, label="boundary", **style.BOUNDARY)
        axes.axvline(1, label="margin", **style.MARGIN)
        if model.calibration.reject_threshold is not None:
            axes.axvline(model.calibration.reject_threshold, label="cut", **style.CUT)
        axes.set_xlabel(f"least margin for {style.class_name(model, place)}", fontsize="small")


def _histograms(
    axes: Axes, scores: Floats, groups: list[tuple[str, Mask, Any]], of_no_class: dict[str, Mask]
) -> None:
    bins = np.histogram_bin_edges(np.append(scores, [scores.min() - 1e-3]), _bin_count(scores))
    others = [
        (name, rows, "black" if name == "other labels" else style.UNIVERSUM)
        for name, rows in of_no_class.items()
    ]
    for name, rows, colour in [*groups, *others]:
        if rows.any():
            shares = np.histogram(scores[rows], bins)[0] / rows.sum()
            axes.stairs(shares, bins, fill=True, color=colour, alpha=0.45, label=name)
            axes.stairs(shares, bins, color=colour)
