"""Reading the weights and the groups that are columns of a table."""

from dataclasses import replace

import numpy as np

from usvm_cli.data import Dataset
from usvm_cli.features import Number
from usvm_cli.files import row_values
from usvm_cli.files.source import Source
from usvm_cli.tables.batches import Batch
from usvm_cli.tables.names import is_among
from usvm_cli.tables.numbers import NumberReader
from usvm_cli.tables.problems import Problems
from usvm_cli.tables.spellings import Case, read_words


def with_weights_and_groups(
    rows: Dataset, batch: Batch, source: Source, numbers: NumberReader, problems: Problems
) -> Dataset:
    """Return the rows with any weights and groups. A row without a label needs neither."""
    if (index := batch.header.find(source.weights)) is not None:
        with problems.noting():
            column = batch[index]
            (read,) = numbers.read([(column, Number(column.name))], learns_units=True)
            is_bad = np.isnan(read.values) & rows.has_label
            if is_bad.any():
                raise column.error_at(is_bad, "is not a weight")
            rows = replace(rows, weights=np.nan_to_num(read.checked(), nan=1.0))
    if (index := batch.header.find(source.groups)) is not None:
        with problems.noting():
            is_exact = is_among(batch.header.names[index], source.exact)
            words = read_words(batch[index], Case.EXACT if is_exact else Case.MERGE_ALL)
            is_bad = (words.of_row == 0) & rows.has_label
            if words.has_missing and is_bad.any():
                raise batch[index].error_at(is_bad, "is not a group")
            rows = replace(rows, groups=row_values.number_groups(words.of_row))
    return rows
