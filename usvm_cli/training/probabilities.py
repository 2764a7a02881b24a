"""Fitting probabilities to the margins of rows that their machines never saw."""

from collections.abc import Callable

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.formulations import Scheme
from usvm_cli.model import Coupling, Cumulative, Probabilities, Sigmoid, Softmax, logistic_losses
from usvm_cli.runtime import load

_LEAST_SLOPE = 1e-3  # on a few rows chance can give a negative one, which would swap the classes
_SCALES = -7.0, 7.0  # logarithms, in units of the margins' spread
_SLOPE_ENTRIES = 2**20  # margins; one shared slope is known well enough from these
_SLOPE_PENALTY, _OFFSET_PENALTY = 8.0, 4.0  # curvatures that hold a pair near the shared sigmoid
_LEAST_STEP = 1e-6  # between the offsets of two ranks, so that neither is impossible


def fit_probabilities(
    scheme: Scheme, margins: Floats, classes: Ints, weights: Floats, count: int
) -> Probabilities:
    """For rows of `count` classes. The unit of the `weights` makes no difference."""
    weights = weights / weights.max()
    weights /= weights.mean()
    # Targets short of 1 keep the slopes finite when the margins separate the classes (Platt,
    # 1999). They go by each class's effective number of rows.
    totals, squares = np.bincount(classes, weights, count), np.bincount(classes, weights**2, count)
    doubt = (1 / (totals**2 / np.maximum(squares, 1e-300) + 2))[classes]
    if scheme == "sign":
        return _sigmoid(margins[:, 0], np.where(classes == 1, 1 - doubt, doubt), weights)
    doubt = np.minimum(doubt, 1 / len(classes))
    targets = np.outer(doubt / (count - 1), np.ones(count))
    targets[np.arange(len(classes)), classes] = 1 - doubt
    targets *= weights[:, None]
    if scheme == "rest":
        return Softmax(
            _best_scale(lambda scale: Softmax(scale).log_probabilities(margins), margins, targets)
        )
    if scheme == "ranks":
        return _cumulative(margins, targets)
    return _coupling(margins, classes, weights, targets)


def _best_scale(logs_at: Callable[[float], Floats], margins: Floats, targets: Floats) -> float:
    unit = 1 / (float(margins.std()) or 1.0)
    found = load("scipy.optimize").minimize_scalar(
        lambda power: -np.sum(targets * logs_at(unit * np.exp(power))),
        bounds=_SCALES,
        options={"xatol": 1e-4},
    )
    return float(unit * np.exp(found.x))


