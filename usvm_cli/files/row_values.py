"""Reading labels, weights and groups that come apart from the rows, with one value for each."""

import os
import re
from dataclasses import replace

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset, check_weights
from usvm_cli.errors import InputError, quote
from usvm_cli.files import streams
from usvm_cli.files.diagnosis import number_fault
from usvm_cli.files.source import Source
from usvm_cli.words import folded

# Matches a LIBSVM row up to its query id, unless that is in a comment. In "1 qid:007 1:0.5" it
# captures "7".
_QUERY_ID = re.compile(r"[^#]*?\bqid:0*([0-9]+)")


def read_words(path: str, row_count: int, noun: str) -> list[str]:
    """Return the lines that are not blank, one for each row. Errors call them `noun`."""
    with streams.reading(path) as stream:
        words = [word for line in stream if (word := line.strip())]
    if len(words) != row_count:
        raise InputError(
            f"{streams.display_name(path)} has {len(words):,} {noun} for {row_count:,} rows; "
            "give one a line, without a header."
        )
    return words


def read_numbers(path: str, row_count: int, noun: str) -> Floats:
    """Return the number on each line that is not blank. Errors call them `noun`."""
    words = read_words(path, row_count, noun)
    for row, word in enumerate(words, start=1):
        if fault := number_fault(word):
            raise InputError(f"{streams.display_name(path)}, row {row}: {quote(word)} {fault}.")
    return np.array(words, float) + 0.0  # Adding 0.0 turns -0.0 into 0.0.


def number_groups(groups: np.ndarray) -> Ints:
    """Return a number for each row's group, counting from 0 in the order that they first occur.

    The result is then the same whatever the groups are called.
    """
    _, first_rows, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    rank_of_group = first_rows.argsort().argsort()
    return rank_of_group[group_of_row]


def with_weights_and_groups(data: Dataset, source: Source) -> Dataset:
    """Return the data with any weights and groups that were not read from a table's columns."""
    if data.weights is None:
        _require_file(source.weights, "weights")
    if data.groups is None:
        _require_file(source.groups, "groups")

    if source.weights and data.weights is None:
        data = replace(data, weights=read_numbers(source.weights, len(data), "weights"))
    if data.weights is not None:
        check_weights(data.weights)
    if source.groups and data.groups is None:
        if source.groups == "qid":
            groups = _read_query_ids(source.path, len(data))
        else:
            groups = [folded(word) for word in read_words(source.groups, len(data), "groups")]
        data = replace(data, groups=number_groups(np.array(groups)))
    return data


def _require_file(name: str | None, option: str) -> None:
    """Refuse an option's value that should be the path of a file, if there is no such file."""
    if name is None or name in ("qid", streams.STANDARD_STREAM):
        return
    if not os.path.exists(os.path.expanduser(name)):
        raise InputError(f"[[{option}]] names {quote(name)}, which is neither a column nor a file.")


def _read_query_ids(path: str, row_count: int) -> list[str]:
    """Return the qid of each row of a LIBSVM file, by reading the file again."""
    if not os.path.isfile(os.path.expanduser(path)):
        raise InputError("[[groups=qid]] reads DATA twice, so it needs a file and not a pipe.")
    with streams.reading(path) as stream:
        ids = [match[1] for line in stream if (match := _QUERY_ID.match(line))]
    if len(ids) != row_count:
        raise InputError(
            f"[[groups=qid]] needs a qid in every row, and {len(ids):,} of {row_count:,} have one."
        )
    return ids
