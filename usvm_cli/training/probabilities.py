"""Fitting probabilities to the margins of rows that their machines never saw."""

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.formulations import Scheme
from usvm_cli.model import Coupling, Cumulative, Probabilities, Sigmoid, Softmax, logistic_losses
from usvm_cli.runtime import load

# The least slope of a sigmoid. On a few rows chance can give a negative one, which would swap the
# classes.
_MIN_SLOPE = 1e-3

# The bounds on the logarithm of an inverse temperature, for logits of unit standard deviation.
_LOG_INVERSE_TEMPERATURE_BOUNDS = (-7.0, 7.0)

# That logarithm is found to within this much.
_LOG_INVERSE_TEMPERATURE_TOLERANCE = 1e-4

# The limit on the steps of Newton's method, which as a rule needs ten.
_MAX_NEWTON_STEPS = 100

# A logistic regression stops when no coefficient would move by more than this.
_NEWTON_TOLERANCE = 1e-9

# The pairs' sigmoids stop when no parameter's step is as large as this.
_PAIR_TOLERANCE = 1e-4

# The tolerance of L-BFGS-B, which fits the probabilities of ranks.
_LBFGS_TOLERANCE = 1e-12

# The curvature of the penalty that holds a rank's power near 1, and its bias near 0.
_RANK_PENALTY = 4.0

# The curvature of the penalty that holds a pair's slope near the one that all pairs share.
_SLOPE_PENALTY = 8.0

# The curvature of the penalty that holds a pair's offset near 0.
_OFFSET_PENALTY = 4.0

# The least difference between the offsets of neighbouring ranks, so that no rank is impossible.
_MIN_OFFSET_STEP = 1e-6

# The greatest such difference, whose exponential must not overflow.
_MAX_OFFSET_STEP = 500


def fit_probabilities(
    scheme: Scheme, margins: Floats, classes: Ints, weights: Floats, class_count: int
) -> Probabilities:
    """Fit the form of probabilities that suits the `scheme`, by maximum likelihood.

    `margins` has a column for each machine. The unit of the `weights` makes no difference.
    """
    weights = weights / weights.max()
    weights /= weights.mean()
    smoothing = _label_smoothing(classes, weights, class_count)
    if scheme == "sign":
        targets = np.where(classes == 1, 1 - smoothing, smoothing)
        return _fit_sigmoid(margins[:, 0], targets, weights)

    targets = _weighted_targets(classes, smoothing, weights, class_count)
    if scheme == "rest":
        return Softmax(_fit_inverse_temperature(margins, targets))
    if scheme == "ranks":
        return _fit_powers_and_biases(_fit_cumulative(margins, targets), margins, targets)
    slopes, offsets = _fit_pair_sigmoids(margins, classes, smoothing, weights, class_count)
    coupling = Coupling(slopes, offsets, 1.0)
    inverse_temperature = _fit_inverse_temperature(coupling.log_probabilities(margins), targets)
    # The square root goes only half way, since later rows are seldom as like the training rows as
    # held-out ones are.
    return Coupling(slopes, offsets, inverse_temperature**0.5)


def _label_smoothing(classes: Ints, weights: Floats, class_count: int) -> Floats:
    """Return by how much each row's target probability falls short of 1.

    This keeps the slopes finite when the margins separate the classes (Platt, 1999). It is
    1 / (n + 2), for n the effective number of rows in the row's class.
    """
    totals = np.bincount(classes, weights, class_count)
    squares = np.bincount(classes, weights**2, class_count)
    effective_sizes = totals**2 / np.maximum(squares, 1e-300)
    return (1 / (effective_sizes + 2))[classes]


def _weighted_targets(
    classes: Ints, smoothing: Floats, weights: Floats, class_count: int
) -> Floats:
    """Return each row's target probability for each class, times the row's weight."""
    for_other_classes = np.minimum(smoothing, 1 / len(classes))
    targets = np.outer(for_other_classes / (class_count - 1), np.ones(class_count))
    targets[np.arange(len(classes)), classes] = 1 - for_other_classes
    targets *= weights[:, None]
    return targets


