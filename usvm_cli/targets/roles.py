"""The part that each row of a data set plays."""

from enum import IntEnum
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from usvm_cli.arrays import Floats

Roles: TypeAlias = NDArray[np.int8]


class Role(IntEnum):
    # The row has a label that the target knows: a class, a rank or a real value.
    LABELLED = 0

    # The row came without a label.
    UNLABELLED = 1

    # The row belongs to no class, and the boundary should pass near it.
    UNIVERSUM = 2

    # The row is to be predicted, and has a label that the model never saw in training.
    UNKNOWN = 3

    # The row is a known outlier. A one-class model is judged by it, but not fitted to it.
    OUTLIER = 4


def roles_of_labels(labels: Floats) -> Roles:
    """Return the roles of rows as a file gives them, with NaN where it has no label."""
    roles = np.full(len(labels), Role.LABELLED, np.int8)
    roles[np.isnan(labels)] = Role.UNLABELLED
    return roles
