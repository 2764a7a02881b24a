"""One or more models over their data."""

from typing import NoReturn

from matplotlib.figure import Figure

from usvm_cli.arrays import Ints
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError
from usvm_cli.model import Model, Predictor
from usvm_cli.plots.plane import draw_plane
from usvm_cli.plots.projections import draw_projections, omitted_classes, panel_grid
from usvm_cli.plots.regression import draw_regression
from usvm_cli.training import with_generated_universum


def draw_models(models: list[Model], data: Dataset) -> Figure:
    flat = _is_flat(models[0], data)
    rows, columns = (1, 1) if flat else max(map(panel_grid, models))
    across = min(len(models), 2)
    down = -(-len(models) // across)
    size = (max(6.4, 3.0 * columns) * across, max(5.4 if flat else 4.2, 2.2 * rows + 1) * down)
    figure = Figure(figsize=size, layout="constrained")
    for model, panel in zip(
        models, figure.subfigures(down, across, squeeze=False).flat, strict=False
    ):
        shown, support = _as_trained(model, data)
        if model.formulation.scheme == "value":
            shown = shown.rows(shown.labelled) if shown.labelled.any() else _refuse_unlabelled()
            draw_regression(panel, model, shown.labels, Predictor(model).decide(shown).scores)
        elif flat:
            draw_plane(panel, model, shown, support)
        else:
            draw_projections(panel, model, shown)
        omitted = None if flat else omitted_classes(model)
        title = model.description + (f"\n{omitted}" if omitted else "")
        panel.suptitle(title, fontsize="medium")
    return figure


def _refuse_unlabelled() -> NoReturn:
    raise InputError("the picture needs the true values, and these rows have no labels.")


def omissions(model: Model, data: Dataset) -> list[str]:
    omitted = None if _is_flat(model, data) else omitted_classes(model)
    return [f"the picture has {omitted}."] if omitted else []


def _is_flat(model: Model, data: Dataset) -> bool:
    return model.features.columns.form_a_plane(model.features.indices, data.features)


def _as_trained(model: Model, data: Dataset) -> tuple[Dataset, Ints | None]:
    """If it was trained on them: the rows with any generated ones, and the support vectors."""
    own = model.training_rows(data)
    if not model.was_trained_on(own):
        if not model.target.can_judge_by(data.roles) or not data.has_label.any():
            data = model.target.training_rows(data)
        return model.features.unscaled(data), None
    trained = with_generated_universum(model.features.unscaled(own), model.settings)
    return trained, model.support_rows
