"""Which columns of a training table become features, and what the model keeps of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from usvm_cli.arrays import Floats, Mask
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError, printable, quote
from usvm_cli.features import (
    MOST_CATEGORIES,
    Category,
    Column,
    Date,
    Number,
    NumberList,
    Table,
    TableColumns,
    Time,
)
from usvm_cli.settings import Requested
from usvm_cli.tables import cells, dates, ids, lists, numerals, survey, terms, times
from usvm_cli.tables.batches import Batch
from usvm_cli.tables.cells import Cells
from usvm_cli.tables.encoding import category_indices
from usvm_cli.tables.numbers import NumberReader, Numbers
from usvm_cli.tables.problems import ColumnError, Problems
from usvm_cli.tables.spellings import Case, read_words
from usvm_cli.tables.survey import Kind
from usvm_cli.targets import Target

# How far a row with a new category lies from the others, in units of a column's spread. An RBF
# kernel of any usual width has fallen to 0 long before.
_NOVELTY = 1000.0

# The limit on that distance in the user's own units, so that its square cannot overflow.
_LARGEST_NOVELTY = 1e60

# Where more than this fraction of the normal rows bring a new category, calling each an outlier
# would swamp the rate of false alarms.
_MAX_NEW_CATEGORY_RATE = 0.01

_ROW_NAMES = "the names of the rows"

# So many values are checked for fractions before the whole column, since they often settle it.
_TRIAL_VALUES = 20


class Declared(NamedTuple):
    """What the user has said about a column, by a flag or by a frame's type."""

    kind: Kind | None = None
    case: Case = Case.MERGE_WORDS
    allows_missing: bool = False
    ignores_units: bool = False


class Surveyed(NamedTuple):
    """A column whose kind is known, with its numbers if it has any."""

    cells: Cells
    declared: Declared
    kind: Kind
    numbers: Numbers | None


def survey_columns(
    batch: Batch, declared: Mapping[int, Declared], reader: NumberReader, formats: Sequence[str]
) -> dict[int, Surveyed]:
    """Find the kind of each `declared` column, and read the numbers. `formats` are for dates.

    The numbers are read together, because any column may show the file's decimal mark.
    """
    columns = {index: batch[index] for index in declared}
    kinds = {index: each.kind for index, each in declared.items() if each.kind}
    undeclared = [index for index in declared if index not in kinds]
    has_types = batch.separator is None
    found = survey.kinds_of([columns[index] for index in undeclared], has_types, formats)
    kinds.update(zip(undeclared, found, strict=True))

    known = {
        index: Number(
            columns[index].name,
            allows_missing=each.allows_missing,
            unit=None if each.ignores_units else "",
        )
        for index, each in declared.items()
        if kinds[index] == Kind.NUMBER
    }
    read = reader.read([(columns[index], known[index]) for index in known], learns_units=True)
    numbers = dict(zip(known, read, strict=True))
    return {
        index: Surveyed(columns[index], each, kinds[index], numbers.get(index))
        for index, each in declared.items()
    }


class _Learnt(NamedTuple):
    column: Column
    values: Any  # what the column's `read` would give
    remarks: Sequence[str] = ()


class _LeftOut(Exception):
    """A column is no feature, for the reason given, as in "constant"."""


