"""Small problems, solved and certified many at a time, or Python's share would dwarf the work."""

import numpy as np

from usvm_cli.arrays import Floats, Ints, spans
from usvm_cli.kernels import RowCache
from usvm_cli.problem import Certificate, Goal, HingeProblem, assess
from usvm_cli.runtime import Monitor, cached_property, load, parallel_map, scratch

_UPDATES, _STEP_OVERHEAD = 3e7, 150  # of gradients in a round of SMO; beyond, a problem is stiff
_ENTRIES_A_TASK, _PROBLEM_OVERHEAD = 2e6, 3000  # enough work to hand to another thread
_FEW_ENTRIES, _EXACT = 10_000, Goal(1e-11, 1e-11)  # so few cost no more to solve exactly
_VIOLATION_A_GAP = 25  # the first guess at the violation that gives a gap
_DEPTH = 0.2  # of that; a few more steps are cheaper than another round


class Stacker:
    """Solves stacks over some points, whose kernel matrix it computes once."""

    def __init__(self, cache: RowCache, points: Ints, rough: bool) -> None:
        """`rough` allows a kernel matrix in float32."""
        self._cache, self._points, self._rough = cache, points, rough
        self._place = np.full(cache.matrix.count, -1)
        self._place[points] = np.arange(len(points))
        self._last: tuple[HingeProblem, Floats] | None = None

    @cached_property
    def _gram(self) -> Floats:
        matrix = self._cache.matrix
        return self._cache.block(
            self._points, matrix.hints.precision if self._rough else np.float64
        )

    def solve(
        self, stack: HingeProblem, goal: Goal, monitor: Monitor
    ) -> tuple[Floats, Certificate]:
        """Each line's multipliers, however near they came."""
        run_stack, width = load("usvm_cli.compiled.smo").run_stack, len(stack)
        gram, places = self._gram, self._place[stack.row]
        assert places.min() >= 0
        terms = np.stack([stack.target, *stack.bounds], axis=1)
        beta, scores = stack.sign * self._start(stack), np.zeros(stack.row.shape)
        goal = _EXACT if len(beta) * width**2 <= _FEW_ENTRIES else goal
        violation = _DEPTH * min(goal.violation, _VIOLATION_A_GAP * goal.gap, 1.0)
        limits = violation, goal.gap, int(_UPDATES / (width + _STEP_OVERHEAD))

        def run(lines: slice) -> None:
            block = scratch("block", width**2, stack.matrix.hints.storage_precision)
            if monitor.expired:
                beta[lines] = 0  # as its scores are
            else:
                own = places[lines], terms[lines]
                run_stack(gram, *own, *limits, block, beta[lines], scores[lines])

        lines_a_task = int(_ENTRIES_A_TASK / (width**2 + _PROBLEM_OVERHEAD)) + 1
        parallel_map(run, spans(len(beta), lines_a_task))
        self._last = stack, np.abs(beta)
        with np.errstate(all="ignore"):  # the certificate judges whatever comes of an overflow
            return self._last[1], assess(stack, self._last[1], scores)

    def _start(self, stack: HingeProblem) -> Floats:
        """The last multipliers, where they are still feasible."""
        if self._last is not None and not stack.total:
            last, alpha = self._last
            if np.array_equal(last.row, stack.row) and np.array_equal(last.sign, stack.sign):
                return alpha * (alpha <= stack.cost).all(axis=1, keepdims=True)
        return stack.filled()
