"""The rows that a fit uses, by class, and what each one weighs."""

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset, list_labels, spell_label
from usvm_cli.errors import InputError
from usvm_cli.settings import Settings


class Rows:
    """A row of weight 0, such as a held-out one, is left out."""

    def __init__(self, data: Dataset, weights: Floats, settings: Settings) -> None:
        count, used = len(data.classes), np.flatnonzero(weights > 0)
        used = used[np.argsort(data.class_of[used], kind="stable")]
        ends = np.searchsorted(data.class_of[used], np.arange(1, count + 1))
        *self.of_class, self.universum = np.split(used, ends)
        totals = np.array([weights[members].sum() for members in self.of_class])
        factors = np.append(_class_weights(data.classes, totals, settings), 1.0)
        self.weights = weights * factors[data.class_of]
        self._cost = np.inf if settings.hard_margin else settings.cost

    def without(self, classes: tuple[int, ...]) -> list[Ints]:
        """The rows of each other class."""
        return [members for k, members in enumerate(self.of_class) if k not in classes]

    def labelled_costs(self, rows: Ints) -> Floats:
        return self._cost * self.weights[rows]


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
