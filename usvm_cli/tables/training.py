"""A table to be trained on: the part that each column plays, and what becomes of it."""

import re
import shlex
from dataclasses import replace

import numpy as np

from usvm_cli.data import Column, Dataset, Table, listed
from usvm_cli.errors import InputError, printable, quote
from usvm_cli.files import streams
from usvm_cli.files.source import Source
from usvm_cli.formulations import Formulation
from usvm_cli.runtime import Progress
from usvm_cli.tables import batches, cells, survey
from usvm_cli.tables.batches import Batch
from usvm_cli.tables.encoding import Encoder, as_rows, row_facts
from usvm_cli.tables.labelling import read_labels, read_outliers
from usvm_cli.tables.numbers import Numbers

_WAY_OUT = "name the column with --categorical or --ignore"

# In units of a column's spread. An RBF kernel of any usual width has fallen to 0 long before.
_NOVELTY = 1000.0

_PANDAS_INDEX = "__index_level_"


def read_training(
    source: Source, formulation: Formulation, progress: Progress | None
) -> tuple[Dataset, dict[str, str]]:
    """Also what became of each column."""
    named = [source.label, source.id, *source.ignore, *source.categorical, *source.numeric]
    batch = batches.whole(source.path, list(filter(None, named)), progress)
    with streams.blaming(source.path):
        header, fates = batch.header, _roles(batch, source, formulation)
        batch.refuse_totals()
        label, own_id = (
            None if (at := header.find(one)) is None else header.names[at]
            for one in (source.label, source.id)
        )
        for_one_class = not formulation.needs_labels
        labels, names, outlier = np.ones(len(batch)), None, None
        if for_one_class and source.marks_outliers:
            labels, outlier = read_outliers(batch, label, source.outlier)
        normal = batch if outlier is None else Batch(batch.arrow.filter(labels > 0), 1)
        columns, values, numbers, became = _features(batch, normal, source, fates, formulation)
        if label and formulation.needs_labels:
            labels, names = read_labels(
                batch, header.require(label, ""), numbers, source, formulation
            )
        if label and cells.is_text(batch[place := header.require(label, "")]):
            if names and (remark := cells.words(batch[place], label).remark):
                fates[place] += f"; {remark}"
            if for_one_class and not outlier and survey.kind_of_text(batch[place]) != "number":
                label, fates[place] = None, "ignored"
        novelty = _novelty(values, formulation) if _watches_for_novelty(formulation) else None
        rows = as_rows(Table(columns, label, own_id, novelty), values, labels)
        data = Dataset.of(rows.points, rows.features, labels)
        data = replace(data, table=rows.table, names=names, outlier_label=outlier)
        data = replace(data, **row_facts(batch, source, numbers))
    return data, {header.names[place]: fate for place, fate in sorted((fates | became).items())}


def _watches_for_novelty(formulation: Formulation) -> bool:
    """Whether the model flags strange rows, so that a change in a constant column matters."""
    return not formulation.needs_labels or formulation.settings.reject is not None


def _novelty(values: list[np.ndarray], formulation: Formulation) -> float:
    """How far from the known categories an unseen one lies: well beyond the kernel's reach."""
    if formulation.settings.scale != "none":
        return _NOVELTY
    widest = max(float(np.nanmax(column) - np.nanmin(column)) for column in values)
    return min(_NOVELTY * max(widest, 1.0), 1e60)


def _roles(batch: Batch, source: Source, formulation: Formulation) -> dict[int, str]:
    """The columns that are no features, by their place."""
    header = batch.header
    numbers = [name for name in header.names if re.fullmatch(r"-?\d+[.,]\d+", name)]
    if numbers and header.find(source.label) is None:
        raise InputError("its first row holds numbers; add a header that names the columns.")
    if source.label is None and formulation.needs_labels:
        raise InputError(
            f"name the column to predict with --label; there are {listed(header.names)}."
        )
    fates = {header.require(name, "--ignore names"): "ignored" for name in source.ignore}
    for role in ("id", "label"):
        if (name := getattr(source, role)) is not None:
            fates[header.require(name, f"--{role} names")] = f"the {role}"
    for role in ("weights", "groups"):
        if (place := header.find(getattr(source, role))) is not None:
            fates.setdefault(place, f"the {role}")
    return fates


def _features(
    batch: Batch, normal: Batch, source: Source, fates: dict[int, str], formulation: Formulation
) -> tuple[tuple[Column, ...], list[np.ndarray], Numbers, dict[int, str]]:
    """The columns that say something, their values, their reader, and each other one's fate.

    The columns are surveyed on the `normal` rows, which are all but any known outliers.
    """
    header, became, doubts = batch.header, {}, {}
    said = {header.require(name, "--categorical names"): "category" for name in source.categorical}
    said |= {header.require(name, "--numeric names"): "number" for name in source.numeric}
    found: dict[int, tuple[Column, str]] = {}
    for place, name in enumerate(header.names):
        if place not in fates and not name.startswith(_PANDAS_INDEX):
            try:
                column, remark = survey.surveyed(
                    name,
                    normal[header.require(name, "")],
                    said.get(place),
                    not formulation.needs_labels,
                )
            except survey.DoubtError as doubt:
                doubts[name] = str(doubt)
                continue
            if column:
                found[place] = column, remark
            else:
                became[place] = f"{remark}, so left out"
    encoder = Encoder(Table(tuple(one for one, _ in found.values())), batch.separator, _WAY_OUT)
    kept, values = [], []
    for (place, (column, remark)), own in zip(found.items(), encoder.values(batch), strict=True):
        gaps = np.count_nonzero(own == 0 if "" in column.categories else np.isnan(own))
        is_constant = not gaps and (own == own[:1]).all()
        if gaps == own.size or (is_constant and not _watches_for_novelty(formulation)):
            became[place] = f"{'empty' if gaps else 'constant'}, so left out"
            continue
        try:
            if column.kind == "number" and place not in said:
                survey.refuse_numeric_id(column.name, own)
        except survey.DoubtError as doubt:
            doubts[column.name] = str(doubt)
        kept.append(column)
        values.append(own)
        became[place] = _described(column, int(gaps), remark)
    _refuse_doubts(doubts)
    if not kept:
        raise InputError("no column is left to learn from.")
    return tuple(kept), values, encoder.numbers, became


def _described(column: Column, gaps: int, remark: str) -> str:
    mended = "marked" if column.kind == "category" else "filled and marked"
    return "; ".join(
        filter(None, [column.description, f"{gaps:,} missing, {mended}" * bool(gaps), remark])
    )


def _refuse_doubts(doubts: dict[str, str]) -> None:
    if doubts:
        names = list(doubts)[:10]
        flags = " ".join(f"--ignore {shlex.quote(printable(name))}" for name in names)
        raise InputError(
            f"column {'; column '.join(f'{quote(name)} {doubts[name]}' for name in names)}. Add "
            f"{flags}; or --id to copy one to the predictions; or --categorical or --numeric if "
            "it is a feature."
        )
