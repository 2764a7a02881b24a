"""Every setting, declared once for flags, YAML, Python and the model file."""

from collections.abc import Mapping
from types import UnionType
from typing import Annotated, Any, Final, Literal, NamedTuple, Union, get_args, get_origin

import msgspec
from msgspec import Meta

from usvm_cli.errors import as_flag


def _about(meaning: str, metavar: str = "", expects: str = "", **more: str) -> Meta:
    return Meta(description=meaning, extra={"metavar": metavar, "expects": expects, **more})


# Each is the name of a module in formulations/ or kernels/.
_Model = Literal["usvm", "ksvcr", "svorm", "svm", "svr", "one-class"]
_Kernel = Literal["linear", "poly", "rbf", "precomputed"]
METRICS: tuple[str, ...] = ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "auc")
METRICS += ("average_precision", "log_loss", "mae", "rmse", "r2")
PLAIN: Final = "svm"  # what every other model is compared with
MODELS: tuple[str, ...] = get_args(_Model)

_Positive = Annotated[float, Meta(ge=1e-30, le=1e30)]
_NotNegative = Annotated[float, Meta(ge=0, le=1e30)]
_Count = Annotated[int, Meta(ge=1, le=2**31)]
_OPERATING_POINTS = r"^(f1|balanced_accuracy|(recall|precision)=(0?\.[0-9]*[1-9][0-9]*|1(\.0*)?))$"
_IN_WORDS: dict[Any, str] = {
    _Positive: "a number above 0 (1e-30 to 1e30)",
    _NotNegative: "a number from 0 to 1e30",
    _Count: "a whole number from 1 to 2^31",
    float: "a number",
    bool: "true or false",
}


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """All that decides the model."""

    model: Annotated[_Model, _about("The model.")] = "usvm"
    universum_label: Annotated[
        float | None,
        _about(
            "Rows of DATA with this label are universum; in a table, NA means without one.",
            "LABEL",
            "a label",
        ),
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
        _about(
            "How many rows to generate; or, for K-SVCR, of the other classes to take.",
            "N",
            default="as many as are labelled; for K-SVCR, all or a sample",
        ),
    ] = None
    cost: Annotated[
        _Positive | Literal["auto"],
        _about(
            "The cost of a labelled row's error. A higher cost fits the training rows more "
            "closely. auto is 1, or for SVR the spread of the targets, unless a rare class or "
            "very uneven targets call for another.",
            "C|auto",
            "a number above 0 (1e-30 to 1e30), or auto",
            short="-c",
        ),
    ] = "auto"
    universum_cost: Annotated[
        _NotNegative | Literal["auto"],
        _about(
            "The cost of a universum row's error, or of an inner rank's.",
            "C|auto",
            "auto or a number from 0 to 1e30",
        ),
    ] = "auto"
    epsilon: Annotated[
        _NotNegative,
        _about(
            "Half the width of the universum's tube, or of SVR's.",
            "E",
            alias="delta",
            default="0.1; for SVR, times the spread of the targets",
        ),
    ] = 0.1
    nu: Annotated[
        Annotated[float, Meta(ge=1e-30, le=1)],
        _about(
            "One class: about the share of the training rows to leave outside.",
            "SHARE",
            "a number above 0, up to 1",
        ),
    ] = 0.05
    false_alarms: Annotated[
        Annotated[float, Meta(gt=0, lt=1)] | None,
        _about(
            "One class: set the threshold on held-out rows, so that this fraction of new normal "
            "rows is called an outlier.",
            "RATE",
            "a number between 0 and 1, such as 0.05",
            default="0.05, unless --nu is given",
        ),
    ] = None
    three_way: Annotated[
        bool,
        _about(
            "Inside the tube, answer the universum's label (0 if it has none). See also reject."
        ),
    ] = False
    reject: Annotated[
        Annotated[float, Meta(gt=0, lt=1)] | None,
        _about(
            'Answer "none of these" for the least confident rows, at the price of this share of '
            "the known ones. The answer is the universum's label (0 if it has none).",
            "RATE",
            "a number between 0 and 1, such as 0.05",
        ),
    ] = None
    multiclass: Annotated[
        Literal["auto", "pairs", "rest"],
        _about(
            "One machine for each pair of classes, or for each class against the rest. auto takes "
            "rest for the linear kernel with more features than rows."
        ),
    ] = "auto"
    hard_margin: Annotated[bool, _about("Let no labelled row violate its margin.")] = False
    thresholds: Annotated[
        Literal["adjacent", "all"], _about("SVORM: the thresholds that each row answers to.")
    ] = "adjacent"
    vote: Annotated[
        Literal["sign", "tube"],
        _about("K-SVCR: with tube, a score inside the tube counts against both classes."),
    ] = "sign"
    kernel: Annotated[
        _Kernel,
        _about(
            "The kernel; LIBSVM's 0, 1, 2 and 4 work too.",
            short="-t",
            default="linear; for one class, rbf",
        ),
    ] = "linear"
    gamma: Annotated[
        _Positive | Literal["scale"] | None,
        _about(
            "The scale of the poly and rbf kernels. scale is scikit-learn's formula: "
            "1/(features x the variance of all values).",
            "G|scale",
            "a number above 0 (1e-30 to 1e30), or scale",
            short="-g",
            default="for rbf, 1/(the sum of the columns' variances); for poly, scale",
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
            "a number from 0 to 1e30 (below 0 the problem is not convex, and has no certificate)",
            short="-r",
        ),
    ] = 0.0
    scale: Annotated[
        Literal["none", "standard", "range", "maxabs"],
        _about(
            "Scale each feature to variance 1, onto [-1, 1], or by its largest magnitude.",
            default="none; standard for a table's numbers, and for one class where the columns "
            "differ widely in scale",
        ),
    ] = "none"
    class_weight: Annotated[
        Literal["auto", "balanced", "ranking"] | dict[float, _Positive] | None,
        _about(
            "Multiply the costs of a class's rows. balanced makes every class count equally. "
            "ranking does so in the fit alone, and predicts at the classes' true frequencies. "
            "auto is none, or ranking where the fit would otherwise ignore a rare class. "
            "LABEL=WEIGHT can be repeated.",
            "auto|none|balanced|ranking|LABEL=WEIGHT",
            "auto, none, balanced, ranking, or LABEL=WEIGHT with each label once and a weight "
            "above 0 (to 1e30)",
        ),
    ] = "auto"
    probability: Annotated[
        bool, _about("Calibrate probabilities, and answer the most probable class.")
    ] = False
    positive: Annotated[
        float | None,
        _about(
            "The class that precision, recall and F1 are about. For one class, the label of the "
            "outliers, which are then left out of the fit.",
            "LABEL",
            "a label",
            default="the rarer of two in training",
        ),
    ] = None
    operating_point: Annotated[
        Annotated[str, Meta(pattern=_OPERATING_POINTS)] | None,
        _about(
            "Two classes: move the boundary to where held-out rows have the best F1 or balanced "
            "accuracy, or at least this recall or precision.",
            "f1|balanced_accuracy|recall=X|precision=X",
            "f1, balanced_accuracy, recall=X or precision=X, with X above 0 and up to 1",
        ),
    ] = None
    solver: Annotated[
        str,
        _about(
            "auto, working-set, interior-point, coordinate, newton, or a qpsolvers back end.",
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

    @property
    def abstains(self) -> bool:
        """Whether the model has an answer that is no class."""
        return self.three_way or self.reject is not None

    @property
    def calibrates(self) -> bool:
        """Whether held-out rows have a say in the answers."""
        return self.needs_ranking or self.class_weight == "ranking" or bool(self.false_alarms)

    @property
    def needs_ranking(self) -> bool:
        """Whether the order of the scores matters, and not only their signs."""
        return self.probability or self.reject is not None or self.operating_point is not None

    @property
    def measures_from_the_origin(self) -> bool:
        """Whether moving every point alike changes a linear model, as b cannot make up for it."""
        return self.model == "one-class"

    def but(self, **changes: Any) -> "Settings":
        return msgspec.structs.replace(self, **changes)


class Resources(msgspec.Struct, frozen=True, kw_only=True):
    """What a job may use. None of it is stored in a model."""

    time_limit: Annotated[_Positive | None, _about("Give up after this long.", "SECONDS")] = None
    cache: Annotated[
        _NotNegative | None,
        _about(
            "Memory for kernel rows.",
            "MB",
            short="-m",
            default="a quarter of what the process may use",
        ),
    ] = None
    threads: Annotated[
        _Count | None, _about("The most threads to use.", "N", default="every core")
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
    *kind, about = get_args(field.type)
    own = Annotated[tuple(kind)] if len(kind) > 1 else kind[0]
    if get_origin(own) in (Union, UnionType):  # with None, or with a word
        own = get_args(own)[0]
    choices, notes = get_args(own) if get_origin(own) is Literal else (), about.extra
    words = notes["metavar"] or "|".join(choices)
    expects = notes["expects"] or _IN_WORDS.get(own) or f"one of {', '.join(choices)}"
    return Declaration(
        field.name, field.type, field.default, about.description, words, expects, notes
    )


DECLARED = {
    field.name: _declare(field)
    for struct in (Settings, Resources)
    for field in msgspec.structs.fields(struct)
}
