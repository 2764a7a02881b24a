"""Splitting free text into terms, and counting them: words, pairs of words and fragments.

Arrow splits the text at spaces into tokens, and finds the distinct ones. Only those are taken apart
further, and a sparse product then gives the counts of each row.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from usvm_cli.arrays import Ints
from usvm_cli.data import points as layout
from usvm_cli.features import Text
from usvm_cli.runtime import memory
from usvm_cli.tables import cells
from usvm_cli.tables.cells import Cells

# The lengths of the fragments of words, in characters. They find the stem of a word that is
# inflected or misspelt. Fragments of five characters added no accuracy on queries.
_FRAGMENT_LENGTHS = (3, 4)

# Texts that are longer than this on average, in bytes, get no fragments. They have words enough,
# and the fragments would take several times the memory.
_LONG_TEXT_BYTES = 400

# The limit on the terms of each kind in one column. The rarest are left out first.
_MOST_TERMS = 2**18

# The memory that counting takes for each byte of text, with and without fragments.
_BYTES_WITH_FRAGMENTS = 100
_BYTES_WITHOUT_FRAGMENTS = 40

# Matches a character of a script that is written without spaces.
UNSPACED_SCRIPT = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"

# Matches what lies between two words, in any text and in ASCII. The first is slow to compile.
_BETWEEN_WORDS = r"[^\pL\pN\pM_]+"
_BETWEEN_ASCII_WORDS = r"\W+"


class _Terms(NamedTuple):
    """Distinct terms, and how often each row has each."""

    terms: pa.Array
    counts: sparse.csr_array


def learn(
    column: Cells, is_normal: np.ndarray, allows_missing: bool
) -> tuple[Text, sparse.csr_array]:
    """Return a column that lists the terms of the normal rows, and the counts of every row."""
    text = column.text()
    is_short = pc.mean(pc.binary_length(text)).as_py() <= _LONG_TEXT_BYTES
    fragment_lengths = _FRAGMENT_LENGTHS if is_short else ()
    blocks = _count(text, fragment_lengths, column.name)
    listed = [_commonest(block, is_normal) for block in blocks]
    words, fragments = (tuple(terms.to_pylist()) for terms in listed)
    learnt = Text(
        column.name,
        allows_missing=allows_missing,
        words=words,
        fragments=fragments,
        fragment_lengths=fragment_lengths,
    )
    return learnt, _over(blocks, listed)


class TermCounter:
    """Counts the terms that one column of a model lists."""

    def __init__(self, known: Text) -> None:
        self._fragment_lengths = known.fragment_lengths
        self._listed = [pa.array(terms, pa.string()) for terms in (known.words, known.fragments)]

    def count(self, column: Cells) -> sparse.csr_array:
        return _over(_count(column.text(), self._fragment_lengths, column.name), self._listed)


def _count(text: pa.Array, fragment_lengths: tuple[int, ...], name: str) -> list[_Terms]:
    """Return the words and pairs of the texts, and then their fragments."""
    per_byte = _BYTES_WITH_FRAGMENTS if fragment_lengths else _BYTES_WITHOUT_FRAGMENTS
    memory.require(per_byte * text.nbytes, f"the text of column {name!r}", "use fewer rows")
    text = pc.if_else(cells.are_missing_numbers(cells.stacked([text])), "", text)
    is_ascii = pc.all(pc.string_is_ascii(text)).as_py()
    if not is_ascii:
        text = pc.utf8_normalize(text, "NFKC")
    tokens, token_of, row_lengths = _flatten(pc.utf8_split_whitespace(pc.utf8_lower(text)))
    token_counts = _counts(token_of, row_lengths, len(tokens))
    fragments = _fragments(tokens, fragment_lengths)
    return [
        _words_and_pairs(tokens, token_of, row_lengths, is_ascii),
        _Terms(fragments.terms, token_counts @ fragments.counts),
    ]


def _flatten(lists: pa.Array) -> tuple[pa.Array, Ints, Ints]:
    """Return the distinct strings of some lists, each entry's index, and each list's length.

    Empty strings are dropped.
    """
    entries = lists.flatten()
    is_kept = pc.not_equal(entries, "")
    list_of = pc.list_parent_indices(lists).filter(is_kept).to_numpy()
    return *cells.distinct(entries.filter(is_kept)), np.bincount(list_of, minlength=len(lists))


def _counts(term_of: Ints, row_lengths: Ints, term_count: int) -> sparse.csr_array:
    """Return a matrix with a 1 for each occurrence. A repeated term has several entries."""
    return layout.from_rows(np.ones(len(term_of)), term_of.copy(), row_lengths, term_count)


def _words_and_pairs(tokens: pa.Array, token_of: Ints, row_lengths: Ints, is_ascii: bool) -> _Terms:
    """Split the tokens into words, and count those and the pairs of neighbouring words.

    In a script without spaces, each character counts as a word.
    """
    if is_ascii:
        split = pc.split_pattern_regex(tokens, _BETWEEN_ASCII_WORDS)
    else:
        spaced = pc.replace_substring_regex(tokens, f"({UNSPACED_SCRIPT})", r" \1 ")
        split = pc.split_pattern_regex(spaced, _BETWEEN_WORDS)
    words, words_of_tokens, token_lengths = _flatten(split)

    # Lay out the words of every token that occurs, in the order of the text.
    lengths = token_lengths[token_of]
    first_words = (np.cumsum(token_lengths) - token_lengths)[token_of]
    word_of = words_of_tokens[
        np.repeat(first_words - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
    ].astype(np.int64)
    row_count = len(row_lengths)
    row_of = np.repeat(np.repeat(np.arange(row_count), row_lengths), lengths)

    is_pair = row_of[1:] == row_of[:-1]
    pair_codes = (word_of[:-1] * len(words) + word_of[1:])[is_pair]
    codes, pair_of = cells.distinct(pa.array(pair_codes))
    firsts, seconds = np.divmod(codes.to_numpy(), max(len(words), 1))
    pairs = pc.binary_join_element_wise(words.take(firsts), words.take(seconds), " ")
    word_counts = _counts(word_of, np.bincount(row_of, minlength=row_count), len(words))
    pair_counts = _counts(
        pair_of, np.bincount(row_of[1:][is_pair], minlength=row_count), len(pairs)
    )
    counts = sparse.hstack([word_counts, pair_counts], format="csr")
    counts.sum_duplicates()
    return _Terms(pa.concat_arrays([words, pairs]), counts)


def _fragments(tokens: pa.Array, lengths: tuple[int, ...]) -> _Terms:
    """Count the fragments of each token, which has a space before and after it."""
    if not lengths or not len(tokens):
        return _Terms(pa.array([], pa.string()), sparse.csr_array((len(tokens), 0)))
    padded = "".join(f" {token} " for token in tokens.to_pylist()).replace("\0", " ")
    characters = np.frombuffer(padded.encode("utf-32-le"), "<u4")
    token_at = np.repeat(np.arange(len(tokens)), pc.utf8_length(tokens).to_numpy() + 2)
    fragments, owners = [], []
    for length in lengths:
        starts = np.flatnonzero(token_at[length - 1 :] == token_at[: len(token_at) - length + 1])
        windows = characters[starts[:, None] + np.arange(length)]
        fragments.append(pa.array(windows.view(f"<U{length}").ravel(), pa.string()))
        owners.append(token_at[starts])
    terms, term_of = cells.distinct(cells.joined(pa.chunked_array(_chunks(fragments), pa.string())))
    entries = np.ones(len(term_of)), (np.concatenate(owners), term_of)
    return _Terms(terms, sparse.csr_array(entries, (len(tokens), len(terms))))


def _chunks(arrays: list[pa.Array]) -> list[pa.Array]:
    """Return the arrays, with any that Arrow made in several chunks taken apart."""
    return [chunk for array in arrays for chunk in getattr(array, "chunks", [array])]


def _commonest(block: _Terms, is_normal: np.ndarray) -> pa.Array:
    """Return the terms of the normal rows in alphabetical order, or the commonest if too many."""
    row_counts = layout.nonzero_counts(block.counts if is_normal.all() else block.counts[is_normal])
    too_rare = np.sort(row_counts)[-_MOST_TERMS - 1] if len(row_counts) > _MOST_TERMS else 0
    return block.terms.filter(pa.array(row_counts > too_rare)).sort()


def _over(blocks: list[_Terms], listed: list[pa.Array]) -> sparse.csr_array:
    """Return the counts of the listed terms, laid out as the features of a `Text` are."""
    matrices = []
    for (terms, counts), known in zip(blocks, listed, strict=True):
        # The terms that are not listed all go to the first feature, where each counts once.
        feature_of = pc.index_in(terms, known).fill_null(-1).to_numpy() + 1
        features = feature_of[counts.indices]
        values = np.where(features == 0, 1.0, counts.data)
        matrices.append(layout.from_rows(values, features, np.diff(counts.indptr), 1 + len(known)))
    # Transposing twice sorts each row's features, sooner than sorting them does.
    matrix = sparse.hstack(matrices, format="csr").tocsc().tocsr()
    matrix.sum_duplicates()
    return matrix
