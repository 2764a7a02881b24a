"""A trained model: machines over one table of vectors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints
from usvm_cli.decision import Rule, Sigmoid
from usvm_cli.kernels import Kernel
from usvm_cli.machine import Machine
from usvm_cli.points import Points, as_dense
from usvm_cli.scaling import Scaling
from usvm_cli.settings import Settings

_TITLES = {"svm": "SVM", "usvm": "U-SVM", "ksvcr": "K-SVCR", "svorm": "SVORM"}


@dataclass(frozen=True, slots=True, eq=False)
class Provenance:
    """What a model was trained on."""

    fingerprint: str
    labelled_rows: int
    universum_rows: int  # those given; a generated universum is made again from the settings
    row_weights: Floats | None = None
    # Only from Python: the array's shape, its column names, and class names that are no numbers.
    array_shape: tuple[int, int] | None = None
    column_names: list[str] | None = None
    class_names: list[str | bool] | None = None


@dataclass(frozen=True, eq=False)
class Model:
    """Machine m scores x as sum_v coefficients[m, v] * k(vectors[v], scaled x).

    With the linear kernel there are as a rule no coefficients, and vectors[m] is the machine's w.
    """

    settings: Settings
    classes: Floats
    features: Ints  # the file's index of each column
    scaling: Scaling | None
    vectors: Points
    coefficients: sparse.csr_array | None
    machines: list[Machine]
    provenance: Provenance
    sigmoid: Sigmoid | None = None

    @property
    def kernel(self) -> Kernel:
        return Kernel.of(self.settings)

    @cached_property
    def rule(self) -> Rule:
        return Rule(self.settings, self.machines, self.sigmoid)

    @property
    def is_ordinal(self) -> bool:
        return self.settings.model == "svorm" and len(self.classes) > 2

    @property
    def answers(self) -> Floats:
        """The labels that it can give: the classes, and last a three-way model's neutral one."""
        if not self.settings.three_way:
            return self.classes
        return np.append(self.classes, self.settings.universum_label or 0.0)

    @cached_property
    def support_rows(self) -> Ints:
        """The training rows that are support vectors."""
        rows = [machine.multipliers.support()[0] for machine in self.machines]
        rows += [
            machine.margin_rows for machine in self.machines if machine.margin_rows is not None
        ]
        return np.unique(np.concatenate(rows))

    @property
    def universum_cost(self) -> float:
        """The mean, where each machine has its own."""
        costs = [machine.universum_cost for machine in self.machines]
        return costs[0] if len(set(costs)) == 1 else float(np.mean(costs))

    @cached_property
    def unscaled_normals(self) -> tuple[Floats, Floats]:
        """For the linear kernel: machine m scores an unscaled x as normals[m] @ x + offsets[m]."""
        w = as_dense(
            self.vectors if self.coefficients is None else self.coefficients @ self.vectors
        )
        if self.scaling is None:
            return w, np.zeros(len(w))
        w = w * self.scaling.factor
        return w, -w @ self.scaling.shift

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
