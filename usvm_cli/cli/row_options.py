"""The flags that say how to read a file's rows, which are most of the fields of a `Source`."""

import functools
from collections.abc import Callable
from typing import Any

import click

from usvm_cli.errors import as_flag
from usvm_cli.files.source import FORMAT_OPTIONS, LIST_OPTIONS, parse_format_option

# The options that still have a say once a model is trained.
FOR_PREDICTION = ("label", "allow_missing", "numeric", *FORMAT_OPTIONS)

# For each option, how --help shows its value, which is "" for a switch, and what it does.
_HELP = {
    "label": (
        "COLUMN",
        "Take the labels, which are the values to predict, from this column of a table. For a .npy "
        "matrix, name a file with one label on each line.",
    ),
    "id": (
        "COLUMN",
        "Identify the rows by this column. It is not used as a feature, and it is copied to a "
        "table of predictions.",
    ),
    "ignore": ("COLUMN", "Leave this column out of the model."),
    "categorical": (
        "COLUMN",
        "Treat this column as categories, even if it looks like numbers or an id.",
    ),
    "numeric": (
        "COLUMN",
        "Treat this column as numbers, even if it looks like an id or a code, and ignore any units "
        "in its cells.",
    ),
    "text": (
        "COLUMN",
        "Treat this column as free text, whose words become features. A column of sentences is "
        "treated so anyway.",
    ),
    "exact": (
        "COLUMN",
        "Take the cells of this column as categories or labels just as they are written: letter "
        "case counts, and only an empty cell is missing.",
    ),
    "ignore_case": (
        "COLUMN",
        "In this column, merge words that differ only in letter case, even short ones such as M "
        "and m.",
    ),
    "allow_missing": (
        "COLUMN",
        "In this column, count a cell that cannot be read as a missing value. When predicting, "
        "the whole column may then be empty or absent.",
    ),
    "ranks": (
        "A,B,C",
        "Put labels that are words in this order, from lowest to highest, such as poor,fair,good.",
    ),
    "weights": (
        "SOURCE",
        "Multiply the cost of each row's error by a weight. SOURCE is a column, or a file with one "
        "weight for each row.",
    ),
    "groups": (
        "SOURCE",
        "Keep the rows of each group, such as a patient, in the same cross-validation fold. SOURCE "
        "is a column, a file with one group for each row, or qid for a LIBSVM file's query ids.",
    ),
    "no_header": (
        "",
        "The table that is read has no header. Its columns are named 1, 2, 3 and so on, and may "
        "be parted by spaces. A model remembers this.",
    ),
    "skip_rows": (
        "N",
        "Skip the first N lines of the table, and take the next as its header.  "
        "[default: the header is found below any title]",
    ),
    "separator": (
        "MARK",
        "The mark between the cells of the table, or the word tab or space.  "
        "[default: found from the first rows]",
    ),
    "quoting": (
        "double|backslash|none",
        "How a quoted cell of the table holds a quote: doubled, or after a backslash as Spark "
        "writes it. With none, a quote is a plain character wherever it stands.  [default: double]",
    ),
    "encoding": (
        "NAME",
        "The text encoding of the table, such as cp1252 or utf-16.  [default: UTF-8]",
    ),
    "decimal": (
        ".|,",
        "The decimal mark, for numbers such as 1,250 where no other cell shows which it is.",
    ),
    "date_format": (
        "FORMAT",
        "How dates are written where the cells leave it open, in the codes of strptime, such as "
        "%d/%m/%Y.",
    ),
}


def flags(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Add those flags to a command, and pass it the values that were given as `row_flags`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            values = {name: arguments.pop(name) for name in names}
            given = {name: _parse(name, value) for name, value in values.items() if value}
            command(row_flags=given, **arguments)

        decorated: Callable[..., Any] = wrapper
        for name in reversed(names):
            decorated = _option(name)(decorated)
        return decorated

    return decorate


def _option(name: str) -> Any:
    metavar, meaning = _HELP[name]
    if not metavar:
        return click.option(as_flag(name), name, is_flag=True, help=meaning)
    is_repeatable = name in LIST_OPTIONS and name != "ranks"
    if is_repeatable:
        meaning += " Can be repeated."
    return click.option(as_flag(name), name, metavar=metavar, multiple=is_repeatable, help=meaning)


def _parse(name: str, value: Any) -> Any:
    if name == "ranks":
        return tuple(value.split(","))
    if name in FORMAT_OPTIONS and isinstance(value, str):
        return parse_format_option(name, value)
    return value
