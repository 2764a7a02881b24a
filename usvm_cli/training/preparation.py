"""From a data set to the points that are trained on."""

from dataclasses import replace

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask, taken
from usvm_cli.data import Dataset, Scaling, default_gamma, filled, fit_fills, fit_scaling, universum
from usvm_cli.data import points as layout
from usvm_cli.formulations import formulation_for, formulation_of
from usvm_cli.kernels import check_kernel_matrix, kernel_of
from usvm_cli.model import metrics
from usvm_cli.settings import Settings
from usvm_cli.training.folds import class_sizes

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
    """Give each automatic setting its usual value, and clear what the model has no use for."""
    settings = with_scheme(data, settings)
    if settings.cost == "auto":
        settings = settings.but(cost=formulation_of(settings).default_costs(data)[0])
    if settings.class_weight == "auto":
        settings = settings.but(class_weight=None)
    if "gamma" not in kernel_of(settings).parameters:
        return settings.but(gamma=None)
    if settings.gamma in (None, "scale"):
        return settings.but(gamma=gamma_for(data, settings))
    return settings


def gamma_for(data: Dataset, settings: Settings) -> float:
    """The default, which an offset does not change if the kernel ignores one; or scikit-learn's."""
    weights = data.row_weights
    # A classifier's weights are costs, which say nothing of the rows' spread.
    counts = None if formulation_of(settings).classifies else data.weights
    counts = taken(counts, data.labelled & (weights > 0))
    points = _labelled_points(without_gaps(data, weights), weights)
    features = np.arange(len(data.features)) + 1 if data.table else data.features
    centred = settings.gamma != "scale" and kernel_of(settings).ignores_shifts
    return default_gamma(points, features, settings.scale, counts, _are_scaled(data), centred)


def with_scheme(data: Dataset, settings: Settings) -> Settings:
    """With the positive class, and how many classes are told apart.

    On wide rows a linear machine needs every row that it can get, and pairs have too few.
    """
    formulation, labelled = formulation_for(data, settings), int(np.count_nonzero(data.labelled))
    settings = formulation.resolved(labelled)
    if settings.positive is None and len(data.classes) == 2 and not settings.abstains:
        settings = settings.but(positive=float(data.classes[metrics.rarer(class_sizes(data))]))
    if len(data.classes) <= 2 or "multiclass" not in formulation.takes:
        return settings.but(multiclass="pairs")
    if settings.multiclass != "auto":
        return settings
    if settings.class_weight == "ranking":
        return settings.but(multiclass="pairs")
    wide = kernel_of(settings).is_linear and len(data.features) > labelled
    return settings.but(multiclass="rest" if wide else "pairs")


def depends_on_rows(data: Dataset, settings: Settings) -> bool:
    """Whether holding rows out changes the points, so that folds cannot share them."""
    return settings.scale != "none" or settings.make_universum is not None or bool(data.table)


def prepare(
    data: Dataset, settings: Settings, weights: Floats, scaling: Scaling | None = None
) -> tuple[Dataset, Scaling | None]:
    """Filled and scaled, with any generated rows last, by the labelled rows of weight above 0."""
    if not depends_on_rows(data, settings):
        return replace(data, weights=weights), None
    data = without_gaps(data, weights)
    scaling = scaling or _scaling(data, settings, weights)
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
    return replace(data, points=points, labels=labels, weights=weights, groups=None), scaling


def fitted_fills(data: Dataset, weights: Floats) -> Floats | None:
    return fit_fills(data, data.table, data.labelled & (weights > 0)) if data.table else None


def fitted_scaling(data: Dataset, settings: Settings, weights: Floats) -> Scaling | None:
    return _scaling(without_gaps(data, weights), settings, weights)


def without_gaps(data: Dataset, weights: Floats) -> Dataset:
    """A category that only held-out rows have is as unknown to their model as a new one is."""
    fills = fitted_fills(data, weights)
    if data.table is None or fills is None:
        return data
    points = filled(data, data.table, data.features, fills)
    if not weights.all() and data.table.novelty is None:
        points = layout.stretched(points, layout.column_means(abs(points), weights) > 0)
    return replace(data, points=points)


def _scaling(data: Dataset, settings: Settings, weights: Floats) -> Scaling | None:
    shifts_matter, points = not kernel_of(settings).ignores_shifts, _labelled_points(data, weights)
    return fit_scaling(points, settings.scale, shifts_matter, _are_scaled(data))


def _are_scaled(data: Dataset) -> Mask | bool:
    return data.table.are_numeric(data.features) if data.table else True


def _labelled_points(data: Dataset, weights: Floats) -> layout.Points:
    chosen = data.labelled & (weights > 0)
    return data.points if chosen.all() else data.points[chosen]
