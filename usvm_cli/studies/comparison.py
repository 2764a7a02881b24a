"""Several models at the same settings, scored on rows that they were not trained on."""

import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from usvm_cli import training
from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError
from usvm_cli.formulations import Decision, Formulation, formulation_for, formulation_of
from usvm_cli.model import Difference, Metric, Model, Predictor, Tally, blocks_for
from usvm_cli.runtime import Job
from usvm_cli.settings import PLAIN, Settings
from usvm_cli.training import stratified_folds


class Entry(NamedTuple):
    model: Model  # trained on all the rows
    figures: dict[str, Any]  # `agreement` is with the first model, and `difference` from the last


class Comparison(NamedTuple):
    entries: dict[str, Entry]
    metric: Metric | None  # that the differences are in
    warnings: list[str]  # about the test rows


class _Part(NamedTuple):
    """Rows to be scored: one fold's, or the test's."""

    held_out: Ints | None
    truth: Floats
    weights: Floats  # 0 for a row that does not count


def variants(settings: Settings, names: list[str]) -> dict[str, Settings]:
    """The settings of each model named, and for classifiers those of the plain SVM."""
    plain = [PLAIN] * formulation_of(settings).classifies
    return {
        name: settings.but(model=name, three_way=settings.three_way and name != PLAIN)
        for name in [*names, *plain]
    }


def compare(
    data: Dataset,
    models: dict[str, Settings],
    test: Dataset | tuple[int, int],
    name: str | None,
    job: Job,
) -> Comparison:
    """`test` is a data set, or the numbers of folds and of repeats. `name` is a metric's."""
    models = {key: training.with_scheme(data, settings) for key, settings in models.items()}
    for settings in models.values():
        training.check(data, settings)
    first = formulation_for(data, next(iter(models.values())))
    parts = (
        _test_part(data, first, test) if isinstance(test, Dataset) else _folds(data, first, *test)
    )
    metrics = _metrics(data, models, name) if any(part.weights.any() for part in parts) else []
    entries: dict[str, Entry] = {}
    answers, warnings = {}, list[str]()
    for key, settings in models.items():
        started = time.perf_counter()
        model = training.train(data, settings, job.named(key)).model
        seconds = time.perf_counter() - started
        if isinstance(test, Dataset):
            answers[key] = [Predictor(model).decide(test)]
            warnings = warnings if entries else Tally.of(model, test, answers[key][0]).evaluate()[1]
        else:
            answers[key] = _held_out(data, settings, parts, job.named(f"{key}, folds"))
        figures = {"universum_cost": model.universum_cost} if first.classifies else {}
        figures |= {one.name: _mean(_scores(one, parts, answers[key]), parts) for one in metrics}
        classes = [np.concatenate([one.classes for one in own]) for own in answers.values()]
        if first.scheme == "inside":
            figures["outside"] = float(np.mean(classes[0] == 0))
        figures |= {"n_support": len(model.support_rows), "seconds": seconds}
        if first.classifies:
            figures["agreement"] = float(np.mean(classes[0] == classes[-1]))
        entries[key] = Entry(model, figures)
    for key in [key for key in models if key != PLAIN and PLAIN in models]:
        found = _difference(metrics[0], parts, answers[key], answers[PLAIN], test)
        entries[key].figures.update(found._asdict(), verdict=found.verdict(metrics[0]))
    return Comparison(entries, next(iter(metrics), None), warnings)


def _metrics(data: Dataset, models: dict[str, Settings], name: str | None) -> list[Metric]:
    """The one that was asked for, and the usual ones."""
    each = [formulation_for(data, settings) for settings in models.values()]
    usual = ["rmse", "mae", "r2"] if each[0].scheme == "value" else ["accuracy"]
    usual += ["mae"] * any(one.is_ordinal for one in each)
    names = dict.fromkeys(filter(None, [name, *usual]))
    return [Metric.of(one, each[0].labels(data), each[0]) for one in names]


def _folds(data: Dataset, first: Formulation, count: int, repeats: int) -> list[_Part]:
    seeds = (first.settings.but(seed=first.settings.seed + repeat) for repeat in range(repeats))
    folds = [rows for settings in seeds for rows in stratified_folds(data, count, settings)]
    return [
        _Part(rows, data.truth[rows], data.row_weights[rows] * first.needs_labels) for rows in folds
    ]


def _test_part(data: Dataset, first: Formulation, test: Dataset) -> list[_Part]:
    labels = first.labels(data)
    truth, scored = (
        labels.truth(test.labels, bool(first.settings.reject)),
        labels.are_scored(test.labels),
    )
    known = scored & ((truth < len(labels.classes)) | (first.scheme == "value"))
    if not first.needs_labels:
        scored &= known.all()
    elif not known.any():
        raise InputError(
            "no row of --test has a label of the training data, so none can be scored."
        )
    return [_Part(None, np.nan_to_num(truth), scored + 0.0)]


def _held_out(data: Dataset, settings: Settings, parts: list[_Part], job: Job) -> list[Decision]:
    """The whole of training is repeated in each fold, the choice of the universum cost included."""
    decisions, count = [], job.monitor.counter(len(parts))
    for held_out, *_ in parts:
        assert held_out is not None
        others = replace(data, weights=data.weights_without(held_out))
        model = training.train(others, settings, job.muted()).model
        decisions.append(Predictor(model).decide(data.rows(held_out)))
        count(1)
    return decisions


def _scores(metric: Metric, parts: list[_Part], decisions: list[Decision]) -> Floats:
    pairs = zip(parts, decisions, strict=True)
    return np.array([metric.measure(part.truth, one, part.weights) for part, one in pairs])


def _mean(scores: Floats, parts: list[_Part]) -> float:
    known, sizes = ~np.isnan(scores), np.array([part.weights.sum() for part in parts])
    return float(np.average(scores[known], weights=sizes[known])) if known.any() else np.nan


def _difference(
    metric: Metric,
    parts: list[_Part],
    own: list[Decision],
    plain: list[Decision],
    test: Dataset | tuple[int, int],
) -> Difference:
    differences = _scores(metric, parts, own) - _scores(metric, parts, plain)
    if not isinstance(test, Dataset):
        sizes = np.array([part.weights.sum() for part in parts])
        return Difference.over_folds(differences, sizes, test[0])
    ((_, truth, weights),) = parts
    ours, theirs = (
        metric.leaving_out(truth, one, weights, blocks_for(len(truth))) for (one,) in (own, plain)
    )
    return Difference.on_rows(float(differences[0]), ours - theirs)
