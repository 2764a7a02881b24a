"""How fits and searches gain from more threads, beside oneDAL on as many."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import NamedTuple

import joblib
import numpy as np
import sklearnex.svm  # noqa: F401 - imported once, before each peer's process is forked
from sklearn.base import clone

from benchmarks import measuring as m
from benchmarks import peers, simulation
from benchmarks.problems import Problem, draw
from usvm_cli import USVM, NotCertifiedError, tune

# A job counts if it takes one thread longer than so many seconds.
_LONG = 1.0

# It is left out if all the threads take longer than so many, over the square root of their number.
_TOO_LONG = 10.0

# A peer is given up after so many seconds, over the square root of the number of threads.
_PATIENCE = 20

# A search or a calibration is tried on problems of up to so many entries times rows.
_MOST_FOLD_WORK = 2e10

# The cores of the simulation, which is reported on a machine that has fewer.
_MANY_CORES = 16


class Job(NamedTuple):
    description: str
    problem: Problem
    run: Callable  # given the estimator's resources, such as threads
    has_peer: bool = False

    @property
    def is_linear(self):
        return self.problem.estimator.kernel == "linear"


def jobs(seed):
    """Yield a drawn fit, and for some a search over the usual grid or a fit with probabilities."""
    problem = draw(seed)
    description, estimator, X, y, universum, _ = problem

    def fit(**settings):
        clone(estimator).set_params(**settings).fit(X, y, universum)

    def search(**resources):
        tune(USVM(kernel=estimator.kernel, **resources), X, y)

    yield Job(description, problem, fit, has_peer=True)
    if isinstance(estimator, USVM) and universum is None and X.size * len(y) <= _MOST_FOLD_WORK:
        if seed % 2:
            yield Job(f"{description}; probabilities", problem, partial(fit, probability=True))
        else:
            yield Job(f"{description.partition(', cost')[0]}; tune", problem, search)


def run(library):
    cores = joblib.cpu_count()
    counts = sorted({1, 2, min(4, cores), cores})
    is_simulated = cores < _MANY_CORES
    titles = [f"Gain on {count}" for count in counts[1:]]
    titles += [f"Simulated ceiling on {_MANY_CORES}"] * is_simulated
    m.header("Job", "One thread, s", *titles, "oneDAL's gain", f"Ratio on {cores}")
    results = defaultdict(list)
    for job in (job for seed in library.seeds for job in jobs(seed)):
        try:
            seconds = _seconds(job, counts)
        except NotCertifiedError:
            continue
        if seconds is None:
            continue
        figures = [seconds[0] / each for each in seconds[1:]]
        if is_simulated:
            figures.append(simulation.ceiling(partial(job.run, threads=1), _MANY_CORES))
        alone, together = (_peer_seconds(job, count) for count in (1, cores))
        # A peer that was stopped counts as having taken just that long.
        at_least = np.fmin(together, _for_threads(_PATIENCE, cores)) if job.has_peer else np.nan
        figures += [alone / together, at_least / seconds[-1]]
        m.row(job.description, seconds[0], *map(_cell, figures))
        kernel = "Linear" if job.is_linear else "Kernels"
        for name in ("All", kernel, f"{kernel}, single fits" if job.has_peer else None):
            results[name].append(figures)

    print()
    m.header("Geometric mean", "Jobs", *titles, "oneDAL's gain", f"Ratio on {cores}")
    for name in sorted(filter(None, results)):
        rows = results[name]
        columns = [[each for each in column if each > 0] for column in zip(*rows, strict=True)]
        m.row(name, len(rows), *(_cell(geometric_mean(each or [np.nan])) for each in columns))


def _seconds(job, counts):
    """Return the job's time on each number of threads, or None if it is short or too long."""
    too_long = _for_threads(_TOO_LONG, counts[-1])
    # This loads the compiled loops. A search stops a little after half of its time limit.
    first = m.timed(partial(job.run, time_limit=1.7 * too_long), runs=1)[0]
    if not _LONG / min(counts[-1], 8) < first < too_long:
        return None
    alone = m.timed(partial(job.run, threads=1), enough=_LONG / 2)[0]
    if alone < _LONG:
        return None
    return [alone, *(m.timed(partial(job.run, threads=count), enough=1)[0] for count in counts[1:])]


def _peer_seconds(job, threads):
    """Return oneDAL's time, or NaN if it lacks the job or does not finish."""
    if not job.has_peer:
        return np.nan
    timing = peers.onedal_alone(job.problem, threads, patience=_for_threads(_PATIENCE, threads))
    return timing.fit if timing else np.nan


def _for_threads(seconds, threads):
    """Shorten a limit by the square root of the number of threads."""
    return seconds / threads**0.5


def _cell(ratio):
    return "-" if np.isnan(ratio) else f"{ratio:.2f}"
