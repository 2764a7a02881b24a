"""From a data set to the points that are trained on."""

from dataclasses import replace

import numpy as np

from usvm_cli.arrays import Floats, Ints, taken
from usvm_cli.data import Dataset, Scaling, default_gamma, fit_scaling, universum
from usvm_cli.data import points as layout
from usvm_cli.formulations import formulation_for, formulation_of
from usvm_cli.kernels import check_kernel_matrix, kernel_of
from usvm_cli.settings import Settings

_POINT_SETTINGS = ("scale", "make_universum", "universum_size", "seed")


def geometry(settings: Settings) -> tuple[object, ...]:
    """Settings that are alike in this give the same points and the same kernel."""
    return kernel_of(settings), *(getattr(settings, name) for name in _POINT_SETTINGS)


def viewed(data: Dataset, settings: Settings) -> Dataset:
    """The user's rows as the model takes them, unless they cannot be trained on."""
    if data.serials is not None:
        check_kernel_matrix(data.points, data.serials)
    return formulation_of(settings).view(data)


def usable(data: Dataset, settings: Settings) -> tuple[Dataset, Ints]:
    """Without rows of weight 0, or a universum that the model cannot take; and those rows."""
    kept = data.row_weights > 0
    classes = np.count_nonzero(np.bincount(data.class_of[kept & data.labelled]))
    if not formulation_of(settings, int(classes), True).takes_universum:
        kept &= data.labelled
    return (data if kept.all() else data.rows(kept)), np.flatnonzero(~kept)


def resolve(data: Dataset, settings: Settings) -> Settings:
    """Fill in gamma and the scheme, and clear what the model has no use for."""
    settings = with_scheme(data, settings)
    if "gamma" not in kernel_of(settings).parameters:
        return settings.but(gamma=None)
    if settings.gamma is None:
        points = _labelled_points(data, data.row_weights)
        # A classifier's weights are costs, which say nothing of the rows' spread.
        counts = None if formulation_of(settings).classifies else data.weights
        counts = taken(counts, data.labelled & (data.row_weights > 0))
        return settings.but(gamma=default_gamma(points, data.features, settings.scale, counts))
    return settings


def with_scheme(data: Dataset, settings: Settings) -> Settings:
    """On wide rows a linear machine needs every row that it can get, and pairs have too few."""
    formulation, labelled = formulation_for(data, settings), int(np.count_nonzero(data.labelled))
    settings = formulation.resolved(labelled)
    if len(data.classes) <= 2 or "multiclass" not in formulation.takes:
        return settings.but(multiclass="pairs")
    if settings.multiclass != "auto":
        return settings
    wide = kernel_of(settings).is_linear and len(data.features) > labelled
    return settings.but(multiclass="rest" if wide else "pairs")


def depends_on_rows(settings: Settings) -> bool:
    """Whether holding rows out changes the points, so that folds cannot share them."""
    return settings.scale != "none" or settings.make_universum is not None


def prepare(
    data: Dataset, settings: Settings, weights: Floats, scaling: Scaling | None = None
) -> tuple[Dataset, Scaling | None]:
    """Scaled, with any generated rows last. Both come from the labelled rows of weight above 0."""
    if not depends_on_rows(settings):
        return replace(data, weights=weights), None
    scaling = scaling or fitted_scaling(data, settings, weights)
    points, labels = data.points, data.labels
    if settings.make_universum:
        source = _labelled_points(data, weights)
        class_of = data.class_of[data.labelled & (weights > 0)]
        size = settings.universum_size or len(class_of)
        made = universum.generate(source, class_of, settings.make_universum, size, settings.seed)
        points = layout.arranged(layout.stacked([points, made]))
        labels = np.append(labels, np.full(size, np.nan))
        weights = np.append(weights, np.ones(size))
    points = scaling.apply(points) if scaling else points
    return Dataset(points, data.features, labels, weights, targets=data.targets), scaling


def fitted_scaling(data: Dataset, settings: Settings, weights: Floats) -> Scaling | None:
    shifts_matter = not kernel_of(settings).ignores_shifts
    return fit_scaling(_labelled_points(data, weights), settings.scale, shifts_matter)


def _labelled_points(data: Dataset, weights: Floats) -> layout.Points:
    chosen = data.labelled & (weights > 0)
    return data.points if chosen.all() else data.points[chosen]
