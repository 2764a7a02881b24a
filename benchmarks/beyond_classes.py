"""Regression, one class and precomputed kernels, on the rows of the drawn problems."""

from functools import partial

import numpy as np
from sklearn import svm
from sklearn.metrics.pairwise import pairwise_kernels
from sklearnex.svm import SVR as OneDal

from benchmarks import measuring as m
from benchmarks.library import dense
from benchmarks.peers import apart
from benchmarks.problems import draw
from usvm_cli import SVR, USVM, NotCertifiedError, OneClassSVM

_MOST_ROWS = {"kernel": 20_000, "matrix": 10_000}
_SMALL, _TIME_LIMIT = 0.1, 10  # seconds
_SHOWN = 3
_EQUAL = 1.005  # times our test error


def run(library):
    problems = list(map(draw, library.seeds[: len(library.seeds) // 2]))
    for title, race in _RACES.items():
        found = sorted(
            one for problem in problems if (one := race(problem)) and max(one[1:3]) > _SMALL
        )
        m.header(f"{title} ({len(found)})", "usvm, s", "Peer, s", "Ratio")
        for ratio, *times, description in found[:_SHOWN]:
            m.row(description, *times, m.times(ratio))
        m.geometric_mean([one[0] for one in found] or [1])


def _race(problem, fit, peer, accept=lambda *_: True, most=10):
    """`peer` gives fits to try in turn. One that takes `most` times our time counts as that."""
    try:
        ours, model = m.timed(fit, runs=1)
        ours = m.timed(fit, runs=5, enough=0.5)[0] if ours < 4 else ours
    except NotCertifiedError:
        return 1e-3, np.inf, np.inf, problem.description
    patience = float(np.clip(most * ours, 1, 3 * _TIME_LIMIT))

    def first_accepted(signal):
        signal()
        for one in peer:
            seconds, theirs = m.timed(one, runs=3, enough=0.3)
            if accept(model, theirs):
                return seconds
        return patience

    theirs = apart(first_accepted, 2 * patience * len(peer) ** 0.5) or patience
    rows = problem.description.split(" classes")[0].rpartition(",")[0]
    return theirs / ours, ours, theirs, rows


def _targets(problem):
    """For the training and the test rows: a bent projection, and noise."""
    random, X = np.random.default_rng(0), problem.X
    direction = random.normal(size=X.shape[1])
    scores = [rows @ direction for rows in (X, problem.test)]
    scores = [(one - scores[0].mean()) / scores[0].std() for one in scores]
    return [one + np.sin(2 * one) / 2 + 0.3 * random.normal(size=len(one)) for one in scores]


def _rbf(problem, kind):
    """Its first rows, and a gamma."""
    X = problem.X[: _MOST_ROWS[kind]]
    sample = dense(X[:500])
    return X, 1 / (sample.shape[1] * sample.var())


def _kernel_regression(problem):
    X, gamma = _rbf(problem, "kernel")
    y, single = _targets(problem)[0][: X.shape[0]], m.single(X)
    ours = SVR(kernel="rbf", gamma=gamma, cost=1, epsilon=0.1, time_limit=_TIME_LIMIT)
    peer = OneDal(gamma=gamma, cache_size=4000)
    return _race(problem, partial(ours.fit, X, y), [partial(peer.fit, single, y)])


def _linear_regression(problem):
    """LIBLINEAR gets the loosest rule at which it is as accurate on the test rows."""
    y, truth = _targets(problem)

    def as_accurate(*models):
        ours, theirs = (
            np.sqrt(np.mean((one.predict(problem.test) - truth) ** 2)) for one in models
        )
        return theirs <= _EQUAL * ours

    ours = SVR(cost=1, epsilon=0.1, time_limit=_TIME_LIMIT)
    peers = [svm.LinearSVR(epsilon=0.1, tol=tol, max_iter=10**6) for tol in (0.1, 0.01, 1e-3, 1e-4)]
    fits = [partial(peer.fit, problem.X, y) for peer in peers]
    return _race(problem, partial(ours.fit, problem.X, y), fits, as_accurate)


def _one_class(problem):
    X, gamma = _rbf(problem, "kernel")
    ours = OneClassSVM(gamma=gamma, nu=0.05, time_limit=_TIME_LIMIT)
    peer = svm.OneClassSVM(gamma=gamma, nu=ours.nu, cache_size=4000)
    return _race(problem, partial(ours.fit, X), [partial(peer.fit, X)], most=30)


def _precomputed(problem):
    X, gamma = _rbf(problem, "matrix")
    K, y = pairwise_kernels(X, metric="rbf", gamma=gamma), problem.y[: X.shape[0]]
    ours = USVM(kernel="precomputed", cost=problem.estimator.cost, time_limit=_TIME_LIMIT)
    peer = m.libsvm(kernel="precomputed", C=ours.cost)
    return _race(problem, partial(ours.fit, K, y), [partial(peer.fit, K, y)])


_RACES = {
    "RBF regression, beside oneDAL": _kernel_regression,
    "Linear regression, beside LIBLINEAR": _linear_regression,
    "One class, beside LIBSVM": _one_class,
    "A precomputed RBF matrix, beside LIBSVM": _precomputed,
}
