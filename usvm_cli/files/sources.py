"""Rows from their files, judged by the part that they are to play."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from usvm_cli.data import Dataset, Schema, list_labels, profiles, scale_mismatch, spell_label
from usvm_cli.errors import InputError
from usvm_cli.files import libsvm, matrices, neighbours, streams
from usvm_cli.files.source import Source
from usvm_cli.formulations import MARK_THE_UNIVERSUM, formulation_of
from usvm_cli.kernels import kernel_of
from usvm_cli.model import Model
from usvm_cli.runtime import Progress
from usvm_cli.settings import Settings
from usvm_cli.training import viewed

Notify = Callable[[str], None]
_WEIGHTED = "if rows start with label:weight, write the label alone"


@contextmanager
def _blaming(path: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise error.at(streams.display(path)) from None


def _read(
    source: Source, settings: Settings, need_labels: bool, progress: Progress | None
) -> Dataset:
    _refuse_idle_label(source)
    if kernel_of(settings).is_stored:
        return matrices.read_training(source.path, source.label, need_labels, progress)
    return libsvm.read(source.path, need_labels, progress=progress)


def _refuse_idle_label(source: Source) -> None:
    if source.label is not None and not matrices.is_array(source.path):
        raise InputError(
            "--label would have no effect: each row of LIBSVM text starts with its own."
        )


def read_labelled(
    source: Source, settings: Settings, must_occur: bool, notify: Notify, progress: Progress
) -> Dataset:
    """DATA as the model takes it, with the rows of the universum's label made universum."""
    formulation, label = formulation_of(settings), settings.universum_label
    data = _read(source, settings, formulation.needs_labels, progress)
    with _blaming(source.path):
        if label is not None:
            if must_occur and label not in data.classes:
                raise InputError(
                    f"no row has the universum label {spell_label(label)}, so that "
                    f"universum is empty; the labels are {list_labels(data.classes)}."
                )
            data = data.unlabelled(label)
        if formulation.classifies:
            data.check_classes()
        if data.serials is None:
            for notice in neighbours.judge_training_rows(data, formulation.classifies):
                notify(notice)
        return viewed(data, settings)


def add_universum(data: Dataset, paths: Iterable[str], notify: Notify) -> Dataset:
    """A universum may be unlike the labelled rows on purpose, so it earns only warnings."""
    joined = data
    if data.serials is not None and any(paths):
        raise InputError(f"[[universum]] needs features; {MARK_THE_UNIVERSUM}.")
    for path in paths:
        universum = libsvm.read(path)
        with _blaming(path):
            neighbours.refuse_count_of_rows(universum)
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
    schema: Schema, source: Source, progress: Progress | None = None
) -> Iterator[Dataset]:
    """Rows to be answered, a few megabytes at a time."""
    _refuse_idle_label(source)
    path, labelled = source.path, None
    if schema.columns.are_kernel_values:
        if source.index_shift:
            raise InputError("--index-shift is for features, and these are kernel values.")
        batches = matrices.batches(path, source.label, len(schema.columns.features), progress)
        source = source._replace(index_shift=0)
    else:
        batches = libsvm.read_batches(path, schema.labels.answers, progress)
    for batch in batches:
        with _blaming(path):
            batch = _for_answers(schema, batch, source.index_shift, labelled)
        labelled = bool(batch.labelled[0])
        yield batch


def read_for_answers(schema: Schema, source: Source) -> Dataset:
    return Dataset.stacked(list(batches_for(schema, source)))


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


def read_as_trained(
    model: Model, source: Source, universum: Iterable[str], notify: Notify
) -> Dataset:
    """Rows read as the model's training rows were, whether or not they are those."""
    data = _read(source, model.settings, False, None)
    data = replace(data, labels=model.labels.from_file(data.labels))
    data = add_universum(data.unlabelled(model.labels.universum), universum, notify)
    if data.serials is None and not np.isin(model.features, data.features).all():
        for shift in (1, -1) if 0 not in data.features else (1,):
            if model.was_trained_on(model.training_rows(data.reindexed(shift))):
                notify(f"These are the training rows {_moved(shift)}, and are read so.")
                return data.reindexed(shift)
    return data


def _moved(shift: int) -> str:
    return f"with 1 {'added to' if shift > 0 else 'taken from'} each index"