def _fit_inverse_temperature(logits: Floats, targets: Floats) -> float:
    """Return the factor on the logits whose softmax has the least cross-entropy."""
    unit = 1 / (float(logits.std()) or 1.0)

    def loss(log_factor: float) -> float:
        return -np.sum(targets * Softmax(unit * np.exp(log_factor)).log_probabilities(logits))

    result = load("scipy.optimize").minimize_scalar(
        loss,
        bounds=_LOG_INVERSE_TEMPERATURE_BOUNDS,
        options={"xatol": _LOG_INVERSE_TEMPERATURE_TOLERANCE},
    )
    return float(unit * np.exp(result.x))


def _fit_pair_sigmoids(
    margins: Floats, classes: Ints, smoothing: Floats, weights: Floats, class_count: int
) -> tuple[Floats, Floats]:
    """Return a slope and an offset for each pair of classes, fitted on the rows of those two.

    A pair's log odds at the margin f are shared_slope * exp(d) * f + c. Penalties hold d and c
    near 0, so that a pair with few rows keeps the slope that suits all pairs.
    """
    lesser, greater = np.triu_indices(class_count, 1)
    pair_count = len(lesser)
    pairs_of_class = np.array(
        [np.flatnonzero((lesser == k) | (greater == k)) for k in range(class_count)]
    )
    # These three have a column for each pair that includes the row's class.
    pairs = pairs_of_class[classes]
    pair_margins = np.take_along_axis(margins, pairs, axis=1)
    is_greater = greater[pairs] == classes[:, None]
    targets = np.where(is_greater, 1 - smoothing[:, None], smoothing[:, None])
    shared_slope = _fit_shared_slope(pair_margins, targets, weights)

    def sum_by_pair(values: Floats) -> Floats:
        return np.bincount(pairs.ravel(), (weights[:, None] * values).ravel(), pair_count)

    # The Gauss-Newton method solves every pair's 2-by-2 system at once.
    d, c = np.zeros((2, pair_count))
    for _ in range(_MAX_NEWTON_STEPS):
        scaled = shared_slope * np.exp(d)[pairs] * pair_margins
        probability = np.exp(-logistic_losses(scaled + c[pairs]))
        error = probability - targets
        curvature = probability * (1 - probability)
        gradient_d = sum_by_pair(error * scaled) + _SLOPE_PENALTY * d
        gradient_c = sum_by_pair(error) + _OFFSET_PENALTY * c
        hessian_dd = sum_by_pair(curvature * scaled**2) + _SLOPE_PENALTY
        hessian_cc = sum_by_pair(curvature) + _OFFSET_PENALTY
        hessian_dc = sum_by_pair(curvature * scaled)
        determinant = hessian_dd * hessian_cc - hessian_dc**2
        step_d = (hessian_cc * gradient_d - hessian_dc * gradient_c) / determinant
        step_c = (hessian_dd * gradient_c - hessian_dc * gradient_d) / determinant
        step_size = np.maximum(np.abs(step_d), np.abs(step_c))
        # A long step is damped, since the pair is then far from its optimum.
        d = d - step_d / (1 + step_size)
        c = c - step_c / (1 + step_size)
        if step_size.max() < _PAIR_TOLERANCE:
            break
    return shared_slope * np.exp(d), c


def _fit_shared_slope(pair_margins: Floats, targets: Floats, row_weights: Floats) -> float:
    """Return the slope of the one sigmoid, without an offset, that best suits all the pairs."""
    spread = pair_margins.std() or 1.0
    weights = np.broadcast_to(row_weights[:, None], pair_margins.shape).ravel()
    (slope,) = _logistic_regression(pair_margins.reshape(-1, 1) / spread, targets.ravel(), weights)
    return max(slope, _MIN_SLOPE) / spread


