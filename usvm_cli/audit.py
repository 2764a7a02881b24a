"""dual-check: a model held against its data, with every figure computed again in float64."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from usvm_cli import points as layout
from usvm_cli.arrays import Floats
from usvm_cli.assembly import predicting_weights, score_offset
from usvm_cli.certificate import Certificate, assess
from usvm_cli.dataset import Dataset
from usvm_cli.formulations import Rows, formulate
from usvm_cli.machine import Machine
from usvm_cli.model import Model
from usvm_cli.preparation import Prepared, prepare, usable
from usvm_cli.primal_check import PrimalCheck, is_small, solve_primal
from usvm_cli.problem import ZERO, HingeProblem
from usvm_cli.runtime.monitor import Monitor
from usvm_cli.space import Space

_WEIGHT_LIMIT = 1e-9


class Check(NamedTuple):
    name: str
    value: float | str
    limit: float | str
    passed: bool


class Recovery(NamedTuple):
    """Where the free multipliers of one kind put a threshold (the paper's equation 14)."""

    kind: str  # alpha, mu or nu
    threshold: int
    multipliers: int
    least: float
    greatest: float


@dataclass(frozen=True, slots=True)
class MachineAudit:
    certificate: Certificate  # at the model's own thresholds
    recoveries: list[Recovery]
    primal: PrimalCheck | None  # None when the problem is too large


@dataclass(frozen=True, slots=True)
class Audit:
    checks: list[Check]
    machines: list[MachineAudit] = field(
        default_factory=list
    )  # none when the data are not the model's

    calibrated: bool = False

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


def audit(
    model: Model, data: Dataset, tolerance: float, monitor: Monitor, second_opinion: bool = True
) -> Audit:
    settings, provenance = model.settings, model.provenance
    data = usable(data, settings)
    found = data.fingerprint()
    same = (
        found == provenance.fingerprint
        and len(data) == provenance.labelled_rows + provenance.universum_rows
        and np.array_equal(data.classes, model.classes)
        and np.array_equal(data.features, model.features)
    )
    checks = [Check("training data", found[:12], provenance.fingerprint[:12], same)]
    if not same:
        return Audit(checks)
    weights = data.row_weights if provenance.row_weights is None else provenance.row_weights
    prepared = prepare(data, settings, weights)
    data = prepared.data
    work = len(data) * sum(len(machine.multipliers.row) for machine in model.machines)
    space = Space(data.points, model.kernel, compiled=work * (10 + len(data.features) / 20) > 2e9)
    space.check_range()
    rows = Rows(data, data.row_weights, settings)

    machines, strays = [], 0
    for done, machine in enumerate(model.machines):
        problem = HingeProblem.of(
            space, formulate(rows, settings, machine.classes, machine.universum_cost)
        )
        terms = machine.multipliers.terms_in(problem)
        strays += int((terms < 0).sum())
        alpha = np.bincount(terms[terms >= 0], machine.multipliers.alpha[terms >= 0], len(problem))
        small = second_opinion and is_small(problem, len(model.machines))
        primal = solve_primal(problem, alpha, monitor) if small else None
        machines.append(MachineAudit(*_measure(problem, machine, alpha), primal))
        monitor.report((done + 1) / len(model.machines))
    certificates = [machine.certificate for machine in machines]
    infeasibility = np.inf if strays else max(c.infeasibility for c in certificates)
    measured = [
        ("feasibility", infeasibility, ZERO),
        ("weights (equation 13)", _weight_error(model, prepared, space), _WEIGHT_LIMIT),
        ("relative duality gap", max(c.gap for c in certificates), tolerance),
    ]
    if settings.hard_margin:
        measured.append(
            ("margin shortfall", max(c.hard_shortfall for c in certificates), tolerance)
        )
    checks += [Check(name, value, limit, bool(value <= limit)) for name, value, limit in measured]
    return Audit(checks, machines, settings.probability)


def _measure(
    problem: HingeProblem, machine: Machine, alpha: Floats
) -> tuple[Certificate, list[Recovery]]:
    with np.errstate(all="ignore"):  # an edited model may hold anything
        scores, offset = problem.scores(alpha), score_offset(problem.space, machine)
        certificate = assess(problem, alpha, scores, machine.thresholds - offset).shifted(offset)
    free, implied = (alpha > 0) & (alpha < problem.cost), scores - problem.target + offset
    labelled, positive = problem.margin > 0, problem.sign > 0
    kinds = {"alpha": labelled, "mu": ~labelled & positive, "nu": ~labelled & ~positive}
    recoveries = [
        Recovery(kind, threshold, len(values), float(values.min()), float(values.max()))
        for threshold, group in enumerate(problem.groups)
        for kind, members in kinds.items()
        if len(values := implied[group][(free & members)[group]])
    ]
    return certificate, recoveries


def _weight_error(model: Model, prepared: Prepared, space: Space) -> float:
    """The largest relative difference between what predicts and what the multipliers give."""
    vectors, coefficients = predicting_weights(prepared.data, space, model.machines)
    if (coefficients is None) != (model.coefficients is None):
        return np.inf
    if coefficients is None:
        # Feature by feature, allowing for the rounding of a sum whose terms cancel.
        sizes = np.array([_magnitudes(space, machine) for machine in model.machines])
        errors = [_difference(model.vectors, vectors, 1e-5 * sizes)]
    else:
        errors = [
            _difference(model.vectors, vectors),
            _difference(model.coefficients, coefficients),
        ]
    if prepared.scaling is not None and model.scaling is not None:
        spread = 1e-3 / prepared.scaling.factor
        errors.append(_difference(model.scaling.shift, prepared.scaling.shift, spread))
        errors.append(_difference(model.scaling.factor, prepared.scaling.factor))
    return max(errors)


def _magnitudes(space: Space, machine: Machine) -> Floats:
    return np.abs(machine.multipliers.alpha) @ abs(space.points[machine.multipliers.row])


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
