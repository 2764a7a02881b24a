"""From a data set to the points that a fit sees."""

from dataclasses import replace

import numpy as np

from usvm_cli.arrays import Ints
from usvm_cli.data import Dataset, universum
from usvm_cli.data import points as layout
from usvm_cli.features import Features
from usvm_cli.formulations import formulation_of
from usvm_cli.kernels import kernel_of
from usvm_cli.settings import Settings
from usvm_cli.targets import Role

# The settings that change the points. The transform of the targets changes any learnt weights.
_POINT_SETTINGS = (
    "scale",
    "column_weights",
    "target_transform",
    "make_universum",
    "universum_size",
    "seed",
)


def geometry(settings: Settings) -> tuple[object, ...]:
    """Return a key that is equal for settings which give the same points and the same kernel."""
    return kernel_of(settings), *(getattr(settings, name) for name in _POINT_SETTINGS)


def usable(data: Dataset, settings: Settings) -> tuple[Dataset, Ints]:
    """Return the rows that the model can learn from, and the indices of the others."""
    kept = data.labelled & data.in_fit
    classes = np.count_nonzero(np.bincount(data.class_of[kept]))
    if formulation_of(settings, int(classes), True).takes_universum:
        kept |= data.universum & data.in_fit
    return (data if kept.all() else data.rows(kept)), np.flatnonzero(~kept)


def depends_on_rows(data: Dataset, settings: Settings) -> bool:
    """Return whether holding rows out changes the points, so that folds cannot share them."""
    return Features.depend_on_rows(data.columns, settings) or settings.make_universum is not None


def prepare(data: Dataset, settings: Settings) -> tuple[Dataset, Features]:
    """Fit the features, and return the rows as they leave them, with any generated rows last."""
    features, unscaled = Features.fit(data, settings)
    return with_scaled_points(unscaled, settings, features), features


def with_scaled_points(unscaled: Dataset, settings: Settings, features: Features) -> Dataset:
    """Add any generated universum to rows that have been through the steps, and scale them all."""
    data = with_generated_universum(unscaled, settings)
    return replace(data, points=features.scale(data.points)) if features.scaling else data


def with_generated_universum(data: Dataset, settings: Settings) -> Dataset:
    """Append the rows that `make_universum` asks for. Only the rows in the fit shape them."""
    if not settings.make_universum:
        return data
    class_of = data.class_of[data.labelled & data.in_fit]
    size = settings.universum_size or len(class_of)
    generated = universum.generate(
        data.points_in_fit(), class_of, settings.make_universum, size, settings.seed
    )
    return data.relabelled(
        np.append(data.labels, np.full(size, np.nan)),
        np.append(data.roles, np.full(size, Role.UNIVERSUM, np.int8)),
        points=layout.arranged(layout.stacked([data.points, generated])),
        weights=np.append(data.row_weights, np.ones(size)),
        held_out=None if data.held_out is None else np.append(data.held_out, np.zeros(size, bool)),
        groups=None,
    )
