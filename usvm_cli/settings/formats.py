"""The settings that each version of the model file holds.

These tables are frozen, so that no later setting or default can change what a saved model means.
A new setting goes into the table of the next version, with the value that describes the models
which were saved before it existed.
"""

from collections.abc import Mapping
from typing import Any, Final

# For each version, the settings that it added, each with its base value. The checksum covers the
# settings that differ from their base values.
_ADDED: Final[Mapping[int, Mapping[str, Any]]] = {
    1: {
        "model": "usvm",
        "universum_label": None,
        "make_universum": None,
        "universum_size": None,
        "cost": 1.0,
        "universum_cost": "auto",
        "epsilon": 0.1,
        "three_way": False,
        "hard_margin": False,
        "thresholds": "adjacent",
        "vote": "sign",
        "kernel": "linear",
        "gamma": None,
        "degree": 3,
        "coef0": 0.0,
        "scale": "none",
        "class_weight": None,
        "probability": False,
        "solver": "auto",
        "tolerance": 1e-3,
        "seed": 0,
    },
    2: {
        "nu": 0.05,
        "reject": None,
        "multiclass": "auto",
        "positive": None,
        "operating_point": None,
    },
    3: {"false_alarms": None, "column_weights": "none", "target_transform": "none"},
}

# An older model has a later setting's base value, except for these.
_IN_OLDER_MODELS: Final[Mapping[str, Any]] = {"multiclass": "pairs"}

FORMAT_VERSION: Final = max(_ADDED)


def base_settings(version: int = FORMAT_VERSION) -> dict[str, Any]:
    """Return the settings that a file of that version holds, with their base values."""
    tables = (table for added_in, table in _ADDED.items() if added_in <= version)
    return {name: value for table in tables for name, value in table.items()}


def later_settings(version: int) -> dict[str, Any]:
    """Return the settings that a file of that version lacks, with the values that it implies."""
    held = base_settings(version)
    return {
        name: _IN_OLDER_MODELS.get(name, value)
        for name, value in base_settings().items()
        if name not in held
    }
