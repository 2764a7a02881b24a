"""Files of one value a row, such as labels."""

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.errors import InputError
from usvm_cli.files import streams
from usvm_cli.files.diagnosis import number_fault, quote


def read_words(path: str, rows: int, what: str) -> list[str]:
    with streams.reading(path) as stream:
        words = [word for line in stream if (word := line.strip())]
    if len(words) != rows:
        raise InputError(
            f"{streams.display(path)} has {len(words):,} {what} for {rows:,} rows; "
            "give one a line, without a header."
        )
    return words


def read_numbers(path: str, rows: int, what: str) -> Floats:
    words = read_words(path, rows, what)
    for row, word in enumerate(words, start=1):
        if fault := number_fault(word):
            raise InputError(f"{streams.display(path)}, row {row}: {quote(word)} {fault}.")
    return np.array(words, float) + 0.0
