"""The part that each row of a data set plays."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from usvm_cli.arrays import Floats

type Roles = NDArray[np.int8]


class Role:
    """The values in an array of `Roles`. They are plain ints, as NumPy is slow with an enum."""

    # The row has a label that the target knows: a class, a rank or a real value.
    LABELLED: Final = 0

    # The row came without a label.
    UNLABELLED: Final = 1

    # The row belongs to no class, and the boundary should pass near it.
    UNIVERSUM: Final = 2

    # The row is to be predicted, and has a label that the model never saw in training.
    UNKNOWN: Final = 3

    # The row is a known outlier. A one-class model is judged by it, but not fitted to it.
    OUTLIER: Final = 4


def roles_of_labels(labels: Floats) -> Roles:
    """Return the roles of rows as a file gives them, with NaN where it has no label."""
    roles = np.full(len(labels), Role.LABELLED, np.int8)
    roles[np.isnan(labels)] = Role.UNLABELLED
    return roles
