"""What every search does: score its candidates by cross-validation, and rank them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np

from usvm_cli import training
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError, NotCertifiedError, UsvmError
from usvm_cli.formulations import formulation_for
from usvm_cli.model import ConstantComparison, Difference, Metric, Reading, is_useless
from usvm_cli.runtime import Job
from usvm_cli.settings import Requested
from usvm_cli.studies import aims, cross_validation, screening
from usvm_cli.studies.candidates import Candidate, candidates_at, warm_start_order
from usvm_cli.studies.cross_validation import CrossValidation
from usvm_cli.studies.grids import Grid, Point
from usvm_cli.studies.running import LocalRunner, Runner
from usvm_cli.training import Scored, balancing, calibration, validation

# The number of folds, unless the user gives another.
FOLDS = 5

# The folds that a step of the search runs. Screening runs the first before the others.
_ALL_FOLDS = slice(None)
_FIRST_FOLD = slice(1)
_LATER_FOLDS = slice(1, None)

# Each candidate's outputs on the held-out rows of every fold that it has been through.
_Readings = dict[Candidate, list[Reading]]


@dataclass(frozen=True)
class Options:
    """How the user wants a search to be run."""

    grid: Grid
    fixed: Collection[str]  # the settings that are not searched
    folds: int | None = None
    metric: str | None = None
    is_exhaustive: bool = False  # whether every candidate gets every row and every fold
    runner: Runner | None = None  # what runs the folds, if not this process


class Search(ABC):
    """Candidates, in the order that they were tried, with their scores over the same folds."""

    # Whether the first fold may rule candidates out.
    _screens: ClassVar[bool]

    def __init__(
        self,
        datasets: Mapping[str | None, Dataset],
        requested: Requested,
        options: Options,
        job: Job,
    ) -> None:
        """Prepare the folds. Nothing is fitted until `run`.

        `datasets` has one entry for each universum of the grid, or else one under None.
        """
        datasets = {name: _without_weightless_classes(data) for name, data in datasets.items()}
        self._datasets = datasets
        self._options = options
        self._job = job
        self._runner = options.runner or LocalRunner()
        self._data = data = next(iter(datasets.values()))
        # The model's own defaults are settled once, so that no point of the grid changes them.
        self._requested = training.with_model_defaults(requested, data)
        self._settings = settings = training.resolve(data, self._requested)
        self._formulation = formulation_for(data, settings)
        training.check_positive(data, settings)
        self._splits = {
            name: CrossValidation(data, settings, options.folds or FOLDS, self._used_folds())
            for name, data in datasets.items()
        }
        self.ran_out_of_time = False
        self._start(self._minds_rare_classes())

    @abstractmethod
    def _try_candidates(self) -> None:
        """Take the search's steps, each of which calls `try_points`."""

    def _used_folds(self) -> int | None:
        """Return how many of the folds to run, if not all."""
        return None

    def _minds_rare_classes(self) -> bool:
        """Return whether to give the rare classes their due from the start."""
        return balancing.is_lopsided(self._data)

    def _default_metric(self) -> str:
        return aims.default_metric(self._data, self._formulation, self._has_rare_class)

    def _start(self, has_rare_class: bool) -> None:
        """Choose the metric, and forget any candidates that were tried."""
        self._has_rare_class = has_rare_class
        name = self._options.metric or self._default_metric()
        self.metric = Metric.of(name, self._formulation.target(self._data), self._settings)
        self.candidates: list[Candidate] = []
        # A candidate that ranks first whatever its score, since none beat it beyond chance.
        self.preferred: Candidate | None = None

    @property
    def ranking(self) -> list[Candidate]:
        """The requested candidates that went through every fold, with the best first."""
        return [candidate for candidate in self._ranked if candidate.requested]

    @property
    def fold_count(self) -> int:
        """The number of folds that a candidate is scored on."""
        return len(next(iter(self._splits.values())).folds)

    @property
    def best_linear(self) -> Candidate | None:
        """The best of the requested candidates that have the linear kernel, if any do."""
        return next((each for each in self.ranking if each.trial.settings.kernel == "linear"), None)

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
        if not splits[0].is_complete:
            return Difference.between(self.metric, best.held_out, plain.held_out)
        return cross_validation.difference(self.metric, splits, [best.held_out], [plain.held_out])

    @property
    def estimate(self) -> ConstantComparison:
        """What the winner should score on new rows, free of its luck on these."""
        observed = ConstantComparison.of(self.ranking[0].held_out, self.metric)
        return observed._replace(score=observed.score - self.optimism)

    @property
    def optimism(self) -> float:
        """The part of the winner's score that it owes to being chosen on the same rows."""
        return cross_validation.optimism(self.metric, [each.held_out for each in self.ranking])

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
        return sorted(
            scored, key=lambda each: (each is not self.preferred, self.metric.loss(each.score))
        )

    def run(self) -> Self:
        self._run_until_time_is_up()
        if not self.ran_out_of_time and self._should_retry_with_rare_class():
            self._start(has_rare_class=True)
            self._run_until_time_is_up()
        return self

    def _run_until_time_is_up(self) -> None:
        """Try candidates. If the job's time runs out, those that have a score are kept."""
        try:
            self._try_candidates()
        except NotCertifiedError:
            self.candidates = [
                each for each in self.candidates if each.predictions or each.dropped or each.failure
            ]
            if not self._job.monitor.expired or not self.ranking:
                raise
            self.ran_out_of_time = True

    def _should_retry_with_rare_class(self) -> bool:
        """Return whether accuracy chose a winner no better than a constant, and weights may help.

        Even a class that is not rare gets ignored if it is hard enough to tell apart.
        """
        if self._has_rare_class or self._options.metric or self.metric.name != "accuracy":
            return False
        if not self.ranking:
            return False
        if not aims.class_weights_to_try(self._data, self._formulation, self._requested):
            return False
        return self.estimate.is_no_better

    def try_points(self, points: list[Point]) -> list[Candidate]:
        """Add and return the new candidates at these points. Any that pass screening are scored."""
        if math.isfinite(self._job.monitor.deadline) and not self.candidates and len(points) > 1:
            # The first point is scored alone, so that there is soon a model to fall back on.
            return self.try_points(points[:1]) + self.try_points(points[1:])
        known = {each.key for each in self.candidates}
        candidates = candidates_at(self._datasets, self._requested, points)
        candidates = [each for each in candidates if each.key not in known or each.failure]
        self.candidates += candidates
        self._score_new(candidates)
        return candidates

    def _score_new(self, candidates: list[Candidate]) -> None:
        readings: _Readings = {candidate: [] for candidate in candidates if not candidate.failure}
        # A calibration takes every fold, so its candidates cannot be judged on the first.
        calibrates = any(candidate.trial.settings.calibrates for candidate in candidates)
        split = next(iter(self._splits.values()))
        screens = self._screens and not self._options.is_exhaustive
        if not screens or calibrates or not screening.can_screen(split, self.metric):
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
