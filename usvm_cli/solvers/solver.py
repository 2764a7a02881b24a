"""Run engines on one problem until the certificate holds."""

from dataclasses import dataclass

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.data import points as layout
from usvm_cli.errors import EngineError, NotCertifiedError
from usvm_cli.kernels import RowCache
from usvm_cli.problem import Certificate, Goal, HingeProblem, Solution, assess, certify
from usvm_cli.runtime import Monitor
from usvm_cli.solvers import engines
from usvm_cli.solvers.plan import Plan

# Once within the tolerance, an engine gets this many tries at its own goal, which is tighter.
_TRIES_AFTER_CERTIFIED = 6

# The first guess for one class compares each row with this many others.
_FIRST_GUESS_SAMPLE = 100

# For one class, w counts as 0 below this fraction of the greatest |w| that it could have.
_MIN_NORM_FRACTION = 1e-5

# A round of engines is worth repeating if at most this fraction of the distance remains after it.
_PROGRESS_FRACTION = 0.7


@dataclass(frozen=True, slots=True, eq=False)
class Result:
    """Multipliers, their certificate, and the name of the engine that found them."""

    alpha: Floats
    scores: Floats  # one for each term
    certificate: Certificate
    solver: str


@dataclass(frozen=True, slots=True)
class Solver:
    """A choice of engine, or "auto", and the resources that the engines work with."""

    name: str
    cache: RowCache
    monitor: Monitor
    plan: Plan
    # This is above 0 for a fold, whose model is never written: that gap on float32 scores will do.
    fold_gap: float = 0.0
    # What a failure's message suggests for making the problem less stiff.
    cost_remedy: str = "a lower [[cost]]"

    def goal(self, problem: HingeProblem, tolerance: float, engine: str) -> Goal:
        """Return how near the optimum the named engine should get."""
        return engines.named(engine).goal(problem, tolerance, self.fold_gap > 0)

    def certified(self, problem: HingeProblem, tolerance: float, start: Floats | None) -> Result:
        """Return a result that is within the tolerance, or raise NotCertifiedError."""
        result = self.best_effort(problem, tolerance, start)
        if not result.certificate.holds(max(tolerance, self.fold_gap)):
            raise self.failure(result.certificate, tolerance)
        return result

    def best_effort(self, problem: HingeProblem, tolerance: float, start: Floats | None) -> Result:
        """Return the best result that the engines reach, which may not be within the tolerance.

        It moves on to the next engine rather than give up, and goes round again while that helps.
        """
        queue = self.plan.engines(problem, self.name)
        if problem.is_trivial:
            return self._judge(problem, Solution(problem.feasible_multipliers()), queue[0].name)
        if start is None:
            start = self._first_guess(problem)
        best: Result | None = None
        fault = None
        while queue and not self.monitor.expired:
            distance_before = _distance(best)
            for engine in queue:
                goal = self.goal(problem, tolerance, engine.name)
                task = engines.Task(
                    problem, goal, start, self.cache, self.monitor, engine.work_budget
                )
                try:
                    best = min(best, self._run(engine, task, tolerance), key=_distance)
                    fault = None
                except EngineError as error:
                    fault = str(error)
                if best is None:
                    continue
                if _distance(best) <= max(goal.gap, tolerance / 10) or self.monitor.expired:
                    return best
                if _is_good_start(problem, best.certificate):
                    start = best.alpha
            if not tolerance < _distance(best) < _PROGRESS_FRACTION * distance_before:
                break
            queue = [engine for engine in queue if engine.resumes][-1:]
        if best is not None:
            return best
        if fault and not self.monitor.expired:
            raise NotCertifiedError(f"{fault}. Try [[solver=auto]].")
        zeros = np.zeros(len(problem))
        return Result(zeros, zeros, assess(problem, zeros, zeros), self.name)

    def _first_guess(self, problem: HingeProblem) -> Floats:
        """Return zeros, or for one class, weight on the rows that are least like a sample."""
        if not problem.total:
            return problem.feasible_multipliers()
        sample = np.unique(layout.sample_of(problem.row, problem.row, _FIRST_GUESS_SAMPLE))
        likeness = self.cache.matvec(sample, np.ones(len(sample)), problem.row, np.float64)
        return problem.feasible_multipliers(likeness.argsort())

    def _run(self, engine: engines.Engine, task: engines.Task, tolerance: float) -> Result | None:
        """Judge one engine's solutions until one meets its goal, and return the best of them."""
        problem = task.problem
        best: Result | None = None
        tries_left = _TRIES_AFTER_CERTIFIED
        with np.errstate(all="ignore"):  # The certificate judges whatever comes of an overflow.
            for solution in engine.solve(task):
                if solution.approximate_scores is not None and self.monitor.expired:
                    if _distance(best) <= tolerance:
                        break
                    # Cut short, an engine leaves stale scores. Renew them only if it may pass.
                    estimate = assess(problem, solution.alpha, solution.approximate_scores)
                    if not estimate.holds(tolerance):
                        raise self.failure(estimate, tolerance)
                    solution = Solution(solution.alpha)
                result = self._judge(problem, solution, engine.name)
                if result.certificate.meets(task.goal):
                    return result
                best = min(best, result, key=_distance)
                if _distance(best) <= tolerance:
                    tries_left -= 1
                    if not tries_left:
                        break
        return best

    def _judge(self, problem: HingeProblem, solution: Solution, engine: str) -> Result:
        """Certify a solution. A fold's is judged on the engine's own scores, if it has them."""
        scores = solution.approximate_scores
        if scores is not None and self.fold_gap:
            certificate = assess(problem, solution.alpha, scores)
        else:
            certificate, scores = certify(problem, solution)
        _require_boundary(problem, certificate)
        return Result(solution.alpha, scores, certificate, engine)

    def failure(self, certificate: Certificate, tolerance: float) -> NotCertifiedError:
        """Return the error that says why this certificate falls short, and what to try."""
        gap = certificate.gap
        if max(gap, certificate.hard_shortfall) <= tolerance < certificate.distance < np.inf:
            reached = f"a relative duality gap of {gap:.2g}"
            fault = "which leaves w in doubt, since a constant or a few weights dwarf the rest"
        else:
            reached = f"a relative duality gap of {min(certificate.distance, 1):.2g}"
            fault = f"above the tolerance of {tolerance:g}"
        remedies = f"{self.cost_remedy} or a larger [[tolerance]]"
        if self.cache.hints.depends_on_scaling:
            remedies = f"[[scale=standard]], {remedies}"
        if self.monitor.expired:
            return NotCertifiedError(
                f"the time limit passed at {reached}, with nothing certified. "
                f"Try a longer [[time_limit]], {remedies}."
            )
        if self.name != "auto":
            remedies = f"[[solver=auto]], {remedies}"
        return NotCertifiedError(f"the solver stalled at {reached}, {fault}. Try {remedies}.")


def _is_good_start(problem: HingeProblem, certificate: Certificate) -> bool:
    """Say whether the next engine should start from the multipliers with this certificate."""
    return bool((problem.total or certificate.dual > 0) and certificate.gap < 1)


def _require_boundary(problem: HingeProblem, certificate: Certificate) -> None:
    """Refuse one class whose w is 0. Any feasible multipliers bound its |w| from above."""
    if problem.total and certificate.infeasibility == 0:
        greatest_norm = problem.total * problem.matrix.radius()
        if certificate.squared_norm <= (_MIN_NORM_FRACTION * greatest_norm) ** 2:
            raise NotCertifiedError(
                "the origin lies among the rows, so no plane parts them from it and w is 0. "
                "Use [[kernel=rbf]]."
            )


def _distance(result: Result | None) -> float:
    """Return how far a result is from the optimum, as far as its certificate can tell."""
    return np.inf if result is None else result.certificate.distance
