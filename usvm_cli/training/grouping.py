"""Which machines are solved together, and over which points."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Ints, distinct, spans
from usvm_cli.formulations import Classes, Formulation, Rows

_STACK_POINTS = 1400  # so that a stack's kernel matrix stays in the CPU's cache
_STACK_TERMS = 200_000  # over all its lines, for the same reason


class Group(NamedTuple):
    machines: list[int]  # their numbers
    points: Ints
    is_stack: bool  # or else it is one machine


def groups_of(
    machines: list[Classes], formulations: list[Formulation], rows: Rows, limit: int
) -> list[Group]:
    """Machines of up to `limit` terms are stacked with those of the same few classes."""
    used = any(one.uses_universum_cost for one in formulations)
    universum = rows.universum if used else rows.universum[:0]
    if any(one.machines_share_rows for one in formulations):
        points = np.sort(np.concatenate([*rows.of_class, universum]))
        counts = len(points) - len(universum), len(universum)
        terms = max(one.term_count(*counts) for one in formulations)
        stacks = max(terms, len(points)) <= limit
        parts = spans(len(machines), int(_STACK_TERMS / terms) + 1 if stacks else 1)
        return [Group(list(range(len(machines))[part]), points, stacks) for part in parts]

    # Past the last class comes the universum, whose points every group has anyway.
    members = [*rows.of_class, universum[:0]]
    sizes = np.array(list(map(len, members)))
    pairs = np.fromiter(chain.from_iterable(machines), np.int64).reshape(-1, 2)
    small = sizes[pairs].sum(axis=1) + 2 * len(universum) <= limit
    whole = sizes.sum() + len(universum) <= min(limit, _STACK_POINTS)
    room = min(2 * limit, _STACK_POINTS) - len(universum)
    batch = _batches(sizes, np.inf if whole else room / 2)
    keys = np.where(small, batch[pairs] @ [len(sizes), 1], -1 - np.arange(len(pairs)))
    order = keys.argsort(kind="stable")
    groups = []
    for numbers in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        classes = distinct(pairs[numbers].ravel())
        points = np.concatenate([*(members[k] for k in classes), universum])
        points = np.sort(points) if whole else points  # then they need no copy
        groups.append(Group(numbers.tolist(), points, bool(small[numbers[0]])))
    return sorted(groups, key=lambda group: (not group.is_stack, group.machines[0]))


def _batches(sizes: Ints, most: float) -> Ints:
    """A number for each class, shared by neighbours with up to `most` rows in all."""
    batch, total, numbers = 0, 0, []
    for size in sizes.tolist():
        batch, total = (batch + 1, size) if total and total + size > most else (batch, total + size)
        numbers.append(batch)
    return np.array(numbers)
