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

# The error allowed for a float64 sum, as a fraction of its terms' magnitudes.
_SUM_ROUNDING = 1e-14

# The error allowed for a score that was left in float32, as a fraction of its terms' magnitudes.
_FLOAT32_SCORE_ERROR = 1e-6

# The relative error allowed for an objective that rests on such scores.
_FLOAT32_OBJECTIVE_ERROR = 1e-5


class Recovery(NamedTuple):
    """A threshold as it is recovered from the free multipliers of one kind.

    A free multiplier lies strictly between 0 and its cost, so its row is exactly on its margin and
    implies a value for the threshold. This is equation 14 of the paper by Gao, Yang and Jing.
    """

    threshold: int  # its index
    kind: str  # "alpha" for labelled rows; "mu" and "nu" for universum terms of sign +1 and -1
    multipliers: int  # how many are free
    range: tuple[float, float]  # the least and the greatest threshold that they imply


@dataclass(frozen=True, slots=True)
class MachineAudit:
    """What the audit computed for one machine."""

    certificate: Certificate  # at the model's own thresholds
    w_error_bound: float
    stored_value_error: float  # the greatest error of the stored thresholds and |w|^2
    recoveries: list[Recovery]
    primal: PrimalCheck | None  # None when the problem is too large

    def scaled(self, unit: float) -> MachineAudit:
        """Return the audit for margins and costs that are `unit` times as large."""
        recoveries = [
            recovery._replace(range=(recovery.range[0] * unit, recovery.range[1] * unit))
            for recovery in self.recoveries
        ]
        primal = self.primal
        if primal is not None:
            primal = PrimalCheck(primal.solver, primal.objective * unit**2, primal.distance * unit)
        return replace(
            self, certificate=self.certificate.scaled(unit), recoveries=recoveries, primal=primal
        )


def audit_machine(
    problem: HingeProblem,
    stored: Certificate,
    offset: float,
    alpha: Floats,
    solves_primal: bool,
    tolerance: float,
    job: Job,
) -> MachineAudit:
    """Certify the multipliers `alpha` afresh, and compare the result with the stored certificate.

    The model's scores exceed the problem's by `offset`. With `solves_primal`, a general QP solver
    gives a second opinion.
    """
    primal = solve_primal(problem, alpha, job.monitor) if solves_primal else None
    scores = problem.scores(alpha)
    certificate = assess(problem, alpha, scores, stored.thresholds - offset).shifted(offset)
    w_error = certificate.w_error_bound
    if certificate.gap <= tolerance < certificate.distance < np.inf:
        w_error = min(w_error, _measured_w_error(problem, alpha, tolerance, job))
    recoveries = _recoveries(problem, alpha, scores + offset)
    error = _stored_value_error(problem, alpha, stored, certificate, offset)
    return MachineAudit(certificate, w_error, error, recoveries, primal)


def _measured_w_error(problem: HingeProblem, alpha: Floats, tolerance: float, job: Job) -> float:
    """Solve further from `alpha`, and return how far w moves as a fraction of its length.

    Models of format 1 were trained without a bound on the error of w, so the certificate's bound
    can be too loose for a w that is in fact accurate.
    """
    if np.isinf(problem.cost.max()):
        return np.inf
    solver = Solver(
        "auto", RowCache(problem.matrix, 0), job.monitor.muted(), Plan(problem.matrix.compiled)
    )
    better = solver.best_effort(problem, tolerance, alpha)
    change = problem.sign * (better.alpha - alpha)
    squared_distance = float(change @ (better.scores - problem.scores(alpha)))
    return (abs(squared_distance) / max(better.certificate.squared_norm, 1e-300)) ** 0.5


def _stored_value_error(
    problem: HingeProblem, alpha: Floats, stored: Certificate, computed: Certificate, offset: float
) -> float:
    """Return the greatest error of the stored thresholds and |w|^2, beyond their rounding.

    A threshold's error is in units of the margin, and that of |w|^2 is relative.
    """
    sizes = problem.matrix.sizes[problem.row]
    score_bound = float(alpha @ sizes) * sizes.max()  # no partial sum of a score is greater
    rounding = _SUM_ROUNDING * (score_bound + abs(offset))
    shift_allowed: Floats | float = rounding
    # |w|^2 is a sum of the margins weighted by the multipliers, so it inherits their rounding.
    norm_allowed = (rounding + _SUM_ROUNDING) * alpha.sum()
    if not problem.is_linear:
        # Training does not recompute in float64 the scores that cannot move the gap. Their errors
        # reach the objectives, and also a threshold that is the middle of a wide interval of
        # optimal values, from `lowest` to `highest`.
        half_widths = (computed.highest - computed.lowest) / 2
        shift_allowed = rounding + np.minimum(half_widths, _FLOAT32_SCORE_ERROR * score_bound)
        norm_allowed += _FLOAT32_OBJECTIVE_ERROR * abs(computed.dual)
    shifts = np.abs(stored.thresholds - (computed.lowest + computed.highest) / 2) - shift_allowed
    norm_error = abs(stored.squared_norm - computed.squared_norm) - norm_allowed
    return max(float(shifts.max()), norm_error / (computed.squared_norm + 1e-300), 0.0)


def _recoveries(problem: HingeProblem, alpha: Floats, scores: Floats) -> list[Recovery]:
    """Return a Recovery for each threshold and each kind of multiplier that has free ones there."""
    is_free = (alpha > 0) & (alpha < problem.cost)
    implied_thresholds = scores - problem.target
    labelled = ~problem.is_universum_term
    positive = problem.sign > 0
    kinds = {"alpha": labelled, "mu": ~labelled & positive, "nu": ~labelled & ~positive}
    recoveries = []
    for threshold, group in enumerate(problem.groups):
        for kind, members in kinds.items():
            values = implied_thresholds[group][(is_free & members)[group]]
            if len(values):
                extent = float(values.min()), float(values.max())
                recoveries.append(Recovery(threshold, kind, len(values), extent))
    return recoveries
