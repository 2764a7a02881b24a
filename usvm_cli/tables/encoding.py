"""From cells to features and labels."""

import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from usvm_cli.arrays import Floats
from usvm_cli.data import Column, Dataset, Labels, Table, folded, listed
from usvm_cli.data import points as layout
from usvm_cli.errors import quote
from usvm_cli.files import row_values
from usvm_cli.files.source import Source
from usvm_cli.tables import cells
from usvm_cli.tables.batches import Batch
from usvm_cli.tables.numbers import Numbers

_UNKNOWN = 2.0**60  # from here up are the numbers of words that are no label of the model's


class Encoder:
    """Reads the batches of one file, and counts the words that it does not know."""

    def __init__(self, table: Table, separator: str, way_out: str = "leave it empty") -> None:
        self._table, self._way_out = table, way_out
        self.numbers = Numbers(separator)
        self._places = {
            column.name: {folded(word): place for place, word in enumerate(column.categories)}
            for column in table.columns
        }
        self._unseen: dict[str, Counter[str]] = {}

    def values(self, batch: Batch) -> list[np.ndarray]:
        """For each column, its numbers with NaN for a gap; or each row's category, or else -1."""
        columns = self._table.columns
        own = [batch[batch.header.require(one.name, "the model needs")] for one in columns]
        plain = [
            (one.name, part) for one, part in zip(columns, own, strict=True) if one.kind == "number"
        ]
        numbers = iter(self.numbers.read(plain, batch.first_row, self._way_out))

        def read(column: Column, part: pa.Array) -> np.ndarray:
            if column.kind == "category":
                return self._looked_up(part, column.name, self._places[column.name], lambda _: -1)
            if column.kind == "list":
                return cells.lists(part, column.name, column.length, batch.first_row)
            return (
                cells.days(part, column.name, batch.first_row)
                if column.kind == "date"
                else next(numbers)
            )

        return list(map(read, columns, own))

    def labels(self, batch: Batch, place: int, known: Labels) -> Floats:
        """NaN where there is none, unless that is what marks the universum."""
        name = batch.header.names[place]
        if known.outlier is not None:
            words = cells.words(batch[place], name)
            outlier = folded(known.outlier).removeprefix("+")
            marks = {"": np.nan, outlier: -1.0, f"+{outlier}": -1.0}
            return np.array([marks.get(key, 1.0) for key in words.keys])[words.of_row]
        if not (names := known.by_number):
            return (
                self.numbers.read([(name, batch[place])], batch.first_row, "leave it empty")[0]
                + 0.0
            )
        by_word = {"" if cells.is_gap(word) else folded(word): one for one, word in names.items()}
        return self._looked_up(batch[place], name, {"": np.nan} | by_word, _unknown_label)

    def _looked_up(
        self, part: pa.Array, name: str, known: Mapping[str, float], default: Callable[[str], float]
    ) -> np.ndarray:
        words = cells.words(part, name)
        unseen = self._unseen.setdefault(name, Counter())
        for word, spelling, count in zip(
            words.keys, words.spellings, np.bincount(words.of_row).tolist(), strict=True
        ):
            if word not in known:  # a stream may hold any number of them
                unseen[(spelling or "a gap") if len(unseen) < 100 else "others"] += count
        return np.array([known[word] if word in known else default(word) for word in words.keys])[
            words.of_row
        ]

    @property
    def warnings(self) -> list[str]:
        return [
            f"in {unseen.total():,} row{'s' * (unseen.total() > 1)}, column {quote(name)} has what "
            f"training never saw ({listed([word for word, _ in unseen.most_common()], 5)})"
            + self._consequence(name)
            for name, unseen in self._unseen.items()
            if unseen
        ]

    def _consequence(self, name: str) -> str:
        column = next((column for column in self._table.columns if column.name == name), None)
        if column is None:  # the label
            return "."
        if column.closed:
            return ", which makes a row an outlier."
        return ", which counts as none of its categories."


def _unknown_label(word: str) -> float:
    return _UNKNOWN * (1 + zlib.crc32(word.encode()))


def as_rows(table: Table, values: list[np.ndarray], labels: Floats) -> Dataset:
    """From what `Encoder.values` gave. Categories stay sparse."""
    count, width = len(labels), table.width
    if all(column.kind != "category" for column in table.columns):
        numbers = np.column_stack(values)
        gaps = np.isnan(numbers)
        marked = np.flatnonzero(gaps.any(axis=0))
        numbers[gaps] = 0
        points = np.hstack([numbers, gaps[:, marked]]) if len(marked) else numbers
        return Dataset(points, np.append(np.arange(width), marked + width) + 1, labels, table=table)
    entries, places = [], []
    for column, start, own in zip(table.columns, table.starts - 1, values, strict=False):
        if column.kind == "category":
            entries.append(np.where(own >= 0, 1.0, table.unseen_value(column)))
            places.append((start + np.where(own >= 0, own, width)).astype(np.int32))
        else:
            gaps = np.isnan(own).reshape(count, -1)
            entries.append(np.where(gaps, 1.0, own.reshape(count, -1)))
            places.append((start + np.arange(column.size) + width * gaps).astype(np.int32))
    every, columns = np.column_stack(entries).astype(float, copy=False), np.column_stack(places)
    rows = layout.from_rows(
        every.ravel(), columns.ravel(), np.full(count, every.shape[1]), 2 * width
    )
    rows.eliminate_zeros()
    rows.sort_indices()
    return replace(Dataset.of(rows, np.arange(2 * width) + 1, labels), table=table)


def row_facts(batch: Batch, source: Source, numbers: Numbers) -> dict[str, Any]:
    """The weights and the groups that are columns."""
    facts = {}
    if source.weights and (place := batch.header.find(source.weights)) is not None:
        (facts["weights"],) = numbers.read(
            [(source.weights, batch[place])], batch.first_row, "drop the row"
        )
        for row in np.flatnonzero(np.isnan(facts["weights"]))[:1].tolist():
            cells.refuse_cell(
                batch[place], row, source.weights, batch.first_row, "is no weight; give one"
            )
    if source.groups and (place := batch.header.find(source.groups)) is not None:
        words = cells.words(batch[place], source.groups)
        if words.keys[0] == "":
            cells.refuse_cell(
                batch[place], int(words.of_row.argmin()), source.groups, 1, "is no group; give one"
            )
        facts["groups"] = row_values.numbered(words.of_row)
    return facts
