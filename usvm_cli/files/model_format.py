"""The model file's fields. docs/model.schema.json is generated from them."""

from typing import Annotated, Final, Literal

import msgspec
from msgspec import Meta

from usvm_cli.features import Table
from usvm_cli.formulations import LARGEST_SCORE
from usvm_cli.settings import FORMAT_VERSION, Settings

FORMAT: Final = "usvm-model"

_Index = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_Place = Annotated[int, Meta(ge=0, le=2**31 - 1)]
_Row = Annotated[int, Meta(ge=1, le=2**40)]
_Size = Annotated[float, Meta(ge=0)]
_Positive = Annotated[float, Meta(gt=0)]
_Score = Annotated[float, Meta(ge=-LARGEST_SCORE, le=LARGEST_SCORE)]
_Slope = Annotated[float, Meta(gt=0, le=LARGEST_SCORE)]
_Digest = Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]
LABEL_TYPES: Final = (
    r"^(bool|str|object|u?int(8|16|32|64)|float(16|32|64)|datetime64\[([YMDhms]|[mun]s)\])$"
)


class _Strict(
    msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True, gc=False
):
    pass


class Profile(_Strict):
    """The common features of the labelled rows, by which rows counted otherwise are recognised."""

    features: list[_Index]
    share: list[Annotated[float, Meta(ge=0, le=1)]]
    mean: list[float]
    deviation: list[_Size]


class Training(_Strict, kw_only=True):
    """What the model was trained on."""

    fingerprint: _Digest
    labelled_rows: _Row
    universum_rows: _Index
    data_rows: _Row | None = None
    left_out: list[_Row] | None = None
    support_classes: list[_Place] | None = None
    profile: Profile | None = None
    row_weights: list[_Size] | None = None
    row_groups: list[Annotated[int, Meta(ge=-(2**40), le=2**40)]] | None = None
    array_shape: tuple[_Index, _Index] | None = None
    column_names: list[str] | None = None
    class_names: list[str | bool | int | float] | None = None
    label_type: Annotated[str, Meta(pattern=LABEL_TYPES)] | None = None
    outlier_label: str | None = None


class Scaling(_Strict):
    """A feature's value x becomes (x - shift) * factor. One entry for each of `features`."""

    shift: list[float]
    factor: list[_Positive]


class Probability(_Strict, kw_only=True):
    """Two classes have `slope` and `offset`; ranks, `slope`, `offsets`, `powers` and `biases`;
    pairs, `slopes`, `offsets` and `sharpness`; and one machine a class, `sharpness`.
    """

    slope: _Slope | None = None
    slopes: list[_Slope] | None = None
    offset: _Score | None = None
    offsets: list[_Score] | None = None
    powers: list[_Slope] | None = None
    biases: list[_Score] | None = None
    sharpness: _Slope | None = None


class Envelope(_Strict):
    """A row further than `radius` from every centre is rejected. Each feature is measured in its
    one of `scales`, before any scaling; and a feature that is not in `features`, in `unseen_scale`.
    """

    centres: Annotated[list[list[float]], Meta(min_length=1)]
    scales: list[_Positive]
    unseen_scale: _Positive
    radius: _Positive


class KernelRange(_Strict):
    """Under a precomputed kernel, a row is rejected unless the root mean square of its values with
    the support vectors is in this range.
    """

    low: _Size
    high: _Size


class Certificate(_Strict):
    """What training measured. `usvm dual-check` computes all of it again."""

    solver: str
    primal: float
    dual: float
    gap: _Size
    kkt_violation: _Size
    squared_norm: _Size
    threshold_intervals: list[tuple[float, float]]


class Multipliers(_Strict, kw_only=True):
    """Those above 0. Rows count from 1 through the data, the universum files and generated rows."""

    rows: list[_Row]
    signs: list[Literal[-1, 1]]
    thresholds: list[_Place] | None = None
    alpha: list[float]


class Machine(_Strict, kw_only=True):
    """Has `b` or else several `thresholds`, and `w` or else `support` and `coefficients`."""

    classes: list[float]
    universum_cost: _Size
    certificate: Certificate
    b: _Score | None = None
    thresholds: list[_Score] | None = None
    w: list[float] | None = None
    support: list[_Place] | None = None
    coefficients: list[float] | None = None
    multipliers: Multipliers
    margin_rows: list[_Row] | None = None


class Vector(_Strict):
    """A scaled training row, under the feature indices of its file."""

    indices: list[_Index]
    values: list[float]


class Header(msgspec.Struct):
    format: str
    version: int


class ModelFile(_Strict, kw_only=True):
    """A model written by usvm."""

    format: Literal["usvm-model"]
    version: Annotated[int, Meta(ge=1, le=FORMAT_VERSION)]
    checksum: _Digest | None = None
    settings: Settings
    classes: list[float]
    training: Training
    features: list[_Index]
    table: Table | None = None
    fills: list[float] | None = None
    scaling: Scaling | None
    probability: Probability | None
    cut: _Score | None = None
    boundary: _Score | None = None
    envelope: Envelope | None = None
    kernel_range: KernelRange | None = None
    machines: list[Machine]
    support_vectors: list[Vector] | None
