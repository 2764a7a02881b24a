"""What every kind of column has, and the types through which it is read and exported."""

from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Protocol

import msgspec
import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, Mask

if TYPE_CHECKING:
    from usvm_cli.export.onnx.graph import Graph, Tensor
    from usvm_cli.features.kinds import Category, Date, Number, NumberList, Text, Time


class CellReader(Protocol):
    """The cells of some rows, in each of the ways that a kind of column may ask for them."""

    def numbers(self, column: Number) -> Floats: ...

    def hours(self, column: Time) -> Floats: ...

    def days(self, column: Date) -> Floats: ...

    def lists(self, column: NumberList) -> Floats: ...

    def category_indices(self, column: Category) -> Ints: ...

    def term_counts(self, column: Text) -> sparse.csr_array: ...


class Entries(NamedTuple):
    """The nonzeros that one column gives each row: as many in every row."""

    values: Floats

    # Which of the column's own features each value is for, counted from 0.
    offsets: Ints

    # Where a value is for that feature's marker instead, which says that something is missing.
    are_markers: Mask

    # Any further nonzeros, with a row for each row and a column for each of the column's features.
    matrix: sparse.csr_array | None = None


class Counts(NamedTuple):
    """How many rows of a column are unlike those of training. The names are JSON keys."""

    missing: int = 0
    unseen: int = 0
    out_of_range: int | None = 0  # None if the model does not know its training range


class ColumnUse(NamedTuple):
    """What a model does with one column's features."""

    is_used: Mask  # the features that it knows
    is_marked: Mask  # the features whose markers it knows
    fills: Floats  # the value that stands in for each feature when it is missing
    novelty: float | None  # see `Table`
    limits: tuple[float, float] | None = None  # within which it keeps the first feature


class Exported(NamedTuple):
    """One column inside an ONNX graph. Each tensor has a row for each feature."""

    values: list[Tensor]
    markers: list[Tensor]
    unseen: list[Tensor]  # the values of what training never saw, if the model minds that


class BaseColumn(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, tag_field="kind"
):
    name: str

    # The fraction of the training rows that lacked a value. Format 2 did not record it.
    missing: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None

    # Whether a cell that cannot be read is a missing value, and the whole column may be absent.
    allows_missing: bool = False

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def size(self) -> int:
        """How many features the column makes."""
        return 1

    @property
    def amount_count(self) -> int:
        """How many of them are amounts, which are scaled and filled in. These come first."""
        return 0

    def title(self, offset: int) -> str:
        """Return the name of one of those features."""
        return self.name

    def marker_title(self, offset: int) -> str:
        """Return the name of that feature's marker."""
        return f"{self.title(offset)} is missing"

    def is_legible(self, offsets: Ints) -> Mask:
        """Return which of those features mean something to a reader, and are worth listing."""
        return np.ones(len(offsets), bool)


class Amounts(BaseColumn, frozen=True):
    """A column that is read as numbers, with NaN for a missing one."""

    # The least and the greatest value in training. Format 2 did not record them.
    span: tuple[float, float] | None = None

    @property
    def amount_count(self) -> int:
        return self.size

    def count(self, values: Floats) -> Counts:
        """Count the unusual rows among those that `read` gave."""
        missing = _count_rows(np.isnan(values))
        if self.span is None:
            return Counts(missing, out_of_range=None)
        low, high = self.span
        return Counts(missing, out_of_range=_count_rows((values < low) | (values > high)))

    def entries(self, values: Floats, novelty: float | None) -> Entries:
        """Encode what `read` gave. A missing number is left 0, and its marker is set to 1."""
        values = values.reshape(len(values), -1)
        missing = np.isnan(values)
        return Entries(np.where(missing, 1.0, values), np.arange(self.amount_count), missing)

    def export(self, graph: Graph, input_name: str, use: ColumnUse) -> Exported:
        """Add the column's input to the graph, and compute its features as `entries` does."""
        return self._export_amounts(self._input(graph, input_name), use)

    def _export_amounts(self, given: Tensor, use: ColumnUse) -> Exported:
        amounts = slice(self.amount_count)
        is_present = given.equals(given)  # NaN equals nothing
        numbers = is_present.choose(given, use.fills[amounts, None])
        if use.limits:
            # An infinite input must stay invalid, and infinity less itself is NaN.
            numbers = numbers.at_least(use.limits[0]).at_most(use.limits[1]) + (numbers - numbers)
        missing = 1 - is_present.cast(np.float64)
        exported = Exported([], [], [])
        for tensor, is_known, known in (
            (numbers, use.is_used[amounts], exported.values),
            (missing, use.is_marked[amounts], exported.markers),
        ):
            if is_known.any():
                known.append(tensor.take(np.flatnonzero(is_known)))
            if use.novelty and not is_known.all():
                exported.unseen.append(tensor.take(np.flatnonzero(~is_known)))
        return exported

    def _input(self, graph: Graph, input_name: str) -> Tensor:
        return graph.input(input_name, np.float64).widened()

    @property
    def input_description(self) -> dict[str, Any]:
        """How to feed the column's ONNX input, for the graph's metadata."""
        return {"type": "float64", "missing": "NaN"}


def _count_rows(is_marked: Mask) -> int:
    """Count the rows in which any value is marked. A row has one value, or a list of them."""
    return int(np.count_nonzero(is_marked if is_marked.ndim == 1 else is_marked.any(axis=1)))
