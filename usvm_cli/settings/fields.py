"""Every setting, declared once for the flags, YAML, Python and the model file."""

from typing import Annotated, Any, Final, Literal, get_args

import msgspec
from msgspec import Meta


def _about(
    meaning: str,
    metavar: str = "",
    expects: str = "",
    *,
    default: str | None = None,
    short: str | None = None,
    alias: str | None = None,
    open_words: tuple[str, ...] = (),
) -> Meta:
    """Describe a setting. `Declaration` says what each of these notes is for."""
    notes = {
        "metavar": metavar,
        "expects": expects,
        "default": default,
        "short": short,
        "alias": alias,
        "open_words": open_words,
    }
    return Meta(description=meaning, extra=notes)


# Each of these names is also that of a module in formulations/ or in kernels/.
_Model = Literal["usvm", "ksvcr", "svorm", "svm", "svr", "one-class"]
_Kernel = Literal["linear", "poly", "rbf", "laplace", "precomputed"]

MODELS: tuple[str, ...] = get_args(_Model)

# The model that every other classifier is compared with.
PLAIN: Final = "svm"

METRICS: tuple[str, ...] = (
    "accuracy",
    "balanced_accuracy",
    "precision",
    "recall",
    "f1",
    "auc",
    "average_precision",
    "log_loss",
    "mae",
    "rmse",
    "r2",
)

_Positive = Annotated[float, Meta(ge=1e-30, le=1e30)]
_NotNegative = Annotated[float, Meta(ge=0, le=1e30)]
_Count = Annotated[int, Meta(ge=1, le=2**31)]
_Fraction = Annotated[float, Meta(gt=0, lt=1)]
_OPERATING_POINTS = r"^(f1|balanced_accuracy|(recall|precision)=(0?\.[0-9]*[1-9][0-9]*|1(\.0*)?))$"

