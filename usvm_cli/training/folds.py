"""Choosing the rows that each fold of a cross-validation holds out."""

import numpy as np

from usvm_cli.arrays import Ints, distinct
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError
from usvm_cli.formulations import formulation_of
from usvm_cli.settings import Settings
from usvm_cli.targets import Role


def class_sizes(data: Dataset) -> Ints:
    """Return how many rows of each class are in the fit."""
    used = data.labelled & data.in_fit
    return np.bincount(data.class_of[used], minlength=data.class_count)


def independent_sizes(data: Dataset) -> Ints:
    """Return how many groups of each class are in the fit. Without groups, each row is one."""
    if data.groups is None:
        return class_sizes(data)
    used = data.labelled & data.in_fit
    class_count = data.class_count
    # Each pair of a group and a class is coded as one number, whose remainder is the class.
    pairs = distinct(data.groups[used] * class_count + data.class_of[used])
    return np.bincount(pairs % class_count, minlength=class_count)


def max_fold_count(data: Dataset) -> int:
    """Return how many folds there can be, if each must hold out a labelled row or group."""
    used = data.labelled & data.in_fit
    return int(used.sum()) if data.groups is None else len(distinct(data.groups[used]))


def stratified_folds(data: Dataset, count: int, settings: Settings) -> list[Ints]:
    """Return the rows that each of `count` folds holds out, with every class spread evenly.

    No group is split. The universum is held out only if the model can predict it.
    """
    sizes = independent_sizes(data)
    _check_enough_rows(data, sizes, count)

    # Shuffle the rows within each class. Dealing them out in turn then spreads every class.
    random = np.random.default_rng(settings.seed)
    in_fit = data.in_fit
    rows = random.permutation(np.flatnonzero(data.labelled & in_fit))
    rows = rows[np.argsort(data.class_of[rows], kind="stable")]
    universum = np.flatnonzero(~data.labelled & (data.roles != Role.UNLABELLED) & in_fit)
    if formulation_of(settings).holds_out_rows_of_no_class and len(universum) > 1:
        rows = np.append(rows, random.permutation(universum))
    if data.groups is None:
        return [np.sort(rows[fold::count]) for fold in range(count)]

    fold_of = _deal_groups(data.groups[rows], data.class_of[rows], count, random)
    if len(sizes) > 1:
        for class_index in np.flatnonzero(sizes):
            if np.ptp(fold_of[data.class_of[rows] == class_index]) == 0:
                name = data.target.format(data.classes[class_index])
                raise InputError(
                    f"one fold would hold out all of class {name}, "
                    "which has few groups; try another [[seed]], or leave the class out."
                )
    return [np.sort(rows[fold_of == fold]) for fold in range(count)]


def _check_enough_rows(data: Dataset, sizes: Ints, fold_count: int) -> None:
    """Refuse data that cannot fill the folds. `sizes` counts each class's rows or groups."""
    units = "rows" if data.groups is None else "groups"
    if (sizes == 1).any() and len(sizes) > 1:
        name = data.target.format(data.classes[(sizes == 1).argmax()])
        raise InputError(
            f"class {name} has too few {units} to be both trained on and held out in every fold; "
            f"add {units} of it, or leave it out."
        )
    available = max_fold_count(data)
    if fold_count > available:
        raise InputError(
            f"{available} labelled {units} cannot fill {fold_count} folds; lower --folds."
        )


def _deal_groups(groups: Ints, classes: Ints, fold_count: int, random: np.random.Generator) -> Ints:
    """Deal the groups out to the folds in turn, and return each row's fold.

    The groups are sorted by their rarest class and then by size, so that both spread evenly.
    """
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    class_ranks = np.bincount(classes).argsort().argsort()  # The rarest class has rank 0.
    row_ranks = class_ranks[classes]
    group_ranks = np.full(len(sizes), row_ranks.max())
    np.minimum.at(group_ranks, group_of, row_ranks)
    tie_breakers = random.random(len(sizes))
    turns = np.lexsort((tie_breakers, sizes, group_ranks)).argsort()
    return (turns % fold_count)[group_of]
