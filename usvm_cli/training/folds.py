"""Which rows each fold holds out."""

import numpy as np

from usvm_cli.arrays import Ints, distinct
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError
from usvm_cli.formulations import formulation_of
from usvm_cli.settings import Settings


def class_sizes(data: Dataset) -> Ints:
    used = data.labelled & data.in_fit
    return np.bincount(data.class_of[used], minlength=data.class_count)


def independent_sizes(data: Dataset) -> Ints:
    """How many groups each class has, where a row without one is its own."""
    if data.groups is None:
        return class_sizes(data)
    used, count = data.labelled & data.in_fit, data.class_count
    return np.bincount(
        distinct(data.groups[used] * count + data.class_of[used]) % count, None, count
    )


def most_folds(data: Dataset) -> int:
    used = data.labelled & data.in_fit
    return int(used.sum()) if data.groups is None else len(distinct(data.groups[used]))


def stratified_folds(data: Dataset, count: int, settings: Settings) -> list[Ints]:
    """The rows that each fold holds out. The universum stays in, unless it is an answer."""
    sizes, what = independent_sizes(data), "rows" if data.groups is None else "groups"
    if (sizes == 1).any() and len(sizes) > 1:
        name = data.target.format(data.classes[(sizes == 1).argmax()])
        raise InputError(
            f"class {name} has too few {what} to be both trained on and held out in every fold; "
            f"add {what} of it, or leave it out."
        )
    if count > (most := most_folds(data)):
        raise InputError(f"{most} labelled {what} cannot fill {count} folds; lower --folds.")
    random, used = np.random.default_rng(settings.seed), data.in_fit
    rows = random.permutation(np.flatnonzero(data.labelled & used))
    rows = rows[np.argsort(data.class_of[rows], kind="stable")]
    universum = np.flatnonzero(~data.labelled & used)
    if formulation_of(settings).holds_out_rows_of_no_class and len(universum) > 1:
        rows = np.append(rows, random.permutation(universum))
    if data.groups is None:
        return [np.sort(rows[fold::count]) for fold in range(count)]
    fold_of = _dealt(data.groups[rows], data.class_of[rows], count, random)
    for place in np.flatnonzero(sizes):
        if len(sizes) > 1 and np.ptp(fold_of[data.class_of[rows] == place]) == 0:
            raise InputError(
                f"one fold would hold out all of class {data.target.format(data.classes[place])}, "
                "which has few groups; try another [[seed]], or leave the class out."
            )
    return [np.sort(rows[fold_of == fold]) for fold in range(count)]


def _dealt(groups: Ints, classes: Ints, count: int, random: np.random.Generator) -> Ints:
    """Each row's fold. The groups go round in turn, by their rarest class and then by size."""
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    rarity = np.bincount(classes).argsort().argsort()[classes]
    rarest = np.full(len(sizes), rarity.max())
    np.minimum.at(rarest, group_of, rarity)
    return (np.lexsort((random.random(len(sizes)), sizes, rarest)).argsort() % count)[group_of]
