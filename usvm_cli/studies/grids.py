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

MOST_POINTS = 10_000
_MANY_CLASSES, _WIDE = 5, 100  # on narrower rows, no plane parts a class from all the rest
_STEPS = {"cost": 10.0, "gamma": 4.0}  # between neighbours, along the axes that can grow

# The widths of SVR's tube to try, as multiples of the default: a tenth of the targets' spread.
_EPSILON_FACTORS = (0.1, 0.3, 3.0, 6.0)

Grid = dict[str, list[Any]]
Point = dict[str, Any]


def points_of(grid: Grid) -> list[Point]:
    size = math.prod(map(len, grid.values()))
    if size > MOST_POINTS:
        raise InputError(f"the grid has {size:,} points, and the limit is {MOST_POINTS:,}.")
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
        # Standardising makes much of the rare features of sparse rows.
        scales += ["standard"] if isinstance(data.points, np.ndarray) else ["standard", "maxabs"]
    found, spared = [], {*fixed, *ineffective_settings(formulation_for(data, settings))}
    for scale in scales:
        grid = {"scale": [scale]} if len(scales) > 1 else {}
        if has_coordinates:
            gamma = gamma_for(data, settings.but(scale=scale), requested["gamma"])
        else:
            gamma = _gamma_of_matrix(data)
        axes = kernel_of(settings).grid(gamma)
        if isinstance(data.target, RealValues):  # the costs have their unit
            usual, *higher = formulation_for(data, settings).default_costs(data)
            costs = [cost * usual for cost in axes["cost"]]
            axes["cost"] = costs + [cost for cost in higher if cost > max(costs)]
            axes["epsilon"] = [settings.epsilon]
        if schemes := _schemes(data, settings):
            axes = {"multiclass": schemes} | axes
        grid |= {name: values for name, values in axes.items() if name not in spared}
        found += points_of(grid)
    return found


def _gamma_of_matrix(data: Dataset) -> float:
    """One over the variance of the points behind it."""
    assert data.serials is not None
    rows = sample_of(data.points, np.arange(len(data)))
    square = data.points[np.ix_(rows, data.serials[rows])]
    return 1 / float(np.clip(square.diagonal().mean() - square.mean(), 1e-30, 1e30))


def _schemes(data: Dataset, settings: Settings) -> list[str]:
    """Both, with `train`'s own first, where either may win."""
    if settings.multiclass == "rest":
        return ["rest", "pairs"]
    matters = len(data.classes) >= _MANY_CLASSES and len(data.features) >= _WIDE
    return ["pairs", "rest"] if matters else []


def refinements(best: Point) -> list[Point]:
    """The points that vary what hardly interacts with the rest, and so is searched last."""
    if not best.get("epsilon"):
        return []
    return [best | {"epsilon": rounded(best["epsilon"] * factor)} for factor in _EPSILON_FACTORS]


def beyond(points: list[Point], losses: list[float]) -> list[Point]:
    """The points one step past each edge of the grid that is better than all the rest of it."""
    best = points[int(np.argmin(losses))]
    scale, pairs = best.get("scale"), zip(points, losses, strict=True)
    alike = [(point, loss) for point, loss in pairs if point.get("scale") == scale]
    for name, step in _STEPS.items():
        values = sorted({point[name] for point, _ in alike if name in point})
        if len(values) < 2 or any(
            loss <= min(losses) for point, loss in alike if point[name] != best[name]
        ):
            continue
        # A gap in an axis, as on the way to cost 1, is an edge too.
        for value in (best[name] * step, best[name] / step):
            value = rounded(value) if rounded(best[name]) == best[name] else value
            if not np.isclose(values, value, rtol=0.1, atol=0).any() and 1e-30 <= value <= 1e30:
                edge = {repr(point): point for point, _ in alike if point[name] == best[name]}
                return [point | {name: value} for point in edge.values()]
    return []
