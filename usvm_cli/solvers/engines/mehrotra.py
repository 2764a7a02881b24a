"""Mehrotra's predictor-corrector interior-point method, for linear hinge problems."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve

from usvm_cli.arrays import Floats, spans
from usvm_cli.data import points as layout
from usvm_cli.kernels import NANOSECONDS_PER_PRODUCT
from usvm_cli.runtime import Monitor, parallel_map, tasks

# The limit on iterations, which is five times what a hard problem takes.
_MAX_STEPS = 200

# A step goes this fraction of the way to where a variable would reach 0, to stay in the interior.
_FRACTION_TO_BOUNDARY = 0.995

# The method has stalled when it can go no more than this fraction of a Newton step.
_MIN_STEP_LENGTH = 1e-9

# An iterate counts as feasible once less than this fraction of the starting infeasibility is left.
_FEASIBILITY_TOLERANCE = 1e-6

# The gap is measured against the objective, but against no more than this multiple of |w|^2. Far
# above |w|^2 the objective is mostly a constant, which says nothing about w.
_MAX_SCALE_OVER_NORM = 1e5

# However small w is, the gap is measured against at least this fraction of the objective.
_MIN_SCALE_FRACTION = 1e-6

# The diagonal of the normal matrix is raised by this fraction, so that rounding does not stop its
# Cholesky factorisation.
_RELATIVE_RIDGE = 1e-14

# This is added to the diagonal too, so that no entry of it is 0.
_ABSOLUTE_RIDGE = 1e-200

# The floor on the predicted ratio of the next gap to this one. Its cube is the centring parameter.
_MIN_GAP_RATIO = 1e-3

# The normal matrix is summed over chunks of rows that have about this many entries.
_CHUNK_ENTRIES = 2**16

# A chunk has at least this many rows, however wide they are.
_MIN_CHUNK_ROWS = 512

# The normal matrix is computed in stripes of so many columns.
_STRIPE_COLUMNS = 256

# Its partial sums, each of which takes the memory of the whole, times its stripes are at most this.
_MOST_TASKS = 16


class _Point(NamedTuple):
    """An iterate, or a direction in which to move one.

    In an iterate every field but `u` is positive. At the optimum, alpha * surplus and
    spare * loss are both 0.
    """

    u: Floats  # The primal variables: w, followed by the thresholds.
    alpha: Floats  # Each term's multiplier.
    surplus: Floats  # How far each term is beyond its margin.
    spare: Floats  # How far each multiplier is below its cost.
    loss: Floats  # How far each term falls short of its margin.

    def plus(self, length: float, direction: _Point) -> _Point:
        """Return this point plus `length` times `direction`."""
        return _Point(*(value + length * step for value, step in zip(self, direction, strict=True)))

    def longest_step(self, direction: _Point) -> float:
        """Return the step length at which the first of the positive variables reaches 0."""
        steepest = min(
            (step / value).min() for value, step in zip(self[1:], direction[1:], strict=True)
        )
        return -1 / steepest if steepest < 0 else np.inf

    @property
    def gap(self) -> float:
        """The complementarity gap, which is the duality gap if the point is feasible."""
        return float(self.alpha @ self.surplus + self.spare @ self.loss)


def minimise(
    rows: Floats,
    margin: Floats,
    cost: Floats,
    weight: Floats,
    penalised: int,
    total: float,
    accuracy: float,
    monitor: Monitor,
) -> tuple[Floats, Floats]:
    """Minimise |u[:penalised]|^2 / 2 + cost @ max(0, margin - rows @ u) - total * u[-1].

    Return u and the terms' multipliers, which are snapped to their bounds. `weight`, which is at
    most the cost, is the size that each multiplier is expected to have. The method stops when
    the relative gap is within `accuracy`, when it stalls, or at the deadline, so the caller must
    certify the result.
    """
    curvature = (np.arange(rows.shape[1]) < penalised).astype(float)
    alpha = weight / 2
    # Each complementary product is steered towards a size of its own. The geometric mean of
    # equal sizes and sizes in proportion to the weights took the fewest steps.
    products = np.sqrt(weight * weight.mean())
    point = _Point(
        u=np.zeros(rows.shape[1]),
        alpha=alpha,
        surplus=products / alpha,
        spare=cost - alpha,
        loss=products / (cost - alpha),
    )
    gap_fractions = products / (2 * products.sum())
    previous = before_previous = point
    infeasibility = 1.0
    for _ in range(_MAX_STEPS):
        monitor.pulse()
        scale = _gap_scale(point, curvature, cost)
        converged = point.gap <= accuracy * scale and infeasibility < _FEASIBILITY_TOLERANCE
        if converged or monitor.expired:
            break
        try:
            direction = _direction(rows, margin, curvature, total, gap_fractions, point)
        except np.linalg.LinAlgError:  # The point is as near as float64 can get.
            break
        length = min(1.0, _FRACTION_TO_BOUNDARY * point.longest_step(direction))
        if not length > _MIN_STEP_LENGTH:
            break
        before_previous, previous = previous, point
        point = point.plus(length, direction)
        infeasibility *= 1 - length
    return point.u, _snapped_multipliers(point, before_previous, cost)


def _gap_scale(point: _Point, curvature: Floats, cost: Floats) -> float:
    """Return the size against which the gap is measured."""
    squared_norm = curvature @ point.u**2
    objective = squared_norm / 2 + cost @ point.loss
    return np.clip(_MAX_SCALE_OVER_NORM * squared_norm, _MIN_SCALE_FRACTION * objective, objective)


def _snapped_multipliers(point: _Point, earlier: _Point, cost: Floats) -> Floats:
    """Return the multipliers, with those that are heading for 0 or for their cost put there.

    Of each complementary pair, the one that has shrunk faster since `earlier` is taken to be 0.
    """
    alpha_vanishes = point.alpha / earlier.alpha < point.surplus / earlier.surplus
    spare_vanishes = point.spare / earlier.spare < point.loss / earlier.loss
    at_zero = alpha_vanishes & (point.alpha < point.spare)
    at_cost = spare_vanishes & (point.spare < point.alpha)
    return np.where(at_zero, 0, np.where(at_cost, cost, point.alpha))


def _direction(
    rows: Floats,
    margin: Floats,
    curvature: Floats,
    total: float,
    gap_fractions: Floats,
    point: _Point,
) -> _Point:
    """Return the predictor-corrector direction, from one factorisation of the normal matrix.

    `gap_fractions` is the fraction of the gap that each of a term's two complementary products
    has on the central path.
    """
    u, alpha, surplus, spare, loss = point
    surplus_rate, loss_rate = surplus / alpha, loss / spare
    row_weights = 1 / (surplus_rate + loss_rate)
    normal = _weighted_gram(rows, row_weights)
    diagonal = normal.diagonal() * (1 + _RELATIVE_RIDGE) + curvature + _ABSOLUTE_RIDGE
    normal[np.diag_indices_from(normal)] = diagonal
    factor = np.linalg.cholesky(normal)
    shortfall = margin - layout.products(rows, u)

    def newton_step(surplus_goal: Floats | float, loss_goal: Floats | float) -> _Point:
        """Return the step that would bring surplus and loss to these goals if alpha stayed."""
        residual = shortfall + surplus_goal - loss_goal
        right_side = layout.combination(alpha + row_weights * residual, rows) - curvature * u
        right_side[-1] += total
        u_change = cho_solve((factor.T, False), right_side, check_finite=False)
        alpha_change = row_weights * (residual - layout.products(rows, u_change))
        return _Point(
            u=u_change,
            alpha=alpha_change,
            surplus=surplus_goal - surplus - surplus_rate * alpha_change,
            spare=-alpha_change,
            loss=loss_goal - loss + loss_rate * alpha_change,
        )

    # The predictor aims straight at a gap of 0.
    predictor = newton_step(0.0, 0.0)
    length = min(1.0, point.longest_step(predictor))
    surplus_error = predictor.alpha * predictor.surplus
    loss_error = predictor.spare * predictor.loss
    gap = point.gap
    predicted_gap = (1 - length) * gap + length**2 * (surplus_error.sum() + loss_error.sum())

    # The corrector aims at the central path, and cancels the predictor's second-order errors.
    centre = np.clip(predicted_gap / gap, _MIN_GAP_RATIO, 1) ** 3 * gap * gap_fractions
    return newton_step((centre - surplus_error) / alpha, (centre - loss_error) / spare)


def _weighted_gram(rows: Floats, weights: Floats) -> Floats:
    """Return the lower triangle of rows.T @ diag(weights) @ rows. No weight may be negative.

    The threads share groups of rows, and where the rows are wide, stripes of the result.
    """
    roots = np.sqrt(weights)
    width = rows.shape[1]
    stripes = spans(width, _STRIPE_COLUMNS)
    chunk_rows = max(_MIN_CHUNK_ROWS, _CHUNK_ENTRIES // width)

    def partial_sum(group: slice) -> Floats:
        total = np.zeros((width, width))
        for chunk in spans(group.stop - group.start, chunk_rows):
            scaled = rows[group][chunk] * roots[group][chunk, None]
            parallel_map(partial(_add_stripe, total, scaled), stripes)
        return total

    nanoseconds = NANOSECONDS_PER_PRODUCT * rows.size * width / 2
    shortest = max(chunk_rows, len(rows) * len(stripes) // _MOST_TASKS)
    first, *others = parallel_map(partial_sum, tasks(len(rows), nanoseconds, shortest))
    return sum(others, first)


def _add_stripe(total: Floats, rows: Floats, stripe: slice) -> None:
    """Add some columns of rows.T @ rows to `total`, from the diagonal down."""
    total[stripe, stripe] += rows[:, stripe].T @ rows[:, stripe]
    total[stripe.stop :, stripe] += rows[:, stripe.stop :].T @ rows[:, stripe]
