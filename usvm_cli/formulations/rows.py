"""The rows that a fit uses, by class, and what each one weighs."""

from itertools import pairwise

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError
from usvm_cli.problem import Terms
from usvm_cli.settings import Settings
from usvm_cli.targets import RealValues, Role
from usvm_cli.words import format_label, list_labels

_LEAST, _LARGEST = 1e-25, 1e30  # so that a cost can follow them

# For ranking, a smaller class is weighted as if it had so many rows, or each of them would pull
# the whole model its way.
_FEWEST_ROWS = 10


class Rows:
    """A row that is held out, or that has weight 0, is left out."""

    def __init__(self, data: Dataset, settings: Settings) -> None:
        count, weights = data.class_count, data.fit_weights
        used = np.flatnonzero(weights > 0)
        used = used[np.argsort(data.class_of[used], kind="stable")]
        ends = np.searchsorted(data.class_of[used], np.arange(1, count + 1))
        *self.of_class, others = (used[i:j] for i, j in pairwise([0, *ends, len(used)]))
        self.universum = others[data.roles[others] == Role.UNIVERSUM]
        totals = np.bincount(data.class_of, weights, count)[:count]
        factors = np.append(
            _class_weights(data.classes, totals, weights[used].mean(), settings), 1.0
        )
        self.weights = weights * factors[data.class_of]
        self._sides: dict[tuple[int, int], Terms] = {}
        self._cost = np.inf if settings.hard_margin else settings.cost

        # A regression is posed in this unit and from this origin, and `targets` are measured so.
        self.origin, self.unit, self.targets = 0.0, 1.0, np.empty(0)
        if isinstance(data.target, RealValues):
            self.origin, self.unit = _frame(data, settings.epsilon)
            self.targets = (data.labels - self.origin) / self.unit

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


def _frame(data: Dataset, epsilon: float) -> tuple[float, float]:
    """The middle of the targets and their usual distance from it, whatever a few far ones do."""
    targets = data.labels[data.labelled & data.in_fit]
    distances = np.abs(targets - (middle := float(np.median(targets))))
    if distances.max() > _LARGEST or 0 < distances.max() < _LEAST:
        raise InputError(
            f"the targets' range must be from {_LEAST:g} to {_LARGEST:g}; change their unit."
        )
    return middle, max(
        float(np.median(distances[distances > 0])), epsilon
    ) if distances.any() else 1.0


def _class_weights(
    classes: Floats, totals: Floats, row_weight: float, settings: Settings
) -> Floats:
    if settings.class_weight == "balanced":
        return totals.mean() / totals
    if settings.class_weight == "ranking":
        return totals.mean() / np.maximum(totals, min(_FEWEST_ROWS * row_weight, totals.mean()))
    given = settings.class_weight
    if given is None:
        return np.ones(len(totals))
    for label in given:
        if label not in classes:
            raise InputError(
                f"[[class_weight]] names the label {format_label(label)}, but the classes are "
                f"{list_labels(classes)}."
            )
    return np.array([given.get(label, 1.0) for label in classes.tolist()])
