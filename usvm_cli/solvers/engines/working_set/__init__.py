"""The engine for kernels: solve a block of the worst violators, update the gradient, repeat."""

from collections.abc import Iterator

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.problem import Solution
from usvm_cli.solvers.engines import Task
from usvm_cli.solvers.engines.block import Block
from usvm_cli.solvers.engines.working_set.active import ActiveSet, Shrunk
from usvm_cli.solvers.engines.working_set.choice import Chooser
from usvm_cli.solvers.engines.working_set.gradient import Gradient
from usvm_cli.solvers.engines.working_set.smo import MAX_ATTEMPTS, solve_block

# The first guess at the KKT violation that gives a relative gap, as a multiple of that gap.
_VIOLATION_PER_GAP = 100

# After this many blocks that could not be solved, another engine is likely to be quicker.
_MAX_UNSOLVED_BLOCKS = 3

# A stall is this many rounds without progress, on top of the passes below.
_IDLE_ROUNDS = 40

# A stall also takes enough rounds without progress to pass this often over all the terms.
_IDLE_PASSES = 10

# It is progress when the violation falls to this fraction of its value at the last progress.
_PROGRESS_VIOLATION_FRACTION = 0.7

# It is also progress when the dual has gained this fraction of its magnitude.
_PROGRESS_DUAL_FRACTION = 1e-3

# The speed of computing a block, for the work budget.
_PRODUCTS_PER_NANOSECOND = 50

# The time that choosing a block takes for each active term, for the work budget.
_NANOSECONDS_PER_TERM = 20

# The gradient is made exact at most this often before float32 is given up.
_MAX_REFINEMENTS = 2

# How often to tighten the goal by the active terms' gap, which costs far less than a certificate.
_GAP_CHECKS = 4

# Solve a block until its violation is this fraction of the whole problem's. Going further is
# wasted, since the next block changes the gradient again.
_BLOCK_REDUCTION = 0.07

# The same fraction for a block that holds every active term.
_ONLY_BLOCK_REDUCTION = 1e-4


def solve(task: Task) -> Iterator[Solution]:
    """Yield a solution whenever the violation reaches its target, and then aim at a quarter."""
    descent, goal = _Descent(task), task.goal
    violation_goal = min(goal.violation, _VIOLATION_PER_GAP * goal.gap, 1.0)
    while violation_goal > 1e-15:
        reached = descent.reach(violation_goal, goal.gap)
        yield Solution(np.abs(descent.beta), task.problem.target - descent.gradient.values)
        if not reached or task.monitor.expired:
            return
        violation_goal = min(violation_goal, descent.violation) / 4


