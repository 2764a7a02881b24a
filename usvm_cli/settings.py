"""Every setting, declared once for flags, YAML, Python and the model file."""

import math
from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from numbers import Real
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

import msgspec
from msgspec import Meta

from usvm_cli.errors import InputError, as_flag


def _about(meaning: str, metavar: str = "", expects: str = "", **more: str) -> Meta:
    return Meta(description=meaning, extra={"metavar": metavar, "expects": expects, **more})


_Positive = Annotated[float, Meta(ge=1e-30, le=1e30)]
_NotNegative = Annotated[float, Meta(ge=0, le=1e30)]
_Count = Annotated[int, Meta(ge=1, le=2**31)]
_POSITIVE = "a number above 0 (1e-30 to 1e30)"
_NOT_NEGATIVE = "a number from 0 to 1e30"
_COUNT = "a whole number from 1 to 2^31"


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """All that decides the model."""

    model: Annotated[Literal["usvm", "ksvcr", "svorm", "svm"], _about("The model.")] = "usvm"
    universum_label: Annotated[
        float | None, _about("Rows of DATA with this label are universum.", "LABEL", "a number")
    ] = None
    make_universum: Annotated[
        Literal["mean", "features"] | None,
        _about(
            "Generate a universum from the training rows: the mean of two rows of unlike "
            "classes, or each feature from a random row."
        ),
    ] = None
    universum_size: Annotated[
        _Count | None,
        _about("How many rows to generate.", "N", _COUNT, default="as many as are labelled"),
    ] = None
    cost: Annotated[
        _Positive, _about("The cost of a labelled row's error.", "C", _POSITIVE, short="-c")
    ] = 1.0
    universum_cost: Annotated[
        _NotNegative | Literal["auto"],
        _about(
            "The cost of a universum row's error, or of an inner rank's.",
            "C|auto",
            f"auto or {_NOT_NEGATIVE}",
        ),
    ] = "auto"
    epsilon: Annotated[
        _NotNegative,
        _about("Half the width of the universum's tube.", "E", _NOT_NEGATIVE, alias="delta"),
    ] = 0.1
    three_way: Annotated[
        bool, _about("Inside the tube, answer the universum's label (0 if it has none).")
    ] = False
    hard_margin: Annotated[bool, _about("Let no labelled row violate its margin.")] = False
    thresholds: Annotated[
        Literal["adjacent", "all"], _about("SVORM: the thresholds that each row answers to.")
    ] = "adjacent"
    vote: Annotated[
        Literal["sign", "tube"],
        _about("K-SVCR: with tube, a score inside the tube counts against both classes."),
    ] = "sign"
    kernel: Annotated[
        Literal["linear", "poly", "rbf"],
        _about("The kernel; LIBSVM's 0, 1 and 2 work too.", short="-t"),
    ] = "linear"
    gamma: Annotated[
        _Positive | None,
        _about(
            "The scale of the poly and rbf kernels.",
            "G",
            _POSITIVE,
            short="-g",
            default="1/(features x variance)",
        ),
    ] = None
    degree: Annotated[
        Annotated[int, Meta(ge=1, le=1000)],
        _about("The poly kernel's power.", "D", "a whole number from 1 to 1000", short="-d"),
    ] = 3
    coef0: Annotated[
        _NotNegative,
        _about(
            "The poly kernel's constant.",
            "R",
            f"{_NOT_NEGATIVE} (below 0 the problem is not convex, so nothing can be certified)",
            short="-r",
        ),
    ] = 0.0
    scale: Annotated[
        Literal["none", "standard", "range", "maxabs"],
        _about("Scale each feature to variance 1, onto [-1, 1], or by its largest magnitude."),
    ] = "none"
    class_weight: Annotated[
        Literal["balanced"] | dict[float, _Positive] | None,
        _about(
            "Multiply the costs of a class's rows. Repeatable.",
            "balanced|LABEL=WEIGHT",
            "balanced, or LABEL=WEIGHT with each label once and a weight above 0 (to 1e30)",
        ),
    ] = None
    probability: Annotated[
        bool, _about("Two classes: calibrate probabilities, and answer the more probable class.")
    ] = False
    solver: Annotated[
        str,
        _about(
            "auto, working-set, interior-point, coordinate, or a qpsolvers back end such as osqp.",
            "NAME",
            "the name of a solver",
        ),
    ] = "auto"
    tolerance: Annotated[
        Annotated[float, Meta(gt=0, lt=1)],
        _about("The relative duality gap to certify.", "GAP", "a number between 0 and 1"),
    ] = 1e-3
    seed: Annotated[
        Annotated[int, Meta(ge=0, lt=2**32)],
        _about(
            "Seeds the folds and a generated universum.", "N", "a whole number from 0 to 2^32-1"
        ),
    ] = 0

    def but(self, **changes: Any) -> "Settings":
        return msgspec.structs.replace(self, **changes)


