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

# The model is evaluated on a mesh with this many points along each side.
_RESOLUTION = 300

# Matplotlib's codes for the classes' markers, which repeat if there are more classes.
_MARKERS = "os^Dv<>ph"

# The space on each side of the rows, as a fraction of their range.
_BORDER = 0.08

# With more classes than this, there is no legend.
_MOST_CLASSES_IN_LEGEND = 20


def draw_plane(panel: SubFigure, model: Model, data: Dataset, support_rows: Ints | None) -> None:
    """Draw the rows over the model's regions. `support_rows` is None unless it trained on them."""
    axes = panel.subplots()
    features = np.union1d(model.features.indices, data.features)
    points = layout.as_dense(data.over(features))
    _draw_points(axes, model, data, points, _support_vectors(model, points, support_rows))
    least, most = points.min(axis=0), points.max(axis=0)
    border = np.where(most > least, _BORDER * (most - least), 1)
    _draw_regions(axes, model, features, least - border, most + border)
    x_title, y_title = map(style.as_text, model.features.columns.titles(features))
    axes.set(xlabel=x_title, ylabel=y_title)
    if len(model.classes) <= _MOST_CLASSES_IN_LEGEND:
        panel.legend(**style.LEGEND)


def _support_vectors(model: Model, points: Floats, support_rows: Ints | None) -> Floats | None:
    """Return the coordinates of the support vectors, or None if they are not known."""
    if support_rows is not None:
        return points[support_rows]
    if model.coefficients is None or len(model.features.indices) != 2:
        return None  # a linear model keeps only their row numbers
    return model.features.unscale(layout.as_dense(model.vectors))


def _draw_points(
    axes: Axes, model: Model, data: Dataset, points: Floats, support: Floats | None
) -> None:
    """Draw each row with its class's marker, and a ring around each support vector."""
    area = style.marker_area(len(points))
    is_rasterised = len(points) > style.MOST_VECTOR_POINTS
    scatter = partial(axes.scatter, s=area, rasterized=is_rasterised, zorder=3)
    for index, label in enumerate(model.classes):
        members = points[style.rows_of_class(data, label)]
        if not members.size and not model.formulation.classifies:
            continue
        scatter(
            *members.T,
            color=style.colour(model, index),
            marker=_MARKERS[index % len(_MARKERS)],
            linewidths=0,
            label=style.class_name(model, index),
        )
    for name, rows in style.rows_of_no_class(model, data).items():
        if rows.any():
            marker = "+" if name == "other labels" else "x"
            scatter(*points[rows].T, color=style.UNIVERSUM, marker=marker, lw=0.8, label=name)
    if support is not None:
        scatter(*support.T, s=4.5 * area, fc="none", ec="black", lw=0.6, label="support vector")


def _draw_regions(axes: Axes, model: Model, features: Ints, least: Floats, most: Floats) -> None:
    """Shade the rectangle from `least` to `most` by predicted class, and draw the model's lines."""
    x, y = np.meshgrid(*np.linspace(least, most, _RESOLUTION).T)
    mesh = Dataset(np.column_stack([x.ravel(), y.ravel()]), features, np.full(x.size, np.nan))
    decision = Predictor(model).decide(mesh, exact=False)
    classes = decision.classes.reshape(x.shape)
    # The index after the last class stands for a prediction of no class, which stays white.
    colours = [style.colour(model, index) for index in range(len(model.classes))] + ["white"]
    limits: Any = {"vmin": -0.5, "vmax": len(colours) - 0.5}
    axes.pcolormesh(
        x, y, classes, cmap=ListedColormap(colours), alpha=0.12, rasterized=True, **limits
    )
    if model.settings.reject:
        # An empty shape adds only an entry to the legend.
        axes.fill([], [], facecolor="white", edgecolor="0.6", label="rejected")

    def contour(values: Floats, levels: list[float], line_style: dict[str, Any]) -> None:
        visible = [level for level in levels if values.min() < level < values.max()]
        if visible:
            # `contour` takes the plurals of a line's keywords: colors, linestyles, linewidths.
            plurals = {f"{key}s": value for key, value in line_style.items()}
            axes.contour(x, y, values, visible, **plurals)

    if len(model.machines) > 1:
        for index in range(len(model.classes)):
            contour((classes == index).astype(float), [0.5], style.BOUNDARY | {"linewidth": 1.0})
        return
    for level in style.levels(model):
        contour(decision.scores.reshape(x.shape), level.scores, level.line_style)
        axes.plot([], [], label=level.name, **level.line_style)  # contours have no legend entry
    axes.set(xlim=(least[0], most[0]), ylim=(least[1], most[1]))
