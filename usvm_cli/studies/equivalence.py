"""The paper's claim, that SVORM, U-SVM and K-SVCR find one hyperplane, tested on a data set."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.data import Dataset
from usvm_cli.errors import NotCertifiedError
from usvm_cli.formulations import Rows
from usvm_cli.kernels import KernelMatrix
from usvm_cli.model import Machine, Machines
from usvm_cli.problem import Certificate, HingeProblem, primal_objective
from usvm_cli.runtime import Job
from usvm_cli.settings import Requested, Settings
from usvm_cli.training import Trial, Workspace, fit, resolve, workspace_for

# The tolerances to try, in order. The tighter the fits, the less the two models may differ.
_TOLERANCES = (1e-9, 1e-6)


@dataclass(frozen=True, slots=True)
class Equivalence:
    """SVORM against the U-SVM that the corrected Theorem 7 derives from it.

    The fields' names are keys of the JSON that `compare` prints.
    """

    holds: bool
    angle_degrees: float | None  # between the two w; None when w is 0
    epsilon: float  # of the U-SVM
    cost: float  # of the U-SVM
    universum_cost: float  # of the U-SVM
    svorm_cost: float
    svorm_universum_cost: float
    threshold_distance: float  # between SVORM's two thresholds
    distance: float  # between the two w
    distance_allowed: float
    excess: float  # of the mapped solution's objective over the U-SVM's dual
    excess_allowed: float
    largest_score_difference: float
    ksvcr_score_difference: float | None  # from the U-SVM; None when epsilon is 1


class _Hyperplane(NamedTuple):
    """A machine's hyperplane, as the weight and the score of each point, and one threshold."""

    weights: Floats
    scores: Floats
    threshold: float

    @classmethod
    def of(cls, machine: Machine, matrix: KernelMatrix, divisor: float = 1) -> Self:
        """Return the machine's hyperplane, with w and the threshold divided by `divisor`."""
        weights = Machines.of([machine]).coefficient_table(matrix.count).toarray()[0] / divisor
        scores = matrix.exact_matvec(weights, np.arange(matrix.count))
        return cls(weights, scores, machine.middle / divisor)

    def largest_difference(self, other: Self) -> float:
        """Return the most that the two decision functions differ by at any point."""
        return float(np.abs(self.scores - self.threshold - (other.scores - other.threshold)).max())


