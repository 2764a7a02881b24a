"""The audit of `dual-check`, which computes a model's stored values again from its data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.data import Dataset, Scaling
from usvm_cli.data import points as layout
from usvm_cli.features import Features
from usvm_cli.formulations import Rows, ineffective_settings
from usvm_cli.kernels import KernelMatrix
from usvm_cli.model import Machine, Model, checksum, predicting_weights, score_offsets
from usvm_cli.problem import ZERO, HingeProblem, w_error_limit
from usvm_cli.runtime import Job
from usvm_cli.settings import Requested, Settings, format_value
from usvm_cli.solvers import Plan
from usvm_cli.studies.calibration_audit import calibration_errors
from usvm_cli.studies.machine_audit import MachineAudit, audit_machine
from usvm_cli.studies.primal_check import is_small
from usvm_cli.targets import Role, prediction_limits
from usvm_cli.training import resolve, with_scaled_points

# The greatest relative error of the weights that predict, against those of the multipliers.
_WEIGHT_LIMIT = 1e-9

# The greatest relative error of a value that training derives from sums. The audit adds the same
# terms in another order, so the two differ by rounding.
_DERIVED_VALUE_LIMIT = 1e-6

# The greatest error of what cross-validation decided. Folds are solved less tightly than a model.
_CALIBRATION_LIMIT = 0.01

# A multiplier within this fraction of its cost is taken to be at that bound.
_BOUND_ROUNDING = 1e-15

# An entry of a linear model's w is compared on a scale of at least this fraction of the summed
# magnitudes of its terms, since the terms may cancel and leave only rounding.
_CANCELLATION_FLOOR = 1e-5

# How many characters of a digest are shown.
_DIGEST_LENGTH = 12

# Where these settings are "auto", held-out rows may have chosen any value.
_CHOSEN_BY_VALIDATION = (
    "cost",
    "class_weight",
    "universum_cost",
    "scale",
    "kernel",
    "column_weights",
    "target_transform",
)


class Check(NamedTuple):
    """One row of the audit's table. The fields' names and each `name` appear in the JSON."""

    name: str
    value: float | str
    limit: float | str
    passed: bool

    @classmethod
    def at_most(cls, name: str, value: float, limit: float) -> Check:
        """Return a check that passes if the value is within the limit. NaN fails."""
        return cls(name, value, limit, bool(value <= limit))

    @classmethod
    def of_digests(cls, name: str, computed: str, stored: str) -> Check:
        """Return a check that passes if the two digests are equal."""
        return cls(name, computed[:_DIGEST_LENGTH], stored[:_DIGEST_LENGTH], computed == stored)


@dataclass(frozen=True, slots=True)
class Audit:
    """The checks of a model. `machines` is empty if the model was trained on other data."""

    checks: list[Check]
    machines: list[MachineAudit] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


def audit(
    model: Model, data: Dataset, tolerance: float, job: Job, second_opinion: bool = True
) -> Audit:
    """Check in float64 that the model is the optimum for `data`, to within `tolerance`.

    With `second_opinion`, a general QP solver also solves the primal of each small machine.
    """
    settings, provenance = model.settings, model.provenance
    data = model.target.training_rows(data)
    training_rows = model.training_rows(data)
    same_data = Check.of_digests(
        "training data", training_rows.fingerprint(), provenance.fingerprint
    )
    if not model.was_trained_on(training_rows):
        return Audit([same_data._replace(passed=False)])
    checks = [same_data]
    if provenance.checksum is not None:
        checks.append(Check.of_digests("checksum", checksum(model), provenance.checksum))

    features, unscaled = Features.fit(training_rows, settings)
    if model.features.column_weights is not None:  # Like a cost, they are taken as chosen.
        features = features.weighted(model.features.column_weights)
    features, feature_checks = _check_features(model.features, features, len(training_rows))
    checks += feature_checks
    checks += _check_row_weights_and_groups(model, data)

    training_rows.columns.check_training_rows(training_rows)
    data = with_scaled_points(unscaled, settings, features)
    work = len(data) * sum(len(machine.multipliers.row) for machine in model.machines)
    matrix = model.kernel.matrix(
        data, Plan.for_scores(work, len(data.features), model.kernel).compiled
    )
    matrix.check_range()
    machines, has_strays = _audit_machines(model, data, matrix, tolerance, job, second_opinion)

    certificates = [machine.certificate for machine in machines]
    infeasibility = np.inf if has_strays else max(each.infeasibility for each in certificates)
    gap = max(each.gap for each in certificates)
    w_error = max(machine.w_error_bound for machine in machines)
    stored_value_error = max(machine.stored_value_error for machine in machines)
    checks += [
        Check.at_most("feasibility", infeasibility, ZERO),
        Check.at_most("weights (equation 13)", _weight_error(model, data, matrix), _WEIGHT_LIMIT),
        Check.at_most("relative duality gap", gap, tolerance),
        Check.at_most("error of w", w_error, w_error_limit(tolerance)),
        Check.at_most("thresholds and norm", stored_value_error, _DERIVED_VALUE_LIMIT),
    ]
    if settings.hard_margin:
        shortfall = max(each.hard_shortfall for each in certificates)
        checks.append(Check.at_most("margin shortfall", shortfall, tolerance))
    if model.calibration.limits:
        is_wrong = model.calibration.limits != prediction_limits(training_rows, settings)
        checks.append(Check.at_most("limits", float(is_wrong), 0))
    if settings.calibrates:
        for name, error in calibration_errors(model, training_rows, job).items():
            checks.append(Check.at_most(name, error, _CALIBRATION_LIMIT))
    return Audit(checks, machines)


def _check_features(
    stored: Features, refitted: Features, row_count: int
) -> tuple[Features, list[Check]]:
    """Compare the model's features with refitted ones.

    Return the features that the rest of the audit uses, and the checks. The stored scaling is
    used only if it passes, since otherwise it may hold anything.
    """
    checks = []
    if stored.scaling and refitted.scaling:
        error = _scaling_error(stored.scaling, refitted.scaling, row_count)
        checks.append(Check.at_most("scaling", error, _DERIVED_VALUE_LIMIT))
        if checks[-1].passed:
            refitted = replace(refitted, scaling=stored.scaling)
    for name, values in stored.measured.items():
        floor = _DERIVED_VALUE_LIMIT * np.abs(values).max()
        error = _relative_difference(values, refitted.measured[name], floor)
        checks.append(Check.at_most(name, error, _DERIVED_VALUE_LIMIT))
    return refitted, checks


def _check_row_weights_and_groups(model: Model, data: Dataset) -> Iterator[Check]:
    """Yield checks that any weights and groups that came with the rows are the model's."""
    kept, provenance = model.kept_rows(data), model.provenance
    if data.weights is not None:
        stored = np.ones(kept.sum()) if provenance.row_weights is None else provenance.row_weights
        # The rows that training left out must have no weight here either.
        left_out = ~kept & ~data.universum & (data.roles != Role.OUTLIER)
        passed = np.array_equal(data.weights[kept], stored) and not data.weights[left_out].any()
        yield Check("row weights", "as given", "the model's", passed)
    if data.groups is not None:
        groups = provenance.row_groups
        passed = groups is not None and np.array_equal(data.groups[kept], groups)
        yield Check("groups", "as given", "the model's", passed)


