"""Columns of categories, which are words or codes."""

from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import numpy as np

from usvm_cli.arrays import Ints
from usvm_cli.features.kinds.base import (
    BaseColumn,
    CellReader,
    ColumnUse,
    Counts,
    Entries,
    Exported,
)
from usvm_cli.words import MISSING_WORDS, TRUTH_VALUES, WordIndex

if TYPE_CHECKING:
    from usvm_cli.export.onnx.graph import Graph

# The limit on the number of categories in one column.
MOST_CATEGORIES = 100_000


class Category(BaseColumn, frozen=True, tag="category"):
    """Words. Each of `categories` is a feature that is 1 in its rows, and "" is a missing word.

    `aliases` are the other spellings that training saw, each with the index of its category. If the
    column is `exact`, letter case counts and only an empty cell is missing. With `matches_values`,
    2134 finds the category "02134", and 1 finds "True".

    The column is `closed` if training seems to have seen every category that a normal row has.
    """

    categories: tuple[str, ...] = ()
    aliases: tuple[tuple[str, Annotated[int, msgspec.Meta(ge=0)]], ...] = ()
    exact: bool = False
    matches_values: bool = False
    closed: bool = False

    def __post_init__(self) -> None:
        if any(index >= len(self.categories) for _, index in self.aliases):
            raise ValueError("An alias stands for no category")

    @property
    def size(self) -> int:
        return len(self.categories)

    @property
    def description(self) -> str:
        count = sum(map(bool, self.categories))
        description = "1 category" if count == 1 else f"{count:,} categories"
        return f"{description}, as written" if self.exact else description

    def title(self, offset: int) -> str:
        return f"{self.name} = {self.categories[offset] or '(missing)'}"

    def word_index(self) -> WordIndex:
        """Return what finds a cell's category. If none is missing, "" gets the index `size`."""
        words = self.categories if "" in self.categories else (*self.categories, "")
        return WordIndex(words, self.aliases, self.exact, self.matches_values)

    def read(self, cells: CellReader) -> Ints:
        """Return the index that `word_index` finds for each row, or -1 if it finds none."""
        return cells.category_indices(self)

    def count(self, values: Ints) -> Counts:
        missing_index = self.categories.index("") if "" in self.categories else self.size
        missing = int(np.count_nonzero(values == missing_index))
        return Counts(missing, unseen=int(np.count_nonzero(values < 0)))

    def entries(self, values: Ints, novelty: float | None) -> Entries:
        """A category that training never saw sets the marker of the column's first feature."""
        is_unseen = (values < 0) | (values == self.size)
        return Entries(
            np.where(is_unseen, self._unseen_value(novelty), 1.0),
            np.where(is_unseen, 0, values),
            is_unseen,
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
        unseen = np.append(~use.is_used, self._unseen_value(use.novelty))
        return Exported([one_hot], [], [graph.constant(unseen, np.float64).take(indices)])

    def _usual_spellings(self) -> dict[str, int]:
        """Return the index for each likely way to write a category, as ONNX cannot fold words."""
        aliases = [spelling for spelling, _ in self.aliases]
        word_index = self.word_index()
        indices = {}
        for word in (*self.categories, *aliases, *MISSING_WORDS, "NaN", *TRUTH_VALUES, "0", "1"):
            cases = word, word.lower(), word.upper(), word.title(), word.capitalize()
            for spelling in (*cases, f" {word}", f"{word} ", f"{word}.0", word.lstrip("0")):
                index = word_index.find(spelling)
                if index is not None and index < self.size:
                    indices[spelling] = index
        return indices

    @property
    def input_description(self) -> dict[str, Any]:
        categories = [word for word in self.categories if word]
        return {"type": "string", "categories": categories, "missing": ""}
