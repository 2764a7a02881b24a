"""A setting's value, from text or a Python object, and back to text."""

import math
from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from numbers import Real
from typing import Any

import msgspec

from usvm_cli.errors import InputError
from usvm_cli.settings.declarations import DECLARED
from usvm_cli.settings.fields import METRICS

_ALIASES = {item.alias: name for name, item in DECLARED.items() if item.alias}
_SYNONYMS: dict[str, dict[Any, Any]] = {  # what users of LIBSVM and scikit-learn write
    "kernel": {0: "linear", 1: "poly", 2: "rbf", 4: "precomputed"},
    "model": {"one_class": "one-class"},
    "operating_point": {"balanced-accuracy": "balanced_accuracy"},
    "cost": {None: "auto"},
    "scale": {None: "auto"},
    "class_weight": {"none": None},
    "seed": {None: 0},
    "threads": {-1: None},
}
_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def format_value(value: Any) -> str:
    """A setting's value as it would be typed."""
    if isinstance(value, dict):
        return ",".join(f"{format_value(label)}={weight:g}" for label, weight in value.items())
    if isinstance(value, float):
        return f"{value:g}"
    return value if isinstance(value, str) else str(value).lower()


def canonical_name(key: str, others: tuple[str, ...] = ()) -> str:
    """The setting, or the one of `others`, that a key means."""
    name = key.strip().replace("-", "_")
    known = [*DECLARED, *_ALIASES, *others]
    if name in known:
        return _ALIASES.get(name, name)
    shorts = {item.short_flag: item.name for item in DECLARED.values()}
    near = shorts.get(f"-{name.lower()}") or get_close_matches(name.lower(), known, 1, 0)[0]
    raise InputError(f'"{key}" is not a setting; the nearest is "{near}".')


def parse(name: str, value: Any, spelt: str | None = None) -> Any:
    """Check one setting's value, text or a Python object. `spelt` names it in errors."""
    declared = DECLARED[name]
    if value is declared.default:
        return value
    try:
        plain = _class_weights(value) if name == "class_weight" else _plain(value)
        if not isinstance(plain, bool | dict):  # True would be taken for 1
            plain = _SYNONYMS.get(name, {}).get(plain, plain)
        if plain == "none" and declared.default is None:
            plain = None
        if plain in declared.open_words:
            return plain
        return msgspec.convert(plain, declared.kind)
    except (msgspec.ValidationError, ValueError, TypeError, OverflowError):
        shown = " ".join(map(str, value)) if isinstance(value, list | tuple) else value
        spelt = spelt or f"[[{name}]]"
        raise InputError(f'{spelt} must be {declared.expects}, not "{shown}".') from None


def parse_allowing_words(name: str, value: Any, spelt: str | None = None) -> Any:
    """The same, but a label may be a word, until the data show which number stands for it."""

    def label(text: str) -> float | str:
        return float(number) if type(number := _plain(text)) in (int, float) else text.strip()

    if (
        name in ("universum_label", "positive")
        and isinstance(value, str)
        and value not in ("null", "~")
    ):
        with suppress(ValueError):
            return label(value)
        return value
    words = [value] if isinstance(value, str) else value
    if name == "class_weight" and all("=" in word for word in words):
        pairs = [pair.rpartition("=") for word in words for pair in word.split(",")]
        with suppress(ValueError, InputError):
            weights = {label(key): parse("cost", weight) for key, _, weight in pairs if key}
            if len(weights) == len(pairs) and "auto" not in weights.values():
                return weights
    return parse(name, value, spelt)


def parse_metric(text: str) -> str:
    metric = text.strip().lower().replace("-", "_").replace("rank_error", "mae")
    if metric not in METRICS:
        raise InputError(f'a metric must be one of {", ".join(METRICS)}, not "{text}".')
    return metric


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        value = value.strip().lower()
        if value in ("null", "~"):
            return None
        with suppress(ValueError):
            value = value if "_" in value else float(value)
        value = _WORDS.get(value, value)
    if hasattr(value, "item"):  # a NumPy scalar
        value = value.item()
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if not math.isfinite(number):
            raise ValueError(value)
        return int(number) if number.is_integer() and abs(number) < 2**53 else number
    return value


def _class_weights(value: Any) -> Any:
    if isinstance(value, Mapping):
        pairs = list(value.items())
    else:
        words = [value] if isinstance(value, str) or value is None else list(value)
        if len(words) == 1 and "=" not in str(words[0]):
            return _plain(words[0])
        pairs = [tuple(pair.split("=")) for word in words for pair in str(word).split(",")]
    weights = {_plain(label): _plain(weight) for label, weight in pairs}
    if len(weights) < len(pairs):
        raise ValueError(value)
    return weights


def rounded(value: float) -> float:
    """As printed, so that it can be typed."""
    return float(f"{min(max(value, 1e-30), 1e30):.3g}")