def check_equivalence(data: Dataset, requested: Requested, job: Job) -> Equivalence:
    """Fit SVORM and its matching U-SVM and K-SVCR, and measure how far apart they are.

    The equivalence holds if SVORM's solution, divided by sigma = 1 + (theta_2 - theta_1) / 2, is
    as near the U-SVM's as the two certificates require. See Theorem 7 in docs/mathematics.md.
    """
    settings = resolve(data, requested.but(reject=None))  # the theorem is about models with tubes
    outer_cost = settings.cost
    if settings.universum_cost == "auto" or settings.universum_cost == 0:
        middle_cost = outer_cost
    else:
        middle_cost = settings.universum_cost
    svorm_settings = resolve(
        data,
        Requested.exactly(settings).but(
            model="svorm", thresholds="adjacent", universum_cost=middle_cost
        ),
    )
    workspace = workspace_for(data, svorm_settings, job, fits=3)
    svorm = _fit_tightly(workspace, svorm_settings)

    width = float(np.ptp(svorm.thresholds))
    sigma = 1 + width / 2
    usvm_settings = svorm_settings.but(
        model="usvm",
        epsilon=abs(width - 2) / (width + 2),
        cost=outer_cost / sigma,
        universum_cost=middle_cost / sigma,
    )
    usvm = _fit_tightly(workspace, usvm_settings)
    ksvcr = None
    if usvm_settings.epsilon < 1:
        ksvcr = _fit_tightly(workspace, usvm_settings.but(model="ksvcr"))

    # Each w is within the square root of twice its duality gap of the optimum.
    matrix = workspace.matrix
    mapped = _Hyperplane.of(svorm, matrix, sigma)
    direct = _Hyperplane.of(usvm, matrix)
    rounding = 1e-15 * float((np.abs(mapped.weights) + np.abs(direct.weights)) @ matrix.sizes) ** 2
    gaps = _absolute_gap(svorm.certificate) / sigma**2, _absolute_gap(usvm.certificate)
    distance = _norm(matrix, mapped.weights - direct.weights)
    distance_allowed = np.sqrt(2 * gaps[0]) + np.sqrt(2 * gaps[1]) + np.sqrt(rounding)

    # The gaps bound w and not b, so b is judged by the objective that it reaches.
    objective = _usvm_objective(workspace, usvm_settings, middle_cost / sigma, mapped)
    excess = objective - usvm.certificate.dual
    excess_allowed = sum(gaps) + rounding

    ksvcr_difference = None
    if ksvcr is not None:
        ksvcr_difference = _Hyperplane.of(ksvcr, matrix).largest_difference(direct)
    svorm_cost = np.inf if settings.hard_margin else outer_cost
    return Equivalence(
        holds=bool(distance <= distance_allowed and excess <= excess_allowed),
        angle_degrees=_angle_degrees(matrix, mapped.weights, direct.weights, distance_allowed),
        epsilon=usvm_settings.epsilon,
        cost=svorm_cost / sigma,
        universum_cost=middle_cost / sigma,
        svorm_cost=svorm_cost,
        svorm_universum_cost=middle_cost,
        threshold_distance=width,
        distance=distance,
        distance_allowed=float(distance_allowed),
        excess=float(excess),
        excess_allowed=excess_allowed,
        largest_score_difference=mapped.largest_difference(direct),
        ksvcr_score_difference=ksvcr_difference,
    )


def _norm(matrix: KernelMatrix, weights: Floats) -> float:
    """Return |w| in the kernel's feature space, for w the weighted sum of the points."""
    return float(np.sqrt(abs(weights @ matrix.exact_matvec(weights, np.arange(matrix.count)))))


def _angle_degrees(
    matrix: KernelMatrix, first: Floats, second: Floats, error_bound: float
) -> float | None:
    """Return the angle between two w, or None if either is within `error_bound` of 0."""
    first_norm, second_norm = _norm(matrix, first), _norm(matrix, second)
    if min(first_norm, second_norm) > error_bound:
        # The chord gives a small angle more precisely than the cosine does.
        chord = _norm(matrix, first / first_norm - second / second_norm)
        return float(np.degrees(2 * np.arcsin(min(chord / 2, 1))))
    return None


def _usvm_objective(
    workspace: Workspace, settings: Settings, universum_cost: float, hyperplane: _Hyperplane
) -> float:
    """Return the U-SVM's primal objective at this hyperplane."""
    rows = Rows(workspace.data, settings)
    terms = workspace.formulation(settings).terms(rows, (0, 1), universum_cost)
    problem = HingeProblem.of(workspace.matrix, terms)
    thresholds = np.array([hyperplane.threshold])
    shortfalls = problem.shortfalls(hyperplane.scores[problem.row], thresholds)
    squared_norm = _norm(workspace.matrix, hyperplane.weights) ** 2
    return primal_objective(problem, shortfalls, thresholds, squared_norm)[0]


def _absolute_gap(certificate: Certificate) -> float:
    """Return the duality gap in the objective's unit, widened for hard margins and rounding."""
    return certificate.primal * (certificate.gap + 4 * certificate.hard_shortfall + 1e-11)


def _fit_tightly(workspace: Workspace, settings: Settings) -> Machine:
    """Fit at the tightest tolerance that can be certified, or else at the settings' own."""
    for tolerance in _TOLERANCES:
        tighter = settings.but(tolerance=min(tolerance, settings.tolerance))
        with suppress(NotCertifiedError):
            return fit(workspace, Trial(tighter))[0]
    return fit(workspace, Trial(settings))[0]
