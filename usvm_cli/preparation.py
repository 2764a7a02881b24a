"""From a data set to the points that are trained on."""

from dataclasses import dataclass, replace

import numpy as np

from usvm_cli import points as layout
from usvm_cli import universum
from usvm_cli.arrays import Floats
from usvm_cli.combinations import takes_universum
from usvm_cli.dataset import Dataset
from usvm_cli.kernels import Kernel
from usvm_cli.scaling import Scaling, default_gamma, fit_scaling
from usvm_cli.settings import Settings

# Settings that are alike in these give the same points and the same kernel.
GEOMETRY = (
    "kernel",
    "gamma",
    "degree",
    "coef0",
    "scale",
    "make_universum",
    "universum_size",
    "seed",
)


@dataclass(frozen=True, slots=True, eq=False)
class Prepared:
    data: Dataset  # scaled, with any generated rows at the end
    scaling: Scaling | None


def usable(data: Dataset, settings: Settings) -> Dataset:
    """Without the universum, for a model that takes none."""
    if data.labelled.all() or takes_universum(settings, len(data.classes)):
        return data
    return data.rows(data.labelled)


def resolve(data: Dataset, settings: Settings) -> Settings:
    """Fill in gamma, and clear what the model has no use for."""
    if not takes_universum(settings, len(data.classes)):
        settings = settings.but(make_universum=None, universum_size=None)
    if settings.kernel == "linear":
        return settings.but(gamma=None)
    if settings.gamma is None:
        points = _labelled_points(data, data.row_weights)
        return settings.but(gamma=default_gamma(points, data.features, settings.scale))
    return settings


def depends_on_rows(settings: Settings) -> bool:
    """Whether holding rows out changes the points, so that folds cannot share them."""
    return settings.scale != "none" or settings.make_universum is not None


def prepare(data: Dataset, settings: Settings, weights: Floats) -> Prepared:
    """Whatever is fitted or generated comes from the labelled rows whose weight is above 0."""
    if not depends_on_rows(settings):
        return Prepared(replace(data, weights=weights), None)
    source = _labelled_points(data, weights)
    scaling = fit_scaling(source, settings.scale, not Kernel.of(settings).ignores_shifts)
    points, labels = data.points, data.labels
    if settings.make_universum:
        class_of = data.class_of[data.labelled & (weights > 0)]
        size = settings.universum_size or len(class_of)
        made = universum.generate(source, class_of, settings.make_universum, size, settings.seed)
        points = layout.arranged(layout.stacked([points, made]))
        labels, weights = (
            np.append(labels, np.full(size, np.nan)),
            np.append(weights, np.ones(size)),
        )
    points = scaling.apply(points) if scaling else points
    return Prepared(Dataset(points, data.features, labels, weights), scaling)


def _labelled_points(data: Dataset, weights: Floats) -> layout.Points:
    chosen = data.labelled & (weights > 0)
    return data.points if chosen.all() else data.points[chosen]
