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

_TRIES_AFTER_CERTIFIED = 6  # at an engine's goal, which is tighter than the tolerance
_SAMPLE, _LEAST_NORM = 100, 1e-5  # rows; and a share of the greatest |w| that one class could have
_NO_BOUNDARY = (
    "the origin lies among the rows, so no plane parts them from it and w is 0. Use [[kernel=rbf]]."
)
_HELPED = 0.7  # the share of the distance that may remain after a round worth repeating


@dataclass(frozen=True, slots=True, eq=False)
class Result:
    alpha: Floats
    scores: Floats  # one a term
    certificate: Certificate
    solver: str


@dataclass(frozen=True, slots=True)
class Solver:
    """A choice of engine, and what it works with."""

    name: str
    cache: RowCache
    monitor: Monitor
    plan: Plan
    # Above 0 for a fold: its model is never written, so this gap on float32 scores will do.
    fold_gap: float = 0.0
    cost_remedy: str = "a lower [[cost]]"

    def goal(self, problem: HingeProblem, tolerance: float, engine: str) -> Goal:
        return engines.named(engine).goal(problem, tolerance, self.fold_gap > 0)

    def certified(self, problem: HingeProblem, tolerance: float, start: Floats | None) -> Result:
        result = self.best_effort(problem, tolerance, start)
        if not result.certificate.holds(max(tolerance, self.fold_gap)):
            raise self.failure(result.certificate, tolerance)
        return result

    def best_effort(self, problem: HingeProblem, tolerance: float, start: Floats | None) -> Result:
        """Move on to the next engine rather than give up, and go round again while that helps."""
        queue, best, fault = self.plan.engines(problem, self.name), None, None
        if problem.is_trivial:
            return _bounded(
                problem, self._judge(problem, Solution(problem.filled()), queue[0].name)
            )
        start = self._first_guess(problem) if start is None else start
        while queue and not self.monitor.expired:
            before = _distance(best)
            for engine in queue:
                goal = self.goal(problem, tolerance, engine.name)
                task = engines.Task(
                    problem, goal, start, self.cache, self.monitor, engine.allowance
                )
                try:
                    found, fault = self._run(engine, task, tolerance), None
                except EngineError as error:
                    found, fault = None, str(error)
                best = min(best, found, key=_distance)
                near = _distance(best) <= max(goal.gap, tolerance / 10)
                if best and (near or self.monitor.expired):
                    return best
                if (
                    best
                    and (problem.total or best.certificate.dual > 0)
                    and best.certificate.gap < 1
                ):
                    start = best.alpha
            helped = tolerance < _distance(best) < _HELPED * before
            queue = [engine for engine in queue if engine.resumes and helped][-1:]
        if best is None and fault and not self.monitor.expired:
            raise NotCertifiedError(f"{fault}. Try [[solver=auto]].")
        zeros = np.zeros(len(problem))
        return best or Result(zeros, zeros, assess(problem, zeros, zeros), self.name)

    def _first_guess(self, problem: HingeProblem) -> Floats:
        """For one class, the rows that are least like a sample of them all."""
        if not problem.total:
            return problem.filled()
        sample = np.unique(layout.sample_of(problem.row, problem.row, _SAMPLE))
        likeness = self.cache.matvec(sample, np.ones(len(sample)), problem.row, np.float64)
        return problem.filled(likeness.argsort())

    def _run(self, engine: engines.Engine, task: engines.Task, tolerance: float) -> Result | None:
        problem, best, tries = task.problem, None, _TRIES_AFTER_CERTIFIED
        with np.errstate(all="ignore"):  # the certificate judges whatever comes of an overflow
            for solution in engine.solve(task):
                if solution.rough_scores is not None and self.monitor.expired:
                    if _distance(best) <= tolerance:
                        break
                    # Cut short, an engine leaves stale scores. Renew them only if it may pass.
                    alpha, scores = solution.alpha, solution.rough_scores
                    if not (rough := assess(problem, alpha, scores)).holds(tolerance):
                        raise self.failure(rough, tolerance)
                    solution = Solution(alpha)
                result = _bounded(problem, self._judge(problem, solution, engine.name))
                if result.certificate.meets(task.goal):
                    return result
                best = min(best, result, key=_distance)
                if _distance(best) <= tolerance and not (tries := tries - 1):
                    break
        return best

    def _judge(self, problem: HingeProblem, solution: Solution, solver: str) -> Result:
        alpha, scores = solution.alpha, solution.rough_scores
        if scores is not None and self.fold_gap:
            return Result(alpha, scores, assess(problem, alpha, scores), solver)
        certificate, scores = certify(problem, solution)
        return Result(alpha, scores, certificate, solver)

    def failure(self, certificate: Certificate, tolerance: float) -> NotCertifiedError:
        gap = certificate.gap
        reached = f"a relative duality gap of {min(certificate.distance, 1):.2g}"
        fault = f"above the tolerance of {tolerance:g}"
        if max(gap, certificate.hard_shortfall) <= tolerance < certificate.distance < np.inf:
            reached = f"a relative duality gap of {gap:.2g}"
            fault = "which leaves w in doubt, since a constant or a few weights dwarf the rest"
        scale = "[[scale=standard]], " if self.cache.hints.depends_on_scaling else ""
        remedies = f"{scale}{self.cost_remedy} or a larger [[tolerance]]"
        if self.monitor.expired:
            return NotCertifiedError(
                f"the time limit passed at {reached}, with nothing certified. "
                f"Try a longer [[time_limit]], {remedies}."
            )
        other = "" if self.name == "auto" else "[[solver=auto]], "
        return NotCertifiedError(
            f"the solver stalled at {reached}, {fault}. Try {other}{remedies}."
        )


def _bounded(problem: HingeProblem, result: Result) -> Result:
    """Refuse one class that has no boundary. Any feasible multipliers bound its |w| from above."""
    if problem.total and result.certificate.infeasibility == 0:
        greatest = problem.total * problem.matrix.radius()
        if result.certificate.squared_norm <= (_LEAST_NORM * greatest) ** 2:
            raise NotCertifiedError(_NO_BOUNDARY)
    return result


def _distance(result: Result | None) -> float:
    """From the optimum, as far as the certificate can tell."""
    return np.inf if result is None else result.certificate.distance
