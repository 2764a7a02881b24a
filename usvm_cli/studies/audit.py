"""dual-check: a model held against its data, with every figure computed again in float64."""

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
from usvm_cli.targets import Role
from usvm_cli.training import resolve, with_scaled_points

_WEIGHT_LIMIT = 1e-9
_FIGURE_LIMIT = 1e-6  # for what training derives from scores that were summed in another order
_CALIBRATION_LIMIT = 0.01  # the folds are solved less tightly than a model


class Check(NamedTuple):
    name: str
    value: float | str
    limit: float | str
    passed: bool

    @classmethod
    def at_most(cls, name: str, value: float, limit: float) -> "Check":
        return cls(name, value, limit, bool(value <= limit))

    @classmethod
    def of_digests(cls, name: str, found: str, stored: str) -> "Check":
        return cls(name, found[:12], stored[:12], found == stored)


@dataclass(frozen=True, slots=True)
class Audit:
    checks: list[Check]
    machines: list[MachineAudit] = field(default_factory=list)  # none if the data are others

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


def audit(
    model: Model, data: Dataset, tolerance: float, job: Job, second_opinion: bool = True
) -> Audit:
    settings, origin = model.settings, model.provenance
    data = model.target.training_rows(data)
    given = model.training_rows(data)
    checks = [Check.of_digests("training data", given.fingerprint(), origin.fingerprint)]
    if not model.was_trained_on(given):
        return Audit([checks[0]._replace(passed=False)])
    if origin.checksum is not None:
        checks.append(Check.of_digests("checksum", checksum(model), origin.checksum))
    features, unscaled = Features.fit(given, settings)
    if (scaling := model.features.scaling) and features.scaling:
        error = _scaling_error(scaling, features.scaling, len(given))
        checks.append(Check.at_most("scaling", error, _FIGURE_LIMIT))
        if checks[-1].passed:  # otherwise it may hold anything, so the rest is judged without it
            features = replace(features, scaling=scaling)
    for name, values in model.features.measured.items():
        error = _difference(values, features.measured[name], _FIGURE_LIMIT * np.abs(values).max())
        checks.append(Check.at_most(name, error, _FIGURE_LIMIT))
    for name, asked, stored in _asked_rows(model, data):
        checks.append(Check(name, "as given", "the model's", np.array_equal(asked, stored)))
    given.columns.check_training_rows(given)
    data = with_scaled_points(unscaled, settings, features)
    work = len(data) * sum(len(machine.multipliers.row) for machine in model.machines)
    matrix = model.kernel.matrix(data, Plan.for_scores(work, len(data.features)).compiled)
    matrix.check_range()
    rows = Rows(data, settings)

    machines, strays, offsets = [], False, score_offsets(matrix, model.coefficient_table)
    offsets = (offsets - rows.origin) / rows.unit
    for done, machine in enumerate(model.machines.scaled(1 / rows.unit)):
        terms = model.formulation.terms(rows, machine.classes, machine.universum_cost)
        problem = HingeProblem.of(matrix, terms)
        alpha, all_placed = machine.multipliers.over(problem)
        # A change of unit, there and back, may leave a multiplier just off its bound.
        alpha = np.where(np.abs(alpha / problem.cost - 1) < 1e-15, problem.cost, alpha)
        strays |= not all_placed
        own = machine.certificate, float(offsets[done])
        small = second_opinion and is_small(problem, len(model.machines))
        with np.errstate(all="ignore"):  # an edited model may hold anything
            machines.append(
                audit_machine(problem, own, alpha, small, tolerance, job).scaled(rows.unit)
            )
        job.monitor.report((done + 1) / len(model.machines))
    certificates = [machine.certificate for machine in machines]
    infeasibility = np.inf if strays else max(c.infeasibility for c in certificates)
    measured = [
        ("feasibility", infeasibility, ZERO),
        ("weights (equation 13)", _weight_error(model, data, matrix), _WEIGHT_LIMIT),
        ("relative duality gap", max(c.gap for c in certificates), tolerance),
        ("error of w", max(one.w_error_bound for one in machines), w_error_limit(tolerance)),
        ("thresholds and norm", max(one.figure_error for one in machines), _FIGURE_LIMIT),
    ]
    if settings.hard_margin:
        measured.append(
            ("margin shortfall", max(c.hard_shortfall for c in certificates), tolerance)
        )
    if settings.calibrates:
        errors = calibration_errors(model, given, job)
        measured += [(name, error, _CALIBRATION_LIMIT) for name, error in errors.items()]
    return Audit(checks + [Check.at_most(*entry) for entry in measured], machines)


