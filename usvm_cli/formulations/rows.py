"""The rows that a fit uses, by class, and what each one weighs."""

from itertools import pairwise

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError
from usvm_cli.problem import Terms
from usvm_cli.settings import Settings
from usvm_cli.targets import RealValues, Role, transformed
from usvm_cli.words import format_label, list_labels

# The least range of a regression's targets. The automatic cost follows their spread, and must
# remain a valid cost.
_LEAST_RANGE = 1e-25

# The largest range of the targets, for the same reason.
_LARGEST_RANGE = 1e30

# For ranking, a smaller class is weighted as if it had so many rows, or each of them would pull
# the whole model its way.
_FEWEST_ROWS = 10


class Rows:
    """The indices of a fit's rows, from which a formulation builds its terms.

    A row that is held out, or that has weight 0, is left out. `of_class` holds the rows of each
    class, and `universum` the universum's. `weights` has an entry for every row of the data: its
    own weight times its class's.
    """

    def __init__(self, data: Dataset, settings: Settings) -> None:
        class_count = data.class_count
        weights = data.fit_weights
        used = np.flatnonzero(weights > 0)
        used = used[np.argsort(data.class_of[used], kind="stable")]
        ends = np.searchsorted(data.class_of[used], np.arange(1, class_count + 1))
        runs = [used[start:end] for start, end in pairwise([0, *ends, len(used)])]
        self.of_class = runs[:-1]
        classless = runs[-1]
        self.universum = classless[data.roles[classless] == Role.UNIVERSUM]

        totals = np.bincount(data.class_of, weights, class_count)[:class_count]
        class_weights = _class_weights(data.classes, totals, weights[used].mean(), settings)
        # The appended 1 is for the rows of no class.
        self.weights = weights * np.append(class_weights, 1.0)[data.class_of]
        self._sides: dict[tuple[int, int], Terms] = {}
        self._cost = np.inf if settings.hard_margin else settings.cost

        # A regression is posed in this unit and from this origin, and `targets` are measured so.
        self.origin = 0.0
        self.unit = 1.0
        self.targets = np.empty(0)
        if isinstance(data.target, RealValues):
            is_fitted = data.labelled & data.in_fit
            targets = transformed(np.where(is_fitted, data.labels, 1.0), settings.target_transform)
            self.origin, self.unit = _origin_and_unit(targets[is_fitted], settings.epsilon)
            self.targets = (targets - self.origin) / self.unit

    def without(self, classes: tuple[int, ...]) -> list[Ints]:
        """Return the rows of each class that is not among `classes`."""
        return [members for k, members in enumerate(self.of_class) if k not in classes]

    def side(self, class_index: int, sign: int) -> Terms:
        """Return the terms that put a class on one side. They are built once for all machines."""
        if (class_index, sign) not in self._sides:
            members = self.of_class[class_index]
            self._sides[class_index, sign] = Terms(members, sign, 1, self.labelled_costs(members))
        return self._sides[class_index, sign]

    def labelled_costs(self, rows: Ints) -> Floats:
        """Return the cost C times the weight of each of these rows."""
        return self._cost * self.weights[rows]


def _origin_and_unit(targets: Floats, epsilon: float) -> tuple[float, float]:
    """Return the targets' median, and their median distance from it but at least epsilon.

    Medians are used so that a few far targets change neither.
    """
    median = float(np.median(targets))
    distances = np.abs(targets - median)
    if distances.max() > _LARGEST_RANGE or 0 < distances.max() < _LEAST_RANGE:
        raise InputError(
            f"the targets' range must be from {_LEAST_RANGE:g} to {_LARGEST_RANGE:g}; "
            "change their unit."
        )
    if not distances.any():
        return median, 1.0
    return median, max(float(np.median(distances[distances > 0])), epsilon)


def _class_weights(
    classes: Floats, totals: Floats, mean_row_weight: float, settings: Settings
) -> Floats:
    """Return each class's cost multiplier, given the total weight of each class's rows."""
    if settings.class_weight == "balanced":
        return totals.mean() / totals
    if settings.class_weight == "ranking":
        return totals.mean() / np.maximum(
            totals, min(_FEWEST_ROWS * mean_row_weight, totals.mean())
        )
    weight_of = settings.class_weight
    if weight_of is None:
        return np.ones(len(totals))
    for label in weight_of:
        if label not in classes:
            raise InputError(
                f"[[class_weight]] names the label {format_label(label)}, but the classes are "
                f"{list_labels(classes)}."
            )
    return np.array([weight_of.get(label, 1.0) for label in classes.tolist()])
