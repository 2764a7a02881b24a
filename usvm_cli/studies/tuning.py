"""A search over settings by cross-validation."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from usvm_cli import training
from usvm_cli.arrays import spans
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError, NotCertifiedError, UsvmError
from usvm_cli.formulations import formulation_for, idle_settings
from usvm_cli.model import Metric
from usvm_cli.runtime import Job
from usvm_cli.settings import DECLARED, PLAIN, Settings
from usvm_cli.studies import grids
from usvm_cli.studies.grids import Point
from usvm_cli.training import Fold, Outcome, Trial, calibration, selection, validation

_MOST_AT_ONCE = 4  # geometries; more would add memory and no speed
_MOST_GROWTH = 6  # steps past the edges of the default grid
# Given each geometry's data and folds, returns the outcome of every trial of every fold.
Runner = Callable[[list[tuple[Dataset, list[Fold]]], Job], list[list[Outcome]]]


@dataclass(eq=False)
class Candidate:
    point: Point  # its place in the grid
    universum: str | None  # the name of its data set
    trial: Trial
    requested: bool = True  # False for a plain SVM that is there only as the baseline
    score: float = math.nan
    deviation: float = math.nan  # over the folds
    failure: UsvmError | None = None

    @property
    def description(self) -> dict[str, Any]:
        share = self.trial.share
        if share is None:
            return self.point
        return self.point | {"universum_cost": f"{share:g} A/u" if share else 0.0}

    @property
    def is_plain(self) -> bool:
        settings = self.trial.settings
        return self.trial.share == 0 or (self.trial.share is None and settings.universum_cost == 0)


def run_here(work: list[tuple[Dataset, list[Fold]]], job: Job) -> list[list[Outcome]]:
    """Several geometries at a time where their kernel matrices fit, so that no thread idles."""
    rows = max(len(data) for data, _ in work)
    each = 4 * rows**2 + 3 * max(data.points.size * 12 for data, _ in work)
    batches = spans(len(work), int(np.clip(job.cache_bytes // each, 1, _MOST_AT_ONCE)))
    outcomes = []
    for number, batch in enumerate(batches, start=1):
        part = job.named(f"searching, part {number} of {len(batches)}")
        outcomes += validation.run_folds([(data, folds, None) for data, folds in work[batch]], part)
    return outcomes


class Search:
    """Candidates, in the order that they were tried, with their scores over the same folds."""

    def __init__(
        self,
        datasets: Mapping[str | None, Dataset],
        settings: Settings,
        fold_count: int,
        metric: str,
        job: Job,
        run: Runner = run_here,
    ) -> None:
        """`datasets` has one entry for each universum of the grid, or else one under None."""
        self._datasets, self._settings, self._job, self._run = datasets, settings, job, run
        self.candidates: list[Candidate] = []
        self.metric = Metric.of(
            metric, validation.class_sizes(next(iter(datasets.values()))), settings
        )
        self._folds = {
            name: validation.stratified_folds(data, fold_count, settings)
            for name, data in datasets.items()
        }

    @property
    def ranking(self) -> list[Candidate]:
        """Of those requested, the best first."""
        return [candidate for candidate in self._ranked if candidate.requested]

    @property
    def best_plain(self) -> Candidate | None:
        return next((candidate for candidate in self._ranked if candidate.is_plain), None)

    @property
    def failed(self) -> list[Candidate]:
        return [one for one in self.candidates if one.requested and one.failure]

    @property
    def _ranked(self) -> list[Candidate]:
        scored = (candidate for candidate in self.candidates if not candidate.failure)
        return sorted(scored, key=lambda candidate: self.metric.loss(candidate.score))

    def explore(self, fixed: Mapping[str, Any]) -> None:
        """Try the default grid, and go on past any edge that wins."""
        points = grids.default_points(self._datasets[None], self._settings, fixed)
        for _ in range(_MOST_GROWTH + 1):
            self.try_points(points)
            tried = [*self.ranking, *self.failed]
            losses = [math.inf if one.failure else self.metric.loss(one.score) for one in tried]
            if not (points := grids.beyond([one.point for one in tried], losses)):
                return

    def try_points(self, points: list[Point]) -> None:
        candidates = _candidates(self._datasets, self._settings, points)
        self.candidates += candidates
        paths: dict[tuple[Any, ...], list[Candidate]] = {}
        for candidate in sorted((one for one in candidates if not one.failure), key=_along_path):
            own = candidate.trial.settings
            machines = formulation_for(self._datasets[candidate.universum], own).machines
            key = (candidate.universum, machines[0], len(machines), training.geometry(own))
            paths.setdefault(key, []).append(candidate)
        work = [
            (
                self._datasets[name],
                validation.folds_of([one.trial for one in path], self._folds[name]),
            )
            for (name, *_), path in paths.items()
        ]
        finished = iter(self._run(work, self._job) if work else [])
        for path, (_, folds) in zip(paths.values(), work, strict=True):
            by_trial = zip(*islice(finished, len(folds)), strict=True)
            for candidate, outcomes in zip(path, by_trial, strict=True):
                try:
                    self._score(candidate, outcomes)
                except UsvmError as error:
                    candidate.failure = error

    def _score(self, candidate: Candidate, outcomes: tuple[Outcome, ...]) -> None:
        data, folds = self._datasets[candidate.universum], self._folds[candidate.universum]
        held_out = list(map(calibration.Scored, folds, validation.readings_of(outcomes)))
        decisions = calibration.decide_across_folds(data, candidate.trial.settings, held_out)
        truths = (data.class_of[held_out] for held_out in folds)
        scores = np.array(list(map(self.metric.measure, truths, decisions)))
        scores = scores[~np.isnan(scores)]
        if not len(scores):
            raise InputError("no fold has the rows that this metric needs; lower --folds.")
        candidate.score, candidate.deviation = float(scores.mean()), float(scores.std())

    def refit(self) -> training.Trained:
        """The best candidate that can be certified on all the rows."""
        for best in self.ranking:
            data = self._datasets[best.universum]
            try:
                return training.train(data, best.trial.settings, self._job, best.trial.share)
            except NotCertifiedError as error:
                if self._job.monitor.expired:
                    raise
                best.failure = error
        failure = self.failed[0].failure
        assert failure
        raise failure.at("every point of the grid failed") if len(self.failed) > 1 else failure


def _candidates(
    datasets: Mapping[str | None, Dataset], base: Settings, points: list[Point]
) -> list[Candidate]:
    """Every point of the grid, and a plain SVM beside each that brings none."""
    gammas: dict[tuple[str, str], float | None] = {}

    def at(point: dict[str, Any], name: str | None, settings: Settings) -> list[Candidate]:
        data = datasets[name]
        try:
            training.check(data, settings)
        except InputError as error:
            return [Candidate(point, name, Trial(settings), failure=error)]
        # What makes no difference is cleared, so that points that differ only there become one.
        settings = training.with_scheme(data, settings)
        idle = idle_settings(formulation_for(data, settings)).keys()
        defaults = {key: DECLARED[key].default for key in idle - {"universum", "universum_label"}}
        settings, key = settings.but(**defaults), (settings.kernel, settings.scale)
        if settings.gamma is None:
            if key not in gammas:
                gammas[key] = training.resolve(data, settings).gamma
            settings = settings.but(gamma=gammas[key])
        point = {key: value for key, value in point.items() if key not in idle}
        return [Candidate(point, name, trial) for trial in selection.candidates(data, settings)]

    requested: dict[str, Candidate] = {}
    baselines: dict[str, Candidate] = {}
    for point in points:
        name, settings = point.get("universum"), grids.settings_at(point, base)
        candidates = at(point, name, settings)
        requested |= {repr((name, candidate.trial)): candidate for candidate in candidates}
        if not any(candidate.is_plain for candidate in candidates):
            plain = settings.but(model=PLAIN, three_way=False)
            (baseline,) = at({key: point[key] for key in point if key != "model"}, name, plain)
            baseline.requested = False
            baselines.setdefault(repr(baseline.trial), baseline)
    return [*requested.values(), *baselines.values()]


def _along_path(candidate: Candidate) -> tuple[Any, ...]:
    """Rising costs, since each fit starts from the one before."""
    settings, share = candidate.trial
    rest = repr(settings.but(cost=1, universum_cost=0, model=PLAIN))
    given = 0 if settings.universum_cost == "auto" else settings.universum_cost
    return settings.cost, rest, settings.model != PLAIN, settings.model, given, share or 0
