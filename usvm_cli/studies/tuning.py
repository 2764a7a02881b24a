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
from usvm_cli.model import ConstantComparison, Difference, Metric, Reading, is_useless
from usvm_cli.runtime import Job
from usvm_cli.settings import Requested
from usvm_cli.studies import aims, cross_validation, grids, screening
from usvm_cli.studies.candidates import Candidate, candidates_at, warm_start_order
from usvm_cli.studies.cross_validation import CrossValidation
from usvm_cli.studies.grids import Grid, Point
from usvm_cli.studies.running import LocalRunner, Runner
from usvm_cli.training import Scored, balancing, calibration, validation

# How many steps the search may take past the edges of the default grid.
_MOST_GROWTH = 6

# The folds that a step of the search runs. Screening runs the first before the others.
_ALL_FOLDS = slice(None)
_FIRST_FOLD = slice(1)
_LATER_FOLDS = slice(1, None)

# Each candidate's outputs on the held-out rows of every fold that it has been through.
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
        """Prepare the folds and the metric. Nothing is fitted until `run`.

        `datasets` has one entry for each universum of the grid, or else one under None. The folds
        run in this process unless `run` is given. With `screens`, the first fold may rule
        candidates out.
        """
        self._whole_datasets = datasets
        datasets = {name: _without_weightless_classes(data) for name, data in datasets.items()}
        self._datasets = datasets
        self._job = job
        self._runner = run or LocalRunner()
        self._screens = screens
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
        self._start(balancing.is_lopsided(data))

    def _start(self, has_rare_class: bool) -> None:
        """Choose the metric, and forget any candidates that were tried."""
        data, formulation = self._data, self._formulation
        name = self._asked_metric or aims.default_metric(data, formulation, has_rare_class)
        self.metric = Metric.of(name, formulation.target(data), self._settings)
        self.candidates: list[Candidate] = []
        self._has_rare_class = has_rare_class

    @property
    def ranking(self) -> list[Candidate]:
        """The requested candidates that went through every fold, with the best first."""
        return [candidate for candidate in self._ranked if candidate.requested]

    @property
    def best_plain(self) -> Candidate | None:
        """The best plain SVM, if the models are classifiers."""
        if not self._formulation.classifies:
            return None
        return next((candidate for candidate in self._ranked if candidate.is_plain), None)

    @property
    def gain(self) -> Difference | None:
        """The winner's score less the best plain SVM's, or None if only one kind was tried."""
        plain, best = self.best_plain, self.ranking[0]
        if plain is None or all(candidate.is_plain for candidate in self.candidates):
            return None
        splits = [self._splits[best.universum]]
        return cross_validation.difference(self.metric, splits, [best.held_out], [plain.held_out])

    @property
    def estimate(self) -> ConstantComparison:
        """What the winner should score on new rows, free of its luck on these."""
        ranked = [candidate.held_out for candidate in self.ranking]
        observed = ConstantComparison.of(ranked[0], self.metric)
        optimism = cross_validation.optimism(self.metric, ranked)
        return observed._replace(score=observed.score - optimism)

    @property
    def is_useless(self) -> bool:
        """Whether even the winner should do no better than a constant."""
        if self.metric.class_count:
            return self.estimate.is_no_better
        return is_useless(self.ranking[0].held_out, self.metric) is not None

    @property
    def failed(self) -> list[Candidate]:
        """The requested candidates that could not be fitted or scored."""
        return [
            candidate for candidate in self.candidates if candidate.requested and candidate.failure
        ]

    @property
    def dropped(self) -> list[Candidate]:
        """The requested candidates that the first fold ruled out."""
        return [
            candidate for candidate in self.candidates if candidate.requested and candidate.dropped
        ]

    @property
    def _ranked(self) -> list[Candidate]:
        """The candidates that went through every fold, baselines included, with the best first."""
        scored = (
            candidate
            for candidate in self.candidates
            if not (candidate.failure or candidate.dropped)
        )
        return sorted(scored, key=lambda candidate: self.metric.loss(candidate.score))

    def run(self, grid: Grid, fixed: Collection[str]) -> Self:
        """Search the user's `grid`, or if it is empty a default one over settings not `fixed`."""
        self._search(grid, fixed)
        if self._should_retry_with_rare_class():
            self._start(has_rare_class=True)
            self._search(grid, fixed)
        return self

    def _should_retry_with_rare_class(self) -> bool:
        """Return whether accuracy chose a winner no better than a constant, and weights may help.

        Even a class that is not rare gets ignored if it is hard enough to tell apart.
        """
        if self._has_rare_class or self._asked_metric or self.metric.name != "accuracy":
            return False
        if not self.ranking:
            return False
        if not aims.class_weights_to_try(self._data, self._formulation, self._requested):
            return False
        return self.estimate.is_no_better

    def _search(self, grid: Grid, fixed: Collection[str]) -> None:
        """Try the grid. A default grid also grows past any edge that wins, and is then refined."""
        if grid:
            self.try_points(self._with_class_weights(grids.points_of(grid), is_default=False))
            return
        points = grids.default_points(self._data, self._requested, self._settings, fixed)
        points = self._with_class_weights(points, is_default=True)
        for _ in range(_MOST_GROWTH + 1):
            self.try_points(points)
            tried = [*self.ranking, *self.dropped, *self.failed]
            losses = [self.metric.loss(candidate.score) for candidate in self.ranking]
            losses += [math.inf] * (len(tried) - len(losses))
            points = grids.beyond([candidate.point for candidate in tried], losses)
            if not points:
                break
        if self.ranking:
            self.try_points(grids.refinements(self.ranking[0].point))

    def _with_class_weights(self, points: list[Point], is_default: bool) -> list[Point]:
        """Return the points with and without balanced class weights, where those could win.

        A grid from the user gets them only if a class is rare.
        """
        if self._has_rare_class:
            wanted = is_default or self._settings.needs_ranking or not self._asked_metric
        else:
            balance_matters = self._settings.needs_ranking or self.metric.name != "accuracy"
            is_one_machine = len(self._formulation.machines) == 1
            wanted = is_default and balance_matters and is_one_machine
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
        """Add the candidates at these points, and score those that survive screening."""
        candidates = candidates_at(self._datasets, self._requested, points)
        self.candidates += candidates
        readings: _Readings = {candidate: [] for candidate in candidates if not candidate.failure}
        # A calibration takes every fold, so its candidates cannot be judged on the first.
        calibrates = any(candidate.trial.settings.calibrates for candidate in candidates)
        split = next(iter(self._splits.values()))
        if not self._screens or calibrates or not screening.can_screen(split, self.metric):
            self._finish(readings, _ALL_FOLDS)
            return
        self._run_folds(readings, _FIRST_FOLD, "screening")
        self._screen(_not_failed(readings, dropped=False))
        self._finish(_not_failed(readings, dropped=False), _LATER_FOLDS)
        if not self.ranking:  # every survivor failed, so the dropped candidates return
            self._finish(_not_failed(readings, dropped=True), _LATER_FOLDS)

    def _screen(self, readings: _Readings) -> None:
        """Score the candidates on the first fold, and mark the hopeless ones as dropped.

        The plain SVMs are also compared among themselves, so that the best of them goes on as the
        baseline whatever its score.
        """
        first_fold = {
            candidate: self._splits[candidate.universum].pooled([reading.decision])
            for candidate, (reading,) in readings.items()
        }
        for candidate, predictions in first_fold.items():
            candidate.score = predictions.score(self.metric)
            candidate.dropped = True
        requested = [candidate for candidate in readings if candidate.requested]
        plain = [candidate for candidate in readings if candidate.is_plain]
        for rivals in (requested, plain):
            verdicts = screening.are_hopeless(self.metric, [first_fold[each] for each in rivals])
            for candidate, is_hopeless in zip(rivals, verdicts, strict=True):
                if not is_hopeless:
                    candidate.dropped = False

    def _finish(self, readings: _Readings, folds: slice) -> None:
        """Run the candidates' remaining folds, and give each a score or a failure."""
        self._run_folds(readings, folds, "searching")
        for candidate, fold_readings in readings.items():
            candidate.dropped = False
            if candidate.failure:
                continue
            try:
                self._score(candidate, fold_readings)
            except UsvmError as error:
                candidate.failure = error

    def _run_folds(self, readings: _Readings, folds: slice, task: str) -> None:
        """Fit those folds, and add to each candidate's readings or mark it as failed."""
        paths = self._paths(readings)
        work = []
        for path in paths:
            universum = path[0].universum
            trials = [candidate.trial for candidate in path]
            all_folds = validation.folds_of(trials, self._splits[universum].folds)
            work.append((self._datasets[universum], all_folds[folds]))
        if not work:
            return
        finished = iter(self._runner(work, self._job.named(task)))
        for path, (_, path_folds) in zip(paths, work, strict=True):
            by_fold = islice(finished, len(path_folds))
            by_trial = zip(*by_fold, strict=True)
            for candidate, outcomes in zip(path, by_trial, strict=True):
                try:
                    readings[candidate] += validation.readings_of(outcomes)
                except UsvmError as error:
                    candidate.failure = error

    def _paths(self, candidates: Collection[Candidate]) -> list[list[Candidate]]:
        """Group the candidates into sequences in which each fit can start from the one before.

        The candidates of a path have the same rows, machines and kernel matrix.
        """
        paths: dict[tuple[Any, ...], list[Candidate]] = {}
        for candidate in sorted(candidates, key=warm_start_order):
            settings = candidate.trial.settings
            machines = formulation_for(self._datasets[candidate.universum], settings).machines
            key = (candidate.universum, machines[0], len(machines), training.geometry(settings))
            paths.setdefault(key, []).append(candidate)
        return list(paths.values())

    def _score(self, candidate: Candidate, readings: list[Reading]) -> None:
        """Set the candidate's predictions, score and deviation from its readings of every fold."""
        split = self._splits[candidate.universum]
        by_fold = [
            Scored(rows, reading) for rows, reading in zip(split.folds, readings, strict=True)
        ]
        decisions = calibration.decide_across_folds(split.data, candidate.trial.settings, by_fold)
        if self.metric.class_count > 2:
            # No metric of many classes needs the scores, and they take a column for each class.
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
        """Train on all the rows, and return the best candidate that can be certified there."""
        for best in self.ranking:
            data = self._whole_datasets[best.universum]
            settings, cost_multiplier = best.trial
            try:
                return training.train(
                    data,
                    Requested.exactly(settings),
                    self._job,
                    cost_multiplier,
                    always_score_folds=True,
                )
            except NotCertifiedError as error:
                if self._job.monitor.expired:
                    raise
                best.failure = error
        failure = self.failed[0].failure
        assert failure
        if len(self.failed) > 1:
            raise failure.at("every point of the grid failed")
        raise failure


def _without_weightless_classes(data: Dataset) -> Dataset:
    """Leave out the rows of weight 0 if they are a whole class, which no model would have."""
    return data if training.class_sizes(data).all() else data.rows(data.in_fit)


def _not_failed(readings: _Readings, dropped: bool) -> _Readings:
    """Return the readings of the candidates that have not failed, and are or are not dropped."""
    return {
        candidate: fold_readings
        for candidate, fold_readings in readings.items()
        if not candidate.failure and candidate.dropped == dropped
    }
