"""A trained model: its machines, the vectors that they share, and what it was trained on."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, Mask
from usvm_cli.data import Dataset, Points, as_dense
from usvm_cli.data import points as layout
from usvm_cli.features import Features
from usvm_cli.formulations import Decision, Formulation, Rule, formulation_of
from usvm_cli.kernels import Kernel, centred_points, kernel_of, support_kernel_values
from usvm_cli.model.calibration import Calibration, Reading
from usvm_cli.model.envelope import KernelRange
from usvm_cli.model.machines import Machines
from usvm_cli.model.provenance import Provenance
from usvm_cli.model.schema import Schema
from usvm_cli.settings import Settings
from usvm_cli.targets import Role, Target


@dataclass(frozen=True, eq=False)
class Model:
    """Everything that prediction needs, and the evidence that training reached the optimum.

    Machine m scores x as sum_v coefficients[m, v] * k(vectors[v], scaled x). With the linear kernel
    there are as a rule no coefficients, and vectors[m] is the machine's w.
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
        """Pickle only the fields, without the cached properties."""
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
        """The rule that turns the machines' scores into predictions, before any calibration."""
        return self.formulation.rule(self.machines.thresholds)

    def support_values(self, data: Dataset) -> Floats:
        """Return each row's precomputed kernel values with the support vectors.

        The result is a transposed view, so each support vector's column is contiguous.
        """
        return support_kernel_values(data, self.features.indices, self.vectors).T

    def are_far(self, data: Dataset) -> Mask:
        """Return which rows lie so far from the training rows that `reject` refuses them.

        The calibration's envelope is the region in which rows count as near.
        """
        envelope = self.calibration.envelope
        assert envelope is not None
        if isinstance(envelope, KernelRange):
            return envelope.excludes(envelope.sizes(self.support_values(data)))
        data = self.features.unscaled(data)
        unseen_squares = data.norms_beyond(self.features.indices)
        return envelope.excludes(
            envelope.distances(data.over(self.features.indices), unseen_squares)
        )

    def decide(self, scores: Floats) -> Decision:
        """Apply the rule and the calibration to scores that have a column for each machine."""
        return self.calibration.decide(Reading.of(self.rule, scores, self.settings))

    @property
    def needs_exact_scores(self) -> bool:
        """Whether every score must be exact, since `are_uncertain` cannot pick out those that must.

        That is so for a regression, and for a calibrated model that rejects rows or has several
        machines.
        """
        if self.formulation.scheme == "value":
            return True
        return self.settings.calibrates and (bool(self.settings.reject) or len(self.machines) > 1)

    def are_uncertain(self, scores: Floats, error: Floats) -> Mask:
        """Return which rows could change class if each score were off by up to its `error`."""
        if not self.settings.calibrates:
            return self.rule.are_uncertain(scores, error)
        return self.decide(scores - error).classes != self.decide(scores + error).classes

    @cached_property
    def support_rows(self) -> Ints:
        """The indices of the training rows that are support vectors of any machine."""
        return self.machines.support_rows(self.coefficient_table)

    @cached_property
    def support_columns(self) -> Ints:
        """The column of a precomputed kernel matrix that each of the vectors stands for."""
        return layout.as_sparse(self.vectors).indices

    @cached_property
    def coefficient_table(self) -> sparse.csr_array:
        """The coefficients, by machine and training row. Generated universum rows count too."""
        return self.machines.coefficient_table(self.provenance.labelled_rows + self.universum_rows)

    @property
    def universum_rows(self) -> int:
        """The number of universum rows in training, whether given or generated."""
        generated_rows = 0
        if self.settings.make_universum:
            generated_rows = self.settings.universum_size or self.provenance.labelled_rows
        return self.provenance.universum_rows + generated_rows

    @property
    def universum_cost(self) -> float:
        """The cost of a universum row, or its mean where the machines' costs differ."""
        costs = self.machines.universum_costs
        return float(costs[0] if (costs == costs[0]).all() else costs.mean())

    @cached_property
    def weights(self) -> Floats:
        """Each machine's w over the scaled features. Only a linear model has one."""
        if isinstance(self.vectors, np.ndarray) and self.coefficients is None:
            return self.vectors
        if self.coefficients is None:
            # In this order each feature's weights lie together, as a scorer needs them.
            return layout.as_sparse(self.vectors).toarray(order="F")
        # The coefficients add up to 0, so an offset in the vectors would only cancel digits.
        centred = centred_points(layout.arranged(self.vectors), self.kernel)
        return as_dense(self.coefficients @ centred)

    @cached_property
    def normals(self) -> Floats:
        """Each machine's w, like `weights`, but in the units of the unscaled rows."""
        if self.features.scaling is None:
            return self.weights
        return self.weights * self.features.scaling.factor

    @property
    def norm(self) -> float:
        """The length |w|, for a model with one machine."""
        return float(np.sqrt(self.machines[0].certificate.squared_norm))

    @property
    def description(self) -> str:
        """One line that names the formulation, the kernel and the main settings."""
        settings, kernel = self.settings, self.kernel
        details = ", ".join(f"{name} {value:.4g}" for name, value in kernel.parameters.items())
        phrases = [
            self.formulation.title,
            f"{kernel.name} kernel" + (f" ({details})" if details else ""),
        ]
        if settings.hard_margin:
            phrases.append("hard margin")
        else:
            phrases += [f"{name} {getattr(settings, name):g}" for name in self.formulation.shown]
        if isinstance(settings.class_weight, str):
            phrases.append(f"{settings.class_weight} class weights")
        if settings.scale != "none":
            phrases.append(f"{settings.scale} scaling")
        if settings.column_weights != "none":
            phrases.append("learnt column weights")
        if settings.target_transform != "none":
            phrases.append(f"{settings.target_transform} of the target")
        return ", ".join(phrases)

    def kept_rows(self, data: Dataset) -> Mask:
        """Return which rows training kept, supposing that `data` is what it was given."""
        left_out = self.provenance.left_out
        is_kept = np.ones(len(data), dtype=bool)
        is_kept[left_out[left_out < len(data)]] = False
        return is_kept & (self.formulation.takes_universum | ~data.universum)

    def training_rows(self, data: Dataset) -> Dataset:
        """Return `data` as training used it, supposing that it is what training was given.

        The rows that training left out are dropped, and the rest get their weights and groups.
        """
        data = self.target.training_rows(data)
        is_kept = self.kept_rows(data)
        if is_kept.any() and not is_kept.all():
            data = data.rows(is_kept)
        weights = self.provenance.row_weights
        if weights is not None and len(weights) == len(data):
            data = replace(data, weights=weights)
        groups = self.provenance.row_groups
        if groups is not None and len(groups) == len(data):
            data = replace(data, groups=groups)
        return data

    def was_trained_on(self, rows: Dataset) -> bool:
        """Return whether the model was fitted to `rows`, which `training_rows` has prepared."""
        provenance = self.provenance
        return (
            np.array_equal(rows.features, self.features.indices)
            and len(rows) == provenance.labelled_rows + provenance.universum_rows
            and not (rows.roles == Role.UNKNOWN).any()
            and rows.fingerprint() == provenance.fingerprint
        )
