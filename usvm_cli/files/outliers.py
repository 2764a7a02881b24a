"""Which training rows of a one-class model are known to be outliers, by their labels."""

from collections.abc import Sequence

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import folded, listed
from usvm_cli.errors import InputError, quote

NO_LABELS = (
    "a one-class SVM needs labelled outliers to be judged by, and these rows have none. Give rows "
    "of both kinds, with --label for a table, and name the outliers' label with [[positive]]."
)


def mark_outliers(words: Sequence[str], word_of: Ints, asked: str | None) -> tuple[Floats, str]:
    """Return -1 for each outlier and 1 for each other row, and the outliers' label.

    `words` are the distinct labels, and `word_of` has each row's index among them. Unless one is
    `asked` for, the outliers' label is the rarer of two, and in a tie the first.
    """
    keys = [folded(word).removeprefix("+") for word in words]
    if asked is not None and folded(asked) not in keys:
        raise InputError(
            f"[[positive]] names {quote(asked)}, which is no label; they are {listed(words)}."
        )
    if len(words) < 2:
        raise InputError(NO_LABELS if asked is None else "every row is labelled as an outlier.")
    if asked is not None:
        outlier = keys.index(folded(asked))
    elif len(words) > 2:
        raise InputError(f"name the outliers' label with [[positive]]; there are {listed(words)}.")
    else:
        outlier = int(np.bincount(word_of).argmin())
    return np.where(word_of == outlier, -1.0, 1.0), words[outlier]
