"""Telling ids and free text from features, by the values of a whole column."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usvm_cli.arrays import Floats, Ints, distinct
from usvm_cli.tables import cells
from usvm_cli.tables.terms import UNSPACED_SCRIPT

# With fewer distinct values than this, ids cannot be told from categories or amounts.
_MANY_VALUES = 10

# So few distinct words are categories, however long they are.
TOO_FEW_TO_TELL = 4

# Words that seldom repeat are text if they have this many spaces on average, as a name or a title
# has. With fewer they may be an id.
_PHRASE_SPACES = 1.5

# Cells with this many spaces on average are sentences.
_SENTENCE_SPACES = 4

# Sentences are text if this fraction of them occur only once, or if there are `_MANY_SENTENCES`.
# Otherwise they are the fixed answers of a form.
_UNIQUE_SENTENCE_FRACTION = 1 / 3
_MANY_SENTENCES = 100

# In a script without spaces, so many characters count as a word.
_CHARACTERS_PER_WORD = 2

# The number of spaces is judged from so many distinct cells.
_SAMPLE_CELLS = 1000

# Whole numbers may be ids if at least this fraction of them are distinct.
_DISTINCT_FRACTION = 0.9

# They are then ids if at least this fraction of the steps from row to row go the same way.
_ORDERED_FRACTION = 0.9

# They are also ids if none repeats, where chance would have made this many pairs equal.
_EXPECTED_REPEATS = 7

# Matches the name of an id column, such as "ID", "user_id", "customerId" or "Unnamed: 0".
_ID_NAME = re.compile(r"(?i:(^|[ _.-])(id|uuid)|^index|^unnamed: 0)$|[a-z](Id|ID)$")


def seldom_repeat(counts: Ints) -> bool:
    """Return whether words that occur so often each are too rare to be categories."""
    return len(counts) >= _MANY_VALUES and 2 * len(counts) > counts.sum()


def is_free_text(words: pa.Array, counts: Ints) -> bool:
    """Return whether distinct words, which occur so often each, are phrases or sentences."""
    if len(counts) <= TOO_FEW_TO_TELL:
        return False
    sample = cells.stacked([words[:_SAMPLE_CELLS]])
    spaces = pc.mean(pc.count_substring(sample, " ")).as_py()
    if not pc.all(pc.string_is_ascii(sample)).as_py():
        unspaced = pc.mean(pc.count_substring_regex(sample, UNSPACED_SCRIPT)).as_py()
        spaces += max(unspaced / _CHARACTERS_PER_WORD - 1, 0)
    if spaces >= _PHRASE_SPACES and seldom_repeat(counts):
        return True
    are_varied = np.mean(counts == 1) >= _UNIQUE_SENTENCE_FRACTION or len(counts) >= _MANY_SENTENCES
    return bool(spaces >= _SENTENCE_SPACES and are_varied)


def are_ids(name: str, whole_numbers: Floats, spread: float) -> bool:
    """Return whether whole numbers are ids: by their order, their never repeating, or their name.

    `spread` is the greatest less the least. An id that follows the order of a sorted file would
    give its labels away.
    """
    is_named_so = bool(_ID_NAME.search(name))
    if spread + 1 < _MANY_VALUES:
        return False
    values = whole_numbers[~np.isnan(whole_numbers)]
    if spread + 1 < _DISTINCT_FRACTION * len(values) and not is_named_so:
        return False
    distinct_count = len(distinct(values))
    if distinct_count < _MANY_VALUES:
        return False
    if is_named_so:
        return True
    if distinct_count < _DISTINCT_FRACTION * len(values):
        return False
    steps = np.diff(values)
    if max(np.mean(steps >= 0), np.mean(steps <= 0)) >= _ORDERED_FRACTION:
        return True
    expected_repeats = len(values) ** 2 / (2 * (spread + 1))
    is_a_range = distinct_count == spread + 1
    return distinct_count == len(values) and (is_a_range or expected_repeats >= _EXPECTED_REPEATS)
