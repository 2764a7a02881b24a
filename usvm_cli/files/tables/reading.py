"""Rows from a table: to be trained on, or to be answered by a model."""

import shlex
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from usvm_cli.data import Column, Dataset, Labels, Table, folded, listed
from usvm_cli.errors import InputError, printable, quote
from usvm_cli.files import columns as one_a_row
from usvm_cli.files import streams
from usvm_cli.files.source import Ids, Source
from usvm_cli.files.tables import batches, cells, survey
from usvm_cli.files.tables.batches import Batch
from usvm_cli.files.tables.encoding import Encoder, as_rows
from usvm_cli.files.tables.labelling import read_labels
from usvm_cli.files.tables.names import Header
from usvm_cli.formulations import Formulation
from usvm_cli.runtime import Progress

_TOTALS = ("total", "totals", "grand total", "sum")
_WAY_OUT = "name the column with --categorical or --ignore"
_PANDAS_INDEX = "__index_level_"


def read_training(
    source: Source, formulation: Formulation, progress: Progress | None
) -> tuple[Dataset, dict[str, str]]:
    """Also what became of each column."""
    named = [source.label, source.id, *source.ignore, *source.categorical, *source.numeric]
    batch = batches.whole(source.path, list(filter(None, named)), progress)
    with streams.blaming(source.path):
        header, fates = batch.header, _roles(batch, source, formulation)
        _refuse_other_rows(batch)
        table, values, numbers, became = _features(batch, source, fates)
        label, own_id = (
            None if (at := header.find(one)) is None else header.names[at]
            for one in (source.label, source.id)
        )
        labels, names = np.ones(len(batch)), None
        if label and formulation.needs_labels:
            labels, names = read_labels(
                batch, header.require(label, ""), numbers, source, formulation
            )
        rows = as_rows(Table(table, label, own_id), values, labels)
        data = replace(
            Dataset.of(rows.points, rows.features, labels), table=rows.table, names=names
        )
        data = replace(data, **_row_facts(batch, source, numbers))
    return data, {
        name: (fates | became)[place]
        for place, name in enumerate(header.names)
        if place in fates | became
    }


def _roles(batch: Batch, source: Source, formulation: Formulation) -> dict[int, str]:
    """The columns that are no features, by their place."""
    header = batch.header
    if cells.are_numbers(pa.array(header.names)).all() and header.find(source.label) is None:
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


def _refuse_other_rows(batch: Batch) -> None:
    for place in range(min(batch.arrow.num_columns, 2)):
        column = batch[place]
        if (
            cells.is_text(column)
            and folded(last := column[-1].as_py()).rstrip(":") in _TOTALS
            and column.index(last).as_py() == len(batch) - 1
        ):
            raise InputError(f"the last row, {quote(last)}, holds totals; remove it.")


