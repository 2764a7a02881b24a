"""A search over settings by cross-validation."""

import math
from collections.abc import Collection, Mapping
from itertools import islice
from typing import Any, Self

import numpy as np

from usvm_cli import training
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError, NotCertifiedError, UsvmError
from usvm_cli.formulations import formulation_for
from usvm_cli.model import BesideConstant, Difference, Metric, Reading, is_useless
from usvm_cli.runtime import Job
from usvm_cli.settings import Requested
from usvm_cli.studies import aims, cross_validation, grids, screening
from usvm_cli.studies.candidates import Candidate, along_path, candidates_at
from usvm_cli.studies.cross_validation import CrossValidation
from usvm_cli.studies.grids import Grid, Point
from usvm_cli.studies.running import Here, Runner
from usvm_cli.training import Scored, calibration, ranking, validation

# How many steps the search may take past the edges of the default grid.
_MOST_GROWTH = 6

# What each candidate says of the folds that it has been through.
_Readings = dict[Candidate, list[Reading]]


class Search:
    """Candidates, in the order that they were tried, with their scores over the same folds."""

    def __init__(
        self,
        datasets: Mapping[str | None, Dataset],
        requested: Requested,
        fold_count: int,
        metric: str | None,
        job: Job,
        run: Runner | None = None,
        screens: bool = True,
    ) -> None:
        """`datasets` has one entry for each universum of the grid, or else one under None."""
        self._datasets, self._job = datasets, job
        self._run, self._screens = run or Here(), screens
        self._data = data = next(iter(datasets.values()))
        # The model's own defaults are settled once, so that no point of the grid changes them.
        self._requested = training.with_model_defaults(requested, data)
        self._settings = settings = training.resolve(data, self._requested)
        self._formulation = formulation_for(data, settings)
        training.check_positive(data, settings)
        self._splits = {
            name: CrossValidation(data, settings, fold_count) for name, data in datasets.items()
        }
        self._asked_metric = metric
        self._start(ranking.is_lopsided(data))

    def _start(self, has_rare_class: bool) -> None:
        data, formulation = self._data, self._formulation
        name = self._asked_metric or aims.default_metric(data, formulation, has_rare_class)
        self.metric = Metric.of(name, formulation.target(data), self._settings)
        self.candidates: list[Candidate] = []
        self._has_rare_class = has_rare_class

    @property
    def ranking(self) -> list[Candidate]:
        """Of those requested, the best first."""
        return [candidate for candidate in self._ranked if candidate.requested]

    @property
    def best_plain(self) -> Candidate | None:
        plain = (one for one in self._ranked if one.is_plain and self._formulation.classifies)
        return next(plain, None)

    @property
    def gain(self) -> Difference | None:
        """Of the winner over the best plain SVM, unless no other kind of model was tried."""
        plain, best = self.best_plain, self.ranking[0]
        if plain is None or all(one.is_plain for one in self.candidates):
            return None
        splits = [self._splits[best.universum]]
        return cross_validation.difference(self.metric, splits, [best.held_out], [plain.held_out])

    @property
    def estimate(self) -> BesideConstant:
        """What the winner should score on new rows, free of its luck on these."""
        ranked = [candidate.held_out for candidate in self.ranking]
        seen = BesideConstant.of(ranked[0], self.metric)
        return seen._replace(score=seen.score - cross_validation.optimism(self.metric, ranked))

    @property
    def is_useless(self) -> bool:
        """Whether even the winner should do no better than a constant."""
        if self.metric.class_count:
            return self.estimate.is_no_better
        return is_useless(self.ranking[0].held_out, self.metric) is not None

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

    def run(self, grid: Grid, fixed: Collection[str]) -> Self:
        """Try the user's `grid`; or, if it is empty, one that leaves what is `fixed` alone."""
        self._try(grid, fixed)
        if self._fell_to_a_constant():
            self._start(has_rare_class=True)
            self._try(grid, fixed)
        return self

    def _fell_to_a_constant(self) -> bool:
        """Even a class that is not rare gets ignored if it is hard enough to tell apart."""
        if self._has_rare_class or self._asked_metric or self.metric.name != "accuracy":
            return False
        if not self.ranking or not aims.class_weights_to_try(
            self._data, self._formulation, self._requested
        ):
            return False
        return self.estimate.is_no_better

    def _try(self, grid: Grid, fixed: Collection[str]) -> None:
        if grid:
            self.try_points(self._with_class_weights(grids.points_of(grid), is_default=False))
            return
        points = grids.default_points(self._data, self._requested, self._settings, fixed)
        points = self._with_class_weights(points, is_default=True)
        for _ in range(_MOST_GROWTH + 1):  # go on past any edge that wins
            self.try_points(points)
            tried = [*self.ranking, *self.dropped, *self.failed]
            losses = [self.metric.loss(one.score) for one in self.ranking]
            losses += [math.inf] * (len(tried) - len(losses))
            if not (points := grids.beyond([one.point for one in tried], losses)):
                break
        if self.ranking:
            self.try_points(grids.refinements(self.ranking[0].point))

    def _with_class_weights(self, points: list[Point], is_default: bool) -> list[Point]:
        """Add balanced costs where they could win. A user's own grid gets them only in need."""
        if self._has_rare_class:
            wanted = is_default or self._settings.needs_ranking or not self._asked_metric
        else:
            minds_classes = self._settings.needs_ranking or self.metric.name != "accuracy"
            is_one_machine = len(self._formulation.machines) == 1
            wanted = is_default and minds_classes and is_one_machine
        weights = aims.class_weights_to_try(self._data, self._formulation, self._requested)
        if not wanted or not weights or "class_weight" in points[0]:
            return points
        return [
            point | {"class_weight": weight}
            for weight in weights
            for point in points
            if (weight, point.get("multiclass")) != ("ranking", "rest")
        ]

    def try_points(self, points: list[Point]) -> None:
        candidates = candidates_at(self._datasets, self._requested, points)
        self.candidates += candidates
        readings: _Readings = {one: [] for one in candidates if not one.failure}
        # A calibration takes every fold, so its candidates cannot be judged on the first.
        calibrates = any(one.trial.settings.calibrates for one in candidates)
        split = next(iter(self._splits.values()))
        if not self._screens or calibrates or not screening.can_screen(split, self.metric):
            self._finish(readings, slice(None))
            return
        self._read(readings, slice(1), "screening")
        self._screen({one: own for one, own in readings.items() if not one.failure})
        kept = {one: own for one, own in readings.items() if not (one.dropped or one.failure)}
        self._finish(kept, slice(1, None))
        if not self.ranking:  # all of those failed, so the dropped ones return
            dropped = {one: own for one, own in readings.items() if one.dropped and not one.failure}
            self._finish(dropped, slice(1, None))

    def _screen(self, readings: _Readings) -> None:
        """The best plain SVM goes on whatever its score, since it is the baseline."""
        first_fold = {
            one: self._splits[one.universum].pooled([reading.decision])
            for one, (reading,) in readings.items()
        }
        for one, predictions in first_fold.items():
            one.score, one.dropped = predictions.score(self.metric), True
        for race in ([c for c in readings if c.requested], [c for c in readings if c.is_plain]):
            verdicts = screening.are_hopeless(self.metric, [first_fold[one] for one in race])
            for one, is_hopeless in zip(race, verdicts, strict=True):
                one.dropped &= is_hopeless

    def _finish(self, readings: _Readings, folds: slice) -> None:
        self._read(readings, folds, "searching")
        for candidate, own in readings.items():
            candidate.dropped = False
            try:
                if not candidate.failure:
                    self._score(candidate, own)
            except UsvmError as error:
                candidate.failure = error

    def _read(self, readings: _Readings, folds: slice, task: str) -> None:
        """Add what each candidate says of those folds' rows, or mark it as failed."""
        paths: dict[tuple[Any, ...], list[Candidate]] = {}
        for candidate in sorted(readings, key=along_path):
            own = candidate.trial.settings
            machines = formulation_for(self._datasets[candidate.universum], own).machines
            key = (candidate.universum, machines[0], len(machines), training.geometry(own))
            paths.setdefault(key, []).append(candidate)
        work = []
        for (name, *_), path in paths.items():
            every = validation.folds_of([one.trial for one in path], self._splits[name].folds)
            work.append((self._datasets[name], every[folds]))
        finished = iter(self._run(work, self._job.named(task)) if work else [])
        for path, (_, own_folds) in zip(paths.values(), work, strict=True):
            by_trial = zip(*islice(finished, len(own_folds)), strict=True)
            for candidate, outcomes in zip(path, by_trial, strict=True):
                try:
                    readings[candidate] += validation.readings_of(outcomes)
                except UsvmError as error:
                    candidate.failure = error

    def _score(self, candidate: Candidate, readings: list[Reading]) -> None:
        split = self._splits[candidate.universum]
        by_fold = [Scored(*pair) for pair in zip(split.folds, readings, strict=True)]
        decisions = calibration.decide_across_folds(split.data, candidate.trial.settings, by_fold)
        if self.metric.class_count > 2:  # no metric needs them, and there is one for each class
            decisions = [each._replace(scores=np.empty(0)) for each in decisions]
        candidate.predictions = split.pooled(decisions)
        candidate.score = candidate.predictions.score(self.metric)
        if math.isnan(candidate.score):
            raise InputError(
                f"these rows leave {self.metric.name} undefined, as they lack a class or vary too "
                "little; choose another --metric."
            )
        candidate.deviation = split.deviation(candidate.predictions, self.metric)

    def refit(self) -> training.Trained:
        """The best candidate that can be certified on all the rows."""
        for best in self.ranking:
            data, (settings, share) = self._datasets[best.universum], best.trial
            try:
                return training.train(
                    data, Requested.exactly(settings), self._job, share, scores_folds=True
                )
            except NotCertifiedError as error:
                if self._job.monitor.expired:
                    raise
                best.failure = error
        failure = self.failed[0].failure
        assert failure
        raise failure.at("every point of the grid failed") if len(self.failed) > 1 else failure
