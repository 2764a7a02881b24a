"""Files of one value a row, such as labels."""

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


def read_words(path: str, rows: int, what: str) -> list[str]:
    with streams.reading(path) as stream:
        words = [word for line in stream if (word := line.strip())]
    if len(words) != rows:
        raise InputError(
            f"{streams.display_name(path)} has {len(words):,} {what} for {rows:,} rows; "
            "give one a line, without a header."
        )
    return words


def read_numbers(path: str, rows: int, what: str) -> Floats:
    words = read_words(path, rows, what)
    for row, word in enumerate(words, start=1):
        if fault := number_fault(word):
            raise InputError(f"{streams.display_name(path)}, row {row}: {quote(word)} {fault}.")
    return np.array(words, float) + 0.0


def numbered(groups: np.ndarray) -> Ints:
    """From 0, in the order that they first occur, so that their names do not matter."""
    _, firsts, group_of = np.unique(groups, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[group_of]


def with_weights_and_groups(data: Dataset, source: Source) -> Dataset:
    """With the weights and the groups that are no column of a table."""
    for role in ("weights", "groups"):
        name = getattr(source, role)
        wanted = name not in (None, "qid", streams.STANDARD_STREAM) and getattr(data, role) is None
        if wanted and not os.path.exists(os.path.expanduser(name)):
            raise InputError(
                f"[[{role}]] names {quote(name)}, which is neither a column nor a file."
            )
    if source.weights and data.weights is None:
        data = replace(data, weights=read_numbers(source.weights, len(data), "weights"))
    if data.weights is not None:
        check_weights(data.weights)
    if source.groups and data.groups is None:
        own = (
            _query_ids(source.path, len(data))
            if source.groups == "qid"
            else list(map(folded, read_words(source.groups, len(data), "groups")))
        )
        data = replace(data, groups=numbered(np.array(own)))
    return data


def _query_ids(path: str, rows: int) -> list[str]:
    if not os.path.isfile(os.path.expanduser(path)):
        raise InputError("[[groups=qid]] reads DATA twice, so it needs a file and not a pipe.")
    with streams.reading(path) as stream:
        found = [own[1] for line in stream if (own := re.match(r"[^#]*?\bqid:0*([0-9]+)", line))]
    if len(found) != rows:
        raise InputError(
            f"[[groups=qid]] needs a qid in every row, and {len(found):,} of {rows:,} have one."
        )
    return found
