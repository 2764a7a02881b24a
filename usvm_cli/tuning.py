"""A search over settings by cross-validation."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

import numpy as np

from usvm_cli import calibration, selection, training
from usvm_cli.arrays import spans
from usvm_cli.combinations import why_idle
from usvm_cli.dataset import Dataset
from usvm_cli.decision import Decision
from usvm_cli.errors import InputError
from usvm_cli.metrics import METRICS
from usvm_cli.path import Trial
from usvm_cli.preparation import GEOMETRY, resolve
from usvm_cli.runtime.job import Job
from usvm_cli.scaling import default_gamma
from usvm_cli.settings import DECLARED, Settings
from usvm_cli.validation import Unit, run_units, shared_fitter, stratified_folds, units_of

MOST_CANDIDATES = 10_000
_MOST_AT_ONCE = 4
Grid = dict[str, list[Any]]
# Given each geometry's data and units, returns what every trial of every unit decided.
Runner = Callable[[list[tuple[Dataset, list[Unit]]], Job], list[list[Decision]]]


@dataclass(eq=False)
class Candidate:
    point: dict[str, Any]  # its place in the grid
    universum: str | None  # the name of its data set
    trial: Trial
    requested: bool = True  # False for a plain SVM that is there only as the baseline
    score: float = math.nan
    deviation: float = math.nan  # over the folds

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


@dataclass(frozen=True, slots=True, eq=False)
class Search:
    metric: str
    candidates: list[Candidate]  # in the order of the grid
    ranking: list[Candidate]  # of those requested, the best first
    best_plain: Candidate


def default_grid(data: Dataset, settings: Settings, fixed: Mapping[str, Any]) -> Grid:
    """Around the scale of the data. A setting that the user gave is not searched."""
    unit = default_gamma(data.points[data.labelled], data.features, settings.scale)
    decade = 10.0 ** round(math.log10(unit))
    grids: dict[str, Grid] = {
        "linear": {"cost": [decade * 10.0**power for power in range(-1, 4)]},
        "poly": {"degree": [2, 3], "coef0": [0.0, 1.0], "cost": [0.1, 1.0, 10.0, 100.0]},
        "rbf": {
            "gamma": [unit * 4.0**power for power in range(-2, 3)],
            "cost": [0.1, 1.0, 10.0, 100.0],
        },
    }
    return {
        name: [type(value)(f"{value:.3g}") for value in values]
        for name, values in grids[settings.kernel].items()
        if name not in fixed and not why_idle(name, settings)
    }


def grid_points(grid: Grid) -> list[dict[str, Any]]:
    size = math.prod(map(len, grid.values()))
    if size > MOST_CANDIDATES:
        raise InputError(f"the grid has {size:,} points, and the limit is {MOST_CANDIDATES:,}.")
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def settings_at(point: Mapping[str, Any], settings: Settings) -> Settings:
    return settings.but(**{name: value for name, value in point.items() if name != "universum"})


def run_here(work: list[tuple[Dataset, list[Unit]]], job: Job) -> list[list[Decision]]:
    """Several geometries at a time where their kernel matrices fit, so that no thread idles."""
    rows = max(len(data) for data, _ in work)
    each = 4 * rows**2 + 3 * max(data.points.size * 12 for data, _ in work)
    batches = spans(len(work), int(np.clip(job.cache_bytes // each, 1, _MOST_AT_ONCE)))

    def run(number: int, batch: slice) -> list[list[Decision]]:
        fitters = [shared_fitter(data, units, job) for data, units in work[batch]]
        tasks = [
            (unit, data, fitter)
            for (data, units), fitter in zip(work[batch], fitters, strict=True)
            for unit in units
        ]
        return run_units(tasks, job.named(f"searching, part {number} of {len(batches)}"))

    return [outcome for numbered in enumerate(batches, start=1) for outcome in run(*numbered)]


def search(
    datasets: Mapping[str | None, Dataset],
    settings: Settings,
    grid: Grid,
    fold_count: int,
    metric: str,
    job: Job,
    run: Runner = run_here,
) -> Search:
    """`datasets` has one entry for each universum of the grid, or else one under None."""
    candidates = _candidates(datasets, settings, grid)
    if metric == "auc" and len(next(iter(datasets.values())).classes) > 2:
        raise InputError("--metric auc is for two classes, and the data have more.")
    paths: dict[tuple[Any, ...], list[Candidate]] = {}
    for candidate in sorted(candidates, key=_along_path):
        own = candidate.trial.settings
        ordinal = own.model == "svorm" and len(datasets[candidate.universum].classes) > 2
        key = (candidate.universum, ordinal, *(getattr(own, name) for name in GEOMETRY))
        paths.setdefault(key, []).append(candidate)
    folds = {name: stratified_folds(data, fold_count, settings) for name, data in datasets.items()}
    work = [
        (datasets[name], units_of([candidate.trial for candidate in path], folds[name]))
        for (name, *_), path in paths.items()
    ]
    finished = iter(run(work, job))
    for path, (data, units) in zip(paths.values(), work, strict=True):
        outcomes = list(islice(finished, len(units)))
        for place, candidate in enumerate(path):
            truths = [data.class_of[unit.held_out] for unit in units]
            decisions = [outcome[place] for outcome in outcomes]
            if settings.probability:
                decisions = calibration.decide_across_folds(decisions, truths)
            scores = np.array(list(map(METRICS[metric], truths, decisions)))
            scores = scores[~np.isnan(scores)]  # a fold without both classes has no AUC
            if not len(scores):
                raise InputError("no fold holds both classes, so there is no AUC; lower --folds.")
            candidate.score, candidate.deviation = float(scores.mean()), float(scores.std())

    sign = 1 if metric == "mae" else -1
    ranking = sorted(candidates, key=lambda candidate: round(sign * candidate.score, 12))
    best_plain = next(candidate for candidate in ranking if candidate.is_plain)
    return Search(metric, candidates, [one for one in ranking if one.requested], best_plain)


def _candidates(
    datasets: Mapping[str | None, Dataset], base: Settings, grid: Grid
) -> list[Candidate]:
    """Every point of the grid, and a plain SVM beside each that brings none."""
    gammas: dict[tuple[str, str], float | None] = {}

    def at(point: dict[str, Any], name: str | None, settings: Settings) -> list[Candidate]:
        data = datasets[name]
        training.check(data, settings)
        shape = training.shape_of(data, settings)
        # What makes no difference is cleared, so that points that differ only there become one.
        idle = {
            key for key in (*Settings.__struct_fields__, *point) if why_idle(key, settings, shape)
        }
        defaults = {key: DECLARED[key].default for key in idle - {"universum", "universum_label"}}
        settings, key = settings.but(**defaults), (settings.kernel, settings.scale)
        if settings.gamma is None:
            if key not in gammas:
                gammas[key] = resolve(data, settings).gamma
            settings = settings.but(gamma=gammas[key])
        point = {key: value for key, value in point.items() if key not in idle}
        return [
            Candidate(point, name, trial) for trial in selection.candidates(data, settings, shape)
        ]

    requested: dict[str, Candidate] = {}
    baselines: dict[str, Candidate] = {}
    for point in grid_points(grid):
        name, settings = point.get("universum"), settings_at(point, base)
        candidates = at(point, name, settings)
        requested |= {repr((name, candidate.trial)): candidate for candidate in candidates}
        if not any(candidate.is_plain for candidate in candidates):
            plain = settings.but(model="svm", three_way=False)
            (baseline,) = at({key: point[key] for key in point if key != "model"}, name, plain)
            baseline.requested = False
            baselines.setdefault(repr(baseline.trial), baseline)
    return [*requested.values(), *baselines.values()]


def _along_path(candidate: Candidate) -> tuple[Any, ...]:
    """Rising costs, since each fit starts from the one before."""
    settings, share = candidate.trial
    rest = repr(settings.but(cost=1, universum_cost=0, model="svm"))
    given = 0 if settings.universum_cost == "auto" else settings.universum_cost
    return settings.cost, rest, settings.model != "svm", settings.model, given, share or 0
