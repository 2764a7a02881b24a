"""A model of two features, drawn in their plane."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import SubFigure

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset
from usvm_cli.data import points as layout
from usvm_cli.model import Model, Predictor
from usvm_cli.plots import style

_RESOLUTION = 300
_MARKERS = "os^Dv<>ph"


def draw_plane(panel: SubFigure, model: Model, data: Dataset, support: Ints | None) -> None:
    axes = panel.subplots()
    features = np.union1d(model.features.indices, data.features)
    points = layout.as_dense(data.over(features))
    _draw_points(axes, model, data, points, _support_vectors(model, points, support))
    least, most = points.min(axis=0), points.max(axis=0)
    border = np.where(most > least, 0.08 * (most - least), 1)
    _draw_model(axes, model, features, least - border, most + border)
    across, up = map(style.as_text, model.features.columns.titles(features))
    axes.set(xlabel=across, ylabel=up)
    if len(model.classes) <= 20:
        panel.legend(**style.LEGEND)


def _support_vectors(model: Model, points: Floats, support: Ints | None) -> Floats | None:
    if support is not None:
        return points[support]
    if model.coefficients is None or len(model.features.indices) != 2:
        return None  # a linear model keeps only their row numbers
    return model.features.unscale(layout.as_dense(model.vectors))


def _draw_points(
    axes: Axes, model: Model, data: Dataset, points: Floats, support: Floats | None
) -> None:
    size = float(np.clip(4000 / len(points), 3, 24))
    scatter = partial(axes.scatter, s=size, rasterized=len(points) > 5000, zorder=3)
    for place, label in enumerate(model.classes):
        marker, name = _MARKERS[place % len(_MARKERS)], style.class_name(model, place)
        own = points[style.rows_of_class(data, label)].T
        if not own.size and not model.formulation.classifies:
            continue
        scatter(*own, color=style.colour(model, place), marker=marker, linewidths=0, label=name)
    for name, rows in style.rows_of_no_class(model, data).items():
        if rows.any():
            marker = "+" if name == "other labels" else "x"
            scatter(*points[rows].T, color=style.UNIVERSUM, marker=marker, lw=0.8, label=name)
    if support is not None:
        scatter(*support.T, s=4.5 * size, fc="none", ec="black", lw=0.6, label="support vector")


def _draw_model(axes: Axes, model: Model, features: Ints, least: Floats, most: Floats) -> None:
    x, y = np.meshgrid(*np.linspace(least, most, _RESOLUTION).T)
    grid = Dataset(np.column_stack([x.ravel(), y.ravel()]), features, np.full(x.size, np.nan))
    decision = Predictor(model).decide(grid, exact=False)
    classes = decision.classes.reshape(x.shape)
    colours = [style.colour(model, place) for place in range(len(model.classes))] + ["white"]
    limits: Any = {"vmin": -0.5, "vmax": len(colours) - 0.5}
    axes.pcolormesh(
        x, y, classes, cmap=ListedColormap(colours), alpha=0.12, rasterized=True, **limits
    )

    if model.settings.reject:
        axes.fill([], [], facecolor="white", edgecolor="0.6", label="none of these")

    def contour(values: Floats, at: list[float], look: dict[str, Any]) -> None:
        if inside := [level for level in at if values.min() < level < values.max()]:
            axes.contour(x, y, values, inside, **{f"{key}s": value for key, value in look.items()})

    if len(model.machines) > 1:
        for place in range(len(model.classes)):
            contour((classes == place).astype(float), [0.5], style.BOUNDARY | {"linewidth": 1.0})
        return
    for name, at, look in style.levels(model):
        contour(decision.scores.reshape(x.shape), at, look)
        axes.plot([], [], label=name, **look)
    axes.set(xlim=(least[0], most[0]), ylim=(least[1], most[1]))
