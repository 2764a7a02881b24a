"""Timing, the peers, and tables."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from benchmarks.library import dense

USVM_COMMAND = str(Path(sys.executable).with_name("usvm"))


def timed(work, runs=3, enough=4.0):
    """The median seconds of up to `runs` runs, fewer once they add up to `enough`; and a result."""
    seconds = []
    while len(seconds) < runs and sum(seconds) < enough:
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), result


def ours(work):
    """Warm: the first run, which loads the compiled loops, does not count."""
    work()
    return timed(work, enough=12.0)


def command(*words, **environment):
    done = subprocess.run(
        list(map(str, words)), capture_output=True, text=True, env=os.environ | environment
    )
    if done.returncode:
        raise RuntimeError(f"{words} ended with {done.returncode}: {done.stderr}")
    return done.stdout


def onedal(**parameters):
    from sklearnex.svm import SVC as OneDal

    return OneDal(cache_size=4000, **parameters)


def libsvm(**parameters):
    return SVC(cache_size=4000, **parameters)


def single(X):
    """oneDAL is fastest on dense float32, unless the rows are very wide."""
    return X.astype(np.float32) if X.shape[1] > 2000 else np.ascontiguousarray(dense(X), np.float32)


def dual_objective(peer, X, **kernel):
    """Of a fitted two-class SVC, in float64."""
    beta, vectors = dense(peer.dual_coef_).ravel().astype(float), X[peer.support_]
    parts = (
        beta[start : start + 2000]
        @ pairwise_kernels(vectors[start : start + 2000], vectors, **kernel)
        @ beta
        for start in range(0, len(beta), 2000)
    )
    return np.abs(beta).sum() - sum(parts) / 2


def linear_objective(X, signs, w, cost):
    """The peers penalise b and we do not, so each w is judged at its best b."""
    kinks, count = signs - X @ w, np.count_nonzero(signs > 0)
    b = np.partition(kinks, count)[count]
    return w @ w / 2 + cost * np.maximum(signs * (kinks - b), 0).sum()


def at_epsilon_one(X, y, universum, weight):
    """The plain SVM that is the U-SVM at epsilon 1: each universum row under both labels."""
    count, stack = universum.shape[0], sparse.vstack if sparse.issparse(X) else np.vstack
    labels = np.concatenate([y, np.repeat(np.unique(y), count)])
    weights = np.concatenate([np.ones(len(y)), np.full(2 * count, weight)])
    return stack([X, universum, universum]), labels, weights


def header(*titles):
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells):
    print(
        "|",
        " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def times(ratio):
    return f"{ratio:.1f}x"


def geometric_mean(ratios):
    print(f"\nGeometric mean: {times(statistics.geometric_mean(ratios))}\n")
