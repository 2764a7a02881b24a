"""Reading rows for a model to predict, in the form that it was trained on."""

from collections.abc import Iterator
from typing import Any

from usvm_cli.data import Dataset
from usvm_cli.errors import InputError, Warn
from usvm_cli.features import Census, KernelValues, Number, Table, TableColumns
from usvm_cli.files import libsvm, matrices, row_values, streams
from usvm_cli.files.source import Ids, Source
from usvm_cli.loading import lookalikes
from usvm_cli.model import Schema
from usvm_cli.runtime import Progress, load

# Some formats put a weight after the label, which then reads as a feature of an unlabelled row.
WEIGHTED_LABELS = "if rows start with label:weight, write the label alone"


def load_tables() -> Any:
    """Import the package for tables, which is slow to load and needs an extra."""
    return load("usvm_cli.tables")


def table_reader(schema: Schema, source: Source, census: Census | None = None) -> Any:
    """Return a `TableReader` for the source, or None if it is not to be read as a table."""
    source.refuse_other_formats()
    columns = schema.features.columns
    is_of_a_table = isinstance(columns, TableColumns)
    if not is_of_a_table:
        if not source.is_table:
            return None
        if columns.input_names is None or not columns.are_coordinates:
            raise InputError(
                f"{streams.display_name(source.path)} is a table, and the model's features have no "
                "names; give rows in the format that it was trained on."
            )
        # The model came from a data frame of plain numbers, whose names will serve.
        columns = TableColumns(table=Table(tuple(map(Number, columns.input_names))))
    if source.index_shift is not None:
        raise InputError("--index-shift would have no effect: a table's columns go by name.")
    return load_tables().TableReader(columns, schema.target, source, census, can_fill=is_of_a_table)


def read_batches(
    schema: Schema,
    source: Source,
    warn: Warn,
    progress: Progress | None = None,
    census: Census | None = None,
) -> Iterator[tuple[Dataset, Ids | None]]:
    """Yield a few megabytes of rows at a time, with their ids if a table has them.

    The `census` counts the unusual rows in each column of a table.
    """
    if reader := table_reader(schema, source, census):
        yield from reader.batches(progress)
        for warning in reader.warnings:
            warn(warning)
        return
    source.refuse_table_options()
    index_shift = source.index_shift
    if isinstance(schema.features.columns, KernelValues):
        if index_shift:
            raise InputError("--index-shift is for features, and these are kernel values.")
        width = len(schema.features.indices)
        batches, index_shift = matrices.batches(source.path, source.label, width, progress), 0
    else:
        batches = libsvm.read_batches(source.path, schema.target.predictable, progress)
    has_labels = None
    for batch in batches:
        with streams.errors_about(source.path):
            batch = schema.target.read_numbers(batch)
            if has_labels is None:
                _check_first_rows(schema, batch, checks_indices=index_shift is None)
                has_labels = batch.has_label[0]
            if (batch.has_label != has_labels).any():
                raise InputError(
                    "some rows have labels and some have none; give all a label or none, and "
                    f"{WEIGHTED_LABELS}."
                )
            batch = batch.reindexed(index_shift or 0)
        yield batch, None


def read_whole(
    schema: Schema,
    source: Source,
    warn: Warn,
    weights_column: str | None = None,
    census: Census | None = None,
) -> Dataset:
    """Return all the rows at once, with their weights.

    Unless the source names its own weights, a table's `weights_column` serves if it is there.
    """
    with_column = source._replace(weights=source.weights or weights_column)
    batches = read_batches(schema, with_column, warn, census=census)
    rows = Dataset.stacked([batch for batch, _ in batches])
    return row_values.with_weights_and_groups(rows, source)


def _check_first_rows(schema: Schema, rows: Dataset, checks_indices: bool) -> None:
    """Refuse a file whose first line is a count rather than a row.

    With `checks_indices`, also refuse one whose feature indices seem to be off by one from those of
    the training rows, or in which most rows have an index that the model lacks.
    """
    lookalikes.refuse_count_line(rows, schema.target.predictable)
    if not checks_indices:
        return
    if shift := schema.features.index_shift_for(rows):
        raise InputError(
            f"its indices seem to count from {int(shift < 0)}, and those of the training rows "
            f"from {int(shift > 0)}: the rows fit them {moved_by(shift)}. Add --index-shift "
            f"{shift}, or --index-shift 0 if they are right as they are."
        )
    columns = schema.features.columns
    if index := columns.surplus_index(rows):
        raise InputError(
            f"most rows have index {index}, and the model has {columns.width} columns; remove "
            "it, or add --index-shift 0 if it is meant."
        )


def moved_by(shift: int) -> str:
    """Describe a shift of 1 or -1, for a message."""
    return f"with 1 {'added to' if shift > 0 else 'taken from'} each index"
