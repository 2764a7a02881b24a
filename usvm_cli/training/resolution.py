"""From the settings that were requested to those of one model on one data set."""

import numpy as np

from usvm_cli.arrays import take_rows
from usvm_cli.data import Dataset, bent, default_gamma, fit_bends, laplace_gamma
from usvm_cli.features import Features
from usvm_cli.formulations import formulation_for, formulation_of
from usvm_cli.kernels import kernel_of
from usvm_cli.model import metrics
from usvm_cli.settings import Requested, Settings
from usvm_cli.training.folds import class_sizes


def with_model_defaults(requested: Requested, data: Dataset | None = None) -> Requested:
    """Fill in the defaults that differ from one model to another."""
    return formulation_of(requested.outline).with_defaults(requested, data)


def resolve(data: Dataset, requested: Requested) -> Settings:
    """Give each open setting its usual value for these rows.

    The labels that the settings name must be numbers by now. `train` may go on to try other values
    of an open cost or class weight on held-out rows.
    """
    requested = with_model_defaults(requested, data)
    formulation = formulation_for(data, requested.outline)
    settings = formulation.resolved(int(np.count_nonzero(data.labelled)))

    if settings.positive is None and len(data.classes) == 2 and not settings.abstains:
        settings = settings.but(positive=float(data.classes[metrics.rarer(class_sizes(data))]))

    if len(data.classes) <= 2 or "multiclass" not in formulation.takes:
        settings = settings.but(multiclass="pairs")
    elif requested.leaves_open("multiclass") and _suits_one_against_rest(data, settings):
        settings = settings.but(multiclass="rest")

    if requested.leaves_open("cost"):
        settings = settings.but(cost=formulation.default_costs(data)[0])

    if "gamma" not in kernel_of(settings).parameters:
        return settings.but(gamma=None)
    if settings.gamma is None:
        return settings.but(gamma=gamma_for(data, settings, requested["gamma"]))
    return settings


def _suits_one_against_rest(data: Dataset, settings: Settings) -> bool:
    """On wide rows a linear machine needs every row that it can get, and pairs have too few."""
    is_wide = data.columns.has_text or len(data.features) > np.count_nonzero(data.labelled)
    return bool(is_wide) and kernel_of(settings).is_linear and settings.class_weight != "ranking"


def gamma_for(data: Dataset, settings: Settings, asked: float | str | None) -> float:
    """Return the default gamma, or scikit-learn's if "scale" was `asked` for.

    Where the kernel ignores an offset in a column, the default does too.
    """
    # A classifier's weights are costs, which say nothing of the rows' spread.
    counts = None if data.target.learns_classes else data.weights
    _, unscaled = Features.fit_steps(data, settings)
    points, method = unscaled.points_in_fit(), settings.scale
    only = data.columns.are_scaled(data.features)
    if method == "rank":
        points, method = bent(points, fit_bends(points, only)), "standard"
    if kernel_of(settings).norm_power == 1 and asked != "scale":
        return laplace_gamma(points, method, only)
    return default_gamma(
        points,
        data.columns.positions(data.features),
        method,
        take_rows(counts, data.labelled & data.in_fit),
        only=only,
        about_column_means=asked != "scale" and kernel_of(settings).ignores_shifts,
    )
