"""The estimators' docstrings, made from the declarations that also give the command line's help."""

import inspect
import textwrap
from dataclasses import Field, fields
from typing import Any

from usvm_cli.settings import DECLARED

_WIDTH = 88
_INDENT = " " * 4

# The estimators' arguments that have no entry in `DECLARED`, each with the values that it takes
# and its meaning.
_ONLY_IN_PYTHON = {
    "delta": ("a number from 0 to 1e30", "The K-SVCR paper's name for epsilon. Give only one."),
    "text": (
        "a list of names",
        "The columns of a data frame to read as free text. Sentences are read so anyway.",
    ),
    "ranks": (
        "a list of labels",
        "The order of the classes, from the lowest rank up. By default it is the order of an "
        "ordered pandas Categorical, or else the sorted order.",
    ),
}

# What Python adds to the meaning of a setting.
_NOTES = {
    "kernel": "It may also be a function that takes two collections of rows and returns the "
    "matrix of their kernel values.",
    "gamma": "auto is 1/features, as in scikit-learn.",
    "scale": "A data frame counts as a table if it has words, categories, dates or missing values.",
    "class_weight": "Give the weights as a dict.",
}


def documented[Class: type](estimator: Class) -> Class:
    """Add a section on the parameters to the docstring of an estimator, which is a dataclass."""
    entries = [_entry(field) for field in fields(estimator)]
    summary = inspect.cleandoc(estimator.__doc__ or "")
    estimator.__doc__ = "\n".join([summary, "", "Parameters", "----------", "\n\n".join(entries)])
    return estimator


def _entry(field: Field[Any]) -> str:
    if field.name in _ONLY_IN_PYTHON:
        expects, meaning = _ONLY_IN_PYTHON[field.name]
    else:
        declared = DECLARED[field.name]
        expects, meaning = declared.expects, declared.meaning
        if field.name in _NOTES:
            meaning += f" {_NOTES[field.name]}"
        if field.default is None and declared.default_in_words:
            meaning += f" The default is: {declared.default_in_words}."
        elif field.default is None and declared.default is not None:
            meaning += f" None means {declared.default}."
    heading = f"{field.name} : {expects}, default={field.default!r}"
    return "\n".join([heading, textwrap.indent(textwrap.fill(meaning, _WIDTH), _INDENT)])
