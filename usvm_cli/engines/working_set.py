"""The engine for kernels: solve a block of the worst violators, update the scores, repeat."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats, Ints, Precision
from usvm_cli.cache import KernelCache
from usvm_cli.certificate import urges
from usvm_cli.compiled.smo import run_smo
from usvm_cli.compiled.tiles import add_rows
from usvm_cli.engines.block import Block
from usvm_cli.problem import Goal, HingeProblem, Solution
from usvm_cli.runtime.monitor import Monitor

_LARGEST_BLOCK = 2048  # half as many again still fit the 4,096 that SMO can index
_MOST_ATTEMPTS = 12
_MOST_UNSOLVED_BLOCKS = 3  # then another engine is likely to be quicker
_WHOLE = 1400  # terms; with cheap kernel values, one block of them all beats rounds of choosing


def solve(
    problem: HingeProblem, goal: Goal, start: Floats, cache: KernelCache, monitor: Monitor
) -> Iterator[Solution]:
    descent = _Descent(problem, start, cache.narrowed(problem.points), monitor)
    violation = min(goal.violation, 100 * goal.gap, 1.0)
    while violation > 1e-15:
        reached = descent.reach(violation, goal.gap)
        yield descent.solution()
        if not reached or monitor.expired:
            return
        violation = min(violation, descent.violation) / 4


def _solve_block(block: Block, goal: float, monitor: Monitor) -> int:
    """SMO, with Newton steps where it crawls. Returns how often it did, up to _MOST_ATTEMPTS."""
    size = len(block.beta)
    if _run_smo(block, goal, 2 * size + 500) <= goal:
        return 0
    for attempt in range(_MOST_ATTEMPTS):
        steps = 2 * size + 1000 + len(block.free) ** 3 // (25 * size)  # as dear as Newton's method
        if _run_smo(block, goal, min(steps, 400_000_000 // size)) <= goal or monitor.expired:
            return attempt
        block.take_newton_steps()
    return _MOST_ATTEMPTS


def _run_smo(block: Block, goal: float, steps: int) -> float:
    gram, before = block.gram, block.beta.copy()
    edges = np.searchsorted(block.threshold, np.arange(len(block.slack) + 2))
    rough_pull = (block.pull - block.pull.mean()).astype(gram.dtype)
    state = (gram, rough_pull, block.beta, block.lower, block.upper, edges, block.slack)
    scratch = np.empty((2, len(before)), np.float32), np.zeros((2, len(edges)), gram.dtype)
    violation = run_smo(*state, goal, steps, gram.diagonal().copy(), *scratch)
    moved = np.flatnonzero(block.beta != before)
    add_rows(gram, moved, (before - block.beta)[moved], 0, block.pull)
    return violation


class _Aside(NamedTuple):
    """Terms that were set aside, and the nonzero beta for which their pulls are right."""

    terms: Ints
    support: Ints = np.empty(0, dtype=np.int64)
    beta: Floats = np.empty(0)


class _Descent:
    """The multipliers on their way to the optimum, and the pull on each (target - score).

    Terms that do not want to move are set aside. Their pulls are brought up to date only when the
    active terms have converged.
    """

    def __init__(
        self, problem: HingeProblem, start: Floats, cache: KernelCache, monitor: Monitor
    ) -> None:
        self.problem, self.cache, self.monitor = problem, cache, monitor
        self.precision: Precision = problem.space.precision
        self.near = cache  # the cache for the active points
        self.terms = np.arange(len(problem))
        self.beta, self.pull = problem.sign * start, problem.target.copy()
        self.lower, self.upper = problem.bounds
        self.slack = problem.slack(start)
        self.sizes = problem.space.sizes[problem.row]
        self.travel = float(start @ self.sizes)  # rounding errors grow with it
        self.violation = self.first_violation = np.inf
        self.block_size = int(np.clip(len(problem) // 8, 256, 1024))
        self.whole_up_to = _WHOLE if cache.is_cheap else 0
        self.free = self.terms[:0]  # of the last block, in the order that they joined it
        self.block_terms, self.gram = self.terms[:0], np.empty((0, 0))
        self.summed_afresh = False
        self.unsolved = 0  # blocks
        self.random = np.random.default_rng(0)
        self.aside = [_Aside(self.terms)]
        if start.any():
            self._recall()
        else:
            self.aside = []
            self._activate(self.terms)

    def reach(self, goal: float, gap_goal: float) -> bool:
        """Go on until the KKT violation is within `goal`; False after a stall or the deadline."""
        patience = 40 + 10 * len(self.terms) // self.block_size
        best, gained, idle_rounds, gap_checks = np.inf, 0.0, 0, 4
        while not self.monitor.expired:
            rise, fall = self._violations()
            noise = self._noise()
            if noise > max(goal, self.violation / 10) or (
                noise and (self.unsolved or idle_rounds > patience / 2)
            ):
                self._move_to_float64()
            elif self.violation > goal - noise / 2:
                self.monitor.report_descent(self.first_violation, self.violation, goal)
                gained += self._improve(self._choose(rise, fall), goal - noise / 2)
                self._set_aside(np.maximum(rise, fall))
                idle_rounds += 1
                if self.violation < 0.7 * best or gained > 1e-3 * (self.problem.target @ self.beta):
                    best, gained, idle_rounds = self.violation, 0.0, 0
                if idle_rounds > patience or self.unsolved >= _MOST_UNSOLVED_BLOCKS:
                    self._recall()
                    break
            elif gap_checks and (gap := self._rough_gap(rise, fall)) > 0.9 * gap_goal:
                # Far cheaper to learn now than after the recall and the certificate.
                goal, gap_checks = self.violation * max(0.7 * gap_goal / gap, 0.1), gap_checks - 1
            elif self.aside:
                self._recall()
                best, gap_checks = np.inf, 0
            else:
                return True
        return False

    def solution(self) -> Solution:
        return Solution(np.abs(self.beta), self.problem.target - self.pull, self._bounded_scores)

    def _bounded_scores(self) -> tuple[Floats, Floats]:
        problem, alpha = self.problem, np.abs(self.beta)
        if not self.summed_afresh:
            self._sum_afresh()
        rounding = partial(problem.space.rounding, problem.row, self.precision, self.travel)
        error = rounding()
        if self.summed_afresh and problem.space.kernel.name == "rbf" and error.mean() > 0.05:
            error = rounding(self._scores(alpha * self.sizes, self.terms, self.cache))
        return problem.target - self.pull, error

    def _sum_afresh(self) -> bool:
        """Where every row is kept, one pass renews every pull and sheds the errors of the way."""
        support = np.unique(self.problem.row[self.beta != 0])
        self.summed_afresh = self.precision is np.float32 and self.cache.keep(support)
        if self.summed_afresh:
            self.pull = self.problem.target - self._scores(self.beta, self.terms, self.cache)
            self.travel = float(np.abs(self.beta) @ self.sizes)
        return self.summed_afresh

    def _violations(self) -> tuple[Floats, Floats]:
        pull, beta = self.pull[self.active], self.beta[self.active]
        rise, fall = urges(pull, beta, self.active_lower, self.active_upper, self.edges, self.slack)
        self.violation = max(float(rise.max()), 0.0)
        if self.first_violation == np.inf:
            self.first_violation = self.violation
        return rise, fall

    def _noise(self) -> float:
        """The likely error of a float32 score."""
        if self.precision is np.float64:
            return 0.0
        return 6e-8 * (float(np.linalg.norm(self.beta * self.sizes**2)) + 100)  # 100 is SMO's own

    def _rough_gap(self, rise: Floats, fall: Floats) -> float:
        """The active terms' share of the relative gap, were the thresholds midway."""
        beta, half = self.beta[self.active], self.violation / 2
        gap = (self.active_upper - beta) @ np.maximum(rise - half, 0)
        gap += (beta - self.active_lower) @ np.maximum(fall - half, 0)
        return float(gap / (gap + abs(self.beta @ (self.problem.target + self.pull)) / 2 + 1e-300))

    def _choose(self, rise: Floats, fall: Floats) -> Ints:
        """The newest free terms, and the worst violators on each side of each threshold."""
        if len(self.active) <= max(1.5 * self.block_size, self.whole_up_to):
            return self.active
        self.free = self.free[-(self.block_size // 2) :]
        quota = max((self.block_size - len(self.free)) // (2 * (len(self.edges) - 1)), 1)
        # The very worst are much alike, and one step cures many. Chance mixes in others, at the
        # price of some kernel rows that turn out not to be needed.
        chosen, chance = [self.free], 0.03 if self.problem.space.is_costly else 0.3
        for want in (rise, fall):
            for first, stop in pairwise(self.edges.tolist()):
                violators = first + np.flatnonzero(want[first:stop] > 0)
                if len(violators) > quota:
                    keys = want[violators] * (1 - chance * self.random.random(len(violators)))
                    keys[want[violators].argmax()] = np.inf
                    violators = violators[np.argpartition(keys, -quota)[-quota:]]
                chosen.append(self.active[violators])
        return np.unique(np.concatenate(chosen))

    def _improve(self, terms: Ints, goal: float) -> float:
        """Solve for `terms` and update the active pulls; return the dual's gain."""
        before, pull = self.beta[terms], self.pull[terms]
        gram = self.gram
        if gram.dtype != self.precision or not np.array_equal(terms, self.block_terms):
            self.gram = gram = gram[:0].copy()  # frees the last one first
            self.gram = gram = self.near.block(self.problem.row[terms], self.precision)
        self.block_terms = terms
        block = Block(
            gram,
            pull.copy(),
            before.copy(),
            self.lower[terms],
            self.upper[terms],
            self.problem.threshold[terms],
            self.slack,
        )
        whole = len(terms) == len(self.active) and self.problem.space.kernel.name != "linear"
        depth = 1e-4 if len(terms) == len(self.active) else 0.07
        # For a whole problem, a few more steps are cheaper than another round to close the gap.
        aim = goal * (0.2 if whole and goal < 0.01 else 0.8)
        attempts = _solve_block(block, max(aim, depth * self.violation), self.monitor)

        self.unsolved += attempts == _MOST_ATTEMPTS

        free = np.zeros(len(self.terms), dtype=bool)
        free[terms[block.free]] = True
        older = self.free[free[self.free]]
        free[older] = False
        self.free = np.concatenate([older, np.flatnonzero(free)])
        if len(self.free) > self.block_size * (0.33 if attempts else 0.75):
            self.block_size = min(2 * self.block_size, _LARGEST_BLOCK)

        change = np.zeros(len(self.terms))
        change[terms] = moved = block.beta - before
        self.beta[terms], self.summed_afresh = block.beta, False
        self.travel += float(np.abs(moved) @ self.sizes[terms])
        if whole:
            self.pull[terms] = block.pull
        else:
            self.pull[self.active] -= self._scores(change, self.active, self.near)
        return float(moved @ (pull + block.pull)) / 2

    def _scores(self, beta: Floats, terms: Ints, cache: KernelCache) -> Floats:
        """What `beta` adds to the scores of `terms`."""
        moved = np.flatnonzero(beta != 0)
        rows, inverse = np.unique(self.problem.row[moved], return_inverse=True)
        points, place = self.active_points if terms is self.active else self._points(terms)
        weights = np.bincount(inverse, beta[moved], len(rows))
        return cache.scores(rows, weights, points, self.precision)[place]

    def _points(self, terms: Ints) -> tuple[Ints, Ints]:
        """The distinct points of `terms`, and each term's place among them."""
        rows, used = self.problem.row[terms], np.zeros(self.problem.space.count, dtype=bool)
        used[rows] = True
        return np.flatnonzero(used), (np.cumsum(used) - 1)[rows]

    def _activate(self, active: Ints) -> None:
        self.active, self.active_points = active, self._points(active)
        self.active_lower, self.active_upper = self.lower[active], self.upper[active]
        self.edges = np.searchsorted(active, self.problem.edges)

    def _set_aside(self, want: Floats) -> None:
        if len(self.active) < 2048:
            return
        beta = self.beta[self.active]
        settled = (want < 0) & ((beta == self.active_lower) | (beta == self.active_upper))
        if len(settled) / 4 < np.count_nonzero(settled) < len(settled):
            support = np.flatnonzero(self.beta != 0)
            self.aside.append(_Aside(self.active[settled], support, self.beta[support]))
            self._activate(self.active[~settled])
            # The copy costs a pass over the kept rows, which only a much shorter row repays.
            if self.near is self.cache and len(self.active) < 0.18 * len(self.terms):
                self.near = self.cache.narrowed(self.active_points[0])

    def _recall(self) -> None:
        """Bring back the terms that were set aside."""
        self.near = self.cache
        self._activate(self.terms)
        for terms, support, beta_then in [] if self._sum_afresh() else self.aside:
            change = self.beta.copy()
            change[support] -= beta_then
            self.pull[terms] -= self._scores(change, terms, self.cache)
        self.aside = []

    def _move_to_float64(self) -> None:
        self.precision, self.summed_afresh = np.float64, False
        self.pull, self.travel = self.problem.target.copy(), float(np.abs(self.beta) @ self.sizes)
        self.pull[self.active] -= self._scores(self.beta, self.active, self.cache)
        if self.aside:
            self.aside = [_Aside(np.concatenate([part.terms for part in self.aside]))]