def _asked_rows(model: Model, data: Dataset) -> Iterator[tuple[str, Any, Any]]:
    """Any weights and groups that came with the rows, beside the model's own."""
    kept, origin = model.kept_rows(data), model.provenance
    if data.weights is not None:
        weights = np.ones(kept.sum()) if origin.row_weights is None else origin.row_weights
        yield (
            "row weights",
            np.append(
                data.weights[kept],
                data.weights[~kept & ~data.universum & (data.roles != Role.OUTLIER)].any(),
            ),
            np.append(weights, 0),
        )
    if data.groups is not None:
        yield "groups", data.groups[kept], origin.row_groups


def unmet_settings(model: Model, data: Dataset, asked: Mapping[str, Any]) -> dict[str, Check]:
    """A failed check for each setting that was asked for, makes a difference, and is another."""
    stored, data = model.settings, model.training_rows(data)
    idle, unmet = ineffective_settings(model.formulation), {}
    for name in Settings.__struct_fields__:
        if name not in asked or name == "tolerance" or name in idle:
            continue
        wanted, found = asked[name], getattr(stored, name)
        if wanted == "auto" and name in ("cost", "class_weight", "universum_cost", "scale"):
            continue  # held-out rows may have chosen any
        if name == "gamma" and wanted in (None, "scale") and data.labelled.any():
            wanted = _default_gamma(data, stored, wanted)
        if name == "multiclass" and data.labelled.any():
            wanted = resolve(data, Requested.exactly(stored).but(multiclass=wanted)).multiclass
        if wanted != found:
            unmet[name] = Check(f"setting {name}", format_value(found), format_value(wanted), False)
    return unmet


def _default_gamma(data: Dataset, stored: Settings, formula: str | None) -> Any:
    """The model's own gamma if a formula gives it. Up to format 2 the default one was "scale"."""
    values = [
        resolve(data, Requested.exactly(stored).but(gamma=each)).gamma
        for each in (formula, "scale")
    ]
    matches = np.isclose(np.array(values, float), float(stored.gamma or 0), _FIGURE_LIMIT, 0)
    return stored.gamma if matches.any() else values[0]


def _scaling_error(stored: Scaling, found: Scaling, row_count: int) -> float:
    """In units of each column's spread, beyond the rounding of a mean."""
    with np.errstate(over="ignore"):
        rounding = 1e-15 * np.sqrt(row_count) * np.abs(found.shift) * found.factor
        shifts = np.abs(stored.shift - found.shift) * found.factor
        errors = np.maximum(shifts, np.abs(stored.factor / found.factor - 1)) - rounding
    return float(errors.max(initial=0))


def _weight_error(model: Model, data: Dataset, matrix: KernelMatrix) -> float:
    """The largest relative difference between what predicts and what the multipliers give."""
    vectors, coefficients = predicting_weights(data, matrix, model.coefficient_table)
    if (coefficients is None) != (model.coefficients is None):
        return np.inf
    if coefficients is None:
        # Feature by feature, allowing for the rounding of a sum whose terms cancel.
        sizes = np.array([_magnitudes(matrix, machine) for machine in model.machines])
        return _difference(model.vectors, vectors, 1e-5 * sizes)
    return max(_difference(model.vectors, vectors), _difference(model.coefficients, coefficients))


def _magnitudes(matrix: KernelMatrix, machine: Machine) -> Floats:
    return np.abs(machine.multipliers.alpha) @ abs(matrix.points[machine.multipliers.row])


def _difference(
    stored: layout.Points, expected: layout.Points, floor: Floats | float = 0.0
) -> float:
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
