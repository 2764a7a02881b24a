"""A trained model: machines over one table of vectors."""

import hashlib
import json
from dataclasses import astuple, dataclass, fields, replace
from typing import Any

import numpy as np
from msgspec.structs import asdict
from scipy import sparse

from usvm_cli.arrays import Floats, Ints
from usvm_cli.combinations import takes_universum
from usvm_cli.dataset import Dataset
from usvm_cli.decision import Rule, Sigmoid
from usvm_cli.kernels import Kernel
from usvm_cli.machine import Machine, support_rows
from usvm_cli.points import Points, as_dense
from usvm_cli.runtime.forking import cached_property
from usvm_cli.scaling import Scaling
from usvm_cli.schema import Labels, Schema
from usvm_cli.settings import Settings

_TITLES = {"svm": "SVM", "usvm": "U-SVM", "ksvcr": "K-SVCR", "svorm": "SVORM"}


@dataclass(frozen=True, slots=True, eq=False)
class Provenance:
    """What a model was trained on. Its rows are numbered without those left out."""

    fingerprint: str
    labelled_rows: int
    universum_rows: int  # those given; a generated universum is made again from the settings
    data_rows: int  # of DATA or X, with those left out
    left_out: Ints  # rows of weight 0, and a universum that the model has no use for
    row_weights: Floats | None = None
    support_classes: Ints | None = None  # of `Model.support_rows`; format 1 has none
    checksum: str | None = None  # as the model's file had it

    def source_rows(self, rows: Ints) -> Ints:
        """Their places in the user's own data."""
        kept_before = self.left_out - np.arange(len(self.left_out))
        return rows + np.searchsorted(kept_before, rows, side="right")


@dataclass(frozen=True, eq=False)
class Model:
    """Machine m scores x as sum_v coefficients[m, v] * k(vectors[v], scaled x).

    With the linear kernel there are as a rule no coefficients, and vectors[m] is the machine's w.
    """

    settings: Settings
    schema: Schema
    scaling: Scaling | None
    vectors: Points
    coefficients: sparse.csr_array | None
    machines: list[Machine]
    provenance: Provenance
    sigmoid: Sigmoid | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Without what use has cached."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def labels(self) -> Labels:
        return self.schema.labels

    @property
    def classes(self) -> Floats:
        return self.schema.labels.classes

    @property
    def features(self) -> Ints:
        return self.schema.columns.features

    @property
    def kernel(self) -> Kernel:
        return Kernel.of(self.settings)

    @cached_property
    def rule(self) -> Rule:
        return Rule(self.settings, self.machines, self.sigmoid)

    @property
    def is_ordinal(self) -> bool:
        return self.settings.model == "svorm" and len(self.classes) > 2

    @cached_property
    def support_rows(self) -> Ints:
        return support_rows(self.machines)

    @property
    def universum_cost(self) -> float:
        """The mean, where each machine has its own."""
        costs = [machine.universum_cost for machine in self.machines]
        return costs[0] if len(set(costs)) == 1 else float(np.mean(costs))

    @cached_property
    def normals(self) -> Floats:
        """For the linear kernel, each machine's w in the units of the unscaled rows."""
        w = as_dense(
            self.vectors if self.coefficients is None else self.coefficients @ self.vectors
        )
        return w if self.scaling is None else w * self.scaling.factor

    @property
    def norm(self) -> float:
        """|w| of a model with one machine."""
        return float(np.sqrt(self.machines[0].certificate.squared_norm))

    @property
    def description(self) -> str:
        settings, kernel = self.settings, self.kernel
        details = ", ".join(f"{name} {value:.4g}" for name, value in kernel.parameters.items())
        parts = [
            _TITLES[settings.model],
            f"{kernel.name} kernel" + (f" ({details})" if details else ""),
            "hard margin" if settings.hard_margin else f"cost {settings.cost:g}",
        ]
        return ", ".join(parts + [f"{settings.scale} scaling"] * (settings.scale != "none"))

    def training_rows(self, data: Dataset) -> Dataset:
        """`data` as training took it, with its weights, supposing that it is the same data."""
        origin, kept = self.provenance, np.ones(len(data), dtype=bool)
        kept[origin.left_out[origin.left_out < len(data)]] = False
        if not takes_universum(self.settings, len(self.classes)):
            kept &= data.labelled
        data = data if kept.all() or not kept.any() else data.rows(kept)
        fits = origin.row_weights is not None and len(origin.row_weights) == len(data)
        return replace(data, weights=origin.row_weights) if fits else data

    def was_trained_on(self, rows: Dataset) -> bool:
        origin = self.provenance
        return bool(
            len(rows) == origin.labelled_rows + origin.universum_rows
            and np.array_equal(rows.classes, self.classes)
            and np.array_equal(rows.features, self.features)
            and np.isin(rows.classes, rows.labels[rows.row_weights > 0]).all()
            and rows.fingerprint() == origin.fingerprint
        )

    def checksum(self) -> str:
        """Of all that shapes an answer and that the training rows cannot confirm to the last digit.

        Model files depend on its exact value.
        """
        labels, columns, origin = self.schema.labels, self.schema.columns, self.provenance
        defaults = asdict(Settings())
        changed = {
            name: float(value) if type(value) is int else value
            for name, value in asdict(self.settings).items()
            if value != defaults[name]
        }
        weights = changed.pop("class_weight", None)
        stated = [changed, labels.names, labels.dtype, columns.width, columns.names]
        digest = hashlib.sha256(json.dumps(stated, sort_keys=True).encode())
        numbers: list[Any] = [
            sorted(weights.items()) if isinstance(weights, dict) else bool(weights),
            self.sigmoid,
            origin.data_rows,
            origin.left_out,
            origin.row_weights,
            origin.support_classes,
            *(astuple(columns.profile) if columns.profile else ()),
            *(astuple(self.scaling) if self.scaling else ()),
        ]
        for machine in self.machines:
            numbers += [machine.thresholds, machine.certificate.squared_norm, machine.margin_rows]
        for part in numbers:
            values = np.array([] if part is None else part, "<f8") + 0.0  # JSON may lose a -0.0
            digest.update(b"%d:%s" % (values.size, values.tobytes()))
        return digest.hexdigest()
