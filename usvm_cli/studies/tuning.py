"""The whole of `tune`, for both front ends: choose a kind of search, run it and fit its winner."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from usvm_cli import training
from usvm_cli.data import Dataset
from usvm_cli.errors import NotCertifiedError
from usvm_cli.runtime import Job
from usvm_cli.settings import Requested
from usvm_cli.studies.exploration import Exploration
from usvm_cli.studies.grid_search import GridSearch
from usvm_cli.studies.kernel_points import kernels_to_try
from usvm_cli.studies.search import FOLDS, Options, Search
from usvm_cli.training import sampling

# An exploration is made on a sample of so many rows. Its time grows with their square.
SAMPLE_ROWS = 6000

# The search may take this fraction of a time limit, which leaves the rest for the last fit.
_SEARCH_FRACTION = 0.6


class Tuned(NamedTuple):
    """A finished search, and its winner as it was trained."""

    search: Search
    trained: training.Trained
    sample_rows: int | None  # how many labelled rows were searched, if they were not all
    has_all_rows: bool  # False if the time ran out, and the model is that of the sample

    @property
    def warnings(self) -> list[str]:
        warnings = []
        if self.search.ran_out_of_time:
            is_linear = self.trained.model.kernel.is_linear
            warnings.append(
                "[[time_limit]] cut the search short; it keeps the best so far"
                + (", which is a linear model." if is_linear else ".")
            )
        if not self.has_all_rows:
            warnings.append(
                "[[time_limit]] passed before the winner was certified on all the rows, so the "
                f"model is trained on the sample of {self.sample_rows:,}."
            )
        return warnings


def tune(
    datasets: Mapping[str | None, Dataset], requested: Requested, options: Options, job: Job
) -> Tuned:
    """Search, and train the winner. `datasets` is as for `Search`."""
    data = next(iter(datasets.values()))
    requested = training.with_model_defaults(requested)
    search_job = _with_time_for_a_search(job)
    if not _explores(data, requested, options):
        grid_search = GridSearch(datasets, requested, options, search_job).run()
        return Tuned(grid_search, _train_best(grid_search, datasets, job), None, True)

    sampled = data
    if not options.is_exhaustive:
        sampled = sampling.restricted(data, SAMPLE_ROWS, requested["seed"])
    sample = data
    if sampled is not data:
        sample = replace(sampled.rows(sampled.in_fit), held_out=None)
        # Beside the last fit, every fold of a sample costs little.
        options = replace(options, folds=options.folds or FOLDS)
    search_job = replace(search_job, expects_more_fits=True)
    search = Exploration({None: sample}, requested, options, search_job).run()
    sample_rows = None if sample is data else int(np.count_nonzero(sample.labelled))

    if not math.isfinite(job.monitor.deadline):
        return Tuned(search, _train_best(search, datasets, job), sample_rows, True)

    # Under a time limit, quicker models are trained first, so that there is one to fall back on.
    winner = search.preferred
    steps = [(search.best_linear or winner, sampled), (winner, sampled), (winner, data)]
    tuned = None
    for candidate, rows in dict.fromkeys(steps):
        finished, search.preferred = search.preferred, candidate
        try:
            tuned = Tuned(search, _train_best(search, {None: rows}, job), sample_rows, rows is data)
        except NotCertifiedError:
            if tuned is None or not job.monitor.expired:
                raise
            search.preferred = finished
            search.ran_out_of_time |= finished is not winner
            break
    assert tuned
    return tuned


def _explores(data: Dataset, requested: Requested, options: Options) -> bool:
    """Return whether the search is an `Exploration`, and not one over a grid."""
    if options.grid or not data.target.needs_labels:
        return False
    if requested.leaves_open("kernel"):
        return kernels_to_try(data, requested) != ["linear"]
    return bool(requested["kernel"] == "laplace")


def _with_time_for_a_search(job: Job) -> Job:
    """Return the job with an earlier deadline, if it has one."""
    monitor = job.monitor
    if not math.isfinite(monitor.deadline):
        return job
    deadline = monitor.deadline - (1 - _SEARCH_FRACTION) * monitor.remaining
    return replace(job, monitor=replace(monitor, deadline=deadline))


def _train_best(
    search: Search, datasets: Mapping[str | None, Dataset], job: Job
) -> training.Trained:
    """Train the best candidate that can be certified on those rows."""
    for best in search.ranking:
        settings, cost_multiplier = best.trial
        data, requested = datasets[best.universum], Requested.exactly(settings)
        try:
            return training.train(data, requested, job, cost_multiplier, always_score_folds=True)
        except NotCertifiedError as error:
            if job.monitor.expired:
                raise
            best.failure = error
    failure = search.failed[0].failure
    assert failure
    if len(search.failed) > 1:
        raise failure.at("every candidate failed")
    raise failure
