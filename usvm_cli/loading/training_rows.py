"""Training rows from their files: DATA and its universum."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from usvm_cli.data import Dataset, listed, profiles, scale_mismatch, spell_label, with_numbers
from usvm_cli.errors import InputError
from usvm_cli.files import libsvm, matrices, outliers, row_values, streams
from usvm_cli.files.source import Source
from usvm_cli.formulations import MARK_THE_UNIVERSUM, formulation_of
from usvm_cli.kernels import kernel_of
from usvm_cli.loading import lookalikes
from usvm_cli.loading.prediction_rows import WEIGHTED, Notify, load_tables, moved_by, table_reader
from usvm_cli.model import Model
from usvm_cli.runtime import Progress
from usvm_cli.settings import Settings
from usvm_cli.training import viewed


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
        if source.marks_outliers and not formulation.needs_labels:
            with streams.blaming(source.path):
                data = _with_outliers(data, source.outlier)
    elif kernel_of(settings).is_stored:
        raise InputError(
            "[[kernel=precomputed]] reads LIBSVM's layout or a .npy file, not a table."
        )
    else:
        data, fates = load_tables().read_training(source, formulation, progress)
    data, label = (
        row_values.with_row_facts(data, source),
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
            for notice in lookalikes.judge_classes(data):
                notify(notice)
        if data.serials is None and data.table is None:
            for notice in lookalikes.judge_training_rows(data, formulation.classifies):
                notify(notice)
        return viewed(data, settings), fates


def _with_outliers(data: Dataset, asked: str | None) -> Dataset:
    if not data.labelled.all():
        raise InputError(outliers.NO_LABELS)
    words = [spell_label(label) for label in data.classes]
    labels, outlier = outliers.mark_outliers(words, data.class_of, asked)
    return replace(data, labels=labels, outlier_label=outlier)


def add_universum(data: Dataset, paths: Iterable[str], notify: Notify) -> Dataset:
    """A universum may be unlike the labelled rows on purpose, so it earns only warnings."""
    joined = data
    for path in paths:
        if data.serials is not None:
            raise InputError(f"[[universum]] needs features; {MARK_THE_UNIVERSUM}.")
        if data.table:
            reader = load_tables().Answerable(data.table, None, Source(path))
            universum, signs = reader.whole(), [f"differ: {one}" for one in reader.warnings]
        elif Source(path).is_table:
            raise InputError(f"{path} is a table and DATA is not; give both in one format.")
        else:
            universum = libsvm.read(path)
            with streams.blaming(path):
                lookalikes.refuse_count_of_rows(universum)
            signs = _universum_signs(data, universum)
        for sign in signs:
            notify(f"the rows of {streams.display(path)} {sign}")
        joined = joined.with_universum(universum)
    return joined


def _universum_signs(data: Dataset, universum: Dataset) -> list[str]:
    signs = profiles.foreign_signs(universum.features, data.features)
    if 0 < np.count_nonzero(universum.labelled) < len(universum):
        signs.append(f"do not all have labels; {WEIGHTED}.")
    if signs or not data.labelled.any():
        return signs
    profile = profiles.Profile.of(data.sample(data.labelled))
    if shift := profiles.miscount(universum, data.features, profile):
        return [f"fit the labelled rows far better {moved_by(shift)}; check that both count alike."]
    if mismatch := scale_mismatch(data, universum):
        return [f"{mismatch}; check that both are scaled alike."]
    return []


def read_as_trained(
    model: Model, source: Source, universum: Iterable[str], notify: Notify
) -> Dataset:
    """Rows read as the model's training rows were, whether or not they are those."""
    if reader := table_reader(model.schema, source):
        data = replace(reader.whole(), table=model.schema.columns.table)
    else:
        data = _read_text_or_matrix(source, model.settings, False, None)
        data = replace(data, labels=model.labels.from_file(data.labels))
    data = replace(row_values.with_row_facts(data, source), names=model.labels.by_number)
    data = replace(data, outlier_label=model.labels.outlier if data.labelled.all() else None)
    data = add_universum(data.unlabelled(model.labels.universum), universum, notify)
    if data.serials is None and not reader and not np.isin(model.features, data.features).all():
        for shift in (1, -1) if 0 not in data.features else (1,):
            if model.was_trained_on(model.training_rows(data.reindexed(shift))):
                notify(f"these are the training rows {moved_by(shift)}, and are read so.")
                return data.reindexed(shift)
    return data
