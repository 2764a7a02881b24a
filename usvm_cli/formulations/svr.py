"""Regression: each row's score should lie within epsilon of its target."""

from collections.abc import Collection

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.data import Dataset
from usvm_cli.formulations.classless import Classless
from usvm_cli.formulations.formulation import Classes, Scheme
from usvm_cli.formulations.rows import Rows
from usvm_cli.formulations.rules import Rule, Value
from usvm_cli.problem import Terms
from usvm_cli.settings import Settings

_ENOUGH_ROWS, _DWARFED = 20, 10
_ROUNDING = 1e-12  # of the targets' spread


class Regression(Classless):
    title = "SVR"
    takes = ("cost", "epsilon")
    scheme: Scheme = "value"

    def with_defaults(self, given: Collection[str], data: Dataset | None = None) -> Settings:
        settings = super().with_defaults(given)
        if data is None:
            return settings
        spread = _spread(data)
        own = {"cost": spread or 1.0, "epsilon": spread / 10}
        return settings.but(**{name: value for name, value in own.items() if name not in given})

    def view(self, data: Dataset) -> Dataset:
        return data.as_one_class(keeps_targets=True)

    def terms(self, rows: Rows, classes: Classes, universum_cost: float) -> list[Terms]:
        """In units of the targets' spread, so that the engines' tolerances suit any."""
        (members,) = rows.of_class
        targets, epsilon = rows.targets[members], self.settings.epsilon / rows.unit
        lowest, highest = targets - epsilon, targets + epsilon
        if lowest.max() - highest.min() <= _ROUNDING:  # or the optimum would be a rounding error
            lowest = np.minimum(lowest, highest.min())
        costs = rows.labelled_costs(members) / rows.unit
        return [Terms(members, -1, -highest, costs), Terms(members, +1, lowest, costs)]

    def term_count(self, labelled: int, universum: int) -> float:
        return 2 * labelled

    def rule(self, thresholds: Floats) -> Rule:
        return Value(thresholds[0][0])


def _spread(data: Dataset) -> float:
    """The targets' standard deviation, unless a few far ones make up nearly all of it."""
    used = data.labelled & (data.row_weights > 0)
    targets, weights = data.truth[used], data.row_weights[used]
    targets = targets - np.median(targets)  # so that a constant has none at all
    few = -(-len(targets) // 100) * (len(targets) >= _ENOUGH_ROWS)
    tamed = targets.clip(*np.sort(targets)[[few, -1 - few]])
    with np.errstate(over="ignore", invalid="ignore"):  # training refuses such targets
        whole, usual = (
            float(np.cov(one, aweights=weights, ddof=0)) ** 0.5 for one in (targets, tamed)
        )
    return usual if 0 < _DWARFED * usual < whole else whole


FORMULATION = Regression
