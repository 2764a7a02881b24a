"""Predicted values against true ones."""

import numpy as np
from matplotlib.figure import SubFigure

from usvm_cli.arrays import Floats
from usvm_cli.model import Model
from usvm_cli.plots import style


def draw_regression(panel: SubFigure, model: Model, truth: Floats, values: Floats) -> None:
    axes, epsilon = panel.subplots(), model.settings.epsilon
    ends = np.array([min(truth.min(), values.min()), max(truth.max(), values.max())])
    size, opacity = np.clip([4000 / len(truth), 30 / len(truth) ** 0.5], (3, 0.15), (24, 0.9))
    look = {"s": size, "alpha": opacity, "linewidths": 0, "rasterized": len(truth) > 5000}
    axes.scatter(truth, values, color=style.PALETTE[0], **look)
    axes.plot(ends, ends, label="exact", **style.BOUNDARY)
    for side, name in ((-1, "tube"), (1, None)) if epsilon else ():
        axes.plot(ends, ends + side * epsilon, label=name, **style.TUBE)
    axes.set(xlabel="true", ylabel="predicted")
    panel.legend(**style.LEGEND)
