"""The engine for kernels: solve a block of the worst violators, update the gradient, repeat."""

from collections.abc import Iterator

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.kernels import RowCache
from usvm_cli.problem import Goal, HingeProblem, Solution
from usvm_cli.runtime import Monitor
from usvm_cli.solvers.engines import Task
from usvm_cli.solvers.engines.block import Block
from usvm_cli.solvers.engines.working_set.active import ActiveSet, Shrunk
from usvm_cli.solvers.engines.working_set.choice import Chooser
from usvm_cli.solvers.engines.working_set.gradient import Gradient
from usvm_cli.solvers.engines.working_set.smo import MOST_ATTEMPTS, solve_block

_VIOLATION_A_GAP = 100  # the first guess at the violation that gives a gap
_MOST_UNSOLVED_BLOCKS = 3  # then another engine is likely to be quicker
_IDLE_ROUNDS, _IDLE_PASSES = 40, 10  # rounds, and passes over the terms, that make a stall
_FALL, _GAIN = 0.7, 1e-3  # of the violation, or of the dual: either is progress
_PRODUCTS, _A_TERM = 50, 20  # in a nanosecond; and the nanoseconds of choosing among the active
_MOST_REFINEMENTS = 2  # of the gradient; then float32 is given up
_GAP_CHECKS = 4  # of the active terms' gap, which cost far less than a certificate
_DEPTH, _LAST_DEPTH = 0.07, 1e-4  # of the violation, to which a block is solved; the only one


def solve(task: Task) -> Iterator[Solution]:
    descent, goal = _Descent(task), task.goal
    violation = min(goal.violation, _VIOLATION_A_GAP * goal.gap, 1.0)
    while violation > 1e-15:
        reached = descent.reach(violation, goal.gap)
        yield Solution(np.abs(descent.beta), task.problem.target - descent.gradient.values)
        if not reached or task.monitor.expired:
            return
        violation = min(violation, descent.violation) / 4


class _Descent:
    """The multipliers on their way to the optimum."""

    def __init__(self, task: Task) -> None:
        problem, _, start, cache, monitor, self.allowance = task
        cache = cache.narrowed(problem.points)
        self.problem, self.monitor = problem, monitor
        self.beta, self.slack = problem.sign * start, problem.slack(start)
        self.active = self.everything = ActiveSet(problem, np.arange(len(problem)))
        self.gradient = Gradient(problem, self.everything, cache)
        self.chooser = Chooser(len(problem), cache)
        self.violation = self.first_violation = np.inf
        self.unsolved_blocks = 0
        if start.any():
            self.gradient.catch_up([Shrunk(self.everything.terms)], self.beta)

    def reach(self, goal: float, gap_goal: float) -> bool:
        """Go on until the KKT violation is within `goal`; False after a stall or the deadline."""
        patience = _IDLE_ROUNDS + _IDLE_PASSES * len(self.problem) // self.chooser.size
        best, gained, idle_rounds, gap_checks = np.inf, 0.0, 0, _GAP_CHECKS
        while not self.monitor.expired:
            rise, fall = self.active.violations(self.gradient.values, self.beta, self.slack)
            self.violation, noise = max(float(rise.max()), 0.0), self.gradient.noise(self.beta)
            if self.first_violation == np.inf:
                self.first_violation = self.violation
            struggles = self.unsolved_blocks or idle_rounds > patience / 2
            blurred = noise > max(goal, self.violation / 10)
            if blurred and self.gradient.refinements < _MOST_REFINEMENTS and not struggles:
                self.gradient.refine(self.beta)
                self.active = self.everything
            elif blurred or (noise and struggles):
                self.gradient.move_to_float64(self.active, self.beta)
            elif self.violation > goal - noise / 2:
                self.monitor.report_descent(self.first_violation, self.violation, goal)
                gained += self._improve(
                    self.chooser.choose(self.active, rise, fall), goal - noise / 2
                )
                self.active = self.active.shrink(np.maximum(rise, fall), self.beta)
                self.gradient.follow(self.active)
                idle_rounds += 1
                if self.violation < _FALL * best or gained > _GAIN * self._dual:
                    best, gained, idle_rounds = self.violation, 0.0, 0
                stalled = idle_rounds > patience or self.unsolved_blocks >= _MOST_UNSOLVED_BLOCKS
                if stalled or self.allowance < 0:
                    self._unshrink()
                    break
            elif gap_checks and (gap := self._rough_gap(rise, fall)) > 0.9 * gap_goal:
                # The gap falls with the violation; aim a little past it, but not far at once.
                goal, gap_checks = self.violation * max(0.7 * gap_goal / gap, 0.1), gap_checks - 1
            elif self.active.shrunk:
                self._unshrink()
                best, gap_checks = np.inf, 0
            else:
                return True
        return False

    def _rough_gap(self, rise: Floats, fall: Floats) -> float:
        """The active terms' share of the relative gap, were the thresholds midway."""
        active, half = self.active, self.violation / 2
        gap = (active.upper - self.beta[active.terms]) @ np.maximum(rise - half, 0)
        gap += (self.beta[active.terms] - active.lower) @ np.maximum(fall - half, 0)
        return float(gap / (gap + self._dual + 1e-300))

    @property
    def _dual(self) -> float:
        """About its magnitude."""
        return abs(self.beta @ (self.problem.target + self.gradient.values)) / 2

    def _improve(self, terms: Ints, goal: float) -> float:
        """Solve for `terms`, and return the dual's gain."""
        before, gradient = self.beta[terms], self.gradient.values[terms]
        state = self.gradient.values, self.beta, self.slack
        block = Block.of(self.problem, terms, self.gradient.gram(terms), state)
        is_only = len(terms) == len(self.active.terms)
        whole = is_only and not self.problem.is_linear
        # For a whole problem, a few more steps are cheaper than another round to close the gap.
        aim = goal * (0.2 if whole and goal < 0.01 else 0.8)
        depth = _LAST_DEPTH if is_only else _DEPTH
        aim = max(aim, depth * self.violation)
        length, active = self.problem.matrix.hints.products_per_value, len(self.active.terms)
        self.allowance -= len(terms) ** 2 * (1 + length / _PRODUCTS) + active * (
            _A_TERM + length / 4
        )
        attempts, self.allowance = solve_block(block, aim, self.monitor, self.allowance)
        if attempts == MOST_ATTEMPTS:
            self.unsolved_blocks += 1
        self.chooser.learn(terms[block.free], attempts > 0)
        self.beta[terms], moved = block.beta, block.beta - before
        known = is_only and not self.problem.matrix.hints.has_fast_exact_matvec
        self.gradient.update(self.active, terms, moved, block.gradient if known else None)
        return float(moved @ (gradient + block.gradient)) / 2

    def _unshrink(self) -> None:
        self.gradient.catch_up(self.active.shrunk, self.beta)
        self.active = self.everything
