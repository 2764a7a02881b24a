"""A figure of one or more models over their data, with the kind of picture that suits each."""

import math

from matplotlib.figure import Figure, SubFigure

from usvm_cli.arrays import Ints
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError
from usvm_cli.model import Model, Predictor
from usvm_cli.plots.plane import draw_plane
from usvm_cli.plots.projections import draw_projections, omitted_classes, panel_grid
from usvm_cli.plots.regression import draw_regression
from usvm_cli.training import with_generated_universum


def draw_models(models: list[Model], data: Dataset) -> Figure:
    """Return a figure with a panel for each model, at most two abreast."""
    is_planar = _is_planar(models[0], data)
    rows, columns = (1, 1) if is_planar else max(map(panel_grid, models))
    panel_width = max(6.4, 3.0 * columns)  # in inches
    panel_height = max(5.4 if is_planar else 4.2, 2.2 * rows + 1)
    across = min(len(models), 2)
    down = math.ceil(len(models) / across)
    figure = Figure(figsize=(panel_width * across, panel_height * down), layout="constrained")
    panels = figure.subfigures(down, across, squeeze=False).flat
    for model, panel in zip(models, panels, strict=False):
        _draw_model(panel, model, data, is_planar)
    return figure


def _draw_model(panel: SubFigure, model: Model, data: Dataset, is_planar: bool) -> None:
    shown, support_rows = _rows_to_draw(model, data)
    if model.formulation.scheme == "value":
        if not shown.labelled.any():
            raise InputError("the picture needs the true values, and these rows have no labels.")
        shown = shown.rows(shown.labelled)
        draw_regression(panel, model, shown.labels, Predictor(model).decide(shown).scores)
    elif is_planar:
        draw_plane(panel, model, shown, support_rows)
    else:
        draw_projections(panel, model, shown)
    title = model.description
    if not is_planar and (omitted := omitted_classes(model)):
        title += f"\n{omitted}"
    panel.suptitle(title, fontsize="medium", wrap=True)


def omissions(model: Model, data: Dataset) -> list[str]:
    """Return a warning if the picture leaves classes out, and otherwise none."""
    omitted = None if _is_planar(model, data) else omitted_classes(model)
    return [f"the picture shows {omitted}."] if omitted else []


def _is_planar(model: Model, data: Dataset) -> bool:
    """Return whether the model and the rows can be drawn in the plane of two features."""
    return model.features.columns.form_a_plane(model.features.indices, data.features)


def _rows_to_draw(model: Model, data: Dataset) -> tuple[Dataset, Ints | None]:
    """Return the unscaled rows to draw, and the indices of the support vectors among them.

    If the model was trained on these rows, any generated universum is added. Otherwise the
    indices are None.
    """
    training_rows = model.training_rows(data)
    if not model.was_trained_on(training_rows):
        if not model.target.can_judge_by(data.roles) or not data.has_label.any():
            data = model.target.training_rows(data)
        return model.features.unscaled(data), None
    rows = with_generated_universum(model.features.unscaled(training_rows), model.settings)
    return rows, model.support_rows
