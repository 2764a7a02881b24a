"""Columns of free text, whose features count its terms: words, pairs and fragments of words."""

from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import msgspec
import numpy as np
from scipy import sparse

from usvm_cli.arrays import Ints, Mask
from usvm_cli.errors import InputError, quote
from usvm_cli.features.kinds.base import BaseColumn, CellReader, ColumnUse, Counts, Entries

if TYPE_CHECKING:
    from usvm_cli.export.onnx.graph import Graph


class Text(BaseColumn, frozen=True, tag="text"):
    """Free text. Its features are in two blocks, which are weighted by TF-IDF one by one.

    The first block counts `words`, which include pairs of words. The second counts `fragments`,
    which are runs of characters of one of the `fragment_lengths`, with a space at each end of a
    word. A block starts with a feature for the number of distinct terms that it does not list.
    """

    words: tuple[str, ...] = ()
    fragments: tuple[str, ...] = ()
    fragment_lengths: Annotated[
        tuple[Annotated[int, msgspec.Meta(ge=1, le=10)], ...], msgspec.Meta(max_length=10)
    ] = ()

    @property
    def size(self) -> int:
        return 2 + len(self.words) + len(self.fragments)

    @property
    def block_starts(self) -> tuple[int, int]:
        """The offset of each block's first feature, which counts the terms that are not listed."""
        return 0, 1 + len(self.words)

    @property
    def description(self) -> str:
        description = f"text, as {len(self.words):,} words and pairs"
        if self.fragments:
            description += f" and {len(self.fragments):,} fragments of words"
        return description

    def title(self, offset: int) -> str:
        first_fragment = self.block_starts[1] + 1
        if offset in self.block_starts:
            return f"{self.name}: (other {'fragments' if offset else 'words'})"
        if offset < first_fragment:
            return f"{self.name}: {self.words[offset - 1]}"
        return f"{self.name}: [{self.fragments[offset - first_fragment]}]"

    def marker_title(self, offset: int) -> str:
        return f"{self.name} {'is missing' if offset else 'has no words'}"

    def is_legible(self, offsets: Ints) -> Mask:
        return (offsets > 0) & (offsets <= len(self.words))

    def read(self, cells: CellReader) -> sparse.csr_array:
        """Return the counts, with a row for each cell and a column for each feature."""
        return cells.term_counts(self)

    def count(self, values: sparse.csr_array) -> Counts:
        """A text is unseen if training saw none of its words."""
        is_empty = np.diff(values.indptr) == 0
        has_known_word = values @ self.is_legible(np.arange(self.size)).astype(float) > 0
        return Counts(int(is_empty.sum()), unseen=int((~is_empty & ~has_known_word).sum()))

    def entries(self, values: sparse.csr_array, novelty: float | None) -> Entries:
        """Mark a text that has no words, and one that is blank, or they would lie near all others.

        A model that flags strange rows takes a blank text for one, if training had none. Rows
        differ in their number of terms, so the counts themselves stay a matrix.
        """
        has_no_words = values @ (np.arange(self.size) < self.block_starts[1]).astype(float) == 0
        is_blank = np.diff(values.indptr) == 0
        blank_value = novelty if novelty and self.missing == 0 else 1.0
        markers = np.column_stack([has_no_words, blank_value * is_blank])
        return Entries(markers, np.array(self.block_starts), np.ones(2, bool), matrix=values)

    def export(self, graph: Graph, input_name: str, use: ColumnUse) -> NoReturn:
        raise InputError(
            f"column {quote(self.name)} is free text, and ONNX's operators cannot split and "
            "normalise text as training did, so the exported model would predict otherwise. "
            "Predict with usvm, or train again with --ignore on that column."
        )

    @property
    def input_description(self) -> dict[str, Any]:
        return {"type": "string"}
