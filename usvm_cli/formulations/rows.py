"""The rows that a fit uses, by class, and what each one weighs."""

from itertools import pairwise

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset, list_labels, spell_label
from usvm_cli.errors import InputError
from usvm_cli.problem import Terms
from usvm_cli.settings import Settings

_LEAST_SPREAD, _LARGEST_TARGET = 1e-30, 1e30  # as the limits of a cost are


class Rows:
    """A row of weight 0, such as a held-out one, is left out."""

    def __init__(self, data: Dataset, weights: Floats, settings: Settings) -> None:
        count, used = len(data.classes), np.flatnonzero(weights > 0)
        used = used[np.argsort(data.class_of[used], kind="stable")]
        ends = np.searchsorted(data.class_of[used], np.arange(1, count + 1))
        *self.of_class, self.universum = (used[i:j] for i, j in pairwise([0, *ends, len(used)]))
        totals = np.bincount(data.class_of, weights, count)[:count]
        factors = np.append(_class_weights(data.classes, totals, settings), 1.0)
        self.weights = weights * factors[data.class_of]
        self._sides: dict[tuple[int, int], Terms] = {}
        self._cost = np.inf if settings.hard_margin else settings.cost
        # Problems are posed in this unit, from this origin.
        self.origin, spread = spread_of(data, weights)
        self.unit = spread or 1.0
        self.targets = (
            np.empty(0) if data.targets is None else (data.targets - self.origin) / self.unit
        )

    def without(self, classes: tuple[int, ...]) -> list[Ints]:
        """The rows of each other class."""
        return [members for k, members in enumerate(self.of_class) if k not in classes]

    def side(self, place: int, sign: int) -> Terms:
        """One class's terms, which each of its machines shares."""
        if (place, sign) not in self._sides:
            members = self.of_class[place]
            self._sides[place, sign] = Terms(members, sign, 1, self.labelled_costs(members))
        return self._sides[place, sign]

    def labelled_costs(self, rows: Ints) -> Floats:
        return self._cost * self.weights[rows]


def spread_of(data: Dataset, weights: Floats) -> tuple[float, float]:
    """The targets' mean and standard deviation; zeros for classes."""
    if data.targets is None:
        return 0.0, 0.0
    used = data.labelled & (weights > 0)
    targets, weights = data.targets[used], weights[used]
    if not np.abs(targets).max() <= _LARGEST_TARGET:
        raise InputError(f"a target is beyond the limit of {_LARGEST_TARGET:g}; use a larger unit.")
    mean = targets[0] + np.average(targets - targets[0], weights=weights)  # exact for a constant
    spread = float(np.sqrt(np.average((targets - mean) ** 2, weights=weights)))
    return float(mean), spread if spread > _LEAST_SPREAD else 0.0


def _class_weights(classes: Floats, totals: Floats, settings: Settings) -> Floats:
    if settings.class_weight == "balanced":
        return totals.mean() / totals
    given = settings.class_weight or {}
    for label in given:
        if label not in classes:
            raise InputError(
                f"[[class_weight]] names the label {spell_label(label)}, but the classes are "
                f"{list_labels(classes)}."
            )
    return np.array([given.get(label, 1.0) for label in classes.tolist()])
