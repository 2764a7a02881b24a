"""Several models at the same settings, scored on rows that they were not trained on."""

import time
from dataclasses import dataclass, replace

import numpy as np

from usvm_cli import training
from usvm_cli.arrays import Floats, Ints
from usvm_cli.dataset import Dataset
from usvm_cli.errors import InputError
from usvm_cli.evaluation import Tally
from usvm_cli.model import Model
from usvm_cli.prediction import Predictor
from usvm_cli.runtime.job import Job
from usvm_cli.schema import Labels
from usvm_cli.settings import Settings
from usvm_cli.validation import stratified_folds


@dataclass(frozen=True, slots=True, eq=False)
class Entry:
    model: Model  # trained on all the rows
    seconds: float
    accuracy: float
    mae: float | None  # in ranks, where a model takes the labels for ranks
    agreement: float  # with the first model


def variants(settings: Settings, names: list[str]) -> dict[str, Settings]:
    """The settings of each model named, and of the plain SVM."""
    return {
        name: settings.but(model=name, three_way=settings.three_way and name != "svm")
        for name in [*names, "svm"]
    }


def compare(
    data: Dataset, models: dict[str, Settings], test: Dataset | int, job: Job
) -> tuple[dict[str, Entry], list[str]]:
    """`test` is a data set, or a number of folds. Also returns warnings about the data set."""
    for settings in models.values():
        training.check(data, settings)
    first = next(iter(models.values()))
    folds = stratified_folds(data, test, first) if isinstance(test, int) else []
    labels = data.labels[np.concatenate(folds)] if isinstance(test, int) else test.labels
    known_labels = Labels.of(data, first)
    if first.three_way and folds:
        labels = np.nan_to_num(labels, nan=known_labels.neutral)
    scored = known_labels.are_scored(labels)
    if not np.isin(labels, data.classes).any():
        raise InputError(
            "no row of --test has a label of the training data, so none can be scored."
        )

    entries: dict[str, Entry] = {}
    answers: list[Floats] = []
    warnings: list[str] = []
    for name, settings in models.items():
        started = time.perf_counter()
        model = training.train(data, settings, job.named(name)).model
        seconds = time.perf_counter() - started
        if isinstance(test, int):
            answers.append(_held_out_answers(data, settings, folds, job.named(f"{name}, folds")))
        else:
            decision = Predictor(model).decide(test, exact=False)
            answers.append(model.labels.answers[decision.classes])
            if not entries:
                tally = Tally(model)
                tally.add(test, decision)
                _, warnings = tally.evaluate()
        mae = None
        if "svorm" in models and len(data.classes) > 2:
            known = np.isin(labels, data.classes)
            ranks = np.searchsorted(data.classes, [labels[known], answers[-1][known]])
            mae = float(np.abs(ranks[0] - ranks[1]).mean())
        accuracy = float((answers[-1] == labels)[scored].mean())
        entries[name] = Entry(
            model, seconds, accuracy, mae, float((answers[-1] == answers[0]).mean())
        )
    return entries, warnings


def _held_out_answers(data: Dataset, settings: Settings, folds: list[Ints], job: Job) -> Floats:
    """The whole of training is repeated in each fold, the choice of the universum cost included."""
    answers = []
    for done, held_out in enumerate(folds):
        weights = data.row_weights.copy()
        weights[held_out] = 0
        model = training.train(replace(data, weights=weights), settings, job.muted()).model
        answers.append(
            model.labels.answers[Predictor(model).decide(data.rows(held_out), exact=False).classes]
        )
        job.monitor.report((done + 1) / len(folds))
    return np.concatenate(answers)
