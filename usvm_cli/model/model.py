"""A trained model: machines over one table of vectors."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, Mask, indices_in
from usvm_cli.data import Dataset, Points, as_dense
from usvm_cli.data import points as layout
from usvm_cli.features import Features
from usvm_cli.formulations import Decision, Formulation, Rule, formulation_of
from usvm_cli.kernels import Kernel, centred_points, kernel_of
from usvm_cli.model.calibration import Calibration, Reading
from usvm_cli.model.envelope import KernelRange
from usvm_cli.model.machines import Machines
from usvm_cli.model.provenance import Provenance
from usvm_cli.model.schema import Schema
from usvm_cli.runtime import cached_property
from usvm_cli.settings import Settings
from usvm_cli.targets import Role, Target


@dataclass(frozen=True, eq=False)
class Model:
    """Machine m scores x as sum_v coefficients[m, v] * k(vectors[v], scaled x).

    With the linear kernel there are as a rule no coefficients, and vectors[m] is the machine's w.
    """

    settings: Settings
    target: Target
    features: Features
    vectors: Points
    coefficients: sparse.csr_array | None
    machines: Machines
    provenance: Provenance
    calibration: Calibration

    def __getstate__(self) -> dict[str, Any]:
        """Without what use has cached."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def schema(self) -> Schema:
        return Schema(self.target, self.features)

    @property
    def classes(self) -> Floats:
        return self.target.classes

    @cached_property
    def kernel(self) -> Kernel:
        return kernel_of(self.settings)

    @cached_property
    def formulation(self) -> Formulation:
        has_universum = bool(self.provenance.universum_rows or self.settings.make_universum)
        return formulation_of(self.settings, len(self.classes), has_universum)

    @cached_property
    def rule(self) -> Rule:
        return self.formulation.rule(self.machines.thresholds)

    def support_values(self, data: Dataset) -> Floats:
        """With a precomputed kernel, each row's kernel values with the support vectors."""
        columns = indices_in(data.features, self.features.indices[self.support_columns])
        assert columns.min(initial=0) >= 0
        return layout.as_dense(data.points[:, columns].T).T  # each column in one piece

    def are_far(self, data: Dataset) -> Mask:
        """Which rows lie outside the envelope of the training rows."""
        envelope = self.calibration.envelope
        assert envelope is not None
        if isinstance(envelope, KernelRange):
            return envelope.excludes(envelope.sizes(self.support_values(data)))
        data = self.features.unscaled(data)
        unseen = data.squares_beyond(self.features.indices)
        return envelope.excludes(envelope.distances(data.over(self.features.indices), unseen))

    def decide(self, scores: Floats) -> Decision:
        return self.calibration.decide(Reading.of(self.rule, scores, self.settings))

    @property
    def needs_exact_scores(self) -> bool:
        """Whether `are_uncertain` cannot tell which rows a small error could change."""
        if self.formulation.scheme == "value":
            return True
        return self.settings.calibrates and (bool(self.settings.reject) or len(self.machines) > 1)

    def are_uncertain(self, scores: Floats, error: Floats) -> Mask:
        if not self.settings.calibrates:
            return self.rule.are_uncertain(scores, error)
        return self.decide(scores - error).classes != self.decide(scores + error).classes

    @cached_property
    def support_rows(self) -> Ints:
        return self.machines.support_rows(self.coefficient_table)

    @cached_property
    def support_columns(self) -> Ints:
        """With a precomputed kernel, the column that each of the vectors stands for."""
        return layout.as_sparse(self.vectors).indices

    @cached_property
    def coefficient_table(self) -> sparse.csr_array:
        """Over the training rows, generated ones included."""
        return self.machines.coefficient_table(self.provenance.labelled_rows + self.universum_rows)

    @property
    def universum_rows(self) -> int:
        """Given or generated."""
        origin, settings = self.provenance, self.settings
        made = (settings.universum_size or origin.labelled_rows) if settings.make_universum else 0
        return origin.universum_rows + made

    @property
    def universum_cost(self) -> float:
        """The mean, where each machine has its own."""
        costs = self.machines.universum_costs
        return float(costs[0] if (costs == costs[0]).all() else costs.mean())

    @cached_property
    def weights(self) -> Floats:
        """For the linear kernel, each machine's w."""
        if self.coefficients is None:
            return as_dense(self.vectors)
        # The coefficients add up to 0, so an offset in the vectors would only cancel digits.
        centred = centred_points(layout.arranged(self.vectors), self.kernel)
        return as_dense(self.coefficients @ centred)

    @cached_property
    def normals(self) -> Floats:
        """The same in the units of the unscaled rows."""
        return (
            self.weights
            if self.features.scaling is None
            else self.weights * self.features.scaling.factor
        )

    @property
    def norm(self) -> float:
        """|w| of a model with one machine."""
        return float(np.sqrt(self.machines[0].certificate.squared_norm))

    @property
    def description(self) -> str:
        settings, kernel = self.settings, self.kernel
        details = ", ".join(f"{name} {value:.4g}" for name, value in kernel.parameters.items())
        parts = [
            self.formulation.title,
            f"{kernel.name} kernel" + (f" ({details})" if details else ""),
        ]
        if settings.hard_margin:
            parts.append("hard margin")
        else:
            parts += [f"{name} {getattr(settings, name):g}" for name in self.formulation.shown]
        if isinstance(settings.class_weight, str):
            parts.append(f"{settings.class_weight} class weights")
        if self.features.scaling:
            parts.append(f"{settings.scale} scaling")
        return ", ".join(parts)

    def kept_rows(self, data: Dataset) -> Mask:
        """Return which of these rows training would have kept, supposing that they are the same."""
        left_out, kept = self.provenance.left_out, np.ones(len(data), dtype=bool)
        kept[left_out[left_out < len(data)]] = False
        return kept & (self.formulation.takes_universum | ~data.universum)

    def training_rows(self, data: Dataset) -> Dataset:
        """`data` as training took it, with its weights, supposing that it is the same data."""
        data = self.target.training_rows(data)
        origin, kept = self.provenance, self.kept_rows(data)
        data = data if kept.all() or not kept.any() else data.rows(kept)
        fits = origin.row_weights is not None and len(origin.row_weights) == len(data)
        data = replace(data, weights=origin.row_weights) if fits else data
        fits = origin.row_groups is not None and len(origin.row_groups) == len(data)
        return replace(data, groups=origin.row_groups) if fits else data

    def was_trained_on(self, rows: Dataset) -> bool:
        """Return whether these are the model's `training_rows`."""
        alike = np.array_equal(rows.features, self.features.indices)
        origin = self.provenance
        alike = alike and len(rows) == origin.labelled_rows + origin.universum_rows
        alike = alike and not (rows.roles == Role.UNKNOWN).any()
        return alike and rows.fingerprint() == origin.fingerprint
