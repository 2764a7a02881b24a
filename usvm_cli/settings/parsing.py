"""Converts a setting's name and value from text or a Python object, and a value back to text."""

import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from numbers import Real
from typing import Any

import msgspec

from usvm_cli.errors import InputError
from usvm_cli.settings.declarations import DECLARED
from usvm_cli.settings.fields import METRICS

# The setting that each alternative name stands for.
_ALIASES = {declared.alias: name for name, declared in DECLARED.items() if declared.alias}

# For each setting, the values that users of LIBSVM and scikit-learn write, and what they mean here.
_SYNONYMS: dict[str, dict[Any, Any]] = {
    "kernel": {0: "linear", 1: "poly", 2: "rbf", 4: "precomputed"},
    "model": {"one_class": "one-class"},
    "operating_point": {"balanced-accuracy": "balanced_accuracy"},
    "cost": {None: "auto"},
    "scale": {None: "auto"},
    "class_weight": {"none": None},
    "seed": {None: 0},
    "threads": {-1: None},
}

# The words that YAML reads as true or false.
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}

# The words that YAML reads as no value.
_NULLS = ("null", "~")

# The settings whose value is a label.
_LABEL_SETTINGS = ("universum_label", "positive")

# Matches a number whose zeros may tell it from another label, such as "007" or "3.10".
_CODE = re.compile(r"0[0-9]+|[0-9]+\.[0-9]*[1-9]0+")

# Below this magnitude, a float holds every whole number exactly.
_EXACT_INTEGER_LIMIT = 2**53

# The smallest value that a positive setting, such as the cost, accepts.
_MIN_POSITIVE = 1e-30

# The largest value that a positive setting accepts.
_MAX_POSITIVE = 1e30


def format_value(value: Any) -> str:
    """Return a setting's value as a user would type it."""
    if isinstance(value, dict):
        return ",".join(f"{format_value(label)}={weight:g}" for label, weight in value.items())
    if isinstance(value, float):
        return f"{value:g}"
    return value if isinstance(value, str) else str(value).lower()


def rounded(value: float) -> float:
    """Round a positive setting to three digits within its range, so that it is easy to retype."""
    return float(f"{min(max(value, _MIN_POSITIVE), _MAX_POSITIVE):.3g}")


def canonical_name(key: str, others: tuple[str, ...] = ()) -> str:
    """Return the name of the setting, or the name among `others`, that a user's key means.

    A key may be an alias, and may have hyphens for underscores. An unknown key is refused with a
    suggestion.
    """
    name = key.strip().replace("-", "_")
    known = [*DECLARED, *_ALIASES, *others]
    if name in known:
        return _ALIASES.get(name, name)
    by_short_flag = {declared.short_flag: declared.name for declared in DECLARED.values()}
    nearest = by_short_flag.get(f"-{name.lower()}")
    if nearest is None:
        nearest = get_close_matches(name.lower(), known, n=1, cutoff=0)[0]
    raise InputError(f'"{key}" is not a setting; the nearest is "{nearest}".')


def parse(name: str, value: Any, shown_as: str | None = None) -> Any:
    """Return the checked value of the setting `name`, from text or a Python object.

    An error calls the setting `shown_as`, or by default what the front end calls it.
    """
    declared = DECLARED[name]
    if value is declared.default:
        return value
    try:
        normalised = _parse_class_weights(value) if name == "class_weight" else _normalise(value)
        # As a key, True would be taken for 1, and a dict cannot be a key at all.
        if not isinstance(normalised, bool | dict):
            normalised = _SYNONYMS.get(name, {}).get(normalised, normalised)
        if normalised == "none" and declared.default is None:
            normalised = None
        if normalised in declared.open_words:
            return normalised
        return msgspec.convert(normalised, declared.kind)
    except msgspec.ValidationError, ValueError, TypeError, OverflowError:
        shown_value = " ".join(map(str, value)) if isinstance(value, list | tuple) else value
        shown_as = shown_as or f"[[{name}]]"
        raise InputError(f'{shown_as} must be {declared.expects}, not "{shown_value}".') from None


def parse_allowing_words(name: str, value: Any, shown_as: str | None = None) -> Any:
    """Parse a setting as `parse` does, except that a label in it may be a word such as "setosa".

    The word is kept as it is, since only the data can show which number stands for it.
    """
    if name in _LABEL_SETTINGS and isinstance(value, str) and value not in _NULLS:
        try:
            return _parse_label(value)
        except ValueError:  # The label is a word such as "nan" or "inf".
            return value
    if name == "class_weight":
        weights = _parse_weights_allowing_words([value] if isinstance(value, str) else value)
        if weights is not None:
            return weights
    return parse(name, value, shown_as)


def parse_metric(text: str) -> str:
    """Return the name in `METRICS` that a user's text means."""
    metric = text.strip().lower().replace("-", "_").replace("rank_error", "mae")
    if metric not in METRICS:
        raise InputError(f'a metric must be one of {", ".join(METRICS)}, not "{text}".')
    return metric


def _parse_label(text: str) -> float | str:
    """Return a label as a number if it is one, and otherwise as a word, as it is for a code."""
    if _CODE.fullmatch(text.strip()):
        return text.strip()
    number = _normalise(text)
    return float(number) if type(number) in (int, float) else text.strip()


def _parse_weights_allowing_words(texts: Iterable[str]) -> dict[float | str, float] | None:
    """Return the weights in texts such as "a=2,b=3", or None if they are not valid weights."""
    if not all("=" in text for text in texts):
        return None
    pairs = [pair.rpartition("=") for text in texts for pair in text.split(",")]
    try:
        # A weight has the same range as a cost, but cannot be "auto".
        weights = {
            _parse_label(label): parse("cost", weight) for label, _, weight in pairs if label
        }
    except ValueError, InputError:
        return None
    has_missing_or_repeated_label = len(weights) < len(pairs)
    if has_missing_or_repeated_label or "auto" in weights.values():
        return None
    return weights


def _parse_class_weights(value: Any) -> Any:
    """Return a single word such as "balanced", or else a dict from each label to its weight.

    The value may be a mapping, a text such as "1=2,3=4", or a sequence of such texts.
    """
    if isinstance(value, Mapping):
        pairs = list(value.items())
    else:
        texts = [value] if isinstance(value, str) or value is None else list(value)
        if len(texts) == 1 and "=" not in str(texts[0]):
            return _normalise(texts[0])
        pairs = [tuple(pair.split("=")) for text in texts for pair in str(text).split(",")]
    weights = {_normalise(label): _normalise(weight) for label, weight in pairs}
    if len(weights) < len(pairs):  # A label is repeated.
        raise ValueError(value)
    return weights


def _normalise(value: Any) -> Any:
    """Return the None, bool, int, float or lower-case word that a value stands for.

    A whole number becomes an int. A number that is not finite raises ValueError. Any other object
    is returned as it is.
    """
    if isinstance(value, str):
        value = value.strip().lower()
        if value in _NULLS:
            return None
        if "_" not in value:  # Python would read "1_0" as 10.
            with suppress(ValueError):
                value = float(value)
        value = _BOOLEANS.get(value, value)
    if hasattr(value, "item"):  # This is a NumPy scalar.
        value = value.item()
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if not math.isfinite(number):
            raise ValueError(value)
        if number.is_integer() and abs(number) < _EXACT_INTEGER_LIMIT:
            return int(number)
        return number
    return value
