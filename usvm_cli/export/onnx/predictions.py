"""From the machines' scores to classes and probabilities, by the model's rule and calibration."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.export.onnx.graph import Tensor, stacked
from usvm_cli.formulations import Greatest, Guarded, Intervals, Rule, Value, Votes
from usvm_cli.model import (
    LARGEST_ODDS,
    LEAST_PROBABILITY,
    Coupling,
    Model,
    Probabilities,
    Sigmoid,
    Softmax,
)


class _Reading(NamedTuple):
    """As `model.Reading` is."""

    classes: Tensor
    scores: Tensor
    margins: Tensor
    confidences: Callable[[], Tensor]
    guards: Tensor | None = None


def answers(model: Model, scores: Tensor, leeway: float) -> tuple[Tensor, Tensor, Tensor | None]:
    """As a `Decision` has them: indices among the labels, scores and log probabilities.

    A row of one class is inside if it is within `leeway` of that.
    """
    reading, calibration, count = _read(model.rule, scores), model.calibration, len(model.classes)
    classes, values, logs = reading.classes, reading.scores, None
    if form := calibration.probabilities:
        logs = _log_probabilities(form, reading.margins, count)
        classes, values = logs.argmax(last=True), logs if isinstance(form, Coupling) else values
    boundary = calibration.decision_threshold or 0.0
    if calibration.decision_threshold is not None or leeway:
        values = values - boundary
        classes = (values >= -leeway).cast(np.int64)
    if calibration.reject_threshold is not None:
        confidences = reading.confidences()
        if boundary:
            confidences = confidences + np.array([[boundary], [-boundary]])
        if reading.guards is not None:
            confidences = confidences.at_most(reading.guards)
        own = confidences.apply("GatherElements", classes.widened()).take(0)
        classes = (own >= calibration.reject_threshold).choose(classes, count)
    return classes, values, logs


def _read(rule: Rule, scores: Tensor) -> _Reading:
    if isinstance(rule, Guarded):
        count = len(rule.centres)
        voters = len(rule.rule.centres) if isinstance(rule.rule, Votes) else 1
        inner = _read(rule.rule, scores.take(np.arange(voters)))
        return inner._replace(guards=rule.centres[:, None] - scores.take(voters + np.arange(count)))
    if isinstance(rule, Votes):
        return _votes(rule, scores - rule.centres[:, None])
    if isinstance(rule, Greatest):
        f = scores - rule.centres[:, None]
        return _Reading(f.argmax(), f, f, lambda: f)
    rule = Intervals(rule.centre) if isinstance(rule, Value) else rule
    f, ends = scores - rule.centre, np.array([-np.inf, *rule.cuts, np.inf])[:, None]
    interval = (f >= ends[1:-1]).cast(np.int64).reduce("Sum")
    return _Reading(
        f.graph.constant(rule.answers, np.int64).take(interval),
        f.take(0),
        f - np.mean(rule.cuts),
        lambda: (f - ends[:-1]).at_most(ends[1:] - f).take(np.argsort(rule.answers)),
    )


def _pairs(count: int) -> tuple[Ints, Floats]:
    """For each two classes, their machine; and 1 where the first is the greater, or else -1."""
    machines = np.zeros((count, count), np.int64)
    machines[np.triu_indices(count, 1)] = np.arange(count * (count - 1) // 2)
    return machines + machines.T, np.sign(
        np.subtract.outer(np.arange(count), np.arange(count))
    ) + 0.0


def _votes(rule: Votes, f: Tensor) -> _Reading:
    count, others = rule.class_count, ~np.eye(rule.class_count, dtype=bool)
    machines, signs = (one[others].reshape(count, -1) for one in _pairs(count))
    scores, signs = f.take(machines), signs[..., None]
    own, won = scores * signs, (scores >= 0).equals(signs > 0).cast(np.float64)
    if rule.tube is not None:
        won = (scores.apply("Abs") >= rule.tube).choose(won, -1)
    sums = own.reduce("Sum", 1)
    values = won.reduce("Sum", 1) + sums / (3 * (sums.apply("Abs") + 1))
    return _Reading(values.argmax(), values, f, lambda: own.reduce("Min", 1))


def _log_probabilities(form: Probabilities, margins: Tensor, count: int) -> Tensor:
    if isinstance(form, Sigmoid):
        odds = form.slope * margins + form.offset
        logits = stacked([odds * 0, odds])
    elif isinstance(form, Softmax):
        logits = form.sharpness * margins
    elif isinstance(form, Coupling):
        logits = form.sharpness * _coupled(form, margins, count).apply("Log")
    else:
        ends = np.array([np.inf, *form.offsets, -np.inf])[:, None]
        odds, widths = form.slope * margins, np.log(-np.expm1(np.diff(ends, axis=0)))
        logs = widths - _softplus(-ends[:-1] - odds) - _softplus(odds + ends[1:])
        logits = form.powers[:, None] * logs + form.biases[:, None]
    return logits.apply("LogSoftmax", axis=0)


def _softplus(values: Tensor) -> Tensor:
    """ONNX Runtime has it only in float32."""
    return values.at_least(0) + (1 + (0 - values.apply("Abs")).apply("Exp")).apply("Log")


def _coupled(form: Coupling, margins: Tensor, count: int) -> Tensor:
    """ONNX solves no systems, so this is Gauss-Jordan elimination, written out."""
    odds = (
        (form.slopes[:, None] * margins + form.offsets[:, None])
        .at_least(-LARGEST_ODDS)
        .at_most(LARGEST_ODDS)
    )
    (machines, signs), unit = _pairs(count), np.eye(count)[..., None]
    wins = (1 - unit) * (1 + (odds.take(machines) * -signs[..., None]).apply("Exp")).apply(
        "Reciprocal"
    )
    matrix = 1 + unit * wins.reduce("SumSquare") - wins * wins.apply("Transpose", perm=[1, 0, 2])
    system = matrix.apply("Concat", matrix.take([0], 1) * 0 + 1, axis=1)
    for k in range(count):
        row = system.take(k)
        system = system - (system.take([k], 1) - unit[:, [k]]) * (row / row.take(k))
    return system.take(count, 1).at_least(LEAST_PROBABILITY)
