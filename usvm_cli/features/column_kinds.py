"""The kinds of column that a table may have.

Each kind says how many features it makes and what they are called, reads itself from cells,
encodes itself, and exports itself to ONNX. Its fields are what a model file keeps of it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, Protocol, TypeAlias

import msgspec
import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask
from usvm_cli.words import MISSING_WORDS

if TYPE_CHECKING:
    from usvm_cli.export.onnx.graph import Graph, Tensor

# The limit on the number of categories in one column.
MOST_CATEGORIES = 100_000


class CellReader(Protocol):
    """The cells of some rows, in each of the ways that a kind of column may ask for them."""

    def numbers(self, name: str) -> Floats: ...

    def days(self, name: str) -> Floats: ...

    def lists(self, name: str, length: int) -> Floats: ...

    def category_indices(self, column: Category) -> Ints: ...


class Entries(NamedTuple):
    """The nonzeros that one column gives each row: as many in every row."""

    values: Floats

    # Which of the column's own features each value is for, counted from 0.
    offsets: Ints

    # Where a value is for that feature's marker instead, which says that something is missing.
    are_markers: Mask


class ColumnUse(NamedTuple):
    """What a model does with one column's features."""

    is_used: Mask  # the features that it knows
    is_marked: Mask  # the features whose markers it knows
    fills: Floats  # the value that stands in for each feature when it is missing
    novelty: float | None  # see `Table`


class Exported(NamedTuple):
    """One column inside an ONNX graph. Each tensor has a row for each feature."""

    values: list[Tensor]
    markers: list[Tensor]
    unseen_squares: list[Tensor]  # of what training never saw, if the model minds that


class _Column(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, tag_field="kind"
):
    name: str

    # Whether the features are amounts, which are scaled, and filled in where they are missing.
    is_numeric: ClassVar = True

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def size(self) -> int:
        """How many features the column makes."""
        return 1

    def title(self, offset: int) -> str:
        """Return the name of one of those features."""
        return self.name

    def count_missing(self, values: np.ndarray) -> int:
        """Count the missing values among those that `read` gave."""
        return int(np.count_nonzero(np.isnan(values)))

    def entries(self, values: np.ndarray, novelty: float | None) -> Entries:
        """Encode what `read` gave. A missing number is left 0, and its marker is set to 1."""
        values = values.reshape(len(values), -1)
        missing = np.isnan(values)
        return Entries(np.where(missing, 1.0, values), np.arange(self.size), missing)

    def export(self, graph: Graph, input_name: str, use: ColumnUse) -> Exported:
        """Add the column's input to the graph, and compute its features as `entries` does."""
        given = self._input(graph, input_name)
        is_present = given.equals(given)  # NaN equals nothing
        numbers = is_present.choose(given, use.fills[:, None])
        missing = 1 - is_present.cast(np.float64)
        exported = Exported([], [], [])
        for tensor, is_known, known in (
            (numbers, use.is_used, exported.values),
            (missing, use.is_marked, exported.markers),
        ):
            if is_known.any():
                known.append(tensor.take(np.flatnonzero(is_known)))
            if use.novelty and not is_known.all():
                unseen = tensor.take(np.flatnonzero(~is_known))
                exported.unseen_squares.append(unseen.reduce("SumSquare", keep=True))
        return exported

    def _input(self, graph: Graph, input_name: str) -> Tensor:
        return graph.input(input_name, np.float64).widened()

    @property
    def input_description(self) -> dict[str, Any]:
        """How to feed the column's ONNX input, for the graph's metadata."""
        return {"type": "float64", "missing": "NaN"}


class Number(_Column, frozen=True, tag="number"):
    """A number, which is one feature."""

    description: ClassVar = "a number"

    def read(self, cells: CellReader) -> Floats:
        return cells.numbers(self.name)


