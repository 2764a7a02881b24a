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

# The size of the first proximal step, in units of the cost.
_FIRST_STEP_SIZE = 0.5

# The size of the largest proximal step, in the same unit.
_MAX_STEP_SIZE = 100.0

# After a round that was easy but slow, the proximal step grows by this factor.
_STEP_GROWTH = 2.0

# A round is slow if its move is above this fraction of the last round's.
_SLOW_FRACTION = 0.3

# A round is easy if it takes fewer Newton steps than this.
_EASY_STEPS = 4

# Beyond this mean |x|^2 the multipliers are smaller, and so the first step must be too.
_LARGE_SQUARED_NORM = 100

# The fraction of a round's move that its Newton steps may leave undone.
_INEXACTNESS = 0.5

# The fraction of the gradient that conjugate gradients, or a line search, may leave.
_FORCING = 0.1

# The most proximal rounds.
_MAX_ROUNDS = 200

# The most Newton steps in a round, and the most trials in a line search.
_MAX_STEPS = 40

# The most iterations of conjugate gradients in a Newton step.
_MAX_ITERATIONS = 500

# The most nonzeros in one compiled call, so that the time limit is checked often enough.
_MAX_WORK_PER_CALL = 10**9

# Python's time in each Newton step.
_NANOSECONDS_PER_STEP = 300_000

# The curvature given to a threshold, as a fraction of the least step, in case it has no free term.
_THRESHOLD_RIDGE = 1e-3


def solve(task: Task) -> Iterator[Solution]:
    """Yield a solution whenever the gap reaches its target, and then aim at half that gap."""
    monitor = task.monitor
    state = _Lagrangian(task.problem, task.start)
    target_gap = task.goal.gap
    last_move = 0.0
    for _round in range(_MAX_ROUNDS):
        steps = 0
        while not monitor.expired and state.take_newton_step() > _INEXACTNESS * state.move:
            monitor.pulse()
            steps += 1
            if steps == _MAX_STEPS or state.work > task.work_budget:
                break
        gap, move = state.gap, state.move
        monitor.report_descent(1, gap, target_gap)
        if monitor.expired or state.work > task.work_budget or not move > 0:
            break
        if gap <= target_gap:
            yield state.solution()
            target_gap = (gap or target_gap) / 2
        should_grow = move > _SLOW_FRACTION * last_move and steps < _EASY_STEPS
        last_move = move
        state.start_round(_STEP_GROWTH if should_grow else 1)
    yield state.solution()


