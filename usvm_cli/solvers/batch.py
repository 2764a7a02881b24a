"""Small problems, solved and certified many at a time, or Python's time would dwarf the work."""

from functools import cached_property

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.kernels import PartBlocks
from usvm_cli.problem import Certificate, Goal, HingeProblem, assess
from usvm_cli.runtime import Monitor, load, parallel_map, tasks

# The most gradient updates in one round of SMO. A problem that needs more is stiff.
_UPDATES_PER_ROUND = 3e7

# The fixed cost of one SMO step, in gradient updates.
_STEP_OVERHEAD = 150

# The least time that a problem takes for each entry of its kernel matrix.
_NANOSECONDS_PER_ENTRY = 0.3

# The fixed cost of one problem, in kernel entries.
_PROBLEM_OVERHEAD = 3000

# A batch with no more kernel entries than this costs no more to solve exactly.
_FEW_ENTRIES = 10_000

# The goal of such a batch.
_EXACT_GOAL = Goal(1e-11, 1e-11)

# The first guess at the KKT violation that gives a relative gap, as a multiple of that gap.
_VIOLATION_PER_GAP = 25

# SMO aims at this fraction of that violation, as a few more steps are cheaper than another round.
_VIOLATION_FRACTION = 0.2


class BatchSolver:
    """Solves batches of problems over some points, whose kernel matrix it computes once."""

    def __init__(self, blocks: PartBlocks, parts: list[Ints], point_count: int) -> None:
        """The points are those of the `parts`, out of `point_count` in all."""
        self._blocks = blocks
        self._parts = parts
        points = np.concatenate(parts)
        self._index_of = np.full(point_count, -1)  # each point's index in `points`
        self._index_of[points] = np.arange(len(points))
        self._last: tuple[HingeProblem, Floats] | None = None

    @cached_property
    def _gram(self) -> Floats:
        return self._blocks.block(self._parts)

    def solve(
        self, batch: HingeProblem, goal: Goal, monitor: Monitor
    ) -> tuple[Floats, Certificate]:
        """Return each problem's multipliers and certificate, whether or not it met the goal."""
        run_smo = load("usvm_cli.compiled.smo").run_batch
        gram, width = self._gram, len(batch)
        indices = self._index_of[batch.row]
        assert indices.min() >= 0
        terms = np.stack([batch.target, *batch.bounds], axis=1)
        beta = batch.sign * self._start(batch)
        scores = np.zeros(batch.row.shape)
        if len(beta) * width**2 <= _FEW_ENTRIES:
            goal = _EXACT_GOAL
        violation = _VIOLATION_FRACTION * min(goal.violation, _VIOLATION_PER_GAP * goal.gap, 1.0)
        steps = int(_UPDATES_PER_ROUND / (width + _STEP_OVERHEAD))

        def run(problems: slice) -> None:
            block = np.empty(width**2, batch.matrix.hints.storage_precision)
            if monitor.expired:
                beta[problems] = 0  # Their scores are 0, and the two must agree.
                return
            run_smo(
                gram,
                indices[problems],
                terms[problems],
                violation,
                goal.gap,
                steps,
                block,
                beta[problems],
                scores[problems],
            )

        nanoseconds = _NANOSECONDS_PER_ENTRY * len(beta) * (width**2 + _PROBLEM_OVERHEAD)
        parallel_map(run, tasks(len(beta), nanoseconds))
        alpha = np.abs(beta)
        self._last = batch, alpha
        with np.errstate(all="ignore"):  # The certificate judges whatever comes of an overflow.
            return alpha, assess(batch, alpha, scores)

    def _start(self, batch: HingeProblem) -> Floats:
        """Return multipliers to start from: the last batch's, where they are still feasible."""
        if self._last is not None and not batch.total:
            last, alpha = self._last
            if np.array_equal(last.row, batch.row) and np.array_equal(last.sign, batch.sign):
                return alpha * (alpha <= batch.cost).all(axis=1, keepdims=True)
        return batch.feasible_multipliers()