def _audit_machines(
    model: Model,
    data: Dataset,
    matrix: KernelMatrix,
    tolerance: float,
    job: Job,
    second_opinion: bool,
) -> tuple[list[MachineAudit], bool]:
    """Return each machine's audit, and whether any multiplier belongs to no term of its problem."""
    rows = Rows(data, model.settings)
    offsets = (score_offsets(matrix, model.coefficient_table) - rows.origin) / rows.unit
    audits = []
    has_strays = False
    for index, machine in enumerate(model.machines.scaled(1 / rows.unit)):
        terms = model.formulation.terms(rows, machine.classes, machine.universum_cost)
        problem = HingeProblem.of(matrix, terms)
        alpha, all_have_terms = machine.multipliers.over(problem)
        has_strays |= not all_have_terms
        # A change of unit, there and back, may leave a multiplier just off its bound.
        alpha = np.where(np.abs(alpha / problem.cost - 1) < _BOUND_ROUNDING, problem.cost, alpha)
        offset = float(offsets[index])
        solves_primal = second_opinion and is_small(problem, len(model.machines))
        with np.errstate(all="ignore"):  # an edited model may hold anything
            machine_audit = audit_machine(
                problem, machine.certificate, offset, alpha, solves_primal, tolerance, job
            )
            audits.append(machine_audit.scaled(rows.unit))
        job.monitor.report((index + 1) / len(model.machines))
    return audits, has_strays


