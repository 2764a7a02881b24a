"""Regression: each row's score should lie within epsilon of its target."""

import numpy as np

from usvm_cli.arrays import Floats, weighted_median
from usvm_cli.data import Dataset
from usvm_cli.formulations.classless import Classless
from usvm_cli.formulations.formulation import ClassIndices, Scheme
from usvm_cli.formulations.rows import Rows
from usvm_cli.formulations.rules import Rule, Value
from usvm_cli.problem import Terms
from usvm_cli.settings import Requested
from usvm_cli.targets import RealValues, transformed

# The median absolute deviation of a normal distribution, in standard deviations.
_NORMAL_MAD = 0.6745

# Where the targets' standard deviation is this many times their robust spread, the far targets may
# be errors or may be the signal. Only held-out rows can tell, so they choose the cost.
_HEAVY_TAIL_RATIO = 3.0

# The costs to choose among rise by about this factor, unless that would make too many of them.
_COST_STEP = 10.0

# The most costs that held-out rows choose among.
_MOST_COSTS = 5

# A difference under this fraction of the targets' spread is taken to be rounding error.
_ROUNDING = 1e-12

# The default epsilon is the targets' spread divided by this.
_EPSILONS_PER_SPREAD = 10


class Regression(Classless):
    """Epsilon-insensitive support vector regression."""

    title = "SVR"
    takes = ("cost", "epsilon", "target_transform")
    shown = ("cost", "epsilon")
    scheme: Scheme = "value"
    target_type = RealValues
    has_many_support_vectors = True

    def with_defaults(self, requested: Requested, data: Dataset | None = None) -> Requested:
        if data is not None and requested.leaves_open("epsilon"):
            spreads = target_spreads(data, requested.outline.target_transform)
            requested = requested.but(epsilon=min(spreads) / _EPSILONS_PER_SPREAD)
        return super().with_defaults(requested, data)

    def default_costs(self, data: Dataset) -> list[float]:
        robust, deviation = target_spreads(data, self.settings.target_transform)
        if not 0 < deviation < np.inf:  # the targets are constant, or training will refuse them
            return [1.0]
        if deviation <= _HEAVY_TAIL_RATIO * robust:
            return [deviation]
        steps = int(np.ceil(np.log(deviation / robust) / np.log(_COST_STEP)))
        steps = min(steps, _MOST_COSTS - 1)
        return np.geomspace(robust, deviation, steps + 1).tolist()

    def terms(self, rows: Rows, classes: ClassIndices, universum_cost: float) -> list[Terms]:
        """Return two terms for each row, which bound its score from above and from below.

        They are in units of the targets' spread, so that the engines' tolerances suit any targets.
        """
        (members,) = rows.of_class
        targets = rows.targets[members]
        epsilon = self.settings.epsilon / rows.unit
        lowest, highest = targets - epsilon, targets + epsilon
        if lowest.max() - highest.min() <= _ROUNDING:
            # A constant fits all the targets, up to rounding. Let it fit exactly, or the optimum
            # would be nothing but that rounding error.
            lowest = np.minimum(lowest, highest.min())
        costs = rows.labelled_costs(members) / rows.unit
        return [Terms(members, -1, -highest, costs), Terms(members, +1, lowest, costs)]

    def term_count(self, labelled: int, universum: int) -> float:
        return 2 * labelled

    def rule(self, thresholds: Floats) -> Rule:
        return Value(thresholds[0][0], self.settings.target_transform)


def target_spreads(data: Dataset, transform: str) -> tuple[float, float]:
    """Return a spread of the targets that far ones cannot inflate, and their standard deviation.

    The two agree for normal targets. The first leaves out the targets that equal the median, which
    may be most of them, as when most amounts are 0.
    """
    used = data.labelled & data.in_fit
    targets, weights = transformed(data.labels[used], transform), data.row_weights[used]
    offsets = targets - weighted_median(targets, weights)
    if not offsets.any():
        return 0.0, 0.0
    robust = weighted_median(np.abs(offsets), weights * (offsets != 0)) / _NORMAL_MAD
    with np.errstate(over="ignore", invalid="ignore"):
        return robust, float(np.cov(offsets, aweights=weights, ddof=0)) ** 0.5


FORMULATION = Regression
