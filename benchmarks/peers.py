"""The fastest of oneDAL, LIBSVM and LIBLINEAR on a drawn problem."""

import multiprocessing
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from benchmarks import measuring as m
from benchmarks.library import dense
from usvm_cli import KSVCR, SVORM

_THRESHOLD_FEATURE = 10  # large, so that the peers' penalty on the thresholds is small


class Timing(NamedTuple):
    fit: float
    batch: float = np.nan
    row: float = np.nan
    labels: np.ndarray | None = None
    name: str = "none"
    w: np.ndarray | None = None  # LIBLINEAR's, which may be far from the optimum


def race(problem, against_the_rest, patience):
    """Of those that finish in time. A slower one may still be the fastest at predicting."""
    shared = _arguments(problem)
    cost, linear = shared["C"], shared["kernel"] == "linear"
    peers = {"oneDAL": partial(m.onedal, **shared), "LIBSVM": partial(m.libsvm, **shared)}
    if against_the_rest:
        peers = {
            name: lambda make=make: OneVsRestClassifier(make()) for name, make in peers.items()
        }
    if linear and (against_the_rest or len(np.unique(_jobs(problem)[0][1])) == 2):
        # LIBLINEAR's own default tolerance, which is far looser than scikit-learn's.
        peers = {"LIBLINEAR": partial(LinearSVC, C=cost, loss="hinge", tol=0.1), **peers}
    found = []
    for name, make in peers.items():
        if timing := apart(partial(_time, problem, name, make), patience):
            found.append(timing)
            patience = min(patience, 1.3 * timing.fit + 0.1)
    return found


def onedal_alone(problem, threads, patience):
    """oneDAL's timing on so many threads, or None if it does not finish in time."""
    make = partial(m.onedal, n_jobs=threads, **_arguments(problem))
    return apart(partial(_time, problem, "oneDAL", make), patience)


def _arguments(problem):
    model = problem.estimator
    return {"C": model.cost, "kernel": model.kernel, "gamma": model.gamma or 1.0}


def apart(work, patience):
    """In a process of its own, which is ended if its first fit takes longer than `patience`."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    process = context.Process(target=lambda: theirs.send(work(partial(theirs.send, None))))
    process.start()
    theirs.close()
    try:
        ours.recv()
        return (ours.recv() or ours.recv()) if ours.poll(patience) else None
    except EOFError:  # it crashed
        return None
    finally:
        process.kill()
        process.join()


def _time(problem, name, make, signal):
    convert = m.single if name == "oneDAL" else lambda X: X
    jobs = [(convert(X), y, weights) for X, y, weights in _jobs(problem)]
    make().fit(np.eye(4), [0, 1, 0, 1])

    def fit():
        return [
            make().fit(X, y) if weights is None else make().fit(X, y, sample_weight=weights)
            for X, y, weights in jobs
        ]

    signal()
    seconds, models = m.timed(fit, runs=1)
    signal()
    if seconds < 0.3:
        seconds = m.timed(fit, runs=15, enough=0.4)[0]
    if isinstance(problem.estimator, KSVCR | SVORM):
        return Timing(seconds, labels=_labels(problem, models, convert), name=name)
    w = models[0].coef_ if name == "LIBLINEAR" else None
    return Timing(seconds, *predicting(models[0], convert(problem.test)), name, w)


def predicting(model, rows):
    """The seconds for all the rows and for one, and the labels."""
    one = rows[:1]
    seconds, labels = m.timed(lambda: model.predict(rows), runs=5, enough=0.3)
    return seconds, m.timed(lambda: model.predict(one), runs=31, enough=0.1)[0], labels


def _jobs(problem):
    """The plain two-class fits, with weights, that stand for a model that the peers lack."""
    _, estimator, X, y, universum, _ = problem
    classes = np.unique(y)
    if isinstance(estimator, SVORM):
        above = np.concatenate([y > rank for rank in classes[:-1]])
        return [(_at_each_threshold(X, len(classes) - 1), above, None)]
    if isinstance(estimator, KSVCR):
        pairs = (np.isin(y, pair) for pair in combinations(classes, 2))
        return [m.at_epsilon_one(X[own], y[own], X[~own], 1 / 3) for own in pairs]
    return [(X, y, None) if universum is None else m.at_epsilon_one(X, y, universum, 1 / 3)]


def _at_each_threshold(X, count):
    marks = np.repeat(_THRESHOLD_FEATURE * np.eye(count), X.shape[0], axis=0)
    rows = sparse.hstack([sparse.vstack([sparse.csr_matrix(X)] * count), marks], format="csr")
    return rows if sparse.issparse(X) else dense(rows)


def _labels(problem, models, convert):
    count = len(np.unique(problem.y))
    if isinstance(problem.estimator, SVORM):
        above = models[0].predict(convert(_at_each_threshold(problem.test, count - 1)))
        return above.reshape(count - 1, -1).sum(axis=0)
    votes = np.array([model.predict(convert(problem.test)) for model in models])
    return np.argmax([(votes == label).sum(axis=0) for label in range(count)], axis=0)
