"""Rows from their files, judged by the part that they are to play."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from usvm_cli.data import (
    Column,
    Dataset,
    Schema,
    Table,
    listed,
    profiles,
    scale_mismatch,
    with_numbers,
)
from usvm_cli.errors import InputError
from usvm_cli.files import columns, libsvm, matrices, neighbours, streams
from usvm_cli.files.source import Ids, Source
from usvm_cli.formulations import MARK_THE_UNIVERSUM, formulation_of
from usvm_cli.kernels import kernel_of
from usvm_cli.model import Model
from usvm_cli.runtime import Progress, load
from usvm_cli.settings import Settings
from usvm_cli.training import viewed

Notify = Callable[[str], None]
_WEIGHTED = "if rows start with label:weight, write the label alone"


def _tables() -> Any:
    return load("usvm_cli.files.tables")


def _read_text_or_matrix(
    source: Source, settings: Settings, need_labels: bool, progress: Progress | None
) -> Dataset:
    source.refuse_columns()
    if kernel_of(settings).is_stored:
        return matrices.read_training(source.path, source.label, need_labels, progress)
    return libsvm.read(source.path, need_labels, progress=progress)


def read_labelled(
    source: Source, settings: Settings, must_occur: bool, notify: Notify, progress: Progress
) -> tuple[Dataset, dict[str, str]]:
    """DATA as the model takes it, with its universum; and what became of a table's columns."""
    formulation, fates = formulation_of(settings), {}
    if not source.is_table:
        data = _read_text_or_matrix(source, settings, formulation.needs_labels, progress)
    elif kernel_of(settings).is_stored:
        raise InputError(
            "[[kernel=precomputed]] reads LIBSVM's layout or a .npy file, not a table."
        )
    else:
        data, fates = _tables().read_training(source, formulation, progress)
    data, label = (
        columns.with_row_facts(data, source),
        with_numbers(settings, data.names).universum_label,
    )
    with streams.blaming(source.path):
        if label is not None:
            if must_occur and label not in data.classes:
                raise InputError(
                    f"no row has the universum label {data.spell(label)}, so that universum is "
                    f"empty; the labels are {listed(list(map(data.spell, data.classes)))}."
                )
            data = data.unlabelled(label)
        if formulation.classifies:
            data.check_classes()
            for notice in neighbours.judge_classes(data):
                notify(notice)
        if data.serials is None and data.table is None:
            for notice in neighbours.judge_training_rows(data, formulation.classifies):
                notify(notice)
        return viewed(data, settings), fates


def add_universum(data: Dataset, paths: Iterable[str], notify: Notify) -> Dataset:
    """A universum may be unlike the labelled rows on purpose, so it earns only warnings."""
    joined = data
    for path in paths:
        if data.serials is not None:
            raise InputError(f"[[universum]] needs features; {MARK_THE_UNIVERSUM}.")
        if data.table:
            reader = _tables().Answerable(data.table, None, Source(path))
            universum, signs = reader.whole(), [f"differ: {one}" for one in reader.warnings]
        elif Source(path).is_table:
            raise InputError(f"{path} is a table and DATA is not; give both in one format.")
        else:
            universum = libsvm.read(path)
            with streams.blaming(path):
                neighbours.refuse_count_of_rows(universum)
            signs = _universum_signs(data, universum)
        for sign in signs:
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


def _table_reader(schema: Schema, source: Source) -> Any:
    """None unless the rows are a table's. A data frame's names serve a model from Python."""
    table, names = schema.columns.table, schema.columns.names
    if table is None and not source.is_table:
        return None
    if table is None and (names is None or schema.columns.are_kernel_values):
        raise InputError(
            f"{streams.display(source.path)} is a table, and the model's features have no names; "
            "give rows in the format that it was trained on."
        )
    if source.index_shift is not None:
        raise InputError("--index-shift would have no effect: a table's columns go by name.")
    table = table or Table(tuple(Column(name, "number") for name in names or []))
    return _tables().Answerable(table, schema.labels, source, schema.columns.table is not None)


def batches_for(
    schema: Schema, source: Source, notify: Notify, progress: Progress | None = None
) -> Iterator[tuple[Dataset, Ids | None]]:
    """Rows to be answered, a few megabytes at a time."""
    if reader := _table_reader(schema, source):
        yield from reader.batches(progress)
        for warning in reader.warnings:
            notify(f"Warning: {warning}")
        return
    source.refuse_columns()
    path, labelled = source.path, None
    if schema.columns.are_kernel_values:
        if source.index_shift:
            raise InputError("--index-shift is for features, and these are kernel values.")
        batches = matrices.batches(path, source.label, len(schema.columns.features), progress)
        source = source._replace(index_shift=0)
    else:
        batches = libsvm.read_batches(path, schema.labels.answers, progress)
    for batch in batches:
        with streams.blaming(path):
            batch = _for_answers(schema, batch, source.index_shift, labelled)
        labelled = bool(batch.labelled[0])
        yield batch, None


def read_for_answers(schema: Schema, source: Source, notify: Notify) -> Dataset:
    rows = Dataset.stacked([batch for batch, _ in batches_for(schema, source, notify)])
    return replace(rows, table=schema.columns.table)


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
    if reader := _table_reader(model.schema, source):
        data = replace(reader.whole(), table=model.schema.columns.table)
    else:
        data = _read_text_or_matrix(source, model.settings, False, None)
        data = replace(data, labels=model.labels.from_file(data.labels))
    data = replace(columns.with_row_facts(data, source), names=model.labels.by_number)
    data = add_universum(data.unlabelled(model.labels.universum), universum, notify)
    if data.serials is None and not reader and not np.isin(model.features, data.features).all():
        for shift in (1, -1) if 0 not in data.features else (1,):
            if model.was_trained_on(model.training_rows(data.reindexed(shift))):
                notify(f"These are the training rows {_moved(shift)}, and are read so.")
                return data.reindexed(shift)
    return data


def _moved(shift: int) -> str:
    return f"with 1 {'added to' if shift > 0 else 'taken from'} each index"
