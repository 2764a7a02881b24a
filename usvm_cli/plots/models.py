"""One or more models over their data."""

import numpy as np
from matplotlib.figure import Figure

from usvm_cli.arrays import Ints
from usvm_cli.dataset import Dataset
from usvm_cli.model import Model
from usvm_cli.plots.plane import draw_plane
from usvm_cli.plots.projections import draw_projections, panel_grid
from usvm_cli.preparation import prepare, usable


def draw_models(models: list[Model], data: Dataset) -> Figure:
    flat = len(np.union1d(models[0].features, data.features)) == 2
    rows, columns = (1, 1) if flat else max(map(panel_grid, models))
    across = min(len(models), 2)
    down = -(-len(models) // across)
    size = (max(6.4, 3.0 * columns) * across, max(5.4 if flat else 4.2, 2.2 * rows + 1) * down)
    figure = Figure(figsize=size, layout="constrained")
    for model, panel in zip(
        models, figure.subfigures(down, across, squeeze=False).flat, strict=False
    ):
        shown, support = _as_trained(model, data)
        if flat:
            draw_plane(panel, model, shown, support)
        else:
            draw_projections(panel, model, shown)
        panel.suptitle(model.description, fontsize="medium")
    return figure


def _as_trained(model: Model, data: Dataset) -> tuple[Dataset, Ints | None]:
    """If it was trained on them: the rows with any generated ones, and the support vectors."""
    own = usable(data, model.settings)
    if own.fingerprint() != model.provenance.fingerprint:
        return data, None
    weights = (
        own.row_weights if model.provenance.row_weights is None else model.provenance.row_weights
    )
    trained = prepare(own, model.settings.but(scale="none"), weights).data
    return trained, model.support_rows
