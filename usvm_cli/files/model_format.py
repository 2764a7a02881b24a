"""The fields of a model file, with the type and the range of each.

docs/model.schema.json is generated from these classes, docstrings included. The names of their
fields are the keys of the JSON, so they cannot be changed.
"""

from typing import Annotated, Final, Literal

import msgspec
from msgspec import Meta

from usvm_cli.features import Table
from usvm_cli.formulations import LARGEST_SCORE
from usvm_cli.settings import FORMAT_VERSION, Settings

# The value of the `format` field, by which a model file is recognised.
FORMAT: Final = "usvm-model"

# A feature index or a count, which must fit in an int64.
_Index = Annotated[int, Meta(ge=0, le=2**63 - 1)]

# An index from 0 into another list of the file, which must fit in an int32.
_ListIndex = Annotated[int, Meta(ge=0, le=2**31 - 1)]

# A row's number, counted from 1, or a count of rows that cannot be 0.
_Row = Annotated[int, Meta(ge=1, le=2**40)]

_NonNegative = Annotated[float, Meta(ge=0)]
_Positive = Annotated[float, Meta(gt=0)]

# A number that is added to a score or compared with one.
_Score = Annotated[float, Meta(ge=-LARGEST_SCORE, le=LARGEST_SCORE)]

# A factor that multiplies a score or a log probability.
_Slope = Annotated[float, Meta(gt=0, le=LARGEST_SCORE)]

# A SHA-256 hash. The pattern matches 64 hexadecimal digits, as in "e3b0c442...7852b855".
_Digest = Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]

# Matches the NumPy types that labels may have, such as "str", "uint8" and "datetime64[ns]".
LABEL_TYPES: Final = (
    r"^(bool|str|object|u?int(8|16|32|64)|float(16|32|64)|datetime64\[([YMDhms]|[mun]s)\])$"
)


class _Strict(
    msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True, gc=False
):
    """A JSON object in which an unknown field is an error."""


class Profile(_Strict):
    """Statistics of the features that many labelled training rows use.

    They show when new rows number their features differently. For each of `features`, `share` is
    the fraction of the rows in which it is not 0, and `deviation` is its standard deviation.
    """

    features: list[_Index]
    share: list[Annotated[float, Meta(ge=0, le=1)]]
    mean: list[float]
    deviation: list[_NonNegative]


class Training(_Strict, kw_only=True):
    """A description of the rows and the labels that the model was trained on."""

    fingerprint: _Digest
    labelled_rows: _Row
    universum_rows: _Index
    data_rows: _Row | None = None
    left_out: list[_Row] | None = None
    support_classes: list[_ListIndex] | None = None
    profile: Profile | None = None
    row_weights: list[_NonNegative] | None = None
    row_groups: list[Annotated[int, Meta(ge=-(2**40), le=2**40)]] | None = None
    array_shape: tuple[_Index, _Index] | None = None
    column_names: list[str] | None = None
    class_names: list[str | bool | int | float] | None = None
    label_type: Annotated[str, Meta(pattern=LABEL_TYPES)] | None = None
    outlier_label: str | None = None


class Bend(_Strict):
    """What rank scaling adds to one of the model's `features`, which `column` counts from 0.

    The lift is linear between the `knots`, and constant beyond them.
    """

    column: _ListIndex
    knots: Annotated[list[float], Meta(min_length=2)]
    lifts: list[float]


class Scaling(_Strict):
    """The scaling of each of the model's `features`: a value x becomes (x - shift) * factor.

    Any `bends` are applied first. The factors include any `column_weights`.
    """

    shift: list[float]
    factor: list[_Positive]
    bends: list[Bend] | None = None