# How a message describes the values of each type.
TYPES_IN_WORDS: dict[Any, str] = {
    _Positive: "a number above 0 (1e-30 to 1e30)",
    _NotNegative: "a number from 0 to 1e30",
    _Count: "a whole number from 1 to 2^31",
    float: "a number",
    bool: "true or false",
}


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The settings of one model, with a value for each that the user left to the data."""

    model: Annotated[
        _Model,
        _about(
            "What to train. usvm is a classifier that can learn from a universum, and is the plain "
            "SVM without one. svm is the plain SVM. ksvcr is for many classes: each pair takes "
            "the other classes as its universum. svorm is for ordered classes, such as ratings. "
            "svr predicts a number. one-class finds outliers, and needs no labels."
        ),
    ] = "usvm"
    universum_label: Annotated[
        float | None,
        _about(
            "Take the training rows that have this label as the universum. In a table, NA stands "
            "for the rows that have no label.",
            "LABEL",
            "a label",
        ),
    ] = None
    make_universum: Annotated[
        Literal["mean", "features"] | None,
        _about(
            "Generate a universum from the training rows. mean averages two rows of different "
            "classes. features takes each feature from a random row."
        ),
    ] = None
    universum_size: Annotated[
        _Count | None,
        _about(
            "How many universum rows to generate. For K-SVCR, how many rows of the other classes "
            "each pair takes.",
            "N",
            default="as many as are labelled; for K-SVCR, all or a sample",
        ),
    ] = None
    cost: Annotated[
        _Positive,
        _about(
            "The penalty C on a labelled row's error. A higher cost fits the training rows more "
            "closely. auto is usually 1, or for SVR the spread of the targets. With a rare class, "
            "or a few targets far from the rest, it may choose another cost from the data.",
            "C|auto",
            "a number above 0 (1e-30 to 1e30), or auto",
            short="-c",
            open_words=("auto",),
        ),
    ] = 1.0
    # This may stay "auto" in a model of many machines, since each machine has a cost of its own.
    universum_cost: Annotated[
        _NotNegative | Literal["auto"],
        _about(
            "The penalty on a universum row that lies outside the tube, a band around the boundary "
            "whose width epsilon sets. For SVORM, it is the cost of the inner ranks. auto chooses "
            "it from the data.",
            "C|auto",
            "auto or a number from 0 to 1e30",
        ),
    ] = "auto"
    epsilon: Annotated[
        _NotNegative,
        _about(
            "Half the width of the tube in which an error costs nothing: around the boundary for "
            "universum rows, or around the target for SVR.",
            "E",
            alias="delta",
            default="0.1; for SVR, 0.1 times the spread of the targets",
        ),
    ] = 0.1
    target_transform: Annotated[
        Literal["none", "log", "log1p"],
        _about(
            "For SVR, fit log(y) or log(1 + y) and predict y, which suits amounts whose errors "
            "grow with their size. The cost and epsilon are then in units of the logarithm. auto "
            "is none, but tune tries a logarithm.",
            open_words=("auto",),
        ),
    ] = "none"
    nu: Annotated[
        Annotated[float, Meta(ge=1e-30, le=1)],
        _about(
            "For one-class, roughly the fraction of the training rows to leave outside the "
            "boundary.",
            "FRACTION",
            "a number above 0, up to 1",
        ),
    ] = 0.05
    false_alarms: Annotated[
        _Fraction | None,
        _about(
            "For one-class, set the threshold on held-out rows so that this fraction of new "
            "normal rows are called outliers.",
            "RATE",
            "a number between 0 and 1, such as 0.05",
            default="0.05, unless nu is given",
        ),
    ] = None
    three_way: Annotated[
        bool,
        _about(
            "With two classes, predict the universum's label (0 if it has none) for a row inside "
            "the tube around the boundary. This is the paper's rule. The reject setting does the "
            "same at a rate that you choose."
        ),
    ] = False
    reject: Annotated[
        _Fraction | None,
        _about(
            'Predict "none of these" for the rows that the model is least sure of, or that lie far '
            "from the training rows. About this fraction of the rows of known classes are "
            "rejected too. A rejected row gets the universum's label, or else 0 or none.",
            "RATE",
            "a number between 0 and 1, such as 0.05",
        ),
    ] = None
    multiclass: Annotated[
        Literal["pairs", "rest"],
        _about(
            "With many classes, train one machine for each pair of classes, or one for each class "
            "against the rest. auto takes rest only for the linear kernel, on text or on more "
            "features than rows.",
            open_words=("auto",),
        ),
    ] = "pairs"
    hard_margin: Annotated[
        bool, _about("Let no labelled row violate its margin. The classes must then be separable.")
    ] = False
    thresholds: Annotated[
        Literal["adjacent", "all"],
        _about(
            "For SVORM, whether a row is constrained only by the two thresholds next to its rank, "
            "or by all of them."
        ),
    ] = "adjacent"
    vote: Annotated[
        Literal["sign", "tube"],
        _about(
            "For K-SVCR, how a pair votes. sign votes for the class on the score's side. tube "
            "votes against both classes when the score is inside the tube."
        ),
    ] = "sign"
    kernel: Annotated[
        _Kernel,
        _about(
            "The kernel sets the shape of the boundary: linear gives a flat one, and rbf and poly "
            "give curved ones. laplace can bend sharply along each feature, which suits most "
            "tables. With precomputed, the rows hold your own kernel values. LIBSVM's "
            "numbers 0, 1, 2 and 4 work too.",
            short="-t",
            default="auto, which is linear; for one-class, rbf; and for tune, the best",
            open_words=("auto",),
        ),
    ] = "linear"
    gamma: Annotated[
        _Positive | None,
        _about(
            "The coefficient of the rbf, laplace and poly kernels. A higher gamma lets the "
            "boundary bend more. scale is scikit-learn's formula, 1/(features x the variance of "
            "all values).",
            "G|scale",
            "a number above 0 (1e-30 to 1e30), or scale",
            short="-g",
            default="for rbf, 1/(the sum of the columns' variances); for laplace, 1/(the mean "
            "distance between rows); for poly, scale",
            open_words=("scale",),
        ),
    ] = None
    degree: Annotated[
        Annotated[int, Meta(ge=1, le=1000)],
        _about(
            "The power D in the poly kernel (gamma x.z + R)^D.",
            "D",
            "a whole number from 1 to 1000",
            short="-d",
        ),
    ] = 3
    coef0: Annotated[
        _NotNegative,
        _about(
            "The constant R in the poly kernel (gamma x.z + R)^D.",
            "R",
            "a number from 0 to 1e30 (below 0 the problem is not convex, and has no certificate)",
            short="-r",
        ),
    ] = 0.0
    scale: Annotated[
        Literal["none", "standard", "range", "maxabs", "rank"],
        _about(
            "How to scale each feature: standard gives it mean 0 and variance 1, range maps it "
            "onto [-1, 1], and maxabs divides it by its largest magnitude. rank, for the rbf "
            "and laplace kernels, mixes each value with its rank and then standardises it, which "
            "tames long tails. The model remembers the scaling. "
            "auto is standard for a table's numbers, and for one-class if the columns differ "
            "widely in scale; otherwise it is none.",
            open_words=("auto",),
        ),
    ] = "none"
    column_weights: Annotated[
        Literal["none", "learn"],
        _about(
            "For the rbf and laplace kernels, learn stretches each column by how much the model's "
            "scores depend on it, so that irrelevant columns fade. auto is none, but tune tries "
            "both.",
            open_words=("auto",),
        ),
    ] = "none"
    class_weight: Annotated[
        Literal["balanced", "ranking"] | dict[float, _Positive] | None,
        _about(
            "Multiply the costs of each class's rows. balanced makes every class count equally. "
            "ranking does so in the fit alone, and predicts at the classes' true frequencies. "
            "auto is none, or ranking where the fit would otherwise ignore a rare class. Or give "
            "a weight for each label.",
            "auto|none|balanced|ranking|LABEL=WEIGHT",
            "auto, none, balanced, ranking, or LABEL=WEIGHT with each label once and a weight "
            "above 0 (to 1e30)",
            open_words=("auto",),
        ),
    ] = None
    probability: Annotated[
        bool,
        _about("Calibrate probabilities on held-out rows, and predict the most probable class."),
    ] = False
    positive: Annotated[
        float | None,
        _about(
            "The class that precision, recall and F1 are about. For one-class, the label of the "
            "outliers, which are then left out of the fit.",
            "LABEL",
            "a label",
            default="the rarer of two classes in training",
        ),
    ] = None
    operating_point: Annotated[
        Annotated[str, Meta(pattern=_OPERATING_POINTS)] | None,
        _about(
            "With two classes, move the decision threshold to where held-out rows have the best "
            "F1 or balanced accuracy, or at least this recall or precision.",
            "f1|balanced_accuracy|recall=X|precision=X",
            "f1, balanced_accuracy, recall=X or precision=X, with X above 0 and up to 1",
        ),
    ] = None
    solver: Annotated[
        str,
        _about(
            "The engine that solves the problem: auto, working-set, interior-point, coordinate, "
            "newton, or the name of a qpsolvers back end. You can choose interior-point, "
            "coordinate or newton only with the linear kernel.",
            "NAME",
            "the name of a solver",
        ),
    ] = "auto"
    tolerance: Annotated[
        _Fraction,
        _about(
            "The relative duality gap to reach. It bounds how far the model's objective is above "
            "the optimum.",
            "GAP",
            "a number between 0 and 1",
        ),
    ] = 1e-3
    seed: Annotated[
        Annotated[int, Meta(ge=0, lt=2**32)],
        _about(
            "The seed for dividing rows into folds, and for generating a universum.",
            "N",
            "a whole number from 0 to 2^32-1",
        ),
    ] = 0

    @property
    def abstains(self) -> bool:
        """Whether the model can predict that a row is of no class."""
        return self.three_way or self.reject is not None

    @property
    def calibrates(self) -> bool:
        """Whether held-out rows decide how scores become predictions."""
        return self.needs_ranking or self.class_weight == "ranking" or bool(self.false_alarms)

    @property
    def needs_ranking(self) -> bool:
        """Whether the order of the scores matters, and not only their signs."""
        return self.probability or self.reject is not None or self.operating_point is not None

    @property
    def measures_from_the_origin(self) -> bool:
        """Whether moving every point alike changes a linear model, as b cannot make up for it."""
        return self.model == "one-class"

    def but(self, **changes: Any) -> Settings:
        return msgspec.structs.replace(self, **changes)


class Resources(msgspec.Struct, frozen=True, kw_only=True):
    """What a job may use. None of it is stored in a model."""

    time_limit: Annotated[
        _Positive | None,
        _about("Give up if no model is certified after this many seconds.", "SECONDS"),
    ] = None
    cache: Annotated[
        _NotNegative | None,
        _about(
            "How many megabytes of kernel values to keep in memory.",
            "MB",
            short="-m",
            default="a quarter of what the process may use",
        ),
    ] = None
    threads: Annotated[
        _Count | None, _about("The most threads to use.", "N", default="one for each core")
    ] = None
    device: Annotated[
        Literal["cpu", "cuda"],
        _about("Where to compute kernel values. cuda is an NVIDIA GPU, and needs the cuda extra."),
    ] = "cpu"
