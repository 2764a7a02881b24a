"""The paper's claim, that SVORM, U-SVM and K-SVCR find one hyperplane, tested on a data set."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.data import Dataset
from usvm_cli.errors import NotCertifiedError
from usvm_cli.formulations import Rows
from usvm_cli.model import Machine, Machines
from usvm_cli.problem import Certificate, HingeProblem, primal_objective
from usvm_cli.runtime import Job
from usvm_cli.settings import Requested, Settings
from usvm_cli.training import Trial, Workspace, fit, resolve

_TOLERANCES = (1e-9, 1e-6)  # the tightest that can be certified is used


@dataclass(frozen=True, slots=True)
class Equivalence:
    """SVORM against the U-SVM that the corrected Theorem 7 derives from it."""

    holds: bool
    angle_degrees: float | None  # None when w is 0
    epsilon: float
    cost: float
    universum_cost: float
    svorm_cost: float
    svorm_universum_cost: float
    threshold_distance: float
    distance: float  # between the two w
    distance_allowed: float
    excess: float  # of the mapped solution's objective over the U-SVM's dual
    excess_allowed: float
    largest_score_difference: float
    ksvcr_score_difference: float | None  # from the U-SVM; None when epsilon is 1


def check_equivalence(data: Dataset, requested: Requested, job: Job) -> Equivalence:
    settings = resolve(data, requested.but(reject=None))  # the theorem is of tubes
    given, outer_cost = settings.universum_cost, settings.cost
    middle_cost = outer_cost if given == "auto" or given == 0 else given
    ordinal = resolve(
        data,
        Requested.exactly(settings).but(
            model="svorm", thresholds="adjacent", universum_cost=middle_cost
        ),
    )
    workspace = Workspace(data, ordinal, job, fits=3)
    ranked = _fit_tightly(workspace, ordinal)
    width = float(np.ptp(ranked.thresholds))
    s = 1 + width / 2
    costs = {"cost": outer_cost / s, "universum_cost": middle_cost / s}
    matching = ordinal.but(model="usvm", epsilon=abs(width - 2) / (width + 2), **costs)
    tube = _fit_tightly(workspace, matching)
    same = _fit_tightly(workspace, matching.but(model="ksvcr")) if matching.epsilon < 1 else None

    matrix, everything = workspace.matrix, np.arange(workspace.matrix.count)

    def hyperplane(machine: Machine, scale: float) -> tuple[Floats, Floats, float]:
        """Each point's weight and score, and the threshold."""
        weights = Machines.of([machine]).coefficient_table(matrix.count).toarray()[0] / scale
        return weights, matrix.exact_matvec(weights, everything), machine.middle / scale

    def norm(weights: Floats) -> float:
        return float(np.sqrt(abs(weights @ matrix.exact_matvec(weights, everything))))

    mapped, mapped_scores, mapped_theta = hyperplane(ranked, s)
    weights, scores, theta = hyperplane(tube, 1)
    f = scores - theta
    rounding = 1e-15 * float((np.abs(mapped) + np.abs(weights)) @ matrix.sizes) ** 2
    gaps = _absolute_gap(ranked.certificate) / s**2, _absolute_gap(tube.certificate)
    distance = norm(mapped - weights)
    allowed = np.sqrt(2 * gaps[0]) + np.sqrt(2 * gaps[1]) + np.sqrt(rounding)
    # The gaps bound w and not b, so b is judged by the objective that it reaches.
    rows = Rows(workspace.data, matching)
    problem = HingeProblem.of(
        matrix, workspace.formulation(matching).terms(rows, (0, 1), middle_cost / s)
    )
    at = np.array([mapped_theta])
    shortfall = problem.shortfalls(mapped_scores[problem.row], at)
    excess = primal_objective(problem, shortfall, at, norm(mapped) ** 2)[0] - tube.certificate.dual
    excess_allowed = sum(gaps) + rounding

    angle, norms = None, (norm(mapped), norm(weights))
    if min(norms) > allowed:
        chord = norm(mapped / norms[0] - weights / norms[1])
        angle = float(np.degrees(2 * np.arcsin(min(chord / 2, 1))))
    twin = None
    if same is not None:
        _, twin_scores, twin_theta = hyperplane(same, 1)
        twin = float(np.abs(twin_scores - twin_theta - f).max())
    cost = np.inf if settings.hard_margin else outer_cost
    return Equivalence(
        holds=bool(distance <= allowed and excess <= excess_allowed),
        angle_degrees=angle,
        epsilon=matching.epsilon,
        cost=cost / s,
        universum_cost=middle_cost / s,
        svorm_cost=cost,
        svorm_universum_cost=middle_cost,
        threshold_distance=width,
        distance=distance,
        distance_allowed=float(allowed),
        excess=float(excess),
        excess_allowed=excess_allowed,
        largest_score_difference=float(np.abs(mapped_scores - mapped_theta - f).max()),
        ksvcr_score_difference=twin,
    )


def _absolute_gap(certificate: Certificate) -> float:
    return certificate.primal * (certificate.gap + 4 * certificate.hard_shortfall + 1e-11)


def _fit_tightly(workspace: Workspace, settings: Settings) -> Machine:
    for tolerance in _TOLERANCES:
        with suppress(NotCertifiedError):
            return fit(
                workspace, Trial(settings.but(tolerance=min(tolerance, settings.tolerance)))
            )[0]
    return fit(workspace, Trial(settings))[0]