class _Descent:
    """The multipliers on their way to the optimum."""

    def __init__(self, task: Task) -> None:
        problem = task.problem
        cache = task.cache.narrowed(problem.points)
        self.problem = problem
        self.monitor = task.monitor
        self.work_budget = task.work_budget
        self.beta = problem.sign * task.start
        self.slack = problem.slack(task.start)
        self.all_terms = ActiveSet(problem, np.arange(len(problem)))
        self.active = self.all_terms
        self.gradient = Gradient(problem, self.all_terms, cache)
        self.chooser = Chooser(len(problem), cache)
        self.violation = np.inf
        self.first_violation = np.inf
        self.unsolved_blocks = 0
        if task.start.any():
            self.gradient.catch_up([Shrunk(self.all_terms.terms)], self.beta)

    def reach(self, violation_goal: float, gap_goal: float) -> bool:
        """Go on until the KKT violation is within its goal. Return False on a stall or time-out."""
        patience = _IDLE_ROUNDS + _IDLE_PASSES * len(self.problem) // self.chooser.size
        best_violation = np.inf
        dual_gain = 0.0
        idle_rounds = 0
        gap_checks = _GAP_CHECKS
        while not self.monitor.expired:
            rise, fall = self.active.violations(self.gradient.values, self.beta, self.slack)
            self.violation = max(float(rise.max()), 0.0)
            if self.first_violation == np.inf:
                self.first_violation = self.violation
            noise = self.gradient.noise(self.beta)
            is_struggling = self.unsolved_blocks > 0 or idle_rounds > patience / 2
            is_too_noisy = noise > max(violation_goal, self.violation / 10)

            if is_too_noisy or (noise and is_struggling):
                self._raise_precision(is_struggling)
            elif self.violation > violation_goal - noise / 2:
                self.monitor.report_descent(self.first_violation, self.violation, violation_goal)
                dual_gain += self._take_round(rise, fall, violation_goal - noise / 2)
                idle_rounds += 1
                if self._has_progressed(best_violation, dual_gain):
                    best_violation = self.violation
                    dual_gain = 0.0
                    idle_rounds = 0
                has_stalled = idle_rounds > patience or self.unsolved_blocks >= _MAX_UNSOLVED_BLOCKS
                if has_stalled or self.work_budget < 0:
                    self._unshrink()
                    break
            elif gap_checks and (gap := self._approximate_gap(rise, fall)) > 0.9 * gap_goal:
                # The gap falls with the violation. Aim a little past it, but not far at once.
                violation_goal = self.violation * max(0.7 * gap_goal / gap, 0.1)
                gap_checks -= 1
            elif self.active.shrunk:
                self._unshrink()
                best_violation = np.inf
                gap_checks = 0
            else:
                return True
        return False

    def _raise_precision(self, is_struggling: bool) -> None:
        """Make the gradient exact once more, or else give up float32 for good."""
        if self.gradient.refinements < _MAX_REFINEMENTS and not is_struggling:
            self.gradient.refine(self.beta)
            self.active = self.all_terms
        else:
            self.gradient.move_to_float64(self.active, self.beta)

    def _take_round(self, rise: Floats, fall: Floats, violation_goal: float) -> float:
        """Choose a block, solve it and shrink the active set. Return the dual's gain."""
        gain = self._improve(self.chooser.choose(self.active, rise, fall), violation_goal)
        self.active = self.active.shrink(np.maximum(rise, fall), self.beta)
        self.gradient.narrow_cache(self.active)
        return gain

    def _has_progressed(self, best_violation: float, dual_gain: float) -> bool:
        if self.violation < _PROGRESS_VIOLATION_FRACTION * best_violation:
            return True
        return dual_gain > _PROGRESS_DUAL_FRACTION * self._dual_magnitude()

    def _approximate_gap(self, rise: Floats, fall: Floats) -> float:
        """Return the active terms' part of the relative gap, were the thresholds midway."""
        active, half = self.active, self.violation / 2
        gap = (active.upper - self.beta[active.terms]) @ np.maximum(rise - half, 0)
        gap += (self.beta[active.terms] - active.lower) @ np.maximum(fall - half, 0)
        return float(gap / (gap + self._dual_magnitude() + 1e-300))

    def _dual_magnitude(self) -> float:
        """Estimate the dual objective's absolute value from the gradient, which may be stale."""
        return abs(self.beta @ (self.problem.target + self.gradient.values)) / 2

    def _improve(self, terms: Ints, violation_goal: float) -> float:
        """Solve for `terms` with the others held fixed, and return the dual's gain."""
        beta_before, gradient_before = self.beta[terms], self.gradient.values[terms]
        gram = self.gradient.gram(terms)
        block = Block.of(self.problem, terms, gram, (self.gradient.values, self.beta, self.slack))
        is_only_block = len(terms) == len(self.active.terms)
        block_goal = self._block_goal(violation_goal, is_only_block)
        self.work_budget -= self._round_nanoseconds(len(terms))
        attempts, self.work_budget = solve_block(block, block_goal, self.monitor, self.work_budget)
        if attempts == MAX_ATTEMPTS:
            self.unsolved_blocks += 1
        self.chooser.learn(terms[block.free], was_stiff=attempts > 0)
        self.beta[terms] = block.beta
        change = block.beta - beta_before
        if is_only_block and not self.problem.matrix.hints.has_fast_exact_matvec:
            self.gradient.values[self.active.terms] = block.gradient
        else:
            self.gradient.update(self.active, terms, change)
        return float(change @ (gradient_before + block.gradient)) / 2

    def _block_goal(self, violation_goal: float, is_only_block: bool) -> float:
        """Return the violation to which a block should be solved."""
        # For a whole problem, a few more steps are cheaper than another round to close the gap.
        goes_further = is_only_block and not self.problem.is_linear and violation_goal < 0.01
        reduction = _ONLY_BLOCK_REDUCTION if is_only_block else _BLOCK_REDUCTION
        return max(violation_goal * (0.2 if goes_further else 0.8), reduction * self.violation)

    def _round_nanoseconds(self, block_size: int) -> float:
        """Estimate the time to choose and compute a block, and to update the gradient after it."""
        products = self.problem.matrix.hints.products_per_value
        block_time = block_size**2 * (1 + products / _PRODUCTS_PER_NANOSECOND)
        return block_time + len(self.active.terms) * (_NANOSECONDS_PER_TERM + products / 4)

    def _unshrink(self) -> None:
        """Make every term active again, and bring its gradient up to date."""
        self.gradient.catch_up(self.active.shrunk, self.beta)
        self.active = self.all_terms
