"""Several models at the same settings, scored on rows that they were not trained on."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from usvm_cli import training
from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset, Labels
from usvm_cli.errors import InputError
from usvm_cli.formulations import formulation_for
from usvm_cli.model import Model, Predictor, Tally, metrics
from usvm_cli.runtime import Job
from usvm_cli.settings import PLAIN, Settings
from usvm_cli.training import stratified_folds


class Entry(NamedTuple):
    model: Model  # trained on all the rows
    figures: dict[str, float]  # `agreement` is with the first model, and `mae` is in ranks


def variants(settings: Settings, names: list[str]) -> dict[str, Settings]:
    """The settings of each model named, and of the plain SVM."""
    return {
        name: settings.but(model=name, three_way=settings.three_way and name != PLAIN)
        for name in [*names, PLAIN]
    }


def compare(
    data: Dataset, models: dict[str, Settings], test: Dataset | int, job: Job
) -> tuple[dict[str, Entry], list[str]]:
    """`test` is a data set, or a number of folds. Also returns warnings about the data set."""
    models = {name: training.with_scheme(data, settings) for name, settings in models.items()}
    for settings in models.values():
        training.check(data, settings)
    first = next(iter(models.values()))
    folds = stratified_folds(data, test, first) if isinstance(test, int) else []
    labels = data.labels[np.concatenate(folds)] if isinstance(test, int) else test.labels
    known_labels = Labels.of(data, first)
    if first.abstains and folds:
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
        accuracy = float((answers[-1] == labels)[scored].mean())
        figures = {"universum_cost": model.universum_cost, "accuracy": accuracy}
        if any(formulation_for(data, one).is_ordinal for one in models.values()):
            pair = np.array([labels, answers[-1]])
            count = len(data.classes)
            truth, found = np.where(
                np.isin(pair, data.classes), data.classes.searchsorted(pair), count
            )
            figures["mae"] = metrics.mae(truth, found, count)
        agreement = float((answers[-1] == answers[0]).mean())
        figures |= {
            "n_support": len(model.support_rows),
            "seconds": seconds,
            "agreement": agreement,
        }
        entries[name] = Entry(model, figures)
    return entries, warnings


def _held_out_answers(data: Dataset, settings: Settings, folds: list[Ints], job: Job) -> Floats:
    """The whole of training is repeated in each fold, the choice of the universum cost included."""
    answers = []
    for done, held_out in enumerate(folds):
        others = replace(data, weights=data.weights_without(held_out))
        model = training.train(others, settings, job.muted()).model
        answers.append(
            model.labels.answers[Predictor(model).decide(data.rows(held_out), exact=False).classes]
        )
        job.monitor.report((done + 1) / len(folds))
    return np.concatenate(answers)
