"""Reading a table to be trained on: the part that each column plays, and what becomes of it."""

import re
import shlex
from dataclasses import replace

import numpy as np

from usvm_cli.data import Dataset
from usvm_cli.errors import InputError, printable, quote
from usvm_cli.files import streams
from usvm_cli.files.source import Source
from usvm_cli.runtime import Progress
from usvm_cli.settings import Requested
from usvm_cli.tables import batches, cells
from usvm_cli.tables.batches import Batch
from usvm_cli.tables.choosing import choose_columns
from usvm_cli.tables.encoding import with_weights_and_groups
from usvm_cli.tables.labelling import read_labels, read_outliers
from usvm_cli.tables.names import Header
from usvm_cli.targets import Target
from usvm_cli.words import listed

_WAY_OUT = "name the column with --categorical or --ignore"

# An error names up to so many doubtful columns.
_DOUBTS_SHOWN = 10


def read_training(
    source: Source, target: Target, requested: Requested, progress: Progress | None
) -> tuple[Dataset, dict[str, str]]:
    """Return the rows with labels for that kind of `target`, and what became of each column."""
    named = [source.label, source.id, *source.ignore, *source.categorical, *source.numeric]
    batch = batches.read_whole(source.path, [name for name in named if name], progress)
    header = batch.header
    with streams.errors_about(source.path):
        fates = _parts_of_columns(header, source, target)
        batch.refuse_totals()
        label_index, id_index = header.find(source.label), header.find(source.id)

        labels, normal = np.ones(len(batch)), batch
        if source.marks_outliers and not target.needs_labels:
            labels, target = read_outliers(batch, label_index, source.outlier)
            normal = Batch(batch.arrow.filter(labels > 0), 1)

        declared = {
            header.require(name, "--categorical names"): "category" for name in source.categorical
        }
        declared |= {header.require(name, "--numeric names"): "number" for name in source.numeric}
        chosen = choose_columns(batch, normal, fates, declared, target, requested, _WAY_OUT)
        _refuse_doubts(chosen.doubts)

        if label_index is not None and target.needs_labels:
            labels, target = read_labels(
                batch, label_index, chosen.numbers, source, target, requested
            )
            if target.reads_words and (remark := cells.words(batch[label_index], "").remark):
                fates[label_index] += f"; {remark}"

        label_name = None if label_index is None else header.names[label_index]
        id_name = None if id_index is None else header.names[id_index]
        data = replace(chosen.rows(labels, label_name, id_name), target=target)
        data = with_weights_and_groups(data, batch, source, chosen.numbers)
    fates |= chosen.fates
    return data, {header.names[index]: fates[index] for index in sorted(fates)}


def _parts_of_columns(header: Header, source: Source, target: Target) -> dict[int, str]:
    """Return the part of each column that is not a feature, by its index."""
    has_decimals = any(re.fullmatch(r"-?\d+[.,]\d+", name) for name in header.names)
    if has_decimals and header.find(source.label) is None:
        raise InputError("its first row holds numbers; add a header that names the columns.")
    if source.label is None and target.needs_labels:
        raise InputError(
            f"name the column to predict with --label; there are {listed(header.names)}."
        )
    parts = {header.require(name, "--ignore names"): "ignored" for name in source.ignore}
    for part in ("id", "label"):
        if (name := getattr(source, part)) is not None:
            parts[header.require(name, f"--{part} names")] = f"the {part}"
    for part in ("weights", "groups"):
        if (index := header.find(getattr(source, part))) is not None:
            parts.setdefault(index, f"the {part}")
    return parts


def _refuse_doubts(doubts: dict[str, str]) -> None:
    if not doubts:
        return
    names = list(doubts)[:_DOUBTS_SHOWN]
    descriptions = "; ".join(f"column {quote(name)} {doubts[name]}" for name in names)
    flags = " ".join(f"--ignore {shlex.quote(printable(name))}" for name in names)
    raise InputError(
        f"{descriptions}. Add {flags}; or --id to copy one to the predictions; or --categorical or "
        "--numeric if it is a feature."
    )
