"""Several models at the same settings, scored on rows that they were not trained on."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from usvm_cli import training
from usvm_cli.arrays import Ints, joined, taken
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError
from usvm_cli.formulations import Decision, formulation_for, formulation_of
from usvm_cli.model import Metric, Model, Predictor, Tally
from usvm_cli.runtime import Job
from usvm_cli.settings import PLAIN, Settings
from usvm_cli.training import stratified_folds


class Entry(NamedTuple):
    model: Model  # trained on all the rows
    figures: dict[str, float]  # `agreement` is with the first model, and `mae` is in ranks


def variants(settings: Settings, names: list[str]) -> dict[str, Settings]:
    """The settings of each model named, and for classifiers those of the plain SVM."""
    plain = [PLAIN] * formulation_of(settings).classifies
    return {
        name: settings.but(model=name, three_way=settings.three_way and name != PLAIN)
        for name in [*names, *plain]
    }


def compare(
    data: Dataset, models: dict[str, Settings], test: Dataset | int, job: Job
) -> tuple[dict[str, Entry], list[str]]:
    """`test` is a data set, or a number of folds. Also returns warnings about the data set."""
    models = {name: training.with_scheme(data, settings) for name, settings in models.items()}
    for settings in models.values():
        training.check(data, settings)
    first = formulation_for(data, next(iter(models.values())))
    labels = first.labels(data)
    if isinstance(test, int):
        folds = stratified_folds(data, test, first.settings)
        truth, weights = (part[np.concatenate(folds)] for part in (data.truth, data.row_weights))
        scored = np.full(len(truth), first.scheme != "inside")
    else:
        truth, weights, scored = (
            labels.truth(test.labels),
            test.row_weights,
            labels.are_scored(test.labels),
        )
        if first.scheme == "inside":
            scored &= (truth < 2).all()
        elif not (scored & ((truth < len(labels.classes)) | (not first.classifies))).any():
            raise InputError(
                "no row of --test has a label of the training data, so none can be scored."
            )
    names = ["rmse", "mae", "r2"] if first.scheme == "value" else ["accuracy"] * int(scored.any())
    names += ["mae"] * any(formulation_for(data, one).is_ordinal for one in models.values())

    entries: dict[str, Entry] = {}
    decisions: list[Decision] = []
    warnings: list[str] = []
    for name, settings in models.items():
        started = time.perf_counter()
        model = training.train(data, settings, job.named(name)).model
        seconds = time.perf_counter() - started
        if isinstance(test, int):
            decision = _held_out(data, settings, folds, job.named(f"{name}, folds"))
        else:
            decision = Predictor(model).decide(test, exact=False)
            if not entries:
                tally = Tally(model)
                tally.add(test, decision)
                _, warnings = tally.evaluate()
        decisions.append(decision)
        figures = {"universum_cost": model.universum_cost} if first.classifies else {}
        for metric in (Metric(one, len(labels.classes)) for one in names):
            figures[metric.name] = metric.measure(
                truth[scored], taken(decision, scored), weights[scored]
            )
        if first.scheme == "inside":
            figures["outside"] = float(np.mean(decision.classes == 0))
        figures |= {"n_support": len(model.support_rows), "seconds": seconds}
        if first.classifies:
            figures["agreement"] = float(np.mean(decision.classes == decisions[0].classes))
        entries[name] = Entry(model, figures)
    return entries, warnings


def _held_out(data: Dataset, settings: Settings, folds: list[Ints], job: Job) -> Decision:
    """The whole of training is repeated in each fold, the choice of the universum cost included."""
    decisions = []
    for done, held_out in enumerate(folds):
        others = replace(data, weights=data.weights_without(held_out))
        model = training.train(others, settings, job.muted()).model
        decisions.append(Predictor(model).decide(data.rows(held_out), exact=False))
        job.monitor.report((done + 1) / len(folds))
    return joined(decisions)
