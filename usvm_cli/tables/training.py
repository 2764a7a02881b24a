"""Reading a table to be trained on: the part that each column plays, and what becomes of it."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from usvm_cli.arrays import Ints
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError, Warn, as_flag, quote
from usvm_cli.features import Table
from usvm_cli.files import streams
from usvm_cli.files.source import COLUMN_OPTIONS, Source
from usvm_cli.runtime import Progress
from usvm_cli.settings import Requested
from usvm_cli.tables import batches, filler
from usvm_cli.tables.batches import Batch
from usvm_cli.tables.choosing import ColumnChooser, Declared, Surveyed, survey_columns
from usvm_cli.tables.labelling import Labels, read_labels, read_outliers
from usvm_cli.tables.layout import Expected
from usvm_cli.tables.names import Header, lookalikes
from usvm_cli.tables.numbers import NumberReader
from usvm_cli.tables.problems import ColumnError, Problems
from usvm_cli.tables.row_facts import with_weights_and_groups
from usvm_cli.tables.spellings import Case
from usvm_cli.tables.survey import Kind
from usvm_cli.tables.totals import rows_of_totals
from usvm_cli.targets import NO_LABELS, Target
from usvm_cli.words import counted, listed

# pandas writes its index to Parquet under a name that starts so.
_PANDAS_INDEX = "__index_level_"

# What each option declares about the columns that it names.
_DECLARATIONS: dict[str, dict[str, Any]] = {
    "categorical": {"kind": Kind.CATEGORY},
    "numeric": {"kind": Kind.NUMBER, "ignores_units": True},
    "text": {"kind": Kind.TEXT},
    "exact": {"kind": Kind.CATEGORY, "case": Case.EXACT},
    "ignore_case": {"case": Case.MERGE_ALL},
    "allow_missing": {"allows_missing": True},
}


def read_training(
    source: Source, target: Target, requested: Requested, warn: Warn, progress: Progress | None
) -> tuple[Dataset, dict[str, str]]:
    """Return the rows with labels for that kind of `target`, and what became of each column."""
    named = [source.label, source.id]
    for option in COLUMN_OPTIONS:
        named += getattr(source, option)
    chunks = batches.read_batches(source, Expected([*filter(None, named)]), (), warn, progress)
    batch = batches.joined(chunks, streams.display_name(source.path))
    with streams.errors_about(source.path):
        return _read(filler.without_filler(batch, warn), source, target, requested, warn)


def _read(
    batch: Batch, source: Source, target: Target, requested: Requested, warn: Warn
) -> tuple[Dataset, dict[str, str]]:
    header = batch.header
    problems = Problems(in_training=True, of_frame=False)
    fates = _parts_of_columns(header, source, target, problems)
    declared = _declarations(header, source, fates, target, problems)
    problems.refuse_any()  # What follows would report on columns that the user meant otherwise.
    label_index, id_index = header.find(source.label), header.find(source.id)

    numbers = NumberReader(batch.separator, source.decimal, None)
    columns = survey_columns(batch, declared, numbers, source.date_format)
    totals = _judge_first_and_last_rows(batch, columns.values(), warn)
    if len(totals):
        batch = batch.keeping(~np.isin(np.arange(len(batch)), totals))
        numbers = NumberReader(batch.separator, source.decimal, None)
        columns = survey_columns(batch, declared, numbers, source.date_format)

    label_column = None if label_index is None else columns.pop(label_index)
    labels = Labels(np.ones(len(batch)), target, [])
    with problems.noting():
        labels = _read_labels(label_column, source, target, requested, warn) or labels
    is_outlier = (labels.numbers < 0) & (not target.needs_labels)
    is_normal = ~np.isnan(labels.numbers) & ~is_outlier
    if label_index is not None:
        fates[label_index] = "; ".join([fates[label_index], *labels.remarks])

    chooser = ColumnChooser(is_normal, target, requested, source.date_format, problems)
    for index, column in columns.items():
        is_unnamed = index == 0 and header.is_unnamed[0] and not column.declared.kind
        fates[index] = chooser.add(column, is_unnamed)
    labelled = Dataset(np.empty((len(batch), 0)), np.empty(0, int), labels.numbers)
    labelled = with_weights_and_groups(labelled, batch, source, numbers, problems)
    problems.refuse_any()

    of_label = label_column.declared if label_column else Declared()
    table = Table(
        columns=(),
        label=None if label_index is None else header.names[label_index],
        id=None if id_index is None else header.names[id_index],
        decimal=numbers.decimal_mark,
        headerless_width=len(header.names) if source.no_header else None,
        lookalike_names=lookalikes(header.names),
        rows_of_totals=tuple(totals.tolist()),
        exact_label=of_label.case is Case.EXACT,
        label_allows_missing=of_label.allows_missing,
        label_spellings=labels.spellings,
        boolean_label=label_index is not None and batch.arrays[label_index].type == pa.bool_(),
    )
    data = chooser.rows(labels.numbers, table)
    data = replace(data, target=labels.target, weights=labelled.weights, groups=labelled.groups)
    return data, {header.names[index]: fates[index] for index in sorted(fates)}


def _judge_first_and_last_rows(batch: Batch, columns: Collection[Surveyed], warn: Warn) -> Ints:
    """Warn of a first row that may hold units, and return the rows that hold totals."""
    numbers = [column.numbers.values for column in columns if column.numbers]
    words = [column.cells for column in columns if column.kind == Kind.WORDS]
    if filler.opens_with_units(words, numbers):
        warn(
            f"row {batch.row_numbers[0]:,} has words that no other row has, and is trained on. If "
            "it holds units or a second header, remove it."
        )
    totals = rows_of_totals(numbers)
    if len(totals):
        row_numbers = listed([str(number) for number in batch.row_numbers[totals]])
        warn(f"left out {counted(len(totals), 'row')} of totals or means ({row_numbers}).")
    return totals


def _parts_of_columns(
    header: Header, source: Source, target: Target, problems: Problems
) -> dict[int, str]:
    """Return the part of each column that is not a feature, by its index."""
    if source.is_parquet and source.no_header:
        raise InputError("[[no_header]] would have no effect: Parquet names its columns.")
    if source.label is None and target.needs_labels:
        raise InputError(
            f"name the column to predict with --label; there are {listed(header.names)}."
        )
    parts = {}
    for name in source.ignore:
        with problems.noting():
            parts.update(dict.fromkeys(_indices_named(header, name, "ignore"), "ignored"))
    for part in ("id", "label"):
        if (name := getattr(source, part)) is not None:
            with problems.noting():
                _indices_named(header, name, part)
                parts[header.require(name, "")] = f"the {part}"
    for part in ("weights", "groups"):
        if (index := header.find(getattr(source, part))) is not None:
            parts.setdefault(index, f"the {part}")
    return parts


def _indices_named(header: Header, name: str, option: str) -> list[int]:
    """Return the columns that an option names, and refuse a name that no column has."""
    if indices := header.find_all(name):
        return indices
    absence = header.describe_absence(name, f"{as_flag(option)} names")
    advice = " If the file has no header, add [[no_header]]." if name.isdigit() else ""
    raise InputError(f"{absence}.{advice}")


def _declarations(
    header: Header, source: Source, parts: dict[int, str], target: Target, problems: Problems
) -> dict[int, Declared]:
    """Return what the user has said of the label and of each column that may be a feature."""
    declared = {
        index: Declared()
        for index, name in enumerate(header.names)
        if parts.get(index, "the label") == "the label" and not name.startswith(_PANDAS_INDEX)
    }
    for index in declared:
        name = header.names[index]
        if len(header.find_all(name)) > 1:
            problems.note(ColumnError(name, f"two columns are named {quote(name)}", "ignore"))

    for option, changes in _DECLARATIONS.items():
        for name in getattr(source, option):
            with problems.noting():
                for index in declared.keys() & _indices_named(header, name, option):
                    earlier = declared[index].kind
                    if earlier and changes.get("kind", earlier) != earlier:
                        raise InputError(
                            f"{as_flag(option)} contradicts another option for the column "
                            f"{quote(name)}; give only one."
                        )
                    declared[index] = declared[index]._replace(**changes)

    for index, part in parts.items():
        if part == "the label" and target.needs_labels and not target.learns_classes:
            declared[index] = declared[index]._replace(kind=Kind.NUMBER)
    return declared


def _read_labels(
    column: Surveyed | None, source: Source, target: Target, requested: Requested, warn: Warn
) -> Labels | None:
    """Return the rows' labels, or None for a one-class model that has no use for them."""
    if not target.needs_labels:
        if not source.marks_outliers:
            return None
        if column is None:
            raise InputError(NO_LABELS)
        return read_outliers(column, source.outlier)

    assert column is not None
    labels = read_labels(column, source, target, requested)
    is_unlabelled = np.isnan(labels.numbers)
    if is_unlabelled.all():
        raise InputError(f"no row has a {quote(column.cells.name)}, so there is nothing to learn.")
    if is_unlabelled.any():
        first = column.cells.row_numbers[is_unlabelled.argmax()]
        message = (
            f"left out {counted(int(is_unlabelled.sum()), 'row')} with no "
            f"{quote(column.cells.name)}, of which the first is row {first:,}."
        )
        if target.learns_classes:
            message += " If such rows are a universum, add [[universum_label=NA]]."
            written = column.cells.keeping(is_unlabelled).text().unique().to_pylist()
            if words := [word for word in written if word.strip()]:
                message += f" If {listed(words)} is a class, name the column with [[exact]]."
        warn(message)
    return labels