class _Lagrangian:
    """The state of the method. The primal variables u are w followed by theta.

    Each constraint theta[k] <= theta[k + 1] is one more term, of unbounded cost.
    """

    def __init__(self, problem: HingeProblem, alpha: Floats) -> None:
        self._problem = problem
        self._rows = _constraint_rows(problem)
        self.work = 0.0  # in nonzeros, which take about a nanosecond each
        width = problem.matrix.width
        order_terms = problem.threshold_count - 1
        lower, upper = problem.bounds
        self._target = np.pad(problem.target, (0, order_terms))
        self._lower = np.pad(lower, (0, order_terms))
        self._upper = np.append(upper, np.full(order_terms, np.inf))
        self._step_units = np.append(problem.cost, np.full(order_terms, problem.cost.sum()))
        self._is_w = np.arange(self._rows.shape[1]) < width

        self.beta = np.append(problem.sign * alpha, problem.slack(alpha))
        self._u = self._is_w * (self.beta @ self._rows)
        scores = (self._rows @ self._u)[: len(problem)]
        self._u[width:] = np.mean(optimal_intervals(problem, scores), axis=0)
        self._residual = self._target - self._rows @ self._u

        mean_squared_norm = problem.linear_matrix.embedding.squared_norms[problem.row].mean()
        stiffness = problem.cost.mean() * max(mean_squared_norm / _LARGE_SQUARED_NORM, 1)
        self._step_size = _FIRST_STEP_SIZE / max(1, stiffness)
        self.start_round(1)

    def start_round(self, growth: float) -> None:
        """Centre the proximal term on the current multipliers, and multiply its step size."""
        self._centre = self.beta
        self._step_size = min(self._step_size * growth, _MAX_STEP_SIZE)
        self._steps = self._step_size * self._step_units
        self._update_multipliers()

    def _update_multipliers(self) -> None:
        """Compute the multipliers and the gradient that belong to the current u."""
        self._unclipped = self._centre + self._steps * self._residual
        self.beta = np.clip(self._unclipped, self._lower, self._upper)
        self._gradient = self._is_w * self._u - self.beta @ self._rows
        self._gradient[-1] -= self._problem.total

    @property
    def move(self) -> float:
        """The squared distance that this round has moved beta, in the units of the objective."""
        return float((self.beta - self._centre) ** 2 @ (1 / self._steps))

    @property
    def gap(self) -> float:
        """The relative duality gap, at the w that the multipliers give."""
        terms = slice(len(self._problem))
        u = self._u - self._is_w * self._gradient
        residual = (self._target - self._rows @ u)[terms]
        beta = self.beta[terms]
        gap = (np.where(residual > 0, self._upper[terms], self._lower[terms]) - beta) @ residual
        dual = self._problem.target @ beta - self._is_w @ u**2 / 2
        return gap / (gap + abs(dual) + 1e-300)

    def solution(self) -> Solution:
        """Return the current multipliers, made feasible."""
        beta, slack = np.split(self.beta, [len(self._problem)])
        return Solution(balanced(self._problem, np.abs(beta), slack <= 0))

    def take_newton_step(self) -> float:
        """Take one step in u, and return about twice the fall of the objective."""
        free = np.flatnonzero((self.beta > self._lower) & (self.beta < self._upper))
        direction = self._direction(free)
        score_change = self._rows @ direction
        slope = float(self._gradient @ direction)
        length = self._line_search(direction, score_change, slope) if slope < 0 else 0.0
        self._u += length * direction
        self._residual -= length * score_change
        self._update_multipliers()
        return -slope

    def _direction(self, free: Ints) -> Floats:
        """Return the Newton direction, from conjugate gradients over the free terms."""
        rows = self._rows[free]
        ridge = np.where(self._is_w, 1, _THRESHOLD_RIDGE * self._steps.min())
        # Row 0 receives the solution, row 1 is the right-hand side, and the rest is scratch space.
        vectors = np.zeros((5, len(self._u)))
        vectors[1] = -self._gradient
        most_iterations = min(_MAX_ITERATIONS, 1 + _MAX_WORK_PER_CALL // (rows.nnz + 1))
        starts, columns, values = layout.sparse_arrays(rows)
        iterations = conjugate_gradients(
            starts, columns, values, self._steps[free], ridge, vectors, _FORCING, most_iterations
        )
        iteration_work = rows.nnz + len(self._u)
        self.work += iterations * iteration_work + 2 * self._rows.nnz + _NANOSECONDS_PER_STEP
        return vectors[0]

    def _line_search(self, direction: Floats, score_change: Floats, first_slope: float) -> float:
        """Return the length at which the slope, which is piecewise linear and rises, is about 0."""
        curvature = self._is_w @ direction**2
        beta_rate = self._steps * score_change
        too_short, too_long = 0.0, np.inf
        length = 1.0
        for _ in range(_MAX_STEPS):
            unclipped = self._unclipped - length * beta_rate
            beta = np.clip(unclipped, self._lower, self._upper)
            slope = first_slope + length * curvature + (self.beta - beta) @ score_change
            if abs(slope) <= _FORCING * -first_slope:
                break
            if slope < 0:
                too_short = length
            else:
                too_long = length
            length -= slope / (curvature + (beta_rate * (beta == unclipped)) @ score_change)
            if not too_short < length < too_long:
                length = min((too_short + too_long) / 2, 4 * too_short or np.inf)
        return length


def _constraint_rows(problem: HingeProblem) -> sparse.csr_array:
    """Return the matrix that maps u to each term's score - theta, and then to theta's steps."""
    points = layout.as_sparse(problem.matrix.points)[problem.row]
    identity = np.eye(problem.threshold_count)
    minus_theta = layout.as_sparse(-identity)[problem.threshold]
    theta_steps = layout.as_sparse(np.diff(identity, axis=0))
    zeros = sparse.csr_array((theta_steps.shape[0], points.shape[1]))
    return sparse.block_array([[points, minus_theta], [zeros, theta_steps]], format="csr")
