"""One machine's certificate, computed again from its multipliers."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.kernels import RowCache
from usvm_cli.problem import Certificate, HingeProblem, assess
from usvm_cli.runtime import Job
from usvm_cli.solvers import Plan, Solver
from usvm_cli.studies.primal_check import PrimalCheck, solve_primal


class Recovery(NamedTuple):
    """Where the free multipliers of one kind put a threshold (the paper's equation 14)."""

    threshold: int
    kind: str  # alpha, mu or nu
    multipliers: int
    range: tuple[float, float]


@dataclass(frozen=True, slots=True)
class MachineAudit:
    certificate: Certificate  # at the model's own thresholds
    w_error_bound: float
    figure_error: float  # of the stored thresholds and |w|^2
    recoveries: list[Recovery]
    primal: PrimalCheck | None  # None when the problem is too large

    def scaled(self, unit: float) -> "MachineAudit":
        """For margins and costs that are `unit` times as large."""
        recoveries = [
            one._replace(range=(one.range[0] * unit, one.range[1] * unit))
            for one in self.recoveries
        ]
        primal = self.primal and PrimalCheck(
            self.primal.solver, self.primal.objective * unit**2, self.primal.distance * unit
        )
        return replace(
            self, certificate=self.certificate.scaled(unit), recoveries=recoveries, primal=primal
        )


def audit_machine(
    problem: HingeProblem,
    claim: tuple[Certificate, float],
    alpha: Floats,
    second: bool,
    tolerance: float,
    job: Job,
) -> MachineAudit:
    """`claim` is the stored certificate and its score offset. A QP solver gives the `second`."""
    primal = solve_primal(problem, alpha, job.monitor) if second else None
    scores, (stored, offset) = problem.scores(alpha), claim
    certificate = assess(problem, alpha, scores, stored.thresholds - offset).shifted(offset)
    doubt = certificate.w_error_bound
    if certificate.gap <= tolerance < certificate.distance < np.inf:
        doubt = min(doubt, _measured_doubt(problem, alpha, tolerance, job))
    recoveries = _recoveries(problem, alpha, scores + offset)
    error = _figure_error(problem, alpha, stored, certificate, offset)
    return MachineAudit(certificate, doubt, error, recoveries, primal)


def _measured_doubt(problem: HingeProblem, alpha: Floats, tolerance: float, job: Job) -> float:
    """Format 1 did not bound the error of w. Where the bounds fall short, solve on and see."""
    if np.isinf(problem.cost.max()):
        return np.inf
    solver = Solver(
        "auto", RowCache(problem.matrix, 0), job.monitor.muted(), Plan(problem.matrix.compiled)
    )
    better = solver.best_effort(problem, tolerance, alpha)
    change = problem.sign * (better.alpha - alpha)
    distance = float(change @ (better.scores - problem.scores(alpha)))
    return (abs(distance) / max(better.certificate.squared_norm, 1e-300)) ** 0.5


def _figure_error(
    problem: HingeProblem, alpha: Floats, stored: Certificate, found: Certificate, offset: float
) -> float:
    """Each beyond what rounding explains, in units of the margin and of |w|^2."""
    sizes = problem.matrix.sizes[problem.row]
    reach = float(alpha @ sizes) * sizes.max()  # of the sums that make a score
    rounding = 1e-14 * (reach + abs(offset))
    shift_allowed: Floats | float = rounding
    norm_allowed = (rounding + 1e-14) * alpha.sum()  # it is what is left of a sum of margins
    if not problem.is_linear:
        # Training leaves in float32 the scores that cannot move the gap. The objectives rest on
        # them too, and so do the ends of a wide interval.
        shift_allowed = rounding + np.minimum((found.highest - found.lowest) / 2, 1e-6 * reach)
        norm_allowed += 1e-5 * abs(found.dual)
    shifts = np.abs(stored.thresholds - (found.lowest + found.highest) / 2) - shift_allowed
    norm = abs(stored.squared_norm - found.squared_norm) - norm_allowed
    return max(float(shifts.max()), norm / (found.squared_norm + 1e-300), 0.0)


def _recoveries(problem: HingeProblem, alpha: Floats, scores: Floats) -> list[Recovery]:
    free, implied = (alpha > 0) & (alpha < problem.cost), scores - problem.target
    labelled, positive = ~problem.walls, problem.sign > 0
    kinds = {"alpha": labelled, "mu": ~labelled & positive, "nu": ~labelled & ~positive}
    return [
        Recovery(threshold, kind, len(values), (float(values.min()), float(values.max())))
        for threshold, group in enumerate(problem.groups)
        for kind, members in kinds.items()
        if len(values := implied[group][(free & members)[group]])
    ]
