"""The last stage of the graph, which turns scores into classes and probabilities.

It mirrors the rules of `formulations.rules`, and `Calibration.decide`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.export.onnx.graph import Tensor, stacked
from usvm_cli.formulations import Greatest, Guarded, Intervals, Rule, Value, Votes
from usvm_cli.model import (
    LARGEST_LOG_ODDS,
    LEAST_PROBABILITY,
    Coupling,
    Model,
    Probabilities,
    Sigmoid,
    Softmax,
)
from usvm_cli.targets import LARGEST_LOGARITHM


class _Reading(NamedTuple):
    """What a rule makes of the scores. It is the graph's counterpart of `model.Reading`."""

    classes: Tensor
    scores: Tensor
    margins: Tensor
    confidences: Callable[[], Tensor]  # a function, so that only a model that rejects has its nodes
    guards: Tensor | None = None


def predictions(
    model: Model, scores: Tensor, tolerance: float
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Return the fields of a `Decision`: class indices, scores and any log probabilities.

    For a one-class model, a row counts as inside if its score falls short by at most `tolerance`.
    """
    calibration = model.calibration
    class_count = len(model.classes)
    reading = _read(model.rule, scores)
    classes, values = reading.classes, reading.scores
    if (transform := model.settings.target_transform) != "none":
        assert calibration.limits
        least, greatest = calibration.limits
        powers = values.at_most(LARGEST_LOGARITHM).apply("Exp")
        amounts = powers - 1 if transform == "log1p" else powers
        # The last term keeps the NaN of an invalid row, which ONNX's Min and Max may drop.
        values = amounts.at_least(least).at_most(greatest) + (values - values)

    log_probabilities = None
    if form := calibration.probabilities:
        log_probabilities = _log_probabilities(form, reading.margins, class_count)
        classes = log_probabilities.argmax(last=True)
        if isinstance(form, Coupling):  # the votes no longer decide
            values = log_probabilities

    threshold = calibration.decision_threshold or 0.0
    if calibration.decision_threshold is not None or tolerance:
        values = values - threshold
        classes = (values >= -tolerance).cast(np.int64)

    if calibration.reject_threshold is not None:
        confidences = reading.confidences()
        if threshold:
            confidences = confidences + np.array([[threshold], [-threshold]])
        if reading.guards is not None:
            confidences = confidences.at_most(reading.guards)
        confidence = confidences.apply("GatherElements", classes.widened()).take(0)
        classes = (confidence >= calibration.reject_threshold).choose(classes, class_count)
    return classes, values, log_probabilities


def _read(rule: Rule, scores: Tensor) -> _Reading:
    """Apply any rule to the scores."""
    if isinstance(rule, Guarded):
        voter_count = len(rule.rule.centres) if isinstance(rule.rule, Votes) else 1
        reading = _read(rule.rule, scores.take(np.arange(voter_count)))
        guard_scores = scores.take(voter_count + np.arange(len(rule.centres)))
        return reading._replace(guards=rule.centres[:, None] - guard_scores)
    if isinstance(rule, Votes):
        return _read_votes(rule, scores - rule.centres[:, None])
    if isinstance(rule, Greatest):
        f = scores - rule.centres[:, None]
        return _Reading(classes=f.argmax(), scores=f, margins=f, confidences=lambda: f)
    if isinstance(rule, Value):
        rule = Intervals(rule.centre)  # it has the same f, and a regression ignores the classes
    return _read_intervals(rule, scores - rule.centre)


def _read_intervals(rule: Intervals, f: Tensor) -> _Reading:
    """Find each row's interval, by counting the thresholds that its f reaches."""
    ends = np.array([-np.inf, *rule.thresholds, np.inf])[:, None]
    interval = (f >= ends[1:-1]).cast(np.int64).reduce("Sum")

    def confidences() -> Tensor:
        return (f - ends[:-1]).at_most(ends[1:] - f).take(np.argsort(rule.predictions))

    return _Reading(
        classes=f.graph.constant(rule.predictions, np.int64).take(interval),
        scores=f.take(0),
        margins=f - np.mean(rule.thresholds),
        confidences=confidences,
    )


def _pairs(class_count: int) -> tuple[Ints, Floats]:
    """Return two tables of classes by classes: each pair's machine, and a sign.

    The sign is 1 where the row's class is the greater, and -1 where it is the lesser.
    """
    machines = np.zeros((class_count, class_count), np.int64)
    machines[np.triu_indices(class_count, 1)] = np.arange(class_count * (class_count - 1) // 2)
    classes = np.arange(class_count)
    signs = np.sign(np.subtract.outer(classes, classes)).astype(float)
    return machines + machines.T, signs


def _read_votes(rule: Votes, f: Tensor) -> _Reading:
    """Count each class's votes against its rivals, and break ties as `Votes.decide` does."""
    class_count = rule.class_count
    machines, signs = _pairs(class_count)
    is_rival = ~np.eye(class_count, dtype=bool)
    machines = machines[is_rival].reshape(class_count, -1)
    signs = signs[is_rival].reshape(class_count, -1, 1)

    # The axes of these tensors are the class, its rival, and the data's row.
    pair_scores = f.take(machines)
    margins = pair_scores * signs
    votes = (pair_scores >= 0).equals(signs > 0).cast(np.float64)
    if rule.tube is not None:
        votes = (pair_scores.apply("Abs") >= rule.tube).choose(votes, -1)
    sums = margins.reduce("Sum", 1)
    values = votes.reduce("Sum", 1) + sums / (3 * (sums.apply("Abs") + 1))
    return _Reading(values.argmax(), values, f, lambda: margins.reduce("Min", 1))


def _log_probabilities(form: Probabilities, margins: Tensor, class_count: int) -> Tensor:
    """Return the form's log probabilities, with a row for each class."""
    if isinstance(form, Sigmoid):
        odds = form.slope * margins + form.offset
        logits = stacked([odds * 0, odds])
    elif isinstance(form, Softmax):
        logits = form.sharpness * margins
    elif isinstance(form, Coupling):
        logits = form.sharpness * _coupled(form, margins, class_count).apply("Log")
    else:  # the cumulative form, for ranks
        ends = np.array([np.inf, *form.offsets, -np.inf])[:, None]
        odds = form.slope * margins
        widths = np.log(-np.expm1(np.diff(ends, axis=0)))
        logs = widths - _softplus(-ends[:-1] - odds) - _softplus(odds + ends[1:])
        logits = form.powers[:, None] * logs + form.biases[:, None]
    return logits.apply("LogSoftmax", axis=0)


def _softplus(values: Tensor) -> Tensor:
    """Return log(1 + exp(values)). ONNX Runtime's own Softplus works only in float32."""
    return values.at_least(0) + (1 + (0 - values.apply("Abs")).apply("Exp")).apply("Log")


def _coupled(form: Coupling, margins: Tensor, class_count: int) -> Tensor:
    """Return a multiple of the coupled probabilities, as `Coupling` computes them."""
    odds = form.slopes[:, None] * margins + form.offsets[:, None]
    odds = odds.at_least(-LARGEST_LOG_ODDS).at_most(LARGEST_LOG_ODDS)
    machines, signs = _pairs(class_count)
    identity = np.eye(class_count)[..., None]
    odds_against = (odds.take(machines) * -signs[..., None]).apply("Exp")
    wins = (1 - identity) * (1 + odds_against).apply("Reciprocal")
    matrix = 1 + identity * wins.reduce("SumSquare")
    matrix = matrix - wins * wins.apply("Transpose", perm=[1, 0, 2])

    # ONNX has no operator that solves a system, so Gauss-Jordan elimination is written out. The
    # right-hand side is a last column of ones.
    system = matrix.apply("Concat", matrix.take([0], 1) * 0 + 1, axis=1)
    for pivot in range(class_count):
        pivot_row = system.take(pivot)
        factors = system.take([pivot], 1) - identity[:, [pivot]]
        system = system - factors * (pivot_row / pivot_row.take(pivot))
    return system.take(class_count, 1).at_least(LEAST_PROBABILITY)
