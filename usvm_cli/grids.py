"""The points of a search: a grid that the user gave, or one that suits the data."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from usvm_cli.combinations import why_idle
from usvm_cli.dataset import Dataset
from usvm_cli.errors import InputError
from usvm_cli.scaling import default_gamma, scales_differ
from usvm_cli.settings import Settings

MOST_POINTS = 10_000
_STEPS = {"cost": 10.0, "gamma": 4.0}  # between neighbours, along the axes that can grow

Grid = dict[str, list[Any]]
Point = dict[str, Any]


def points_of(grid: Grid) -> list[Point]:
    size = math.prod(map(len, grid.values()))
    if size > MOST_POINTS:
        raise InputError(f"the grid has {size:,} points, and the limit is {MOST_POINTS:,}.")
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def settings_at(point: Point, settings: Settings) -> Settings:
    return settings.but(**{name: value for name, value in point.items() if name != "universum"})


def default_points(data: Dataset, settings: Settings, fixed: Mapping[str, Any]) -> list[Point]:
    """Around the scale of the data, and through `settings`. What is `fixed` is not searched."""
    points = data.points[data.labelled]
    scales: list[str] = [settings.scale]
    if "scale" not in fixed and scales_differ(points):
        # Standardising makes much of the rare features of sparse rows.
        scales += ["standard"] if isinstance(points, np.ndarray) else ["standard", "maxabs"]
    found = []
    for scale in scales:
        grid = {"scale": [scale]} if len(scales) > 1 else {}
        axes = _axes(settings.kernel, default_gamma(points, data.features, scale))
        grid |= {
            name: values
            for name, values in axes.items()
            if name not in fixed and not why_idle(name, settings)
        }
        found += points_of(grid)
    return found


def _axes(kernel: str, gamma: float) -> Grid:
    costs = [0.1, 1.0, 10.0, 100.0]
    if kernel == "poly":
        return {"degree": [2, 3], "coef0": [0.0, 1.0], "cost": costs}
    if kernel == "rbf":
        gammas = [_rounded(gamma * 4.0**power) if power else gamma for power in range(-2, 3)]
        return {"gamma": gammas, "cost": costs}
    decade = round(math.log10(gamma))
    powers = sorted({0, *range(decade - 1, decade + 4)})
    return {"cost": [_rounded(10.0**power) for power in powers]}


def beyond(points: list[Point], losses: list[float]) -> list[Point]:
    """The points one step past each edge of the grid that is better than all the rest of it."""
    best = points[int(np.argmin(losses))]
    alike = [
        (point, loss)
        for point, loss in zip(points, losses, strict=True)
        if point.get("scale") == best.get("scale")
    ]
    for name, step in _STEPS.items():
        values = sorted({point[name] for point, _ in alike if name in point})
        if len(values) < 2 or any(
            loss <= min(losses) for point, loss in alike if point[name] != best[name]
        ):
            continue
        # A gap in an axis, as on the way to cost 1, is an edge too.
        for value in (_rounded(best[name] * step), _rounded(best[name] / step)):
            if not np.isclose(values, value, rtol=0.1, atol=0).any() and 1e-30 <= value <= 1e30:
                edge = {repr(point): point for point, _ in alike if point[name] == best[name]}
                return [point | {name: value} for point in edge.values()]
    return []


def _rounded(value: float) -> float:
    """As printed, so that it can be typed."""
    return float(f"{min(max(value, 1e-30), 1e30):.3g}")
