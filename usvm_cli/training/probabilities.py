"""Fitting probabilities to the margins of rows that their machines never saw."""

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.formulations import Scheme
from usvm_cli.model import Coupling, Cumulative, Probabilities, Sigmoid, Softmax, logistic_losses
from usvm_cli.runtime import load

_LEAST_SLOPE = 1e-3  # on a few rows chance can give a negative one, which would swap the classes
_SCALES = -7.0, 7.0  # logarithms, in units of the margins' spread
_MOST_STEPS = 100  # of Newton's method, which as a rule needs ten
_RANK_PENALTY = 4.0  # the curvature that holds a rank's power near 1, and its bias near 0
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
    spread = np.minimum(doubt, 1 / len(classes))
    targets = np.outer(spread / (count - 1), np.ones(count))
    targets[np.arange(len(classes)), classes] = 1 - spread
    targets *= weights[:, None]
    if scheme == "rest":
        return Softmax(_sharpness(margins, targets))
    if scheme == "ranks":
        return _reshaped(_cumulative(margins, targets), margins, targets)
    coupling = Coupling(*_pair_sigmoids(margins, classes, doubt, weights, count), 1.0)
    # Only half way: later rows are seldom as like the training rows as held-out ones are.
    sharpness = _sharpness(coupling.log_probabilities(margins), targets) ** 0.5
    return coupling._replace(sharpness=sharpness)


def _sharpness(logits: Floats, targets: Floats) -> float:
    unit = 1 / (float(logits.std()) or 1.0)
    found = load("scipy.optimize").minimize_scalar(
        lambda power: -np.sum(targets * Softmax(unit * np.exp(power)).log_probabilities(logits)),
        bounds=_SCALES,
        options={"xatol": 1e-4},
    )
    return float(unit * np.exp(found.x))


def _pair_sigmoids(
    margins: Floats, classes: Ints, doubt: Floats, weights: Floats, count: int
) -> tuple[Floats, Floats]:
    """Each on its own rows: slope * exp(d) * f + c, held near the slope that suits all pairs."""
    lesser, greater = np.triu_indices(count, 1)
    of_class = np.array([np.flatnonzero((lesser == k) | (greater == k)) for k in range(count)])
    pairs, doubt, weights = of_class[classes], doubt[:, None], weights[:, None]
    own = np.take_along_axis(margins, pairs, axis=1)
    targets = np.where(greater[pairs] == classes[:, None], 1 - doubt, doubt)
    unit, each = own.std() or 1.0, np.broadcast_to(weights, own.shape).ravel()
    (slope,) = _logistic_regression(own.reshape(-1, 1) / unit, targets.ravel(), each)
    slope = max(slope, _LEAST_SLOPE) / unit

    def total(values: Floats) -> Floats:
        return np.bincount(pairs.ravel(), (weights * values).ravel(), len(lesser))

    d, c = np.zeros((2, len(lesser)))
    for _ in range(_MOST_STEPS):  # Gauss-Newton, for every pair at once
        odds = slope * np.exp(d)[pairs] * own
        chance = np.exp(-logistic_losses(odds + c[pairs]))
        error, bend = chance - targets, chance * (1 - chance)
        by_d, by_c = total(error * odds) + _SLOPE_PENALTY * d, total(error) + _OFFSET_PENALTY * c
        dd, cc = total(bend * odds**2) + _SLOPE_PENALTY, total(bend) + _OFFSET_PENALTY
        dc = total(bend * odds)
        step = np.array([cc * by_d - dc * by_c, dd * by_c - dc * by_d]) / (dd * cc - dc**2)
        d, c = np.array([d, c]) - step / (1 + np.abs(step).max(axis=0))  # damped while far off
        if np.abs(step).max() < 1e-4:
            break
    return slope * np.exp(d), c


def _cumulative(margins: Floats, targets: Floats) -> Cumulative:
    """By maximum likelihood, over the slope, the first offset and the steps between offsets."""
    centre, spread = margins.mean(), margins.std() or 1.0
    x, targets = (margins - centre) / spread, targets / targets.sum()

    plain = np.ones(targets.shape[1]), np.zeros(targets.shape[1])

    def at(point: Floats) -> Cumulative:
        return Cumulative(point[0], point[1] - np.append(0, np.cumsum(point[2:])), *plain)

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
    slope, offsets, *_ = at(found.x)
    return Cumulative(float(slope / spread), offsets - slope * centre / spread, *plain)


def _reshaped(form: Cumulative, margins: Floats, targets: Floats) -> Cumulative:
    """With each rank's power and bias."""
    logs, weights = form.log_probabilities(margins), targets.sum(axis=1, keepdims=True)

    def loss(point: Floats) -> tuple[float, Floats]:
        log_powers, biases = point.reshape(2, -1)
        raised = np.exp(log_powers) * logs
        found = Softmax(1.0).log_probabilities(raised + biases)
        error = weights * np.exp(found) - targets
        gradient = np.append((error * raised).sum(axis=0), error.sum(axis=0))
        return _RANK_PENALTY * point @ point / 2 - np.sum(
            targets * found
        ), gradient + _RANK_PENALTY * point

    start = np.zeros(2 * targets.shape[1])
    found = load("scipy.optimize").minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-12)
    log_powers, biases = found.x.reshape(2, -1)
    return form._replace(powers=np.exp(log_powers), biases=biases)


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
    for _ in range(_MOST_STEPS):
        chance = np.exp(-logistic_losses(design @ point))
        curvature = design.T * (weights * chance * (1 - chance)) @ design
        step = np.linalg.lstsq(curvature, (weights * (targets - chance)) @ design)[0]
        while np.abs(step).max() > 1e-9 and loss(point + step) > loss(point):
            step /= 2
        if np.abs(step).max() <= 1e-9:
            break
        point = point + step
    return point
