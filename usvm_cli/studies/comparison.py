"""Several models at the same settings, scored on rows that they were not trained on."""

import time
from typing import Any, NamedTuple

import numpy as np

from usvm_cli import training
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError
from usvm_cli.formulations import formulation_for, formulation_of
from usvm_cli.model import (
    ConstantComparison,
    Difference,
    Metric,
    Model,
    Predictions,
    Predictor,
    Tally,
)
from usvm_cli.runtime import Job
from usvm_cli.settings import PLAIN, Requested, Settings
from usvm_cli.studies import cross_validation
from usvm_cli.studies.cross_validation import CrossValidation
from usvm_cli.targets import Target


class Entry(NamedTuple):
    """One model of a comparison, trained on all the rows, and the values reported for it.

    Among them, `agreement` is with the first model, and `difference` is from the plain SVM.
    """

    model: Model
    results: dict[str, Any]


class Comparison(NamedTuple):
    """The result of `compare`, with an entry for each model by its name."""

    entries: dict[str, Entry]
    metric: Metric | None  # the one that the differences are measured in
    constant: dict[str, float]  # each metric of the best constant prediction
    warnings: list[str]  # about the test rows


# Whatever the folds hold out, these settings stay as all the rows decide them.
_SAME_IN_EVERY_FOLD = ("positive", "multiclass", "universum_size", "scale", "epsilon")


def variants(requested: Requested, names: list[str]) -> dict[str, Requested]:
    """Return the request for each model named, and for classifiers that for the plain SVM."""
    if formulation_of(requested.outline).classifies:
        names = [*names, PLAIN]
    return {
        name: requested.but(model=name, three_way=requested["three_way"] and name != PLAIN)
        for name in names
    }


def compare(
    data: Dataset,
    models: dict[str, Requested],
    test: Dataset | tuple[int, int],
    metric_name: str | None,
    job: Job,
) -> Comparison:
    """Train each model and score it on rows that it has not seen.

    `test` is a data set, or the numbers of folds and of repeats for cross-validation.
    """
    for requested in models.values():
        training.check(data, requested.outline)
    resolved = {name: training.resolve(data, requested) for name, requested in models.items()}
    first = next(iter(resolved.values()))
    target = formulation_for(data, first).target(data)
    if isinstance(test, Dataset):
        splits = []
        can_score = _has_known_labels(test, target)
    else:
        splits = _splits(data, first, *test)
        can_score = bool(data.target.rows_to_judge_training_by(data).any())
    metrics = _metrics(data, list(resolved.values()), metric_name) if can_score else []

    entries: dict[str, Entry] = {}
    predictions: dict[str, list[Predictions]] = {}  # of each model, on each split or on the test
    warnings: list[str] = []
    for name, settings in resolved.items():
        requested = models[name].but(**{key: getattr(settings, key) for key in _SAME_IN_EVERY_FOLD})
        started = time.perf_counter()
        model = training.train(data, requested, job.named(name)).model
        seconds = time.perf_counter() - started
        if isinstance(test, Dataset):
            predictions[name] = [_on_test_rows(model, test, target)]
            if not entries:
                warnings = Tally.of(model, test, predictions[name][0].decision).evaluate()[1]
        else:
            predictions[name] = _held_out(splits, requested, job.named(f"{name}, folds"))
        of_first_model = next(iter(predictions.values()))
        values = _reported_values(model, metrics, seconds, predictions[name], of_first_model)
        entries[name] = Entry(model, values)

    for name in models:
        if name != PLAIN and PLAIN in models:
            gain = _difference(metrics[0], splits, predictions[name], predictions[PLAIN])
            entries[name].results.update(gain._asdict(), verdict=gain.verdict(metrics[0]))
    rows = next(iter(predictions.values()))[0]
    constant = {
        metric.name: ConstantComparison.of(rows, metric).constant_score for metric in metrics
    }
    return Comparison(entries, next(iter(metrics), None), constant, warnings)


def _reported_values(
    model: Model,
    metrics: list[Metric],
    seconds: float,
    repeats: list[Predictions],
    first_model_repeats: list[Predictions],
) -> dict[str, Any]:
    """Return a model's row of the table, given its predictions in each repeat."""
    classes = np.concatenate([each.decision.classes for each in repeats])
    values: dict[str, Any] = {}
    if model.formulation.classifies:
        values["universum_cost"] = model.universum_cost
    for metric in metrics:
        values[metric.name] = float(np.mean([each.score(metric) for each in repeats]))
    values |= model.target.prediction_rates(np.bincount(classes, minlength=1))
    values |= {"n_support": len(model.support_rows), "seconds": seconds}
    if model.formulation.classifies:
        first_classes = np.concatenate([each.decision.classes for each in first_model_repeats])
        values["agreement"] = float(np.mean(classes == first_classes))
    return values


def _metrics(data: Dataset, models: list[Settings], asked: str | None) -> list[Metric]:
    """Return the metric that the models are compared by, and then the usual ones."""
    targets = [formulation_for(data, settings).target(data) for settings in models]
    names = [asked or targets[-1].default_metric(models[-1])]
    for target in targets:
        names += target.compared_metric_names
    return [Metric.of(name, targets[0], models[0]) for name in dict.fromkeys(names)]


def _splits(data: Dataset, settings: Settings, folds: int, repeats: int) -> list[CrossValidation]:
    """Return one split into folds for each repeat, each from its own seed."""
    seeds = range(settings.seed, settings.seed + repeats)
    return [CrossValidation(data, settings.but(seed=seed), folds) for seed in seeds]


def _has_known_labels(test: Dataset, target: Target) -> bool:
    """Return whether the test rows can be scored. Only for one class may they lack labels."""
    known = test.labelled
    if len(target.classes):
        known = known & np.isin(test.labels, target.classes)
    if not target.needs_labels:
        return bool(known.all())
    if not known.any():
        raise InputError(
            "no row of --test has a label of the training data, so none can be scored."
        )
    return True


def _on_test_rows(model: Model, test: Dataset, target: Target) -> Predictions:
    """Predict the test rows. `target` is the first model's, so that all score the same rows."""
    return Predictions.of_rows(test, target, Predictor(model).decide(test))


def _held_out(splits: list[CrossValidation], requested: Requested, job: Job) -> list[Predictions]:
    """Return the pooled held-out predictions of each split.

    The whole of training is repeated in each fold, with every choice that it makes.
    """
    progress = job.monitor.counter(len(splits) * len(splits[0].folds))
    pooled = []
    for split in splits:
        data = split.data
        decisions = []
        for held_out in split.folds:
            model = training.train(data.holding_out(held_out), requested, job.muted()).model
            decisions.append(Predictor(model).decide(data.rows(held_out)))
            progress(1)
        pooled.append(split.pooled(decisions))
    return pooled


def _difference(
    metric: Metric, splits: list[CrossValidation], ours: list[Predictions], plain: list[Predictions]
) -> Difference:
    """Return a model's metric less the plain SVM's, on the splits or else on the test rows."""
    if splits:
        return cross_validation.difference(metric, splits, ours, plain)
    return Difference.between(metric, ours[0], plain[0])
