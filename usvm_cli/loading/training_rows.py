"""Reading training rows from their files: DATA, and any universum."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from usvm_cli.data import Dataset, profiles, scale_mismatch
from usvm_cli.errors import InputError, Warn
from usvm_cli.features import TableColumns
from usvm_cli.files import libsvm, matrices, row_values, streams
from usvm_cli.files.source import Source
from usvm_cli.formulations import MARK_THE_UNIVERSUM, formulation_of
from usvm_cli.kernels import kernel_of
from usvm_cli.loading import lookalikes
from usvm_cli.loading.prediction_rows import WEIGHTED_LABELS, load_tables, moved_by, table_reader
from usvm_cli.model import Model
from usvm_cli.runtime import Progress
from usvm_cli.settings import Requested, Settings
from usvm_cli.targets import NO_LABELS, OneClass
from usvm_cli.words import format_label, listed


def read_data(
    source: Source, requested: Requested, needs_marked_rows: bool, warn: Warn, progress: Progress
) -> tuple[Dataset, dict[str, str]]:
    """Return the rows of DATA with their roles, and what became of each column of a table.

    With `needs_marked_rows`, a universum label that no row has is an error.
    """
    settings = requested.outline
    target = formulation_of(settings).target_type()
    fates: dict[str, str] = {}
    if not source.is_table:
        data = _read_text_or_matrix(source, settings, target.needs_labels, progress)
        if source.marks_outliers and not target.needs_labels:
            with streams.errors_about(source.path):
                data = _with_outliers(data, source.outlier)
        else:
            data = replace(data, target=target)
    elif kernel_of(settings).is_precomputed:
        raise InputError(
            "[[kernel=precomputed]] reads LIBSVM's layout or a .npy file, not a table."
        )
    else:
        data, fates = load_tables().read_training(source, target, requested, warn, progress)
    data = row_values.with_weights_and_groups(data, source)

    universum_label = data.target.encode_settings(requested)["universum_label"]
    with streams.errors_about(source.path):
        if universum_label is not None:
            data = _with_marked_universum(data, universum_label, needs_marked_rows)
        data.target.check_training_rows(data)
        if not source.is_table:
            for warning in lookalikes.check_training_file(data):
                warn(warning)
        return data.for_training(), fates


def _read_text_or_matrix(
    source: Source, settings: Settings, needs_labels: bool, progress: Progress | None
) -> Dataset:
    source.refuse_table_options()
    if kernel_of(settings).is_precomputed:
        return matrices.read_training(source.path, source.label, needs_labels, progress)
    return libsvm.read(source.path, needs_labels, progress=progress)


def _with_outliers(data: Dataset, asked: str | None) -> Dataset:
    """Mark the known outliers among the rows of a one-class model."""
    if not data.has_label.all():
        raise InputError(NO_LABELS)
    words = [format_label(label) for label in data.classes]
    return OneClass.with_outliers(words, data.class_of, asked).read_numbers(data)


def _with_marked_universum(data: Dataset, label: float, needs_marked_rows: bool) -> Dataset:
    is_marked = data.labels == label
    if needs_marked_rows and not is_marked.any():
        labels = listed([data.target.format(each) for each in data.classes])
        raise InputError(
            f"no row has the universum label {data.target.format(label)}, so that universum is "
            f"empty; the labels are {labels}."
        )
    return data.marking_universum(is_marked)


def add_universum(data: Dataset, source: Source, paths: Iterable[str], warn: Warn) -> Dataset:
    """Append the rows of those files as universum. They are written as the data's `source` is.

    A universum may be unlike the labelled rows on purpose, so a difference earns only a warning.
    """
    joined = data
    for path in paths:
        if not data.columns.are_coordinates:
            raise InputError(f"[[universum]] needs features; {MARK_THE_UNIVERSUM}.")
        if isinstance(data.columns, TableColumns):
            reader = load_tables().TableReader(data.columns, None, source.written_alike(path))
            universum = reader.whole()
            signs = [f"differ: {warning}" for warning in reader.warnings]
        elif Source(path).is_table:
            raise InputError(f"{path} is a table and DATA is not; give both in one format.")
        else:
            universum = libsvm.read(path)
            with streams.errors_about(path):
                lookalikes.refuse_count_of_rows(universum)
            signs = _signs_of_a_mistake(data, universum)
        for sign in signs:
            warn(f"the rows of {streams.display_name(path)} {sign}")
        joined = joined.with_universum(universum)
    return joined


def _signs_of_a_mistake(data: Dataset, universum: Dataset) -> list[str]:
    """Say what suggests that the universum was numbered or scaled otherwise than the data."""
    signs = profiles.signs_of_mismatch(universum.features, data.features)
    if 0 < np.count_nonzero(universum.has_label) < len(universum):
        signs.append(f"do not all have labels; {WEIGHTED_LABELS}.")
    if signs or not data.labelled.any():
        return signs
    profile = profiles.Profile.of(data.sample(data.labelled))
    if shift := profiles.likely_index_shift(universum, data.features, profile):
        return [f"fit the labelled rows far better {moved_by(shift)}; check that both count alike."]
    if mismatch := scale_mismatch(data, universum):
        return [f"{mismatch}; check that both are scaled alike."]
    return []


def read_as_trained(model: Model, source: Source, universum: Iterable[str], warn: Warn) -> Dataset:
    """Read rows as the model's training rows were read, whether or not they are the same ones."""
    if reader := table_reader(model.schema, source):
        data = replace(reader.whole(model.provenance.data_rows), target=model.target)
        if not isinstance(model.features.columns, TableColumns):
            data = replace(data, columns=model.features.columns)
    else:
        data = model.target.read_numbers(_read_text_or_matrix(source, model.settings, False, None))
    data = row_values.with_weights_and_groups(data, source)
    if model.target.learns_classes:  # Python's universum may have been saved without labels
        data = data.marking_universum(~data.has_label)
    data = add_universum(data, source, universum, warn)

    lacks_features = not np.isin(model.features.indices, data.features).all()
    if lacks_features and data.columns.are_coordinates and not reader:
        for shift in (1,) if 0 in data.features else (1, -1):
            if model.was_trained_on(model.training_rows(data.reindexed(shift))):
                warn(f"these are the training rows {moved_by(shift)}, and are read so.")
                return data.reindexed(shift)
    return data
