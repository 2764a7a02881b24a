"""dual-check: a model held against its data, with every figure computed again in float64."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from usvm_cli import calibration
from usvm_cli import points as layout
from usvm_cli.arrays import Floats
from usvm_cli.assembly import predicting_weights, score_offset
from usvm_cli.cache import KernelCache
from usvm_cli.certificate import Certificate, assess
from usvm_cli.combinations import Shape, why_idle
from usvm_cli.dataset import Dataset
from usvm_cli.errors import UsvmError
from usvm_cli.fitting import Fitter
from usvm_cli.formulations import Rows, formulate
from usvm_cli.machine import Machine
from usvm_cli.model import Model
from usvm_cli.preparation import fitted_scaling, prepare, resolve
from usvm_cli.primal_check import PrimalCheck, is_small, solve_primal
from usvm_cli.problem import ZERO, HingeProblem, w_doubt_limit
from usvm_cli.runtime.job import Job
from usvm_cli.settings import Settings, spell
from usvm_cli.solving import Solver
from usvm_cli.space import Space

_WEIGHT_LIMIT = 1e-9
_FIGURE_LIMIT = 1e-6  # for what training derives from scores that were summed in another order
_CALIBRATION_LIMIT = 0.01  # in probability; the folds are solved less tightly than a model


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
    w_doubt: float
    figure_error: float  # of the stored thresholds and |w|^2
    recoveries: list[Recovery]
    primal: PrimalCheck | None  # None when the problem is too large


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
    given = model.training_rows(data)
    checks = [Check.of_digests("training data", given.fingerprint(), origin.fingerprint)]
    if not model.was_trained_on(given):
        return Audit([checks[0]._replace(passed=False)])
    if origin.checksum is not None:
        checks.append(Check.of_digests("checksum", model.checksum(), origin.checksum))
    if model.scaling is not None:
        checks.append(Check.at_most("scaling", _scaling_error(model, given), _FIGURE_LIMIT))
        if not checks[-1].passed:  # it may hold anything, so the rest is judged without it
            model = replace(model, scaling=None)
    data = prepare(given, settings, given.row_weights, model.scaling).data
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
        primal = solve_primal(problem, alpha, job.monitor) if small else None
        with np.errstate(all="ignore"):  # an edited model may hold anything
            machines.append(_measure(problem, machine, alpha, primal, tolerance, job))
        job.monitor.report((done + 1) / len(model.machines))
    certificates = [machine.certificate for machine in machines]
    infeasibility = np.inf if strays else max(c.infeasibility for c in certificates)
    measured = [
        ("feasibility", infeasibility, ZERO),
        ("weights (equation 13)", _weight_error(model, data, space), _WEIGHT_LIMIT),
        ("relative duality gap", max(c.gap for c in certificates), tolerance),
        ("error of w", max(one.w_doubt for one in machines), w_doubt_limit(tolerance)),
        ("thresholds and norm", max(one.figure_error for one in machines), _FIGURE_LIMIT),
    ]
    if settings.hard_margin:
        measured.append(
            ("margin shortfall", max(c.hard_shortfall for c in certificates), tolerance)
        )
    if model.sigmoid is not None:
        measured.append(("calibration", _calibration_error(model, given, job), _CALIBRATION_LIMIT))
    return Audit(checks + [Check.at_most(*entry) for entry in measured], machines)


def unmet_settings(model: Model, data: Dataset, asked: Mapping[str, Any]) -> dict[str, Check]:
    """A failed check for each setting that was asked for, makes a difference, and is another."""
    stored, data = model.settings, model.training_rows(data)
    shape = Shape(
        len(model.classes), bool(model.provenance.universum_rows or stored.make_universum)
    )
    unmet = {}
    for name in Settings.__struct_fields__:
        if name not in asked or name == "tolerance" or why_idle(name, stored, shape):
            continue
        wanted, found = asked[name], getattr(stored, name)
        if name == "gamma" and wanted is None and data.labelled.any():
            wanted = resolve(data, stored.but(gamma=None)).gamma or 0.0
            wanted = found if np.isclose(wanted, found, rtol=_FIGURE_LIMIT, atol=0) else wanted
        if wanted != found and (name, wanted) != ("universum_cost", "auto"):
            unmet[name] = Check(f"setting {name}", spell(found), spell(wanted), False)
    return unmet


def _measure(
    problem: HingeProblem,
    machine: Machine,
    alpha: Floats,
    primal: PrimalCheck | None,
    tolerance: float,
    job: Job,
) -> MachineAudit:
    scores, offset = problem.scores(alpha), score_offset(problem.space, machine)
    certificate = assess(problem, alpha, scores, machine.thresholds - offset).shifted(offset)
    doubt = certificate.w_doubt
    if (
        certificate.gap <= tolerance
        and certificate.infeasibility <= ZERO
        and not certificate.holds(tolerance)
    ):
        doubt = min(doubt, _measured_doubt(problem, alpha, tolerance, job))
    recoveries = _recoveries(problem, alpha, scores + offset)
    error = _figure_error(problem, alpha, machine.certificate, certificate, offset)
    return MachineAudit(certificate, doubt, error, recoveries, primal)


def _measured_doubt(problem: HingeProblem, alpha: Floats, tolerance: float, job: Job) -> float:
    """Format 1 did not bound the error of w. Where the bounds fall short, solve on and see."""
    if np.isinf(problem.cost.max()):
        return np.inf
    solver = Solver("auto", KernelCache(problem.space, 0), job.monitor.muted(), 1)
    better = solver.best_effort(problem, tolerance, alpha)
    change = problem.sign * (better.alpha - alpha)
    distance = float(change @ (better.scores - problem.scores(alpha)))
    return (abs(distance) / max(better.certificate.squared_norm, 1e-300)) ** 0.5


def _figure_error(
    problem: HingeProblem, alpha: Floats, stored: Certificate, found: Certificate, offset: float
) -> float:
    """Each beyond what rounding explains, in units of the margin and of |w|^2."""
    sizes = problem.space.sizes[problem.row]
    reach = float(alpha @ sizes) * sizes.max()  # of the sums that make a score
    rounding = 1e-14 * (reach + abs(offset))
    shift_allowed: Floats | float = rounding
    norm_allowed = rounding * alpha.sum()
    if problem.space.kernel.name != "linear":
        # Training leaves in float32 the scores that cannot move the gap. The objectives rest on
        # them too, and so do the ends of a wide interval.
        shift_allowed = rounding + np.minimum((found.highest - found.lowest) / 2, 1e-6 * reach)
        norm_allowed += 1e-5 * abs(found.dual)
    shifts = np.abs(stored.thresholds - (found.lowest + found.highest) / 2) - shift_allowed
    norm = abs(stored.squared_norm - found.squared_norm) - norm_allowed
    return max(float(shifts.max()), norm / (found.squared_norm + 1e-300), 0.0)


def _recoveries(problem: HingeProblem, alpha: Floats, scores: Floats) -> list[Recovery]:
    free, implied = (alpha > 0) & (alpha < problem.cost), scores - problem.target
    labelled, positive = problem.margin > 0, problem.sign > 0
    kinds = {"alpha": labelled, "mu": ~labelled & positive, "nu": ~labelled & ~positive}
    return [
        Recovery(kind, threshold, len(values), float(values.min()), float(values.max()))
        for threshold, group in enumerate(problem.groups)
        for kind, members in kinds.items()
        if len(values := implied[group][(free & members)[group]])
    ]


def _calibration_error(model: Model, data: Dataset, job: Job) -> float:
    """The most that a held-out row's probability differs when the folds are fitted again."""
    assert model.sigmoid
    # The folds go to the engine that they went to in training, and so stop where they did.
    fits = 1 if model.machines[0].solver == "osqp" else 30
    settings = model.settings
    try:
        fitter = Fitter(data, settings, data.row_weights, job, fits)
        held_out = calibration.held_out_scores(data, settings, fitter)
    except UsvmError:
        if job.monitor.expired:
            raise
        return np.inf
    sigmoids = model.sigmoid, calibration.fit_sigmoid(*held_out)
    scores = np.append(held_out.scores, [-1, 1])
    return float(np.abs(np.subtract(*(one.probabilities(scores) for one in sigmoids))).max())


def _scaling_error(model: Model, data: Dataset) -> float:
    """In units of each column's spread, beyond the rounding of a mean."""
    stored, found = model.scaling, fitted_scaling(data, model.settings, data.row_weights)
    assert stored
    assert found
    with np.errstate(over="ignore"):
        rounding = 1e-15 * np.sqrt(len(data)) * np.abs(found.shift) * found.factor
        shifts = np.abs(stored.shift - found.shift) * found.factor
        errors = np.maximum(shifts, np.abs(stored.factor / found.factor - 1)) - rounding
    return float(errors.max(initial=0))


def _weight_error(model: Model, data: Dataset, space: Space) -> float:
    """The largest relative difference between what predicts and what the multipliers give."""
    vectors, coefficients = predicting_weights(data, space, model.machines)
    if (coefficients is None) != (model.coefficients is None):
        return np.inf
    if coefficients is None:
        # Feature by feature, allowing for the rounding of a sum whose terms cancel.
        sizes = np.array([_magnitudes(space, machine) for machine in model.machines])
        return _difference(model.vectors, vectors, 1e-5 * sizes)
    return max(_difference(model.vectors, vectors), _difference(model.coefficients, coefficients))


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
