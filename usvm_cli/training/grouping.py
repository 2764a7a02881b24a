"""Which machines are solved together, and over which points."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Ints, distinct, spans
from usvm_cli.formulations import ClassIndices, Formulation, Rows

# The most points in a batch of pairs, so that its kernel matrix stays in the CPU's cache.
_BATCH_POINTS = 1400

# About the most terms in all the problems of a batch, for the same reason.
_BATCH_TERMS = 200_000


class Group(NamedTuple):
    """A batch of small machines, or one large machine, with the points that they use."""

    machines: list[int]  # their indices in the model
    parts: list[Ints]  # of its points; any part is either in another group too or apart from it
    is_batch: bool

    @property
    def points(self) -> Ints:
        return np.concatenate(self.parts)


def groups_of(
    machines: list[ClassIndices], formulations: list[Formulation], rows: Rows, limit: int
) -> list[Group]:
    """Divide the machines into groups, batches first. A machine of up to `limit` terms is small."""
    if any(formulation.uses_universum_cost for formulation in formulations):
        universum = rows.universum
    else:
        universum = rows.universum[:0]
    if any(formulation.machines_share_rows for formulation in formulations):
        return _groups_over_all_rows(len(machines), formulations, rows, universum, limit)
    return _groups_of_pairs(machines, rows, universum, limit)


def _groups_over_all_rows(
    machine_count: int, formulations: list[Formulation], rows: Rows, universum: Ints, limit: int
) -> list[Group]:
    """Group machines that may each use every row, in their own order."""
    points = np.sort(np.concatenate([*rows.of_class, universum]))
    labelled = len(points) - len(universum)
    terms = max(formulation.term_count(labelled, len(universum)) for formulation in formulations)
    is_batch = max(terms, len(points)) <= limit
    group_size = int(_BATCH_TERMS / terms) + 1 if is_batch else 1
    return [
        Group(list(range(span.start, span.stop)), [points], is_batch)
        for span in spans(machine_count, group_size)
    ]


def _groups_of_pairs(
    machines: list[ClassIndices], rows: Rows, universum: Ints, limit: int
) -> list[Group]:
    """Group machines of two classes each, so that a batch spans the rows of only a few classes."""
    # Past the last class comes the universum, whose points every group has anyway.
    members = [*rows.of_class, universum[:0]]
    sizes = np.array([len(class_rows) for class_rows in members])
    pairs = np.fromiter(chain.from_iterable(machines), np.int64).reshape(-1, 2)
    is_small = sizes[pairs].sum(axis=1) + 2 * len(universum) <= limit
    all_fit_one_batch = sizes.sum() + len(universum) <= min(limit, _BATCH_POINTS)
    room = min(2 * limit, _BATCH_POINTS) - len(universum)
    run_of_class = _runs_of_classes(sizes, np.inf if all_fit_one_batch else room / 2)
    run_starts = np.flatnonzero(np.diff(run_of_class)) + 1
    runs = np.split(np.concatenate(members), np.cumsum(sizes)[run_starts - 1])

    # Small machines between the same two runs share a key. Each large one has a key of its own.
    keys = np.where(is_small, run_of_class[pairs] @ [len(sizes), 1], -1 - np.arange(len(pairs)))
    order = keys.argsort(kind="stable")
    groups = []
    for indices in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        is_batch, classes = bool(is_small[indices[0]]), distinct(pairs[indices].ravel())
        if is_batch:
            parts = [runs[run] for run in distinct(run_of_class[classes])]
        else:
            parts = [members[index] for index in classes]
        parts = [part for part in (*parts, universum) if len(part)]
        if all_fit_one_batch:  # In order, the points need no copy.
            parts = [np.sort(np.concatenate(parts))]
        groups.append(Group(indices.tolist(), parts, is_batch))
    return sorted(groups, key=lambda group: (not group.is_batch, group.machines[0]))


def _runs_of_classes(sizes: Ints, most_rows: float) -> Ints:
    """Return each class's run, where a run is neighbouring classes of up to `most_rows` in all."""
    runs = []
    run = 0
    rows_in_run = 0
    for size in sizes.tolist():
        if rows_in_run and rows_in_run + size > most_rows:
            run += 1
            rows_in_run = 0
        rows_in_run += size
        runs.append(run)
    return np.array(runs)