@dataclass
class ColumnChooser:
    """Learns a table's columns one by one, and then makes the training rows of them."""

    # Which rows the model will learn from: not a known outlier, nor a row without a label.
    is_normal: Mask

    target: Target
    requested: Requested
    date_formats: Sequence[str]
    problems: Problems

    _learnt: list[_Learnt] = field(default_factory=list)

    @property
    def _flags_strange_rows(self) -> bool:
        """To such a model even a constant column matters, as it may change later."""
        return not self.target.needs_labels or self.requested["reject"] is not None

    def add(self, surveyed: Surveyed, is_unnamed: bool = False) -> str:
        """Learn a column, and return what became of it. Any problem with it is noted.

        An unnamed first column of whole numbers or ids is left out, since those name the rows.
        """
        try:
            column, values, remarks = self._learn(surveyed)
            if is_unnamed and isinstance(column, Number) and column.whole:
                raise _LeftOut(_ROW_NAMES)
        except _LeftOut as reason:
            return f"{reason}, so left out"
        except ColumnError as error:
            if is_unnamed and "id" in error.remedies:
                return f"{_ROW_NAMES}, so left out"
            self.problems.note(error)
            return ""
        self._learnt.append(_Learnt(column, values))
        parts = [column.description]
        if missing := round((column.missing or 0) * self._normal_count):
            treatment = "filled and marked" if column.amount_count else "marked"
            parts.append(f"{missing:,} missing, {treatment}")
        return "; ".join([*parts, *remarks])

    def rows(self, labels: Floats, table: Table) -> Dataset:
        """Return the training rows. `table` says all that the model keeps but the columns."""
        if not self._learnt:
            raise InputError("no column is left to learn from.")
        columns = tuple(learnt.column for learnt in self._learnt)
        table = replace(table, columns=columns, novelty=self._novelty())
        values = [learnt.values for learnt in self._learnt]
        return TableColumns(table=table).encode(values, labels).compacted()

    @cached_property
    def _normal_count(self) -> int:
        return int(self.is_normal.sum())

    def _of_normal_rows(self, values: Any) -> Any:
        return values if self._normal_count == len(self.is_normal) else values[self.is_normal]

    def _learn(self, surveyed: Surveyed) -> _Learnt:
        column, declared, kind, numbers = surveyed
        name, allows_missing = column.name, declared.allows_missing
        if numbers and numbers.code and not declared.kind:
            learnt = self._learn_words(surveyed)
            remark = f"codes, since {printable(numbers.code)} starts with 0"
            return learnt._replace(remarks=[remark, *learnt.remarks])
        if numbers:
            return self._learn_numbers(surveyed, numbers)
        if kind == Kind.DATE:
            return self._learn_dates(column, allows_missing)
        if kind == Kind.TIME:
            time = Time(name, allows_missing=allows_missing)
            hours, minutes_first = times.read_times(column, time, self.date_formats)
            return _Learnt(
                replace(time, **self._measure(hours), minutes_first=minutes_first), hours
            )
        if kind == Kind.LIST:
            length = lists.usual_length(column)
            values = lists.read(column, length, allows_missing)
            facts = self._measure(values)
            return _Learnt(
                NumberList(name, allows_missing=allows_missing, length=length, **facts), values
            )
        if kind == Kind.OTHER:
            raise ColumnError.about(name, f"holds {column.array.type}", "ignore")
        return self._learn_words(surveyed)

    def _measure(self, values: Floats) -> dict[str, Any]:
        """Return the fields `missing` and `span`, and leave out a column that never varies."""
        values = self._of_normal_rows(values)
        is_missing = np.isnan(values)
        missing = int(np.count_nonzero(is_missing if values.ndim == 1 else is_missing.any(axis=1)))
        if (missing and is_missing.all()) or not values.size:
            raise _LeftOut("empty")
        low, high = float(np.fmin.reduce(values, None)), float(np.fmax.reduce(values, None))
        is_constant = low == high if values.ndim == 1 else (values == values[0]).all()
        if is_constant and not missing and not self._flags_strange_rows:
            raise _LeftOut("constant")
        return {"missing": missing / len(values), "span": (low + 0.0, high + 0.0)}

    def _learn_dates(self, column: Cells, allows_missing: bool) -> _Learnt:
        """A one-class model ignores the elapsed time, by which every new row would be strange."""
        date = Date(column.name, allows_missing=allows_missing)
        days, date = dates.read_dates(column, date, self.date_formats, is_training=True)
        date = replace(date, **self._measure(days), ignores_elapsed=not self.target.needs_labels)
        date = date.with_calendar(self._of_normal_rows(days))
        if date.ignores_elapsed and date.size == 1:
            raise _LeftOut("a date in which nothing recurs")
        return _Learnt(date, days)

    def _learn_numbers(self, surveyed: Surveyed, numbers: Numbers) -> _Learnt:
        name, declared = surveyed.cells.name, surveyed.declared
        values = numbers.checked()
        facts = self._measure(values)
        is_whole = not any(value % 1 > 0 for value in values[:_TRIAL_VALUES].tolist())
        is_whole = is_whole and not (values % 1 > 0).any()
        low, high = facts["span"]
        may_be_ids = is_whole and not declared.kind and not numbers.unit
        if may_be_ids and ids.are_ids(name, values, high - low):
            if dates.may_be_packed(values):
                remedy = "date_format", [dates.PACKED_FORMAT]
                fault = f"column {quote(name)} seems to hold dates or ids"
                raise ColumnError(name, fault, remedy, "ignore", "id", "numeric")
            raise ColumnError.about(name, "seems to be an id", "ignore", "id", "numeric")
        column = Number(
            name, allows_missing=declared.allows_missing, unit=numbers.unit, whole=is_whole, **facts
        )
        return _Learnt(column, values)

    def _learn_words(self, surveyed: Surveyed) -> _Learnt:
        """Learn a column as categories or as free text, and refuse one that seems to hold ids."""
        column, declared, kind, _ = surveyed
        if kind not in (Kind.CATEGORY, Kind.TEXT):
            words, word_of = cells.distinct(column.keeping(self.is_normal).text())
            counts = np.bincount(word_of)
            if len(words) > ids.TOO_FEW_TO_TELL:
                is_present = ~cells.are_missing_numbers(words)
                words, counts = words.filter(pa.array(is_present)), counts[is_present]
                if ids.is_free_text(words, counts):
                    kind = Kind.TEXT
                elif ids.seldom_repeat(counts):
                    is_numeric = 2 * cells.matches(words, numerals.PLAIN).sum() > len(words)
                    remedies = "ignore", "id", "categorical", "numeric" if is_numeric else "text"
                    raise ColumnError.about(column.name, "seems to be an id", *remedies)
        if kind != Kind.TEXT:
            return self._learn_categories(column, declared)
        text, term_counts = terms.learn(column, self.is_normal, declared.allows_missing)
        missing = text.count(self._of_normal_rows(term_counts)).missing
        if missing == self._normal_count:
            raise _LeftOut("empty")
        return _Learnt(replace(text, missing=missing / self._normal_count), term_counts)

    def _learn_categories(self, column: Cells, declared: Declared) -> _Learnt:
        words = read_words(column.keeping(self.is_normal), declared.case)
        if words.words == [""]:
            raise _LeftOut("empty")
        # A one-class model keeps a constant column, since any other value marks an outlier.
        if len(words.words) == 1 and self.target.needs_labels:
            raise _LeftOut("constant")
        if len(words.words) > MOST_CATEGORIES:
            predicate = f"has {len(words.words):,} categories, and the limit is {MOST_CATEGORIES:,}"
            raise ColumnError.about(column.name, predicate, "ignore", "text")
        counts = np.bincount(words.of_row)
        # The chance of a new category is about the fraction of the rows whose category occurs once.
        singletons = np.count_nonzero(counts == 1)
        is_closed = singletons <= max(_MAX_NEW_CATEGORY_RATE * self._normal_count, 1)
        category = Category(
            column.name,
            missing=int(counts[0]) / self._normal_count if words.has_missing else 0.0,
            allows_missing=declared.allows_missing,
            categories=tuple(words.words),
            aliases=words.aliases,
            exact=declared.case is Case.EXACT,
            matches_values=True,
            closed=bool(is_closed) and not self.target.needs_labels,
        )
        values = words.of_row
        if len(values) < len(self.is_normal):
            values = category_indices(column, category.word_index()).of_row
        return _Learnt(category, values, words.remarks)

    def _novelty(self) -> float | None:
        """Return how far a new category lies from the known ones: beyond the kernel's reach."""
        if not self._flags_strange_rows:
            return None
        if self.requested["scale"] != "none":
            return _NOVELTY
        spans = [getattr(learnt.column, "span", None) for learnt in self._learnt]
        widest = max([1.0, *(span[1] - span[0] for span in spans if span)])
        return min(_NOVELTY * widest, _LARGEST_NOVELTY)
