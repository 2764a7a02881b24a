"""Mehrotra's predictor-corrector method for a linear hinge problem with few features."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve

from usvm_cli.arrays import Floats, spans
from usvm_cli.runtime import Monitor, parallel_map

_MOST_STEPS = 200  # five times what a hard problem takes
_TO_BOUNDARY = 0.995  # the share of the longest step that keeps every variable positive


class _Point(NamedTuple):
    """An iterate, or a direction. At the optimum alpha * surplus = spare * loss = 0."""

    u: Floats
    alpha: Floats
    surplus: Floats  # how far a term is beyond its margin
    spare: Floats  # cost - alpha
    loss: Floats  # how far it falls short

    def plus(self, length: float, direction: "_Point") -> "_Point":
        return _Point(*(here + length * step for here, step in zip(self, direction, strict=True)))

    def longest_step(self, direction: "_Point") -> float:
        steepest = min(
            (step / here).min() for here, step in zip(self[1:], direction[1:], strict=True)
        )
        return -1 / steepest if steepest < 0 else np.inf

    @property
    def gap(self) -> float:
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
    """minimise |u[:penalised]|^2 / 2 + cost @ max(0, margin - rows @ u) - total * u[-1]

    Returns u, and the multipliers snapped to their bounds. `weight`, at most the cost, is the
    size that each multiplier is expected to have.
    """
    curvature = (np.arange(rows.shape[1]) < penalised).astype(float)
    # Each term's share of the gap. Half way between equal and by weight took the fewest steps.
    alpha, weight = weight / 2, np.sqrt(weight * weight.mean())
    point = _Point(
        np.zeros(rows.shape[1]), alpha, weight / alpha, cost - alpha, weight / (cost - alpha)
    )
    earlier, weight, infeasible = [point, point], weight / (2 * weight.sum()), 1.0
    for _ in range(_MOST_STEPS):
        monitor.pulse()
        squared_norm = curvature @ point.u**2
        objective = squared_norm / 2 + cost @ point.loss
        # Far above |w|^2, the objective is mostly a constant, which says nothing of w.
        scale = np.clip(1e5 * squared_norm, 1e-6 * objective, objective)
        if (point.gap <= accuracy * scale and infeasible < 1e-6) or monitor.expired:
            break
        try:
            direction = _direction(rows, margin, curvature, total, weight, point)
        except np.linalg.LinAlgError:  # as near as float64 can get
            break
        length = min(1.0, _TO_BOUNDARY * point.longest_step(direction))
        if not length > 1e-9:
            break
        earlier, point = [earlier[1], point], point.plus(length, direction)
        infeasible *= 1 - length
    # Of each complementary pair, the one that has been shrinking faster is the one that is 0.
    shrink = _Point(
        point.u, *(now / then for now, then in zip(point[1:], earlier[0][1:], strict=True))
    )
    at_zero = (shrink.alpha < shrink.surplus) & (point.alpha < point.spare)
    at_cost = (shrink.spare < shrink.loss) & (point.spare < point.alpha)
    return point.u, np.where(at_zero, 0, np.where(at_cost, cost, point.alpha))


def _direction(
    rows: Floats, margin: Floats, curvature: Floats, total: float, weight: Floats, point: _Point
) -> _Point:
    u, alpha, surplus, spare, loss = point
    surplus_rate, loss_rate = surplus / alpha, loss / spare
    stiffness = 1 / (surplus_rate + loss_rate)
    normal = _weighted_gram(rows, stiffness)
    normal[np.diag_indices_from(normal)] = normal.diagonal() * (1 + 1e-14) + curvature + 1e-200
    factor = np.linalg.cholesky(normal)
    shortfall = margin - rows @ u

    def towards(first: Floats | float, second: Floats | float) -> _Point:
        """Newton's step to surplus = first and loss = second, were alpha to stay."""
        residual = shortfall + first - second
        gradient = (alpha + stiffness * residual) @ rows - curvature * u
        gradient[-1] += total
        du = cho_solve((factor.T, False), gradient, check_finite=False)
        change = stiffness * (residual - rows @ du)
        surplus_change = first - surplus - surplus_rate * change
        return _Point(du, change, surplus_change, -change, second - loss + loss_rate * change)

    predictor = towards(0.0, 0.0)
    reach = min(1.0, point.longest_step(predictor))
    second_order = predictor.alpha * predictor.surplus, predictor.spare * predictor.loss
    gap = point.gap
    predicted = (1 - reach) * gap + reach**2 * (second_order[0].sum() + second_order[1].sum())
    centre = np.clip(predicted / gap, 1e-3, 1) ** 3 * gap * weight
    return towards((centre - second_order[0]) / alpha, (centre - second_order[1]) / spare)


def _weighted_gram(rows: Floats, weights: Floats) -> Floats:
    """rows.T @ diag(weights) @ rows"""
    roots = np.sqrt(weights)

    def add_up(parts: list[slice]) -> Floats:
        total = np.zeros((rows.shape[1], rows.shape[1]))
        for part in parts:
            scaled = rows[part] * roots[part, None]
            total += scaled.T @ scaled
        return total

    parts = spans(len(rows), max(512, 2**16 // rows.shape[1]))
    jobs = min(4, len(parts)) if rows.size * rows.shape[1] > 1e7 else 1
    first, *others = parallel_map(add_up, [parts[job::jobs] for job in range(jobs)])
    return sum(others, first)
