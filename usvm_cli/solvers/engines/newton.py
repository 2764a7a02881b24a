"""The engine for stiff linear problems with many features: an augmented Lagrangian on the dual.

Each round takes a proximal step, whose primal is smooth enough for Newton's method (after Yan and
Li, 2020). Only the terms strictly between their bounds enter its systems.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints
from usvm_cli.compiled.gradients import conjugate_gradients
from usvm_cli.data import points as layout
from usvm_cli.problem import HingeProblem, Solution, optimal_intervals
from usvm_cli.solvers.engines import Task
from usvm_cli.solvers.engines.finishing import balanced

_FIRST_STEP, _GROWTH, _LARGEST_STEP = 0.5, 2.0, 100.0  # proximal, in units of the cost
_LONG_ROW = 100  # |x|^2, beyond which the multipliers are smaller, and so the first step
_INEXACT = 0.5  # of a round's move, which the Newton steps may leave undone
_FORCING = 0.1  # of the gradient, which conjugate gradients may leave
_MOST_ROUNDS, _MOST_STEPS, _MOST_ITERATIONS = 200, 40, 500
_MOST_WORK = 10**9  # nonzeros in one call, so that the time limit is heard
_A_STEP = 300_000  # nanoseconds of Python
_RIDGE = 1e-3  # of a step, for a threshold that has no free term
_FALL, _EASY = 0.3, 4  # the step grows if the move fell by less, in so few Newton steps


def solve(task: Task) -> Iterator[Solution]:
    problem, goal, start, _, monitor, allowance = task
    state, aim, last = _Lagrangian(problem, start), goal.gap, 0.0
    for _round in range(_MOST_ROUNDS):
        steps = 0
        while not monitor.expired and state.take_newton_step() > _INEXACT * state.move:
            monitor.pulse()
            if (steps := steps + 1) == _MOST_STEPS or state.work > allowance:
                break
        gap = state.gap
        monitor.report_descent(1, gap, aim)
        if monitor.expired or state.work > allowance or not state.move > 0:
            break
        if gap <= aim:
            yield state.solution()
            aim = (gap or aim) / 2
        slow, last = state.move > _FALL * last and steps < _EASY, state.move
        state.start_round(_GROWTH if slow else 1)
    yield state.solution()


class _Lagrangian:
    """u is w and then theta. The order of the thresholds is further terms, of unbounded cost."""

    def __init__(self, problem: HingeProblem, alpha: Floats) -> None:
        self._problem, self._rows = problem, _rows(problem)
        self.work = 0.0  # in nonzeros, which take about a nanosecond each
        width, orders = problem.matrix.width, problem.threshold_count - 1
        lower, upper = problem.bounds
        self._target, self._lower = (np.pad(one, (0, orders)) for one in (problem.target, lower))
        self._upper = np.append(upper, np.full(orders, np.inf))
        self._unit = np.append(problem.cost, np.full(orders, problem.cost.sum()))
        self._penalised = np.arange(self._rows.shape[1]) < width
        self._centre = self.beta = np.append(problem.sign * alpha, problem.slack(alpha))
        self._u = self._penalised * (self.beta @ self._rows)
        scores = (self._rows @ self._u)[: len(problem)]
        self._u[width:] = np.mean(optimal_intervals(problem, scores), axis=0)
        self._residual = self._target - self._rows @ self._u
        size = problem.linear_matrix.embedding.squared_norms[problem.row].mean() / _LONG_ROW
        self._size = _FIRST_STEP / max(1, problem.cost.mean() * max(size, 1))
        self.start_round(1)

    def start_round(self, growth: float) -> None:
        self._centre, self._size = self.beta, min(self._size * growth, _LARGEST_STEP)
        self._steps = self._size * self._unit
        self._settle()

    def _settle(self) -> None:
        self._unclipped = self._centre + self._steps * self._residual
        self.beta = np.clip(self._unclipped, self._lower, self._upper)
        self._gradient = self._penalised * self._u - self.beta @ self._rows
        self._gradient[-1] -= self._problem.total

    @property
    def move(self) -> float:
        """Of this round, squared, in the units of the objective."""
        return float((self.beta - self._centre) ** 2 @ (1 / self._steps))

    @property
    def gap(self) -> float:
        """Relative, at the w that the multipliers give."""
        terms = slice(len(self._problem))
        u = self._u - self._penalised * self._gradient
        residual, beta = (self._target - self._rows @ u)[terms], self.beta[terms]
        gap = (np.where(residual > 0, self._upper[terms], self._lower[terms]) - beta) @ residual
        return gap / (gap + abs(self._problem.target @ beta - self._penalised @ u**2 / 2) + 1e-300)

    def solution(self) -> Solution:
        beta, slack = np.split(self.beta, [len(self._problem)])
        return Solution(balanced(self._problem, np.abs(beta), slack <= 0))

    def take_newton_step(self) -> float:
        """Returns about twice the fall of the objective."""
        free = np.flatnonzero((self.beta > self._lower) & (self.beta < self._upper))
        direction = self._direction(free)
        change, slope = self._rows @ direction, float(self._gradient @ direction)
        length = self._length(direction, change, slope) if slope < 0 else 0.0
        self._u += length * direction
        self._residual -= length * change
        self._settle()
        return -slope

    def _direction(self, free: Ints) -> Floats:
        rows, vectors = self._rows[free], np.zeros((5, len(self._u)))
        ridge, vectors[1] = (
            np.where(self._penalised, 1, _RIDGE * self._steps.min()),
            -self._gradient,
        )
        iterations = min(_MOST_ITERATIONS, 1 + _MOST_WORK // (rows.nnz + 1))
        system = *layout.sparse_arrays(rows), self._steps[free], ridge
        iterations = conjugate_gradients(*system, vectors, _FORCING, iterations)
        self.work += iterations * (rows.nnz + len(self._u)) + 2 * self._rows.nnz + _A_STEP
        return vectors[0]

    def _length(self, direction: Floats, change: Floats, slope: float) -> float:
        """Where the slope, which is piecewise linear and rising, is about 0."""
        bend, rate = self._penalised @ direction**2, self._steps * change
        short, long, length = 0.0, np.inf, 1.0
        for _ in range(_MOST_STEPS):
            unclipped = self._unclipped - length * rate
            beta = np.clip(unclipped, self._lower, self._upper)
            now = slope + length * bend + (self.beta - beta) @ change
            if abs(now) <= _FORCING * -slope:
                break
            short, long = (length, long) if now < 0 else (short, length)
            length -= now / (bend + (rate * (beta == unclipped)) @ change)
            if not short < length < long:
                length = min((short + long) / 2, 4 * short or np.inf)
        return length


def _rows(problem: HingeProblem) -> sparse.csr_array:
    """Their products with u are each term's score less its threshold, then each step of theta."""
    points, units = (
        layout.as_sparse(problem.matrix.points)[problem.row],
        np.eye(problem.threshold_count),
    )
    marks, orders = (layout.as_sparse(part) for part in (-units, np.diff(units, axis=0)))
    none = sparse.csr_array((orders.shape[0], points.shape[1]))
    return sparse.block_array([[points, marks[problem.threshold]], [none, orders]], format="csr")
