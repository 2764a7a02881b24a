"""Rows from their files, judged by the part that they are to play."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from usvm_cli.data import Dataset, Schema, list_labels, profiles, scale_mismatch, spell_label
from usvm_cli.errors import InputError
from usvm_cli.files import libsvm, neighbours, streams
from usvm_cli.model import Model
from usvm_cli.runtime import Progress

Notify = Callable[[str], None]
_WEIGHTED = "if rows start with label:weight, write the label alone"


@contextmanager
def _blaming(path: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise error.at(streams.display(path)) from None


def read_labelled(
    path: str, universum_label: float | None, must_occur: bool, notify: Notify, progress: Progress
) -> Dataset:
    """DATA, with the rows of `universum_label` made universum."""
    data = libsvm.read(path, need_labels=True, progress=progress)
    with _blaming(path):
        if universum_label is not None:
            if must_occur and universum_label not in data.classes:
                raise InputError(
                    f"no row has the universum label {spell_label(universum_label)}, so that "
                    f"universum is empty; the labels are {list_labels(data.classes)}."
                )
            data = data.unlabelled(universum_label)
        data.check_classes()
        for notice in neighbours.judge_training_rows(data):
            notify(notice)
    return data


def add_universum(data: Dataset, paths: Iterable[str], notify: Notify) -> Dataset:
    """A universum may be unlike the labelled rows on purpose, so it earns only warnings."""
    joined = data
    for path in paths:
        universum = libsvm.read(path)
        with _blaming(path):
            neighbours.refuse_count_line_in_universum(universum)
        for sign in _universum_signs(data, universum):
            notify(f"Warning: the rows of {streams.display(path)} {sign}")
        joined = joined.with_universum(universum)
    return joined


def _universum_signs(data: Dataset, universum: Dataset) -> list[str]:
    signs = profiles.foreign_signs(universum.features, data.features)
    if 0 < np.count_nonzero(universum.labelled) < len(universum):
        signs.append(f"do not all have labels; {_WEIGHTED}.")
    if signs or not data.labelled.any():
        return signs
    profile = profiles.Profile.of(data.sample(data.labelled))
    if shift := profiles.miscount(universum, data.features, profile):
        return [f"fit the labelled rows far better {_moved(shift)}; check that both count alike."]
    if mismatch := scale_mismatch(data, universum):
        return [f"{mismatch}; check that both are scaled alike."]
    return []


def batches_for(
    schema: Schema, path: str, index_shift: int | None, progress: Progress | None = None
) -> Iterator[Dataset]:
    """Rows to be answered, a few megabytes at a time."""
    labelled = None
    for batch in libsvm.read_batches(path, schema.labels.answers, progress):
        with _blaming(path):
            batch = _for_answers(schema, batch, index_shift, labelled)
        labelled = bool(batch.labelled[0])
        yield batch


def read_for_answers(schema: Schema, path: str, index_shift: int | None) -> Dataset:
    data = libsvm.read(path, classes=schema.labels.answers)
    with _blaming(path):
        return _for_answers(schema, data, index_shift, None)


def _for_answers(
    schema: Schema, rows: Dataset, index_shift: int | None, labelled: bool | None
) -> Dataset:
    """`labelled` says whether the file's earlier rows had labels; None if there were none."""
    labels = schema.labels
    rows = replace(rows, labels=labels.from_file(rows.labels))
    if labelled is None:
        neighbours.refuse_count_line(rows, np.append(labels.classes, labels.neutral))
        labelled = bool(rows.labelled[0])
        if index_shift is None and (shift := schema.columns.miscount(rows)):
            raise InputError(
                f"its indices seem to count from {int(shift < 0)}, and those of the training rows "
                f"from {int(shift > 0)}: the rows fit them {_moved(shift)}. Add --index-shift "
                f"{shift}, or --index-shift 0 if they are right as they are."
            )
        if index_shift is None and (index := schema.columns.surplus(rows)):
            raise InputError(
                f"most rows have index {index}, and the model has {schema.columns.width} "
                "columns; remove it, or add --index-shift 0 if it is meant."
            )
    if (rows.labelled != labelled).any():
        raise InputError(
            f"some rows have labels and some have none; give all a label or none, and {_WEIGHTED}."
        )
    return rows.reindexed(index_shift or 0)


def read_as_trained(model: Model, path: str, universum: Iterable[str], notify: Notify) -> Dataset:
    """Rows read as the model's training rows were, whether or not they are those."""
    data = libsvm.read(path)
    data = replace(data, labels=model.labels.from_file(data.labels))
    data = add_universum(data.unlabelled(model.labels.universum), universum, notify)
    if not np.isin(model.features, data.features).all():
        for shift in (1, -1) if 0 not in data.features else (1,):
            if model.was_trained_on(model.training_rows(data.reindexed(shift))):
                notify(f"These are the training rows {_moved(shift)}, and are read so.")
                return data.reindexed(shift)
    return data


def _moved(shift: int) -> str:
    return f"with 1 {'added to' if shift > 0 else 'taken from'} each index"
