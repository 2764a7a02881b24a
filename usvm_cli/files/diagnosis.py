"""Why a line of LIBSVM text was refused, in words."""

import math
import re

from usvm_cli.data.dataset import LARGEST_LABEL
from usvm_cli.errors import quote

LARGEST_INDEX = 2**63 - 1

_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_DECIMAL_COMMA = re.compile(r"[+-]?[0-9]*,[0-9]+(?:[eE][+-]?[0-9]+)?")
_FORM = 'a row is "label index:value index:value ...", as in "1 3:0.5 7:2"'
WEIGHTED_ROWS = (
    "the rows seem to start with label:weight, which usvm does not read; write the label alone"
)


def fault_in(text: str, need_labels: bool) -> tuple[int, str]:
    """The first bad line of refused text, counted from 0, and what is wrong with it."""
    for number, line in enumerate(text.split("\n")):
        fault = _line_fault(line, need_labels)
        if fault:
            return number, f"{_other_format(line) or fault}."
    raise AssertionError("the text was refused, but every line of it is valid")


def _line_fault(line: str, need_labels: bool) -> str | None:
    words = [word for word in line.replace("\t", " ").split(" ") if word]
    if not words:
        return None
    labelled = ":" not in words[0]
    if labelled and (fault := _label_fault(words[0])):
        return fault
    if re.match(r"[+-][0-9]+:", words[0]):
        return WEIGHTED_ROWS
    seen = set()
    for word in words[labelled:]:
        if fault := _pair_fault(word):
            return f"{quote(word)} {fault}"
        index = int(word.partition(":")[0])
        if index in seen:
            return f"index {index} is repeated; give each feature once"
        seen.add(index)
    if need_labels and not labelled:
        return f"the row has no label, and training needs one, without a :weight; {_FORM}"
    return None


def _label_fault(word: str) -> str | None:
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
    index, colon, value = word.partition(":")
    if not colon:
        return f"is not index:value; {_FORM}"
    if not re.fullmatch("[0-9]+", index):
        return f"has an index that is not a whole number from 0; {_FORM}"
    if len(index) > len(str(LARGEST_INDEX)) or int(index) > LARGEST_INDEX:
        return f"has an index above the limit of {LARGEST_INDEX}; renumber the features"
    if not value:
        return "has no value; write one straight after the colon"
    if _DECIMAL_COMMA.fullmatch(value):
        return f"has a decimal comma; write {index}:{value.replace(',', '.')[:30]}"
    fault = number_fault(value)
    return fault and f"has a value that {fault}"


def number_fault(word: str) -> str | None:
    spelt_well = _NUMBER.fullmatch(word)
    if word.lower().lstrip("+-") in ("nan", "inf", "infinity") or (
        spelt_well and math.isinf(float(word))
    ):
        return "is not finite; fill it in or drop the row"
    return None if spelt_well else "is not a number; write one such as -1, 0.5 or 2e-3"


def _other_format(line: str) -> str | None:
    start, words = line.lstrip(" \t")[:200], line[:2000].split()
    if "\0" in start and re.match(r"\ufffd{0,2}\0?([^\0]\0){2}", start):
        return "this is UTF-16 text; save it as UTF-8"
    if start.startswith(("\x1f\ufffd", "BZh", "\ufffd7zXZ")):
        return "this is compressed; decompress it, or give it as a file named .gz, .bz2 or .xz"
    if start.startswith("\ufffdNUMPY"):
        return "this is a NumPy array, which is read only as the matrix of [[kernel=precomputed]]"
    if "\0" in start or start.count("\ufffd") > 3:
        return "this is a binary file, not LIBSVM text"
    if start.startswith(("{", "svm_type", "solver_type")):
        return "this is a model or other JSON, not data; check the order of the arguments"
    if start.startswith("@"):
        return f"this is ARFF, not LIBSVM text; {_FORM}"
    if ":" not in line and re.search("[,;]", line):
        return (
            f"this looks like CSV, which needs --label COLUMN in training; in LIBSVM text {_FORM}"
        )
    if ":" not in line and len(words) > 1 and all(map(_NUMBER.fullmatch, words[:-1])):
        return f"this is a dense row, without indices; {_FORM}"
    return None
