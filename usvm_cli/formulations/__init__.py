"""Each model, as the terms of one or more hinge problems. docs/mathematics.md has the table."""

from itertools import combinations

from usvm_cli.combinations import Shape, takes_universum
from usvm_cli.formulations.ordinal import ordinal_terms
from usvm_cli.formulations.rows import Rows
from usvm_cli.formulations.tube import neutral_rows, tube_terms
from usvm_cli.problem import Terms
from usvm_cli.settings import Settings

__all__ = ["Rows", "formulate", "machine_classes", "neutral_rows", "uses_universum_cost"]


def machine_classes(settings: Settings, class_count: int) -> list[tuple[int, ...]]:
    """The classes that each machine of the model tells apart."""
    if settings.model == "svorm":
        return [tuple(range(class_count))]
    return list(combinations(range(class_count), 2))


def uses_universum_cost(settings: Settings, shape: Shape) -> bool:
    if takes_universum(settings, shape.classes):
        return shape.has_universum
    return settings.model == "ksvcr" or (settings.model == "svorm" and not settings.hard_margin)


def formulate(
    rows: Rows, settings: Settings, classes: tuple[int, ...], universum_cost: float
) -> list[Terms]:
    terms = ordinal_terms if settings.model == "svorm" else tube_terms
    return terms(rows, settings, classes, universum_cost)
