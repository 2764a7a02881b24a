"""Labels that are numbers, or words that spell numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from usvm_cli.arrays import Floats

# Beyond this, float64 could read two whole numbers as one class.
LARGEST_LABEL = 2**53 - 1


def as_numbers(labels: Sequence[Any]) -> Floats | None:
    """Return the numbers that the labels are or spell. Return None unless each has its own."""
    try:
        numbers = np.array([float(label) for label in labels])
    except TypeError, ValueError, OverflowError:
        return None
    are_exact = (np.abs(numbers) <= LARGEST_LABEL).all()
    are_distinct = len(np.unique(numbers)) == len(labels)
    return numbers if are_exact and are_distinct else None