def _fit_cumulative(margins: Floats, targets: Floats) -> Cumulative:
    """Fit a cumulative logit model of the ranks, which has one slope and descending offsets.

    The parameters are the slope, the first offset, and the steps down to each later offset, so
    that simple bounds keep the offsets in order.
    """
    centre = margins.mean()
    spread = margins.std() or 1.0
    standardised = (margins - centre) / spread
    targets = targets / targets.sum()
    powers = np.ones(targets.shape[1])
    biases = np.zeros(targets.shape[1])

    def form_at(parameters: Floats) -> Cumulative:
        offsets = parameters[1] - np.append(0, np.cumsum(parameters[2:]))
        return Cumulative(parameters[0], offsets, powers, biases)

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        form = form_at(parameters)
        above = np.exp(-logistic_losses(form.slope * standardised + form.offsets))
        # Each `by_` is a derivative of the loss. A step lowers every offset after it.
        by_log_odds = targets[:, :-1] * above - targets[:, 1:] * (1 - above)
        by_later_offsets = np.cumsum(by_log_odds.sum(axis=0)[::-1])[::-1]
        by_steps = -by_later_offsets[1:] - targets[:, 1:-1].sum(axis=0) / np.expm1(parameters[2:])
        gradient = [np.sum(by_log_odds * standardised), by_later_offsets[0], *by_steps]
        return -np.vdot(targets, form.log_probabilities(standardised)), np.array(gradient)

    # Start from the offsets that would be right for a slope of 0.
    fraction_below = np.cumsum(targets.sum(axis=0))[:-1]
    offsets = np.log((1 - fraction_below) / fraction_below)
    steps = np.maximum(-np.diff(offsets), _MIN_OFFSET_STEP)
    step_bounds = [(_MIN_OFFSET_STEP, _MAX_OFFSET_STEP) for _ in steps]
    result = load("scipy.optimize").minimize(
        loss_and_gradient,
        [1.0, offsets[0], *steps],
        jac=True,
        bounds=[(_MIN_SLOPE, None), (None, None), *step_bounds],
        method="L-BFGS-B",
        tol=_LBFGS_TOLERANCE,
    )
    fitted = form_at(result.x)
    offsets = fitted.offsets - fitted.slope * centre / spread
    return Cumulative(float(fitted.slope / spread), offsets, powers, biases)


def _fit_powers_and_biases(form: Cumulative, margins: Floats, targets: Floats) -> Cumulative:
    """Return `form` with a power and a bias for each rank, which correct its probabilities."""
    uncorrected = form.log_probabilities(margins)
    weights = targets.sum(axis=1, keepdims=True)

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        log_powers, biases = parameters.reshape(2, -1)
        raised = np.exp(log_powers) * uncorrected
        corrected = Softmax(1.0).log_probabilities(raised + biases)
        error = weights * np.exp(corrected) - targets
        gradient = np.append((error * raised).sum(axis=0), error.sum(axis=0))
        penalty = _RANK_PENALTY * parameters @ parameters / 2
        return penalty - np.sum(targets * corrected), gradient + _RANK_PENALTY * parameters

    start = np.zeros(2 * targets.shape[1])
    result = load("scipy.optimize").minimize(
        loss_and_gradient, start, jac=True, method="L-BFGS-B", tol=_LBFGS_TOLERANCE
    )
    log_powers, biases = result.x.reshape(2, -1)
    return form._replace(powers=np.exp(log_powers), biases=biases)


def _fit_sigmoid(scores: Floats, targets: Floats, weights: Floats) -> Sigmoid:
    """Fit Platt's sigmoid to the scores of two classes, with a slope that is always positive."""
    centre = scores.mean()
    spread = scores.std() or 1.0
    design = np.stack([(scores - centre) / spread, np.ones(len(scores))], axis=1)
    slope, offset = _logistic_regression(design, targets, weights)
    if slope < _MIN_SLOPE:
        (offset,) = _logistic_regression(design[:, 1:], targets, weights)
        return Sigmoid(_MIN_SLOPE, float(offset))
    return Sigmoid(float(slope / spread), float(offset - slope * centre / spread))


def _logistic_regression(design: Floats, targets: Floats, weights: Floats) -> Floats:
    """Return a coefficient for each column of `design`, by Newton's method with step halving."""

    def loss(coefficients: Floats) -> float:
        log_odds = design @ coefficients
        return weights @ (logistic_losses(log_odds) + (1 - targets) * log_odds)

    solution = np.zeros(design.shape[1])
    for _ in range(_MAX_NEWTON_STEPS):
        probability = np.exp(-logistic_losses(design @ solution))
        hessian = design.T * (weights * probability * (1 - probability)) @ design
        step = np.linalg.lstsq(hessian, (weights * (targets - probability)) @ design)[0]
        while np.abs(step).max() > _NEWTON_TOLERANCE and loss(solution + step) > loss(solution):
            step /= 2
        if np.abs(step).max() <= _NEWTON_TOLERANCE:
            break
        solution = solution + step
    return solution
