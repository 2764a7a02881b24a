"""Rows that a model is to answer, in whatever form it was trained on."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from usvm_cli.data import Column, Dataset, Schema, Table
from usvm_cli.errors import InputError
from usvm_cli.files import libsvm, matrices, row_values, streams
from usvm_cli.files.source import Ids, Source
from usvm_cli.loading import lookalikes
from usvm_cli.runtime import Progress, load

Notify = Callable[[str], None]  # takes a warning
WEIGHTED = "if rows start with label:weight, write the label alone"


def load_tables() -> Any:
    return load("usvm_cli.tables")


def table_reader(schema: Schema, source: Source) -> Any:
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
    return load_tables().Answerable(table, schema.labels, source, schema.columns.table is not None)


def batches_for(
    schema: Schema, source: Source, notify: Notify, progress: Progress | None = None
) -> Iterator[tuple[Dataset, Ids | None]]:
    """Rows to be answered, a few megabytes at a time."""
    if reader := table_reader(schema, source):
        yield from reader.batches(progress)
        for warning in reader.warnings:
            notify(warning)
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


def read_for_answers(
    schema: Schema, source: Source, notify: Notify, weights_column: str | None = None
) -> Dataset:
    """Unless the source names its own weights, a table's `weights_column` serves if it is there."""
    in_batches = source._replace(weights=source.weights or weights_column)
    rows = Dataset.stacked([batch for batch, _ in batches_for(schema, in_batches, notify)])
    return row_values.with_row_facts(replace(rows, table=schema.columns.table), source)


def _for_answers(
    schema: Schema, rows: Dataset, index_shift: int | None, labelled: bool | None
) -> Dataset:
    """`labelled` says whether the file's earlier rows had labels; None if there were none."""
    labels = schema.labels
    rows = replace(rows, labels=labels.from_file(rows.labels))
    if labelled is None:
        lookalikes.refuse_count_line(rows, np.append(labels.classes, labels.neutral))
        labelled = bool(rows.labelled[0])
        if index_shift is None and (shift := schema.columns.miscount(rows)):
            raise InputError(
                f"its indices seem to count from {int(shift < 0)}, and those of the training rows "
                f"from {int(shift > 0)}: the rows fit them {moved_by(shift)}. Add --index-shift "
                f"{shift}, or --index-shift 0 if they are right as they are."
            )
        if index_shift is None and (index := schema.columns.surplus(rows)):
            raise InputError(
                f"most rows have index {index}, and the model has {schema.columns.width} "
                "columns; remove it, or add --index-shift 0 if it is meant."
            )
    if (rows.labelled != labelled).any():
        raise InputError(
            f"some rows have labels and some have none; give all a label or none, and {WEIGHTED}."
        )
    return rows.reindexed(index_shift or 0)


def moved_by(shift: int) -> str:
    return f"with 1 {'added to' if shift > 0 else 'taken from'} each index"
