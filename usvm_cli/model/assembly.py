"""From multipliers to the weights that a model predicts with (the paper's equation 13)."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats
from usvm_cli.data import Dataset, Points
from usvm_cli.data import points as layout
from usvm_cli.kernels import Space
from usvm_cli.model.machine import Machine

_FEW_WEIGHTS = 2e6  # numbers, or 40 MB of a file


def predicting_weights(
    data: Dataset, space: Space, machines: list[Machine]
) -> tuple[Points, sparse.csr_array | None]:
    """A model's vectors and coefficients.

    The linear kernel gets one w a machine, unless thousands of them over many features would
    dwarf the support vectors.
    """
    few = len(machines) * space.width <= max(_FEW_WEIGHTS, 2 * data.points.size, space.width)
    if space.kernel.is_linear and few:
        return np.array([_normal(space, machine) for machine in machines]), None
    supports = [machine.multipliers.support() for machine in machines]
    used = np.concatenate([rows for rows, _ in supports])
    table = np.unique(used)
    table = table[np.argsort(data.class_of[table], kind="stable")]
    place = np.zeros(len(data), dtype=np.int64)
    place[table] = np.arange(len(table))
    values = np.concatenate([weights for _, weights in supports])
    counts = np.array([len(rows) for rows, _ in supports])
    coefficients = layout.from_rows(values, place[used], counts, len(table))
    coefficients.sort_indices()
    return data.points[table], coefficients


def unshifted(space: Space, machine: Machine) -> Machine:
    """With its thresholds moved to suit the user's own points."""
    return replace(machine, certificate=machine.certificate.shifted(score_offset(space, machine)))


def score_offset(space: Space, machine: Machine) -> float:
    """How much greater a model's scores are than those of training, whose points are shifted."""
    if not space.kernel.is_linear or not space.origin.any():
        return 0.0
    return float(_normal(space, machine) @ space.origin)


def _normal(space: Space, machine: Machine) -> Floats:
    multipliers = machine.multipliers
    return space.normal(
        np.bincount(multipliers.row, multipliers.sign * multipliers.alpha, space.count)
    )
