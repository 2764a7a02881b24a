"""Copying and summing rows of kernel values that are in memory, on all the threads."""

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.compiled import tile_loops
from usvm_cli.runtime import parallel_map, tasks

# The time to copy a value from among others.
_NANOSECONDS_PER_GATHERED_VALUE = 1.0

# The time to add a value to a sum of rows.
_NANOSECONDS_PER_SUMMED_VALUE = 0.15

# The fewest columns of a sum of rows that the CPU still reads as a stream.
_MIN_COLUMNS_PER_TASK = 2048


def sum_of_rows(table: Floats, rows: Ints, weights: Floats) -> Floats:
    """Return weights @ table[rows] in float64."""
    sums = np.zeros(table.shape[1])

    def add(span: slice) -> None:
        tile_loops().add_rows(table, rows, weights, span.start, sums[span])

    nanoseconds = _NANOSECONDS_PER_SUMMED_VALUE * len(rows) * len(sums)
    parallel_map(add, tasks(len(sums), nanoseconds, _MIN_COLUMNS_PER_TASK))
    return sums


def gather(table: Floats, rows: Ints, columns: Ints, targets: Ints, out: Floats) -> None:
    """Set out[targets] to table[rows][:, columns]."""

    def copy(span: slice) -> None:
        tile_loops().gather(table, rows[span], columns, targets[span], out)

    parallel_map(copy, _copying_tasks(len(rows), len(columns)))


def complete_block(block: Floats, known: Ints, new: Ints, corner: Floats) -> None:
    """Fill the `new` rows of a symmetric block from its `known` rows and block[new][:, new]."""

    def complete(span: slice) -> None:
        tile_loops().complete_block(block, known, new, corner, span.start, span.stop)

    parallel_map(complete, _copying_tasks(len(new), len(block)))


def _copying_tasks(row_count: int, column_count: int) -> list[slice]:
    return tasks(row_count, _NANOSECONDS_PER_GATHERED_VALUE * row_count * column_count)
