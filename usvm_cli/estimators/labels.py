"""What Python's labels add to a `Coding`: their declared order, and whether a file holds them."""

import re
import warnings
from typing import Any

from usvm_cli.errors import InputError
from usvm_cli.files.model_format import LABEL_TYPES
from usvm_cli.targets import Classes, Coding, as_numbers, kind_of


def declared_order(y: Any) -> list[Any] | None:
    """Return the categories of an ordered pandas Categorical or of a Polars Enum, or else None.

    `y` may be such a series, or a frame with one such column.
    """
    dtype = next(iter(y.dtypes), None) if hasattr(y, "columns") else getattr(y, "dtype", None)
    if dtype is not None and (getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum"):
        return list(dtype.categories)
    return None


def warn_of_guessed_ranks(coding: Coding) -> None:
    """Warn if the ranks are words, whose sorted order is seldom the one that is meant."""
    if kind_of(coding.classes) == "strings" and as_numbers(coding.classes.tolist()) is None:
        warnings.warn(
            f"the ranks are taken in the order {coding.classes.tolist()}; to give another, "
            "use ranks=, numbers or an ordered Categorical.",
            stacklevel=3,
        )


def check_storable(coding: Coding, target: Classes) -> None:
    """Refuse labels that would not come back from a model file as they are."""
    if target.dtype is None or re.match(LABEL_TYPES, target.dtype):
        restored = Coding.restored(target)
        pairs = zip(restored.classes.tolist(), coding.classes.tolist(), strict=True)
        if restored.universum == coding.universum and all(new == old for new, old in pairs):
            return
    raise InputError(
        f"a model file cannot hold labels such as {coding.classes[0]!r}; "
        "fit with numbers, strings, booleans or NumPy's dates, or pickle the estimator."
    )
