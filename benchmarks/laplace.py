"""Fits with the Laplace kernel, beside scikit-learn's `laplacian_kernel` followed by `SVC`."""

import numpy as np
from sklearn.metrics.pairwise import laplacian_kernel

from benchmarks import measuring as m
from benchmarks.library import dense
from usvm_cli import USVM

# The data sets, each with how many of its first rows are fitted.
_JOBS = [
    ("ijcnn1", 300),
    ("ijcnn1", 1000),
    ("ijcnn1", 10_000),
    ("a9a", 10_000),
    ("letter.scale", 5000),
    ("usps", 5000),
    ("reuters", 2000),
]


def run(library):
    m.header("Data", "Rows", "usvm, s", "Peer, s", "Ratio", "Same labels")
    m.geometric_mean([_race(library, name, rows) for name, rows in _JOBS])


def _race(library, name, rows):
    X, y = (part[:rows] for part in library.get(name))
    seconds, model = m.ours(lambda: USVM(kernel="laplace", cost=10).fit(X, y))
    gamma = model.model_.settings.gamma

    def peer(points):
        values = laplacian_kernel(points, gamma=gamma)
        return m.libsvm(kernel="precomputed", C=10).fit(values, y), values

    # The peer gets whichever of the two layouts is faster for it.
    layouts = [X] if X.shape[1] > 2000 else [X, dense(X)]
    timings = [m.timed(lambda points=points: peer(points)) for points in layouts]
    peer_seconds, (fitted, values) = min(timings, key=lambda timing: timing[0])
    same = np.mean(model.predict(X) == fitted.predict(values))
    ratio = peer_seconds / seconds
    m.row(name, f"{len(y):,}", seconds, peer_seconds, m.times(ratio), f"{same:.2%}")
    return ratio
