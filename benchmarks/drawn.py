"""Fitting and predicting on drawn problems, beside the fastest peer. The worst come first."""

import time
from typing import NamedTuple

import numpy as np
import sklearnex.svm  # noqa: F401 - imported once, before each peer's process is forked

from benchmarks import measuring as m
from benchmarks import peers
from benchmarks.problems import Problem, draw
from usvm_cli import NotCertifiedError

_TIME_LIMIT = 20
_SMALL = 0.1  # seconds; below it, what counts is the difference
_FAR = 0.01  # above the optimum, from where LIBLINEAR's answer is another
_SHOWN = 8
_SETTLING = 0.3  # seconds; after a fork, BLAS starts its threads again and they spin a while


class Race(NamedTuple):
    description: str
    ours: peers.Timing
    theirs: list[peers.Timing]
    patience: float
    excess: float  # of LIBLINEAR's objective over ours, if it was the fastest
    has_kernel: bool

    @property
    def fastest(self):
        return min(self.theirs, default=peers.Timing(self.patience), key=lambda one: one.fit)

    @property
    def ratio(self):
        return self.fastest.fit / self.ours.fit

    def best(self, part):
        return min((getattr(one, part) for one in self.theirs), default=np.nan)

    @property
    def agreement(self):
        ours, theirs = self.ours.labels, self.fastest.labels
        if ours is None or theirs is None:
            return np.nan
        return np.mean((ours == theirs)[ours >= 0])


def run(library):
    report([race(draw(seed)) for seed in library.seeds])


def time_ours(problem: Problem):
    model = problem.estimator.set_params(time_limit=_TIME_LIMIT)

    def fit():
        return model.fit(problem.X, problem.y, problem.universum)

    try:
        seconds = m.timed(fit, runs=1)[0]
        time.sleep(_SETTLING)
        if seconds < 3:  # the first run may have loaded a compiled loop
            seconds = m.timed(fit, runs=15, enough=0.4)[0]
    except NotCertifiedError:
        return peers.Timing(np.inf)
    *times, labels = peers.predicting(model, problem.test)
    if len(model.intercept_) > len(model.classes_) - (len(model.classes_) == 3):
        # LIBSVM gives a tied vote to the first class, and we to the best scores.
        votes = np.sort(model.decision_function(problem.test).round())
        labels = np.where(votes[:, -1] > votes[:, -2], labels, -1)
    return peers.Timing(seconds, *times, labels)


def race(problem):
    ours, model = time_ours(problem), problem.estimator
    classes, (rows, width) = len(np.unique(problem.y)), problem.X.shape
    used = np.count_nonzero((problem.X != 0).sum(axis=0)) if width > rows else 0
    rest = hasattr(model, "multiclass") and model.kernel == "linear" and classes > 2 and used > rows
    patience = float(np.clip(10 * ours.fit, 1, _TIME_LIMIT))
    theirs = peers.race(problem, rest, patience)
    found = Race(problem.description, ours, theirs, patience, 0.0, model.kernel != "linear")
    if found.fastest.w is None or ours.labels is None:
        return found
    return found._replace(excess=_excess(problem, found.fastest.w))


def _excess(problem, normals):
    _, model, X, y, universum, _ = problem
    if universum is not None:
        return 0.0
    pairs = zip(np.unique(y)[-len(normals) :], normals, strict=True)
    objectives = (m.linear_objective(X, np.where(y == k, 1, -1), w, model.cost) for k, w in pairs)
    return sum(objectives) / model.certificate_["primal"] - 1


def report(races):
    failed = [one for one in races if one.ours.labels is None]
    print(f"{len(races)} problems; not certified in {_TIME_LIMIT} s: {len(failed)}.\n")
    for one in failed:
        print(f"- {one.description}; {one.fastest.name} took {one.fastest.fit:.3g} s\n")
    races = [one for one in races if one.ours.labels is not None]
    close = [one.agreement for one in races if one.fastest.name in ("oneDAL", "LIBSVM")]
    print(
        f"Labels in common with oneDAL or LIBSVM: {np.mean(close):.2%}, least {min(close):.1%}.\n"
    )
    stiff = [one for one in races if one.excess > _FAR]
    races = [one for one in races if one.excess <= _FAR]
    print_fits("Fits that take the peer over 0.1 s", [r for r in races if r.fastest.fit > _SMALL])
    print_fits("Fits where LIBLINEAR stops over 1% above the optimum", stiff)
    small = [(r, r.ours.fit, r.fastest.fit) for r in races if r.fastest.fit <= _SMALL]
    _differences("Smaller fits", small, 1e-3)
    applied = [one for one in races if one.has_kernel and one.best("batch") > 0]
    batches = sorted((one.best("batch") / one.ours.batch, one.description) for one in applied)
    m.header(f"Predicting 2,000 rows with a kernel ({len(batches)})", "Ratio")
    for ratio, description in batches[:_SHOWN]:
        m.row(description, m.times(ratio))
    m.geometric_mean([ratio for ratio, _ in batches] or [1])
    _differences("One row", [(one, one.ours.row, one.best("row")) for one in applied], 1e-4)


def print_fits(title, races):
    m.header(f"{title} ({len(races)})", "usvm, s", "Peer", "Peer, s", "Ratio", "Same labels")
    for one in sorted(races, key=lambda one: one.ratio)[:_SHOWN]:
        peer = one.fastest
        m.row(
            one.description,
            one.ours.fit,
            peer.name,
            peer.fit,
            m.times(one.ratio),
            f"{one.agreement:.1%}",
        )
    m.geometric_mean([one.ratio for one in races] or [1])
    print(f"{sum(one.ratio >= 2 for one in races)} are at least twice as fast.\n")


def _differences(title, timings, allowed):
    m.header(f"{title} ({len(timings)})", "usvm, ms", "Peer, ms")
    for one, ours, theirs in sorted(timings, key=lambda found: found[2] - found[1])[:_SHOWN]:
        m.row(one.description, 1e3 * ours, 1e3 * theirs)
    within = sum(ours <= theirs + allowed for _, ours, theirs in timings)
    print(f"\n{within} are ahead, or within {1e3 * allowed:g} ms.\n")
