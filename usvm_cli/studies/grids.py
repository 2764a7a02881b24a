"""The points of a search: a grid that the user gave, or one that suits the data."""

import math
from collections.abc import Collection
from itertools import product
from typing import Any

import numpy as np

from usvm_cli.data import Dataset, sample_of, scales_differ
from usvm_cli.errors import InputError
from usvm_cli.formulations import formulation_for, ineffective_settings
from usvm_cli.kernels import kernel_of
from usvm_cli.settings import Requested, Settings, rounded
from usvm_cli.targets import RealValues
from usvm_cli.training import gamma_for

# A grid with more points than this is refused.
MOST_POINTS = 10_000

# One-against-rest is tried beside one-against-one from this many classes.
_MANY_CLASSES = 5

# It also needs this many features. With fewer, no plane parts a class from all the rest.
_MANY_FEATURES = 100

# The ratio of neighbouring values, along each axis on which the grid can grow.
_STEPS = {"cost": 10.0, "gamma": 4.0}

# A new value within this fraction of one that was tried counts as tried.
_SAME_VALUE = 0.1

# The least value that the grid may grow to, and the least variance that a gamma is derived from.
_SMALLEST = 1e-30

# The greatest such value and variance.
_LARGEST = 1e30

# The widths of SVR's tube to try, as multiples of the default: a tenth of the targets' spread.
_EPSILON_FACTORS = (0.1, 0.3, 3.0, 6.0)

# The values to try for each setting.
Grid = dict[str, list[Any]]

# One value for each setting of a grid.
Point = dict[str, Any]


def points_of(grid: Grid) -> list[Point]:
    """Return every combination of the grid's values."""
    size = math.prod(map(len, grid.values()))
    if size > MOST_POINTS:
        raise InputError(
            f"the grid has {size:,} points, and the limit is {MOST_POINTS:,}; "
            "give --grid fewer values."
        )
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def requested_at(point: Point, requested: Requested) -> Requested:
    """Return the request, with the settings of one point of a grid."""
    return requested.but(**Requested.of(point).given)


def default_points(
    data: Dataset, requested: Requested, settings: Settings, fixed: Collection[str]
) -> list[Point]:
    """Return a grid that suits the scale of the data, and that passes through `settings`.

    The settings are what was `requested`, resolved. Those named in `fixed` are not searched.
    """
    has_coordinates = data.columns.are_coordinates
    scales: list[str] = [settings.scale]
    may_scale = has_coordinates and "scale" not in fixed and settings.scale == "none"
    if may_scale and scales_differ(data.points[data.labelled]):
        # Standardising inflates the rare features of sparse rows, so those try maxabs too.
        scales += ["standard"] if isinstance(data.points, np.ndarray) else ["standard", "maxabs"]
    points = []
    not_searched = {*fixed, *ineffective_settings(formulation_for(data, settings))}
    for scale in scales:
        grid = {"scale": [scale]} if len(scales) > 1 else {}
        if has_coordinates:
            gamma = gamma_for(data, settings.but(scale=scale), requested["gamma"])
        else:
            gamma = _gamma_of_matrix(data)
        axes = kernel_of(settings).grid(gamma)
        if isinstance(data.target, RealValues):  # a cost is in the unit of the targets
            usual, *higher = formulation_for(data, settings).default_costs(data)
            costs = [cost * usual for cost in axes["cost"]]
            axes["cost"] = costs + [cost for cost in higher if cost > max(costs)]
            axes["epsilon"] = [settings.epsilon]
        if schemes := _multiclass_schemes(data, settings):
            axes = {"multiclass": schemes} | axes
        grid |= {name: values for name, values in axes.items() if name not in not_searched}
        points += points_of(grid)
    return points


def _gamma_of_matrix(data: Dataset) -> float:
    """Return one over the variance of the points behind a precomputed kernel matrix."""
    assert data.serials is not None
    rows = sample_of(data.points, np.arange(len(data)))
    square = data.points[np.ix_(rows, data.serials[rows])]
    return 1 / float(np.clip(square.diagonal().mean() - square.mean(), _SMALLEST, _LARGEST))


def _multiclass_schemes(data: Dataset, settings: Settings) -> list[str]:
    """Return both schemes, with `train`'s choice first, if either may win; otherwise none."""
    if settings.multiclass == "rest":
        return ["rest", "pairs"]
    if len(data.classes) >= _MANY_CLASSES and len(data.features) >= _MANY_FEATURES:
        return ["pairs", "rest"]
    return []


def refinements(best: Point) -> list[Point]:
    """Return the best point with other values of epsilon, if it has one.

    Epsilon hardly interacts with the other settings, so it is searched last and alone.
    """
    if not best.get("epsilon"):
        return []
    return [best | {"epsilon": rounded(best["epsilon"] * factor)} for factor in _EPSILON_FACTORS]


def beyond(points: list[Point], losses: list[float]) -> list[Point]:
    """Return the points one step past an edge of the grid that beats all the rest of it.

    Only one axis grows at a time, and only at the best point's scale. The list is empty if no
    edge wins.
    """
    best = points[int(np.argmin(losses))]
    least_loss = min(losses)
    same_scale = [
        (point, loss)
        for point, loss in zip(points, losses, strict=True)
        if point.get("scale") == best.get("scale")
    ]
    for name, step in _STEPS.items():
        values = sorted({point[name] for point, _ in same_scale if name in point})
        if len(values) < 2:
            continue
        if any(loss <= least_loss for point, loss in same_scale if point[name] != best[name]):
            continue  # another value on this axis does as well
        # Both neighbours are considered, since an axis may skip steps, as on the way to cost 1.
        for value in (best[name] * step, best[name] / step):
            if rounded(best[name]) == best[name]:
                value = rounded(value)
            was_tried = np.isclose(values, value, rtol=_SAME_VALUE, atol=0).any()
            if not was_tried and _SMALLEST <= value <= _LARGEST:
                edge = {repr(point): point for point, _ in same_scale if point[name] == best[name]}
                return [point | {name: value} for point in edge.values()]
    return []
