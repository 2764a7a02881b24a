"""Run engines on one problem until the certificate holds."""

from dataclasses import dataclass

import numpy as np

from usvm_cli import engines
from usvm_cli.arrays import Floats
from usvm_cli.cache import KernelCache
from usvm_cli.certificate import Certificate, assess, certify
from usvm_cli.errors import NotCertifiedError
from usvm_cli.problem import Goal, HingeProblem, Solution
from usvm_cli.runtime.monitor import Monitor

_TRIES_AFTER_CERTIFIED = 6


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
    cache: KernelCache
    monitor: Monitor
    problems: int  # about how many the whole job has
    trial: bool = False  # a trial's model is never written, so float32 scores may judge it
    cost_remedy: str = "a lower --cost"

    def certified(self, problem: HingeProblem, tolerance: float, start: Floats | None) -> Result:
        result = self.best_effort(problem, tolerance, start)
        # A trial that stalls near the optimum still tells a search what it needs.
        if not result.certificate.holds(max(tolerance, 0.5) if self.trial else tolerance):
            raise self.failure(result, tolerance)
        return result

    def best_effort(self, problem: HingeProblem, tolerance: float, start: Floats | None) -> Result:
        """Move on to the next engine rather than give up, and go round again while that helps."""
        zeros = np.zeros(len(problem))
        start = zeros if start is None else start
        plan, best = engines.plan(problem, self.name, self.problems), None
        while plan and not self.monitor.expired:
            before = _distance(best)
            for engine in plan:
                goal = engine.goal(problem, tolerance, self.trial)
                best = min(best, self._run(engine, problem, goal, tolerance, start), key=_distance)
                if best and (
                    self.monitor.expired or best.certificate.holds(max(goal.gap, tolerance / 10))
                ):
                    return best
                if best and _distance(best) < 1 and best.certificate.dual > 0:
                    start = best.alpha
            helped = tolerance < _distance(best) < 0.7 * before
            plan = [engine for engine in plan if engine.resumes and helped][-1:]
        return best or Result(zeros, zeros, assess(problem, zeros, zeros), self.name)

    def _run(
        self,
        engine: engines.Engine,
        problem: HingeProblem,
        goal: Goal,
        tolerance: float,
        start: Floats,
    ) -> Result | None:
        best, tries = None, _TRIES_AFTER_CERTIFIED
        with np.errstate(all="ignore"):  # the certificate judges whatever comes of an overflow
            for solution in engine.solve(problem, goal, start, self.cache, self.monitor):
                result = self._judge(problem, solution, engine.name)
                certificate = result.certificate
                if certificate.holds(goal.gap) and certificate.kkt_violation <= goal.violation:
                    return result
                best = min(best, result, key=_distance)
                tries -= _distance(best) <= tolerance
                if not tries:
                    break
        return best

    def _judge(self, problem: HingeProblem, solution: Solution, solver: str) -> Result:
        alpha, scores = solution.alpha, solution.rough_scores
        if scores is not None and self.monitor.expired:
            raise self.failure(Result(alpha, scores, assess(problem, alpha, scores), solver), None)
        if scores is not None and self.trial:
            return Result(alpha, scores, assess(problem, alpha, scores), solver)
        certificate, scores = certify(problem, solution)
        return Result(alpha, scores, certificate, solver)

    def failure(self, result: Result, tolerance: float | None) -> NotCertifiedError:
        reached = f"a relative duality gap of {min(_distance(result), 1):.2g}"
        remedies = f"--scale standard, {self.cost_remedy} or a larger --tolerance"
        if self.monitor.expired:
            return NotCertifiedError(
                f"the time limit passed at {reached}, with nothing certified. "
                f"Try a longer --time-limit, {remedies}."
            )
        other = "" if self.name == "auto" else "--solver auto, "
        return NotCertifiedError(
            f"the solver stalled at {reached}, above the tolerance of {tolerance:g}. "
            f"Try {other}{remedies}."
        )


def _distance(result: Result | None) -> float:
    """From the optimum, as far as the certificate can tell."""
    if result is None or not result.certificate.holds(np.inf):
        return np.inf
    return result.certificate.gap
