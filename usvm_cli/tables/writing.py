"""Writing predictions as Parquet, in which ids and labels keep their types and need no escaping."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from usvm_cli.files.predictions import PredictionColumns
from usvm_cli.files.source import Ids
from usvm_cli.formulations import Decision


@contextmanager
def writing_parquet(
    stream: BinaryIO, columns: PredictionColumns
) -> Iterator[Callable[[Decision, Ids | None], None]]:
    """Yield a function that adds a batch of predictions. The file is complete after the block."""
    from pyarrow import parquet

    labels = _labels(columns)
    writer = None

    def write(decision: Decision, ids: Ids | None) -> None:
        nonlocal writer
        arrays = [] if ids is None else [ids.cells]
        arrays.append(labels.take(decision.classes) if len(labels) else pa.array(decision.scores))
        for values in columns.optional_values(decision):
            arrays += map(pa.array, np.atleast_2d(values.T))
        table = pa.table(arrays, names=columns.titles(ids))
        writer = writer or stack.enter_context(parquet.ParquetWriter(stream, table.schema))
        writer.write_table(table.cast(writer.schema))

    with ExitStack() as stack:
        yield write


def _labels(columns: PredictionColumns) -> pa.Array:
    """Return the labels that the model can predict, as one of Arrow's types."""
    target = columns.model.target
    if columns.table and columns.table.boolean_label and set(target.words) == {"false", "true"}:
        return pa.array([word == "true" for word in target.words])
    types = set(map(type, target.shown))
    if float in types and columns.labels != target.words:  # such as the version 3.10
        return pa.array(columns.labels)
    return pa.array(target.shown if types <= {int, float} or types == {bool} else target.words)
