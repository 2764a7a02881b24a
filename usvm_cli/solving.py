"""Run engines on one problem until the certificate holds."""

from dataclasses import dataclass

import numpy as np

from usvm_cli import engines
from usvm_cli.arrays import Floats
from usvm_cli.cache import KernelCache
from usvm_cli.certificate import Certificate, assess, certify
from usvm_cli.errors import EngineError, NotCertifiedError
from usvm_cli.problem import Goal, HingeProblem, Solution, w_doubt_limit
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
    # Above 0 for a fold: its model is never written, so this gap on float32 scores will do.
    trial_gap: float = 0.0
    cost_remedy: str = "a lower [[cost]]"

    def certified(self, problem: HingeProblem, tolerance: float, start: Floats | None) -> Result:
        result = self.best_effort(problem, tolerance, start)
        if not result.certificate.holds(max(tolerance, self.trial_gap)):
            raise self.failure(result, tolerance)
        return result

    def best_effort(self, problem: HingeProblem, tolerance: float, start: Floats | None) -> Result:
        """Move on to the next engine rather than give up, and go round again while that helps."""
        zeros, fault = np.zeros(len(problem)), None
        start = zeros if start is None else start
        plan, best = engines.plan(problem, self.name, self.problems), None
        while plan and not self.monitor.expired:
            before = _distance(best)
            for engine in plan:
                goal = engine.goal(problem, tolerance, self.trial_gap > 0)
                try:
                    found, fault = self._run(engine, problem, goal, tolerance, start), None
                except EngineError as error:
                    found, fault = None, str(error)
                best = min(best, found, key=_distance)
                if best and (
                    self.monitor.expired or best.certificate.holds(max(goal.gap, tolerance / 10))
                ):
                    return best
                if best and best.certificate.gap < 1 and best.certificate.dual > 0:
                    start = best.alpha
            helped = tolerance < _distance(best) < 0.7 * before
            plan = [engine for engine in plan if engine.resumes and helped][-1:]
        if best is None and fault and not self.monitor.expired:
            raise NotCertifiedError(f"{fault}. Try [[solver=auto]].")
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
                if solution.rough_scores is not None and self.monitor.expired:
                    return (
                        best
                        if _distance(best) <= tolerance
                        else self._judge_late(problem, solution, engine.name, tolerance)
                    )
                result = self._judge(problem, solution, engine.name)
                if result.certificate.meets(goal):
                    return result
                best = min(best, result, key=_distance)
                tries -= _distance(best) <= tolerance
                if not tries:
                    break
        return best

    def _judge(self, problem: HingeProblem, solution: Solution, solver: str) -> Result:
        alpha, scores = solution.alpha, solution.rough_scores
        if scores is not None and self.trial_gap:
            return Result(alpha, scores, assess(problem, alpha, scores), solver)
        certificate, scores = certify(problem, solution)
        return Result(alpha, scores, certificate, solver)

    def _judge_late(
        self, problem: HingeProblem, solution: Solution, solver: str, tolerance: float
    ) -> Result:
        """An engine cut short leaves stale scores. Renew them only if the solution may pass."""
        alpha, scores = solution.alpha, solution.rough_scores
        assert scores is not None
        rough = Result(alpha, scores, assess(problem, alpha, scores), solver)
        if not rough.certificate.holds(tolerance):
            raise self.failure(rough, tolerance)
        return self._judge(problem, Solution(alpha), solver)

    def failure(self, result: Result, tolerance: float) -> NotCertifiedError:
        gap = result.certificate.gap
        reached = f"a relative duality gap of {min(_distance(result), 1):.2g}"
        fault = f"above the tolerance of {tolerance:g}"
        if gap <= tolerance and result.certificate.w_doubt > w_doubt_limit(tolerance):
            reached = f"a relative duality gap of {gap:.2g}"
            fault = "which leaves w in doubt, since a constant or a few weights dwarf the rest"
        remedies = f"[[scale=standard]], {self.cost_remedy} or a larger [[tolerance]]"
        if self.monitor.expired:
            return NotCertifiedError(
                f"the time limit passed at {reached}, with nothing certified. "
                f"Try a longer [[time_limit]], {remedies}."
            )
        other = "" if self.name == "auto" else "[[solver=auto]], "
        return NotCertifiedError(
            f"the solver stalled at {reached}, {fault}. Try {other}{remedies}."
        )


def _distance(result: Result | None) -> float:
    """From the optimum, as far as the certificate can tell."""
    return np.inf if result is None else result.certificate.distance
