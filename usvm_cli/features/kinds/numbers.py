"""Columns of numbers, of times and of lists of numbers."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import msgspec
import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.errors import printable
from usvm_cli.features.kinds.base import Amounts, CellReader

if TYPE_CHECKING:
    from usvm_cli.export.onnx.graph import Graph, Tensor

# The limit on the number of entries in a list.
LONGEST_LIST = 2**20


class Number(Amounts, frozen=True, tag="number"):
    """A number, which is one feature.

    `unit` is what the cells have beside the number, such as "$" or "kg". If it is null, any unit is
    ignored. The column is `whole` if no training value had a fraction.
    """

    unit: str | None = ""
    whole: bool = False

    @property
    def description(self) -> str:
        if self.unit is None:
            return "a number, whatever its unit"
        return f"a number in {printable(self.unit)}" if self.unit else "a number"

    def read(self, cells: CellReader) -> Floats:
        return cells.numbers(self)

    @property
    def input_description(self) -> dict[str, Any]:
        return super().input_description | ({"unit": self.unit} if self.unit else {})


class Time(Amounts, frozen=True, tag="time"):
    """A time of day or a duration, which is one feature: a number of hours.

    `minutes_first` says whether 58:10 is minutes and seconds, if the user has said.
    """

    minutes_first: bool | None = None

    description: ClassVar = "a time, as a number of hours"

    def read(self, cells: CellReader) -> Floats:
        return cells.hours(self)

    @property
    def input_description(self) -> dict[str, Any]:
        return super().input_description | {"unit": "hours"}


class NumberList(Amounts, frozen=True, tag="list"):
    """A list of `length` numbers, such as an embedding. Each is a feature."""

    length: Annotated[int, msgspec.Meta(ge=1, le=LONGEST_LIST)] = 1

    @property
    def size(self) -> int:
        return self.length

    @property
    def description(self) -> str:
        return f"{self.length:,} numbers"

    def title(self, offset: int) -> str:
        return f"{self.name}[{offset}]"

    def read(self, cells: CellReader) -> Floats:
        return cells.lists(self)

    def _input(self, graph: Graph, input_name: str) -> Tensor:
        return graph.input(input_name, np.float64, self.length).apply("Transpose")

    @property
    def input_description(self) -> dict[str, Any]:
        return super().input_description | {"width": self.length}
