"""Explains why LIBSVM text was refused.

The fast parser in `libsvm` knows only that a chunk of text is malformed. This module reads the
chunk again, line by line, to find the first fault and describe it.
"""

import math
import re

from usvm_cli.errors import quote
from usvm_cli.targets import LARGEST_LABEL

# The largest feature index, which is the largest int64.
LARGEST_INDEX = 2**63 - 1

# Matches a decimal number, with an optional sign and exponent.
_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")

# Matches a number that has a comma for its decimal point.
_DECIMAL_COMMA = re.compile(r"[+-]?[0-9]*,[0-9]+(?:[eE][+-]?[0-9]+)?")

# The reminder of the format with which many messages end.
_ROW_FORMAT = 'a row is "label index:value index:value ...", as in "1 3:0.5 7:2"'

# The message for a variant of the format that puts a row's weight after its label.
WEIGHTED_ROWS = (
    "the rows seem to start with label:weight, which usvm does not read; write the label alone"
)

# Other file formats are recognised from this many characters at the start of a line.
_SIGNATURE_CHARACTERS = 200

# A dense row is recognised from this many characters, of which the last word may be cut short.
_DENSE_ROW_CHARACTERS = 2000

# A start with more undecodable bytes than this is taken to be binary.
_MAX_UNDECODABLE = 3

# A corrected value is shown up to this many characters.
_MAX_SHOWN_CHARACTERS = 30


def fault_in(text: str, need_labels: bool) -> tuple[int, str]:
    """Return the first bad line's number in refused text, counted from 0, and its fault."""
    for number, line in enumerate(text.split("\n")):
        fault = _line_fault(line, need_labels)
        if fault:
            return number, f"{_other_format(line) or fault}."
    raise AssertionError("the text was refused, but every line of it is valid")


def _line_fault(line: str, need_labels: bool) -> str | None:
    """Return what is wrong with one line, or None if it is valid or blank."""
    words = [word for word in line.replace("\t", " ").split(" ") if word]
    if not words:
        return None
    labelled = ":" not in words[0]
    if labelled and (fault := _label_fault(words[0])):
        return fault
    if re.match(r"[+-][0-9]+:", words[0]):
        return WEIGHTED_ROWS
    pairs = words[1:] if labelled else words
    seen = set()
    for word in pairs:
        if fault := _pair_fault(word):
            return f"{quote(word)} {fault}"
        index = int(word.partition(":")[0])
        if index in seen:
            return f"index {index} is repeated; give each feature once"
        seen.add(index)
    if need_labels and not labelled:
        return f"the row has no label, and training needs one, without a :weight; {_ROW_FORMAT}"
    return None


def _label_fault(word: str) -> str | None:
    """Return what is wrong with a label, or None if it is valid."""
    if re.fullmatch(r"[+-]?[0-9]+(,[+-]?[0-9]+)+", word):
        return (
            f"the label {quote(word)} is a multi-label list or has a decimal comma; "
            "give each row one label, with a decimal point if any"
        )
    if fault := number_fault(word):
        return f"the label {quote(word)} {fault}"
    if abs(float(word)) > LARGEST_LABEL:
        return f"the label {quote(word)} is too large; the limit is {LARGEST_LABEL}"
    return None


def _pair_fault(word: str) -> str | None:
    """Return what is wrong with an index:value pair, worded to follow the pair, or None."""
    index, colon, value = word.partition(":")
    if not colon:
        return f"is not index:value; {_ROW_FORMAT}"
    if not re.fullmatch("[0-9]+", index):
        return f"has an index that is not a whole number from 0; {_ROW_FORMAT}"
    if len(index) > len(str(LARGEST_INDEX)) or int(index) > LARGEST_INDEX:
        return f"has an index above the limit of {LARGEST_INDEX}; renumber the features"
    if not value:
        return "has no value; write one straight after the colon"
    if _DECIMAL_COMMA.fullmatch(value):
        corrected = value.replace(",", ".")[:_MAX_SHOWN_CHARACTERS]
        return f"has a decimal comma; write {index}:{corrected}"
    if fault := number_fault(value):
        return f"has a value that {fault}"
    return None


def number_fault(word: str) -> str | None:
    """Return why `word` is not a finite number, worded to follow it, or None if it is one."""
    is_decimal = _NUMBER.fullmatch(word)
    names_non_finite = word.lower().lstrip("+-") in ("nan", "inf", "infinity")
    if names_non_finite or (is_decimal and math.isinf(float(word))):
        return "is not finite; fill it in or drop the row"
    if not is_decimal:
        return "is not a number; write one such as -1, 0.5 or 2e-3"
    return None


def _other_format(line: str) -> str | None:
    """Return a message if a bad line seems to come from another kind of file, or else None.

    The line was decoded as UTF-8, so each invalid byte of a file's signature appears as U+FFFD.
    """
    start = line.lstrip(" \t")[:_SIGNATURE_CHARACTERS]
    words = line[:_DENSE_ROW_CHARACTERS].split()
    if "\0" in start and re.match(r"\ufffd{0,2}\0?([^\0]\0){2}", start):
        return "this is UTF-16 text; save it as UTF-8"
    if start.startswith(("\x1f\ufffd", "BZh", "\ufffd7zXZ")):
        return "this is compressed; decompress it, or give it as a file named .gz, .bz2 or .xz"
    if start.startswith("\ufffdNUMPY"):
        return "this is a NumPy array, which is read only as the matrix of [[kernel=precomputed]]"
    if "\0" in start or start.count("\ufffd") > _MAX_UNDECODABLE:
        return "this is a binary file, not LIBSVM text"
    if start.startswith(("{", "svm_type", "solver_type")):
        return "this is a model or other JSON, not data; check the order of the arguments"
    if start.startswith("@"):
        return f"this is ARFF, not LIBSVM text; {_ROW_FORMAT}"
    if ":" not in line and re.search("[,;]", line):
        return (
            "this looks like CSV, which needs --label COLUMN in training; "
            f"in LIBSVM text {_ROW_FORMAT}"
        )
    if ":" not in line and len(words) > 1 and all(map(_NUMBER.fullmatch, words[:-1])):
        return f"this is a dense row, without indices; {_ROW_FORMAT}"
    return None
