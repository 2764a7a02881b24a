"""What Python's labels add to a `Coding`: their declared order, and whether a file holds them."""

import re
import warnings
from typing import Any

from usvm_cli.errors import InputError
from usvm_cli.files.model_format import LABEL_TYPES
from usvm_cli.targets import Classes, Coding, as_numbers, kind_of


def declared_order(y: Any) -> list[Any] | None:
    """The categories of an ordered pandas Categorical, alone or as a frame's one column."""
    kinds = list(y.dtypes) if getattr(y, "ndim", 1) == 2 and hasattr(y, "columns") else []
    kind = kinds[0] if kinds else getattr(y, "dtype", None)
    return list(kind.categories) if kind is not None and getattr(kind, "ordered", False) else None


def warn_of_guessed_ranks(coding: Coding) -> None:
    if kind_of(coding.classes) == "strings" and as_numbers(coding.classes.tolist()) is None:
        warnings.warn(
            f"the ranks are taken in the order {coding.classes.tolist()}; to give another, "
            "use ranks=, numbers or an ordered Categorical.",
            stacklevel=3,
        )


def check_storable(coding: Coding, target: Classes) -> None:
    if target.dtype is None or re.match(LABEL_TYPES, target.dtype):
        back = Coding.restored(target)
        pairs = zip(back.classes.tolist(), coding.classes.tolist(), strict=True)
        if back.universum == coding.universum and all(one == other for one, other in pairs):
            return
    raise InputError(
        f"a model file cannot hold labels such as {coding.classes[0]!r}; "
        "fit with numbers, strings, booleans or NumPy's dates, or pickle the estimator."
    )
