"""The points that an exploration tries: where each kernel starts, and what may be changed."""

import math
from collections.abc import Collection, Iterable

import numpy as np

from usvm_cli import training
from usvm_cli.data import Dataset, scales_differ
from usvm_cli.formulations import faults, formulation_for, formulation_of
from usvm_cli.formulations.svr import target_spreads
from usvm_cli.settings import Requested, Settings, rounded
from usvm_cli.studies.candidates import Candidate
from usvm_cli.studies.grids import Point
from usvm_cli.training import universum_cost

# The kernels that may be tried, from the simplest.
KERNELS = ("linear", "laplace", "rbf")

# The ratio of neighbouring costs. They are rounded to 1, 3, 10, 30 and so on.
COST_STEP = 10**0.5

# Pairs of classes are easier to part than two classes as a rule, and want costs so much higher.
_MANY_CLASSES_FACTOR = 3.0

# The linear model's first costs, as powers of ten beside the default gamma of its rows. Those for
# many classes are ten times as high.
_LINEAR_COST_POWERS = (-1, 0, 1)

# The first epsilon of a regression, in spreads of the targets.
_EPSILON = 0.03

# The other epsilon that is tried.
_WIDE_EPSILON = 0.3

# A logarithm is tried on targets whose skewness is above this.
_SKEWED = 1.0


def kernels_to_try(data: Dataset, requested: Requested) -> list[str]:
    """Return the `KERNELS` that suit the rows and what the user has fixed.

    Text and other very wide sparse rows are linearly separable anyway, so they stay linear. The L1
    distance of two texts says little, so text beside other columns gets no Laplace kernel.
    """
    if not requested.leaves_open("kernel"):
        return [requested["kernel"]]
    kernels = [
        kernel
        for kernel in KERNELS
        if not any(faults(formulation_for(data, requested.but(kernel=kernel).outline)))
    ]
    if requested["gamma"] is not None:
        kernels = [kernel for kernel in kernels if kernel != "linear"]
    is_wide = not isinstance(data.points, np.ndarray) and len(data.features) > len(data)
    has_amounts = data.columns.has_text and np.any(data.columns.are_scaled(data.features))
    if "linear" in kernels and (is_wide or data.columns.has_text):
        return [each for each in kernels if each == "linear" or (each == "rbf" and has_amounts)]
    return kernels


class KernelPoints:
    """Makes points that suit one data set. None of them has a setting that is `fixed`."""

    def __init__(
        self, data: Dataset, settings: Settings, fixed: Collection[str], shared: Point
    ) -> None:
        """Every first point has the settings in `shared`."""
        self._data = data
        self._settings = settings
        self._fixed = fixed
        self._shared = shared
        self._formulation = formulation_for(data, settings)
        self._is_regression = self._formulation.scheme == "value"
        self.chooses_universum_cost = _may_ignore_universum(data, settings)
        # Columns of one unit, such as pixels, may do better as they are.
        self.needs_scaling = data.columns.has_text or scales_differ(data.points[data.labelled])

    def linear(self) -> list[Point]:
        """Return the linear model at costs that suit the size of the rows."""
        is_a_table = self._data.columns.default_scale != "none"
        scale = "standard" if isinstance(self._data.points, np.ndarray) or is_a_table else "maxabs"
        point = self._first("linear", scale if self.needs_scaling else "none")
        decade = round(np.log10(self._default_gamma(point)))
        if len(self._formulation.machines) > 1:
            decade += 1
        unit = 10.0**decade * self._cost_unit(point)
        return self.at_costs(point, [10.0**power * unit for power in _LINEAR_COST_POWERS])

    def radial(self, kernel: str, scale: str, costs: Iterable[float]) -> list[Point]:
        """Return that kernel at its default gamma, with these multiples of the default cost."""
        point = self._first(kernel, scale)
        point["gamma"] = rounded(self._default_gamma(point))
        unit = self._cost_unit(point)
        if len(self._formulation.machines) > 1:
            unit *= _MANY_CLASSES_FACTOR
        return self.at_costs(point, [cost * unit for cost in costs])

    def at_costs(self, point: Point, costs: Iterable[float]) -> list[Point]:
        return [self._unfixed(point | {"cost": _round_cost(cost)}) for cost in costs]

    def at_nearby_costs(self, point: Point, cost: float) -> list[Point]:
        return self.at_costs(point, [cost / COST_STEP, cost, cost * COST_STEP])

    def with_log_targets(self, best: Candidate) -> list[Point]:
        """Return points with the logarithm of the targets, if those are skewed.

        A fixed cost or epsilon rules these out, since it is in the targets' own unit.
        """
        if not self._is_regression or {"target_transform", "cost", "epsilon"} & {*self._fixed}:
            return []
        if "target_transform" in best.point:
            return []
        targets = self._data.labels[self._data.labelled]
        deviations = (targets - targets.mean()) / (targets.std() or 1)
        if targets.min() < 0 or np.mean(deviations**3) <= _SKEWED:
            return []
        point = best.point | {"target_transform": "log" if targets.min() > 0 else "log1p"}
        point["epsilon"] = rounded(_EPSILON * self._spread(point))
        cost = best.point["cost"] * self._cost_unit(point) / self._cost_unit(best.point)
        return self.at_costs(point, [cost / COST_STEP, cost])

    def with_wide_tube(self, best: Candidate) -> list[Point]:
        if "epsilon" not in best.point:
            return []
        return [best.point | {"epsilon": rounded(_WIDE_EPSILON * self._spread(best.point))}]

    def with_other_scheme(self, best: Candidate) -> list[Point]:
        """Return the point with each class against the rest in place of pairs, or the reverse."""
        settings = best.trial.settings
        can_choose = "multiclass" in self._formulation.takes and "multiclass" not in self._fixed
        if len(self._data.classes) <= 2 or not can_choose or settings.class_weight == "ranking":
            return []
        return [best.point | {"multiclass": "rest" if settings.multiclass == "pairs" else "pairs"}]

    def _first(self, kernel: str, scale: str) -> Point:
        """Return the settings to start from, but for the cost and gamma."""
        point: Point = {"kernel": kernel, "scale": scale} | self._shared
        if self._is_regression:
            point["epsilon"] = rounded(_EPSILON * self._spread({}))
        if self.chooses_universum_cost:
            point["universum_cost"] = 0.0  # The universum comes last, as it takes five fits.
        return self._unfixed(point)

    def _unfixed(self, point: Point) -> Point:
        return {name: value for name, value in point.items() if name not in self._fixed}

    def _default_gamma(self, point: Point) -> float:
        return training.gamma_for(self._data, self._settings.but(**point), None)

    def _spread(self, point: Point) -> float:
        """Return the spread of a regression's targets, as the point has them transformed."""
        return min(target_spreads(self._data, self._settings.but(**point).target_transform))

    def _cost_unit(self, point: Point) -> float:
        """Return the first automatic cost, which for regression is in the unit of the targets."""
        return formulation_for(self._data, self._settings.but(**point)).default_costs(self._data)[0]


def _may_ignore_universum(data: Dataset, settings: Settings) -> bool:
    """Return whether the universum's cost is open, and the model asked for can do without one."""
    is_open = universum_cost.candidates(data, settings)[0].cost_multiplier is not None
    return is_open and not formulation_of(settings, len(data.classes), False).uses_universum_cost


def _round_cost(cost: float) -> float:
    """Return the nearest of 1, 3, 10, 30 and so on, or of their like below 1."""
    power, is_between = divmod(round(2 * math.log10(rounded(cost))), 2)
    return float(f"{3 if is_between else 1}e{power}")