def _features(
    batch: Batch, source: Source, fates: dict[int, str]
) -> tuple[tuple[Column, ...], list[np.ndarray], cells.Numbers, dict[int, str]]:
    """The columns that say something, their values, their reader, and each other one's fate."""
    header, became, doubts = batch.header, {}, {}
    said = {header.require(name, "--categorical names"): "category" for name in source.categorical}
    said |= {header.require(name, "--numeric names"): "number" for name in source.numeric}
    found: dict[int, tuple[Column, str]] = {}
    for place, name in enumerate(header.names):
        if place not in fates and not name.startswith(_PANDAS_INDEX):
            try:
                column, remark = survey.surveyed(
                    name, batch[header.require(name, "")], said.get(place)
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
        if gaps == own.size or (not gaps and (own == own[:1]).all()):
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
    kinds = {
        "number": "a number",
        "date": "a date, as a number of days",
        "list": f"{column.length:,} numbers",
        "category": f"{len(column.categories) - bool(gaps):,} categories",
    }
    mended = "marked" if column.kind == "category" else "filled and marked"
    return "; ".join(
        filter(None, [kinds[column.kind], f"{gaps:,} missing, {mended}" * bool(gaps), remark])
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


def _row_facts(batch: Batch, source: Source, numbers: cells.Numbers) -> dict[str, Any]:
    """The weights and the groups that are columns."""
    facts = {}
    if source.weights and (place := batch.header.find(source.weights)) is not None:
        (facts["weights"],) = numbers.read([(source.weights, batch[place])], 1, "drop the row")
        for row in np.flatnonzero(np.isnan(facts["weights"]))[:1].tolist():
            cells.refuse_cell(batch[place], row, source.weights, 1, "is no weight; give one")
    if source.groups and (place := batch.header.find(source.groups)) is not None:
        words = cells.words(batch[place], source.groups)
        if words.keys[0] == "":
            cells.refuse_cell(
                batch[place], int(words.of_row.argmin()), source.groups, 1, "is no group; give one"
            )
        facts["groups"] = one_a_row.numbered(words.of_row)
    return facts


class Answerable:
    """The rows of one file, as a model of `table` takes them."""

    def __init__(
        self, table: Table, labels: Labels | None, source: Source, fills_gaps: bool = True
    ) -> None:
        """Without `labels`, those of the rows are not read."""
        self._table, self._labels, self._source, self._fills_gaps = (
            table,
            labels,
            source,
            fills_gaps,
        )
        self._encoder: Encoder | None = None
        self._wanted = [column.name for column in table.columns]

    @property
    def warnings(self) -> list[str]:
        return self._encoder.warnings if self._encoder else []

    def batches(self, progress: Progress | None) -> Iterator[tuple[Dataset, Ids | None]]:
        for batch in batches.each_batch(self._source.path, self._wanted, progress):
            with streams.blaming(self._source.path):
                rows, place = self.rows(batch), self._place(batch, "id")
                name = "" if place is None else batch.header.names[place]
                ids = (
                    None
                    if place is None
                    else Ids(name, cells.texts(batch[place], name).to_pylist())
                )
            yield rows, ids

    def whole(self) -> Dataset:
        batch = batches.whole(self._source.path, self._wanted, None)
        with streams.blaming(self._source.path):
            rows = self.rows(batch)
            assert self._encoder
            used = Dataset.of(rows.points, rows.features, rows.labels)
            return replace(
                used, table=self._table, **_row_facts(batch, self._source, self._encoder.numbers)
            )

    def rows(self, batch: Batch) -> Dataset:
        self._encoder = self._encoder or Encoder(self._table, batch.separator)
        values, labels = self._encoder.values(batch), np.full(len(batch), np.nan)
        for name, own in zip(self._wanted, values, strict=True):
            if not self._fills_gaps and np.isnan(own).any():
                row = batch.first_row + np.isnan(own).argmax()
                raise InputError(f"row {row:,} has no {quote(name)}, and this model fills no gaps.")
        if self._labels and (place := self._place(batch, "label")) is not None:
            labels = self._encoder.labels(batch, place, self._labels)
        return as_rows(self._table, values, labels)

    def _place(self, batch: Batch, role: str) -> int | None:
        """Of the column that the user names, or else of the one that training did."""
        if (name := getattr(self._source, role)) is not None:
            return batch.header.require(name, f"--{role} names")
        return batch.header.find(getattr(self._table, role))


def read_frame(table: Table, frame: Any) -> Dataset:
    if not hasattr(frame, "columns"):
        raise InputError(
            "this model was trained on a table, and needs a data frame with its columns."
        )
    names = list(getattr(frame, "column_names", frame.columns))
    header, own = Header(list(map(str, names))), {}
    for column in table.columns:
        part = frame[names[header.require(column.name, "the model needs")]]
        try:
            own[column.name] = pa.array(part)
        except (pa.ArrowException, TypeError):  # words and numbers together
            own[column.name] = pa.array(list(map(str, part)))
    reader = Answerable(table, None, Source(""))
    rows = reader.rows(Batch(pa.table(own), 1))
    for warning in reader.warnings:
        warnings.warn(warning, stacklevel=5)
    return rows
