"""The checks that the readers of a model file apply to its fields.

A check that fails raises msgspec's ValidationError, so that it is reported in the same way as a
field of the wrong type. `field` is always the field's path in the file, as in "machines[0].w".
"""

from collections.abc import Iterable
from typing import Any, NoReturn

import msgspec
import numpy as np

from usvm_cli.arrays import Floats


def refuse(field: str, fault: str) -> NoReturn:
    raise msgspec.ValidationError(f"`{field}` {fault}")


def require(condition: Any, field: str, fault: str) -> None:
    """Refuse the file unless the condition holds. `fault` says what is wrong with the field."""
    if not condition:
        refuse(field, fault)


def require_agreement(condition: Any, field: str, other_field: str) -> None:
    """Refuse the file, saying that two fields contradict each other, unless the condition holds."""
    require(condition, field, f"contradicts `{other_field}`")


def sized_array(values: Any, size: int, field: str, dtype: type = float) -> Floats:
    """Return a list as an array, after checking that it is present and has `size` entries."""
    require(values is not None, field, "is missing")
    require(len(values) == size, field, f"has {len(values)} entries, not {size}")
    return np.fromiter(values, dtype, size)


def ascending_array(values: Iterable[float], field: str, dtype: type) -> Floats:
    """Return a list as an array, after checking that it is strictly ascending."""
    array: Floats = np.fromiter(values, dtype)
    require((array[1:] > array[:-1]).all(), field, "is not in ascending order")
    return array