class Date(_Column, frozen=True, tag="date"):
    """A date or a time, which is one feature: the days since 1970 began."""

    description: ClassVar = "a date, as a number of days"

    def read(self, cells: CellReader) -> Floats:
        return cells.days(self.name)

    @property
    def input_description(self) -> dict[str, Any]:
        return super().input_description | {"unit": "days since 1970-01-01 00:00 UTC"}


class NumberList(_Column, frozen=True, tag="list"):
    """A list of `length` numbers, such as an embedding. Each is a feature."""

    length: Annotated[int, msgspec.Meta(ge=1, le=2**20)] = 1

    @property
    def size(self) -> int:
        return self.length

    @property
    def description(self) -> str:
        return f"{self.length:,} numbers"

    def title(self, offset: int) -> str:
        return f"{self.name}[{offset}]"

    def read(self, cells: CellReader) -> Floats:
        return cells.lists(self.name, self.length)

    def _input(self, graph: Graph, input_name: str) -> Tensor:
        return graph.input(input_name, np.float64, self.length).apply("Transpose")

    @property
    def input_description(self) -> dict[str, Any]:
        return super().input_description | {"width": self.length}


class Category(_Column, frozen=True, tag="category"):
    """Words. Each of `categories` is a feature that is 1 in its rows, and "" is a missing word.

    The column is `closed` if training seems to have seen every category that a normal row has.
    """

    categories: tuple[str, ...] = ()
    closed: bool = False

    is_numeric: ClassVar = False

    @property
    def size(self) -> int:
        return len(self.categories)

    @property
    def description(self) -> str:
        return f"{sum(map(bool, self.categories)):,} categories"

    def title(self, offset: int) -> str:
        return f"{self.name} = {self.categories[offset] or '(missing)'}"

    def read(self, cells: CellReader) -> Ints:
        """Return each row's index in `categories`, or -1 for a word that is not there."""
        return cells.category_indices(self)

    def count_missing(self, values: np.ndarray) -> int:
        if "" not in self.categories:
            return 0
        return int(np.count_nonzero(values == self.categories.index("")))

    def entries(self, values: np.ndarray, novelty: float | None) -> Entries:
        """A category that training never saw sets the marker of the column's first feature."""
        is_unseen = values < 0
        return Entries(
            np.where(is_unseen, self._unseen_value(novelty), 1.0), np.maximum(values, 0), is_unseen
        )

    def _unseen_value(self, novelty: float | None) -> float:
        """Return how far an unseen category lies from having no category at all."""
        if novelty is None:
            return 0.0
        return novelty if self.closed else 1.0

    def export(self, graph: Graph, input_name: str, use: ColumnUse) -> Exported:
        indices = graph.node(
            "LabelEncoder",
            [graph.input(input_name, object)],
            np.int64,
            domain="ai.onnx.ml",
            keys_strings=list(spellings := self._usual_spellings()),
            values_int64s=list(spellings.values()),
            default_int64=-1,
        ).widened()
        one_hot = indices.equals(np.flatnonzero(use.is_used)[:, None]).cast(np.float64)
        if not use.novelty:
            return Exported([one_hot], [], [])
        # The index -1 of an unseen word takes the last entry.
        squares = np.append(~use.is_used, self._unseen_value(use.novelty) ** 2)
        return Exported([one_hot], [], [graph.constant(squares, np.float64).take(indices)])

    def _usual_spellings(self) -> dict[str, int]:
        """Return the index for each likely way to write a category, as ONNX cannot fold words."""
        indices: dict[str, int] = {}
        for index, category in enumerate(self.categories):
            for word in [category] if category else [*MISSING_WORDS, "NaN"]:
                cases = word, word.lower(), word.upper(), word.title(), word.capitalize()
                indices |= dict.fromkeys((*cases, f" {word}", f"{word} ", f"{word}.0"), index)
        return indices | {category: index for index, category in enumerate(self.categories)}

    @property
    def input_description(self) -> dict[str, Any]:
        categories = [word for word in self.categories if word]
        return {"type": "string", "categories": categories, "missing": ""}


Column: TypeAlias = Number | Date | NumberList | Category