class Probability(_Strict, kw_only=True):
    """The parameters that turn scores into probabilities. Which are present depends on the model.

    Two classes have `slope` and `offset`. Ordered classes have `slope`, `offsets`, `powers` and
    `biases`. A model with a machine for each pair of classes has `slopes`, `offsets` and
    `sharpness`, which is an inverse temperature. A model with a machine for each class has only
    `sharpness`.
    """

    slope: _Slope | None = None
    slopes: list[_Slope] | None = None
    offset: _Score | None = None
    offsets: list[_Score] | None = None
    powers: list[_Slope] | None = None
    biases: list[_Score] | None = None
    sharpness: _Slope | None = None


class Envelope(_Strict):
    """The region around the training rows. A row beyond `radius` from every centre is rejected.

    Distances are measured before any scaling, with each of the model's `features` in units of its
    entry in `scales`, and any other feature in units of `unseen_scale`.
    """

    centres: Annotated[list[list[float]], Meta(min_length=1)]
    scales: list[_Positive]
    unseen_scale: _Positive
    radius: _Positive


class KernelRange(_Strict):
    """The counterpart of the envelope for a precomputed kernel.

    A row is rejected unless the root mean square of its kernel values with the support vectors is
    between `low` and `high`.
    """

    low: _NonNegative
    high: _NonNegative


class Certificate(_Strict):
    """The measures of optimality from training. `usvm dual-check` computes them all again."""

    solver: str
    primal: float
    dual: float
    gap: _NonNegative
    kkt_violation: _NonNegative
    squared_norm: _NonNegative
    threshold_intervals: list[tuple[float, float]]


class Multipliers(_Strict, kw_only=True):
    """The dual multipliers that are above 0, each with the row, sign and threshold of its term.

    Rows are counted from 1 through the data, then the universum files, then any generated rows.
    """

    rows: list[_Row]
    signs: list[Literal[-1, 1]]
    thresholds: list[_ListIndex] | None = None
    alpha: list[float]


class Machine(_Strict, kw_only=True):
    """A single SVM, such as the one that separates one pair of classes.

    It has either a bias `b` or several `thresholds`. It also has either the weights `w`, or
    `support`, which indexes the model's `support_vectors` from 0, and their `coefficients`.
    With `w_indices`, which index the model's `features` from 0, `w` holds only its nonzeros.
    """

    classes: list[float]
    universum_cost: _NonNegative
    certificate: Certificate
    b: _Score | None = None
    thresholds: list[_Score] | None = None
    w: list[float] | None = None
    w_indices: list[_ListIndex] | None = None
    support: list[_ListIndex] | None = None
    coefficients: list[float] | None = None
    multipliers: Multipliers
    margin_rows: list[_Row] | None = None


class Vector(_Strict):
    """A support vector: a scaled training row, with the feature indices of the training data."""

    indices: list[_Index]
    values: list[float]


class Header(msgspec.Struct):
    """The fields that every version of the format has."""

    format: str
    version: int


class ModelFile(_Strict, kw_only=True):
    """A model written by usvm.

    `cut` is the reject threshold, and `boundary` is the decision threshold. `fills` has the value
    that replaces a missing value of each feature. `idf` has the weight of each feature of the
    table's text columns. `earliest` and `latest` have the limits of each date's elapsed days.
    `limits` has the least and the greatest prediction under a `target_transform`.
    """

    format: Literal["usvm-model"]
    version: Annotated[int, Meta(ge=1, le=FORMAT_VERSION)]
    checksum: _Digest | None = None
    settings: Settings
    classes: list[float]
    training: Training
    features: list[_Index]
    table: Table | None = None
    idf: list[_Positive] | None = None
    fills: list[float] | None = None
    earliest: list[float] | None = None
    latest: list[float] | None = None
    column_weights: list[_Positive] | None = None
    scaling: Scaling | None
    probability: Probability | None
    cut: _Score | None = None
    boundary: _Score | None = None
    envelope: Envelope | None = None
    kernel_range: KernelRange | None = None
    limits: tuple[float, float] | None = None
    machines: list[Machine]
    support_vectors: list[Vector] | None
