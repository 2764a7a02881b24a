"""The whole of `tune`, for both front ends: choose a kind of search, run it and fit its winner."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from usvm_cli import training
from usvm_cli.data import Dataset
from usvm_cli.errors import NotCertifiedError
from usvm_cli.runtime import Job
from usvm_cli.settings import Requested
from usvm_cli.studies.candidates import Candidate
from usvm_cli.studies.exploration import Exploration
from usvm_cli.studies.grid_search import GridSearch
from usvm_cli.studies.kernel_points import kernels_to_try
from usvm_cli.studies.search import Options, Search
from usvm_cli.training import sampling

# An exploration is made on a sample of so many rows. Its time grows with their square.
SAMPLE_ROWS = 6000

# The search may take this fraction of a time limit, which leaves the rest for the last fit.
_SEARCH_FRACTION = 0.6


class Tuned(NamedTuple):
    """A finished search, and its winner as it was trained on all the rows."""

    search: Search
    trained: training.Trained
    sample_rows: int | None  # how many labelled rows were searched, if they were not all
    warnings: list[str]


def tune(
    datasets: Mapping[str | None, Dataset], requested: Requested, options: Options, job: Job
) -> Tuned:
    """Search, and train the winner. `datasets` is as for `Search`."""
    data = next(iter(datasets.values()))
    requested = training.with_model_defaults(requested)
    monitor = job.monitor
    if math.isfinite(monitor.deadline):
        monitor = replace(
            monitor, deadline=monitor.deadline - (1 - _SEARCH_FRACTION) * monitor.remaining
        )
    search_job = replace(job, monitor=monitor)

    sample = data
    search: Search
    if _explores(data, requested, options):
        if not options.is_exhaustive:
            sample = sampling.sample(data, SAMPLE_ROWS, requested["seed"])
        search_job = replace(search_job, expects_more_fits=True)
        search = Exploration({None: sample}, requested, options, search_job).run()
    else:
        search = GridSearch(datasets, requested, options, search_job).run()
    sample_rows = None if sample is data else int(np.count_nonzero(sample.labelled))

    warnings = []
    if search.ran_out_of_time:
        warnings.append("the search was cut short by [[time_limit]], and keeps the best so far.")
    return Tuned(search, _train_best(search, datasets, job, warnings), sample_rows, warnings)


def _explores(data: Dataset, requested: Requested, options: Options) -> bool:
    """Return whether the search is an `Exploration`, and not one over a grid."""
    if options.grid or not data.target.needs_labels:
        return False
    if requested.leaves_open("kernel"):
        return kernels_to_try(data, requested) != ["linear"]
    return bool(requested["kernel"] == "laplace")


def _train_best(
    search: Search, datasets: Mapping[str | None, Dataset], job: Job, warnings: list[str]
) -> training.Trained:
    """Train on all the rows the best candidate that can be certified there.

    Under a time limit the best linear model is trained first, to be kept if the time runs out.
    """

    def train(candidate: Candidate) -> training.Trained:
        settings, cost_multiplier = candidate.trial
        data, requested = datasets[candidate.universum], Requested.exactly(settings)
        return training.train(data, requested, job, cost_multiplier, always_score_folds=True)

    linear, fallback = search.best_linear, None
    if math.isfinite(job.monitor.deadline) and linear and linear is not search.ranking[0]:
        with suppress(NotCertifiedError):
            fallback = train(linear)
    for best in search.ranking:
        try:
            return train(best)
        except NotCertifiedError as error:
            if not job.monitor.expired:
                best.failure = error
                continue
            if fallback is None:
                raise
            search.preferred = linear
            warnings.append(
                "[[time_limit]] passed before the best model was certified on all the rows, so "
                "the best linear model is kept instead."
            )
            return fallback
    failure = search.failed[0].failure
    assert failure
    if len(search.failed) > 1:
        raise failure.at("every point of the grid failed")
    raise failure