class Resources(msgspec.Struct, frozen=True, kw_only=True):
    """What a job may use. None of it is stored in a model."""

    time_limit: Annotated[
        _Positive | None, _about("Give up after this long.", "SECONDS", _POSITIVE)
    ] = None
    cache: Annotated[
        _NotNegative | None,
        _about(
            "Memory for kernel rows.",
            "MB",
            _NOT_NEGATIVE,
            short="-m",
            default="a quarter of what the process may use",
        ),
    ] = None
    threads: Annotated[
        _Count | None, _about("The most threads to use.", "N", _COUNT, default="every core")
    ] = None


class Declaration(NamedTuple):
    name: str
    kind: Any
    default: Any
    meaning: str
    metavar: str  # empty for a switch
    expects: str
    notes: Mapping[str, str]  # may hold "short", "alias" and a "default" in words

    @property
    def flags(self) -> list[str]:
        alias = self.notes.get("alias")
        spellings = [self.notes.get("short"), as_flag(self.name), alias and as_flag(alias)]
        return [spelling for spelling in spellings if spelling]


def _declare(field: msgspec.structs.FieldInfo) -> Declaration:
    kind, *_, about = get_args(field.type)
    notes = about.extra
    literal = kind if get_origin(kind) is Literal else next(iter(get_args(kind)), None)
    choices = get_args(literal) if get_origin(literal) is Literal else ()
    metavar = notes["metavar"] or "|".join(choices)
    expects = notes["expects"] or (f"one of {', '.join(choices)}" if choices else "true or false")
    return Declaration(
        field.name, field.type, field.default, about.description, metavar, expects, notes
    )


DECLARED = {
    field.name: _declare(field)
    for struct in (Settings, Resources)
    for field in msgspec.structs.fields(struct)
}
_ALIASES = {item.notes["alias"]: name for name, item in DECLARED.items() if "alias" in item.notes}
_SYNONYMS: dict[str, dict[Any, Any]] = {  # what users of LIBSVM and scikit-learn write
    "kernel": {0: "linear", 1: "poly", 2: "rbf"},
    "gamma": {"scale": None},
    "seed": {None: 0},
    "threads": {-1: None},
}
_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def spell(value: Any) -> str:
    """A setting's value as it would be typed."""
    if isinstance(value, dict):
        return ",".join(f"{label:g}={weight:g}" for label, weight in value.items())
    if isinstance(value, float):
        return f"{value:g}"
    return value if isinstance(value, str) else str(value).lower()


def canonical_name(key: str, others: tuple[str, ...] = ()) -> str:
    """The setting, or the one of `others`, that a key means."""
    name = key.strip().replace("-", "_")
    known = [*DECLARED, *_ALIASES, *others]
    if name in known:
        return _ALIASES.get(name, name)
    shorts = {item.notes.get("short"): item.name for item in DECLARED.values()}
    near = shorts.get(f"-{name.lower()}") or get_close_matches(name.lower(), known, 1, 0)[0]
    raise InputError(f'"{key}" is not a setting; the nearest is "{near}".')


def parse(name: str, value: Any, spelt: str | None = None) -> Any:
    """Check one setting's value, text or a Python object. `spelt` names it in errors."""
    declared = DECLARED[name]
    try:
        plain = _class_weights(value) if name == "class_weight" else _plain(value)
        if not isinstance(plain, bool | dict):  # True would be taken for 1
            plain = _SYNONYMS.get(name, {}).get(plain, plain)
        if plain == "none" and declared.default is None:
            plain = None
        return msgspec.convert(plain, declared.kind)
    except (msgspec.ValidationError, ValueError, TypeError, OverflowError):
        shown = " ".join(map(str, value)) if isinstance(value, list | tuple) else value
        spelt = spelt or f"[[{name}]]"
        raise InputError(f'{spelt} must be {declared.expects}, not "{shown}".') from None


def assemble(values: Mapping[str, Any]) -> tuple[Settings, Resources]:
    """From parsed values; what is missing takes its default."""

    def own(struct: type[msgspec.Struct]) -> dict[str, Any]:
        return {name: values[name] for name in struct.__struct_fields__ if name in values}

    return Settings(**own(Settings)), Resources(**own(Resources))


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
