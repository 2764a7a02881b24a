"""A search over settings by cross-validation."""

import math
from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np

from usvm_cli import training
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError, NotCertifiedError, UsvmError
from usvm_cli.formulations import formulation_for
from usvm_cli.model import Difference, Metric, Reading
from usvm_cli.runtime import Job
from usvm_cli.settings import Settings
from usvm_cli.studies import grids, screening
from usvm_cli.studies.candidates import Candidate, along_path, candidates_at
from usvm_cli.studies.grids import Point
from usvm_cli.studies.running import Here, Runner
from usvm_cli.training import calibration, validation

_MOST_GROWTH = 6  # steps past the edges of the default grid
_Readings = dict[Candidate, list[Reading]]  # of the folds that each has been through


class Search:
    """Candidates, in the order that they were tried, with their scores over the same folds."""

    def __init__(
        self,
        datasets: Mapping[str | None, Dataset],
        settings: Settings,
        fold_count: int,
        metric: str | None,
        job: Job,
        run: Runner | None = None,
        screens: bool = True,
    ) -> None:
        """`datasets` has one entry for each universum of the grid, or else one under None."""
        self._datasets, self._settings, self._job, self._run = (
            datasets,
            settings,
            job,
            run or Here(),
        )
        self.candidates: list[Candidate] = []
        data = next(iter(datasets.values()))
        formulation = formulation_for(data, training.with_scheme(data, settings))
        training.check_positive(data, formulation)
        self.metric = Metric.of(metric, formulation.labels(data), formulation)
        self._folds = {
            name: training.stratified_folds(data, fold_count, settings)
            for name, data in datasets.items()
        }
        large = len(next(iter(self._folds.values()))[0]) >= screening.LEAST_ROWS
        self._screens = screens and large and not settings.calibrates  # that takes every fold

    @property
    def ranking(self) -> list[Candidate]:
        """Of those requested, the best first."""
        return [candidate for candidate in self._ranked if candidate.requested]

    @property
    def best_plain(self) -> Candidate | None:
        plain = (one for one in self._ranked if one.is_plain and self.metric.class_count)
        return next(plain, None)

    @property
    def gain(self) -> Difference | None:
        """Of the winner over the best plain SVM, unless no other kind of model was tried."""
        plain = self.best_plain
        if plain is None or all(one.is_plain for one in self.candidates):
            return None
        differences = self.ranking[0].by_fold - plain.by_fold
        return Difference.over_folds(differences, np.ones(len(differences)), len(differences))

    @property
    def failed(self) -> list[Candidate]:
        return [one for one in self.candidates if one.requested and one.failure]

    @property
    def dropped(self) -> list[Candidate]:
        return [one for one in self.candidates if one.requested and one.dropped]

    @property
    def _ranked(self) -> list[Candidate]:
        scored = (one for one in self.candidates if not (one.failure or one.dropped))
        return sorted(scored, key=lambda candidate: self.metric.loss(candidate.score))

    def explore(self, fixed: Mapping[str, Any]) -> None:
        """Try the default grid, and go on past any edge that wins."""
        points = grids.default_points(self._datasets[None], self._settings, fixed)
        for _ in range(_MOST_GROWTH + 1):
            self.try_points(points)
            tried = [*self.ranking, *self.dropped, *self.failed]
            losses = [self.metric.loss(one.score) for one in self.ranking]
            losses += [math.inf] * (len(tried) - len(losses))
            if not (points := grids.beyond([one.point for one in tried], losses)):
                return

    def try_points(self, points: list[Point]) -> None:
        candidates = candidates_at(self._datasets, self._settings, points)
        self.candidates += candidates
        found: _Readings = {one: [] for one in candidates if not one.failure}
        if not self._screens:
            self._finish(found, slice(None))
            return
        self._read(found, slice(1), "screening")
        self._screen({one: own for one, own in found.items() if not one.failure})
        for wanted in (False, True):  # the dropped ones return only if all the others fail
            if not wanted or not self.ranking:
                chosen = (one for one in found if one.dropped == wanted and not one.failure)
                self._finish({one: found[one] for one in chosen}, slice(1, None))

    def _screen(self, found: _Readings) -> None:
        """The best plain SVM goes on whatever its score, since it is the baseline."""
        name, data = next(iter(self._datasets.items()))
        truth, weights = (part[self._folds[name][0]] for part in (data.truth, data.row_weights))
        for one, (reading,) in found.items():
            one.score, one.dropped = self.metric.measure(truth, reading.decision, weights), True
        for race in ([c for c in found if c.requested], [c for c in found if c.is_plain]):
            decisions = [found[one][0].decision for one in race]
            verdicts = (
                screening.are_hopeless(self.metric, truth, weights, decisions) if race else []
            )
            for one, hopeless in zip(race, verdicts, strict=True):
                one.dropped &= hopeless

    def _finish(self, found: _Readings, folds: slice) -> None:
        self._read(found, folds, "searching")
        for one, readings in found.items():
            one.dropped = False
            try:
                if not one.failure:
                    self._score(one, readings)
            except UsvmError as error:
                one.failure = error

    def _read(self, found: _Readings, folds: slice, task: str) -> None:
        """Add what each candidate says of those folds' rows, or mark it as failed."""
        paths: dict[tuple[Any, ...], list[Candidate]] = {}
        for candidate in sorted(found, key=along_path):
            own = candidate.trial.settings
            machines = formulation_for(self._datasets[candidate.universum], own).machines
            key = (candidate.universum, machines[0], len(machines), training.geometry(own))
            paths.setdefault(key, []).append(candidate)
        work = []
        for (name, *_), path in paths.items():
            every = validation.folds_of([one.trial for one in path], self._folds[name])
            work.append((self._datasets[name], every[folds]))
        finished = iter(self._run(work, self._job.named(task)) if work else [])
        for path, (_, own_folds) in zip(paths.values(), work, strict=True):
            by_trial = zip(*islice(finished, len(own_folds)), strict=True)
            for candidate, outcomes in zip(path, by_trial, strict=True):
                try:
                    found[candidate] += validation.readings_of(outcomes)
                except UsvmError as error:
                    candidate.failure = error

    def _score(self, candidate: Candidate, readings: list[Reading]) -> None:
        data, folds = self._datasets[candidate.universum], self._folds[candidate.universum]
        held_out = list(map(calibration.Scored, folds, readings))
        decisions = calibration.decide_across_folds(data, candidate.trial.settings, held_out)
        truths, weights = (
            [part[rows] for rows in folds] for part in (data.truth, data.row_weights)
        )
        scores = np.array(list(map(self.metric.measure, truths, decisions, weights)))
        candidate.by_fold, scores = scores, scores[~np.isnan(scores)]
        if not len(scores):
            raise InputError(
                "no fold has the variety of labels that this metric needs; "
                "lower --folds, or choose another."
            )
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
