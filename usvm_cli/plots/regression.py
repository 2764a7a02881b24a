"""A regression model, drawn as its predicted values against the true ones."""

import numpy as np
from matplotlib.figure import SubFigure

from usvm_cli.arrays import Floats
from usvm_cli.model import Model
from usvm_cli.plots import style
from usvm_cli.targets import transformed, untransformed


def draw_regression(panel: SubFigure, model: Model, truth: Floats, values: Floats) -> None:
    """Draw the predicted `values` against the `truth`, with the diagonal and the tube around it."""
    axes = panel.subplots()
    axes.scatter(
        truth,
        values,
        color=style.PALETTE[0],
        s=style.marker_area(len(truth)),
        alpha=np.clip(30 / len(truth) ** 0.5, 0.15, 0.9),  # fainter as the points crowd
        linewidths=0,
        rasterized=len(truth) > style.MOST_VECTOR_POINTS,
    )
    ends = np.array([min(truth.min(), values.min()), max(truth.max(), values.max())])
    axes.plot(ends, ends, label="predicted = true", **style.BOUNDARY)
    if epsilon := model.settings.epsilon:
        # Under a logarithm the tube is a ratio, so its edges are still straight lines.
        transform = model.settings.target_transform
        fitted = transformed(
            np.maximum(ends, values.min()) if transform != "none" else ends, transform
        )
        centres = untransformed(fitted, transform)
        axes.plot(centres, untransformed(fitted - epsilon, transform), label="ε-tube", **style.TUBE)
        axes.plot(centres, untransformed(fitted + epsilon, transform), **style.TUBE)
    axes.set(xlabel="true value", ylabel="predicted value")
    panel.legend(**style.LEGEND)