def unmet_settings(model: Model, data: Dataset, asked: Mapping[str, Any]) -> dict[str, Check]:
    """Return a failed check for each setting in `asked` that matters and is not the model's."""
    stored = model.settings
    data = model.training_rows(data)
    ineffective = ineffective_settings(model.formulation)
    unmet = {}
    for name in Settings.__struct_fields__:
        if name not in asked or name == "tolerance" or name in ineffective:
            continue
        wanted, actual = asked[name], getattr(stored, name)
        if wanted == "auto" and name in _CHOSEN_BY_VALIDATION:
            continue
        if name == "gamma" and wanted in (None, "scale") and data.labelled.any():
            wanted = _default_gamma(data, stored, wanted)
        if name == "multiclass" and data.labelled.any():
            wanted = resolve(data, Requested.exactly(stored).but(multiclass=wanted)).multiclass
        if wanted != actual:
            unmet[name] = Check(
                f"setting {name}", format_value(actual), format_value(wanted), False
            )
    return unmet


def _default_gamma(data: Dataset, stored: Settings, formula: str | None) -> Any:
    """Return the model's gamma if a formula gives it, and otherwise the gamma of `formula`.

    The formula "scale" is always accepted, since it was the default up to model format 2.
    """
    gammas = [
        resolve(data, Requested.exactly(stored).but(gamma=each)).gamma
        for each in (formula, "scale")
    ]
    matches = np.isclose(
        np.array(gammas, float), float(stored.gamma or 0), rtol=_DERIVED_VALUE_LIMIT, atol=0
    )
    return stored.gamma if matches.any() else gammas[0]


def _scaling_error(stored: Scaling, refitted: Scaling, row_count: int) -> float:
    """Return the greatest error in units of its column's spread, less the rounding of a mean."""
    with np.errstate(over="ignore"):
        rounding = 1e-15 * np.sqrt(row_count) * np.abs(refitted.shift) * refitted.factor
        shifts = np.abs(stored.shift - refitted.shift) * refitted.factor
        errors = np.maximum(shifts, np.abs(stored.factor / refitted.factor - 1)) - rounding
    floor = _DERIVED_VALUE_LIMIT * np.abs(refitted.bend_numbers).max(initial=0)
    bend_error = _relative_difference(stored.bend_numbers, refitted.bend_numbers, floor)
    return max(float(errors.max(initial=0)), bend_error)


def _weight_error(model: Model, data: Dataset, matrix: KernelMatrix) -> float:
    """Return the greatest relative error of the predicting weights, against the multipliers'."""
    vectors, coefficients = predicting_weights(data, matrix, model.coefficient_table)
    if (coefficients is None) != (model.coefficients is None):
        return np.inf
    if coefficients is None:
        magnitudes = np.array([_summed_magnitudes(matrix, machine) for machine in model.machines])
        return _relative_difference(
            model.weights, layout.as_dense(vectors), _CANCELLATION_FLOOR * magnitudes
        )
    return max(
        _relative_difference(model.vectors, vectors),
        _relative_difference(model.coefficients, coefficients),
    )


def _summed_magnitudes(matrix: KernelMatrix, machine: Machine) -> Floats:
    """Return, for each feature, the sum of the magnitudes of the terms of its entry of w."""
    return np.abs(machine.multipliers.alpha) @ abs(matrix.points[machine.multipliers.row])


def _relative_difference(
    stored: layout.Points, expected: layout.Points, floor: Floats | float = 0.0
) -> float:
    """Return the greatest difference of two entries, over their greater magnitude plus `floor`."""
    if stored.shape != expected.shape:
        return np.inf
    if not (isinstance(stored, np.ndarray) and isinstance(expected, np.ndarray)):
        stored, expected = layout.as_sparse(stored), layout.as_sparse(expected)
        changed = (stored - expected).nonzero()
        if not len(changed[0]):
            return 0.0
        stored, expected = stored[changed], expected[changed]
    scale = np.maximum(np.abs(stored), np.abs(expected)) + floor + 1e-300
    return float((np.abs(stored - expected) / scale).max(initial=0))