def _coupling(margins: Floats, classes: Ints, weights: Floats, targets: Floats) -> Coupling:
    """One slope for all pairs; then each pair's own sigmoid, near that; then the sharpness."""
    some = slice(None, None, 1 + margins.size // _SLOPE_ENTRIES)
    ones = np.ones(margins.shape[1])

    def shared(slope: float) -> Floats:
        return Coupling(slope * ones, 0 * ones, 1.0).log_probabilities(margins[some])

    slope = _best_scale(shared, margins[some], targets[some])
    stretches, offsets = _pair_sigmoids(slope * margins, classes, weights, targets.shape[1])
    support = Coupling(slope * stretches, offsets, 1.0).support(margins)
    sharpness = _best_scale(
        lambda scale: Softmax(scale).log_probabilities(support), support, targets
    )
    return Coupling(slope * stretches, offsets, sharpness)


def _pair_sigmoids(
    odds: Floats, classes: Ints, weights: Floats, count: int
) -> tuple[Floats, Floats]:
    """For every pair at once, on its own rows: exp(d) * odds + c, by Gauss-Newton steps."""
    lesser, greater = np.triu_indices(count, 1)
    pairs = np.array([np.flatnonzero((lesser == k) | (greater == k)) for k in range(count)])[
        classes
    ]
    own, wins = np.take_along_axis(odds, pairs, axis=1), greater[pairs] == classes[:, None]

    def total(values: Floats) -> Floats:
        return np.bincount(pairs.ravel(), (weights[:, None] * values).ravel(), len(lesser))

    d, c = np.zeros((2, len(lesser)))
    for _ in range(50):
        stretched = np.exp(d)[pairs] * own
        chance = np.exp(-logistic_losses(stretched + c[pairs]))
        error, bend = chance - wins, chance * (1 - chance)
        by_d, by_c = (
            total(error * stretched) + _SLOPE_PENALTY * d,
            total(error) + _OFFSET_PENALTY * c,
        )
        dd, cc = total(bend * stretched**2) + _SLOPE_PENALTY, total(bend) + _OFFSET_PENALTY
        dc = total(bend * stretched)
        step = np.array([cc * by_d - dc * by_c, dd * by_c - dc * by_d]) / (dd * cc - dc**2)
        d, c = np.array([d, c]) - step / (1 + np.abs(step).max(axis=0))  # damped while far off
        if np.abs(step).max() < 1e-4:
            break
    return np.exp(d), c


def _cumulative(margins: Floats, targets: Floats) -> Cumulative:
    """By maximum likelihood, over the slope, the first offset and the steps between offsets."""
    centre, spread = margins.mean(), margins.std() or 1.0
    x, targets = (margins - centre) / spread, targets / targets.sum()

    def at(point: Floats) -> Cumulative:
        return Cumulative(point[0], point[1] - np.append(0, np.cumsum(point[2:])))

    def loss(point: Floats) -> tuple[float, Floats]:
        form = at(point)
        above = np.exp(-logistic_losses(form.slope * x + form.offsets))
        by_odds = targets[:, :-1] * above - targets[:, 1:] * (1 - above)
        by_offset = np.cumsum(by_odds.sum(axis=0)[::-1])[::-1]
        by_step = -by_offset[1:] - targets[:, 1:-1].sum(axis=0) / np.expm1(point[2:])
        gradient = [np.sum(by_odds * x), by_offset[0], *by_step]
        return -np.vdot(targets, form.log_probabilities(x)), np.array(gradient)

    below = np.cumsum(targets.sum(axis=0))[:-1]
    offsets = np.log((1 - below) / below)  # right for a slope of 0
    steps = np.maximum(-np.diff(offsets), _LEAST_STEP)
    bounds = [(_LEAST_SLOPE, None), (None, None), *((_LEAST_STEP, 500) for _ in steps)]
    found = load("scipy.optimize").minimize(
        loss, [1.0, offsets[0], *steps], jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-12
    )
    slope, offsets = at(found.x)
    return Cumulative(float(slope / spread), offsets - slope * centre / spread)


def _sigmoid(scores: Floats, targets: Floats, weights: Floats) -> Sigmoid:
    centre, spread = scores.mean(), scores.std() or 1.0
    design = np.stack([(scores - centre) / spread, np.ones(len(scores))], axis=1)
    slope, offset = _logistic_regression(design, targets, weights)
    if slope < _LEAST_SLOPE:
        (offset,) = _logistic_regression(design[:, 1:], targets, weights)
        return Sigmoid(_LEAST_SLOPE, float(offset))
    return Sigmoid(float(slope / spread), float(offset - slope * centre / spread))


def _logistic_regression(design: Floats, targets: Floats, weights: Floats) -> Floats:
    """Newton's method, halving the step until the loss falls."""

    def loss(point: Floats) -> float:
        odds = design @ point
        return weights @ (logistic_losses(odds) + (1 - targets) * odds)

    point = np.zeros(design.shape[1])
    for _ in range(100):
        chance = np.exp(-logistic_losses(design @ point))
        curvature = design.T * (weights * chance * (1 - chance)) @ design
        step = np.linalg.lstsq(curvature, (weights * (targets - chance)) @ design)[0]
        while np.abs(step).max() > 1e-9 and loss(point + step) > loss(point):
            step /= 2
        if np.abs(step).max() <= 1e-9:
            break
        point = point + step
    return point
