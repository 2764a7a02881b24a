"""SVM, U-SVM and K-SVCR: two classes, and a tube around the boundary for the rest."""

import numpy as np

from usvm_cli.arrays import Ints
from usvm_cli.formulations.rows import Rows
from usvm_cli.problem import Terms
from usvm_cli.settings import Settings


def tube_terms(
    rows: Rows, settings: Settings, classes: tuple[int, ...], universum_cost: float
) -> list[Terms]:
    lesser, greater = (rows.of_class[k] for k in classes)
    terms = [
        Terms(lesser, -1, 1, rows.labelled_costs(lesser)),
        Terms(greater, +1, 1, rows.labelled_costs(greater)),
    ]
    if universum_cost == 0:
        return terms
    neutral = neutral_rows(rows, settings, classes)
    costs = universum_cost * rows.weights[neutral]
    return terms + [Terms(neutral, sign, -settings.epsilon, costs) for sign in (-1, +1)]


def neutral_rows(rows: Rows, settings: Settings, classes: tuple[int, ...]) -> Ints:
    """The universum of one machine. In K-SVCR it includes every other class."""
    others = [members for k, members in enumerate(rows.of_class) if k not in classes]
    return np.concatenate([rows.universum, *(others if settings.model == "ksvcr" else [])])
