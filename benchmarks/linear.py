"""Linear fits beside LIBLINEAR (-s 3) and ReHLine, each stopped as early as its accuracy allows."""

from functools import partial

import numpy as np
from rehline import ReHLine
from scipy import sparse
from sklearn.svm import LinearSVC

from benchmarks import measuring as m
from benchmarks.library import dense, gaussian, one_hot, text
from usvm_cli import USVM


def run(library):
    titles = (
        "Data",
        "usvm, s",
        "Above the optimum",
        "Faster peer",
        "Peer, s",
        "Above the optimum",
        "Ratio",
    )
    m.header(*titles)
    _compare("500,000 x 54, generated", *gaussian(500_000, 54), 1e-3)
    _compare("MNIST, 5 against 8", *library.digits(5, 8), 1e-3)
    _compare("german.numer, unscaled", *library.get("german.numer"), 1e-3)
    _compare("svmguide1, unscaled", *library.get("svmguide1"), 1e-3)
    print()
    m.header(*titles)
    sector, topics = library.get("sector.scale")
    ratios = [
        _compare("a9a", *library.get("a9a"), 1e-4),
        _compare("w8a", *library.get("w8a"), 1e-4),
        _compare("sector, odd against even", sector, topics % 2, 1e-4),
        _compare("200,000 x 50,000, generated text", *text(200_000, 50_000), 1e-4),
    ]
    m.geometric_mean(ratios)
    _stiff(library)


def _stiff(library):
    """Beside LIBLINEAR at its own default tolerance and at scikit-learn's, wherever it stops."""
    titles = ("Peer, s", "Above the optimum", "Ratio")
    m.header(
        "Stiff data", "usvm, s", *(f"{t}: {title}" for t in ("0.1", "1e-4") for title in titles)
    )
    (sector, topics), ratios = library.get("sector.scale"), []
    for name, (X, y), cost in [
        ("30,000 x 20,000 one-hot", one_hot(30_000, 20_000), 10),
        ("the same", one_hot(30_000, 20_000), 100),
        ("with an unscaled column", one_hot(30_000, 20_000, amounts=True), 1),
        ("w8a", library.get("w8a"), 100),
        ("sector, odd against even", (sector, topics % 2), 100),
    ]:
        y = np.where(y == y.max(), 1.0, -1.0)
        seconds, model = m.ours(partial(USVM(cost=cost).fit, X, y))
        cells = []
        for tolerance in (0.1, 1e-4):
            theirs, peer = m.timed(
                partial(LinearSVC(C=cost, loss="hinge", tol=tolerance).fit, X, y)
            )
            excess = m.linear_objective(X, y, peer.coef_[0], cost) / model.certificate_["dual"] - 1
            cells += [theirs, f"{excess:.1%}", m.times(theirs / seconds)]
            ratios.append(theirs / seconds)
        m.row(f"{name}, cost {cost}", seconds, *cells)
    m.geometric_mean(ratios[::2])
    m.geometric_mean(ratios[1::2])


def _compare(name, X, y, accuracy):
    y = np.where(y == y.max(), 1.0, -1.0)
    seconds, model = m.ours(lambda: USVM().fit(X, y))
    optimum = USVM(tolerance=1e-5).fit(X, y).certificate_["dual"]

    def excess(w):
        return m.linear_objective(X, y, w, 1) / optimum - 1

    patience = max(12 * seconds, 1)  # a peer that is still too far off after so long is given up
    results = [_race("LIBLINEAR", _liblinear(X, y), excess, accuracy, patience)]
    if X.shape[1] < 2000:
        results.append(
            _race("ReHLine", _rehline(dense(X), y), excess, accuracy, min(patience, results[0][1]))
        )
    late, peer_seconds, peer_excess, peer = min(results)
    ratio = peer_seconds / seconds
    m.row(
        name,
        seconds,
        f"{excess(model.coef_[0]):.0e}",
        peer,
        peer_seconds,
        f"{peer_excess:.0e}",
        "over " * late + m.times(ratio),
    )
    return ratio


def _race(name, fit, excess, accuracy, patience):
    """Raise the effort until the peer is accurate enough, and time only that fit."""
    for effort in range(24):
        seconds, w = m.timed(lambda effort=effort: fit(effort), runs=1)
        if excess(w) <= accuracy:
            return (
                False,
                min(seconds, m.timed(lambda effort=effort: fit(effort), 2, 0.5)[0]),
                excess(w),
                name,
            )
        if seconds > patience:
            break
    return True, seconds, excess(w), name


def _liblinear(X, y):
    # A bias feature as large as the rows makes its penalty slight without slowing the descent.
    size = max(float(np.sqrt(sparse.csr_matrix(X[:1000]).power(2).sum() / 1000)) / 2, 1.0)

    def fit(effort):
        limits = {"tol": 2 / 2**effort, "max_iter": 100 * 2**effort}
        return (
            LinearSVC(loss="hinge", intercept_scaling=size, random_state=0, **limits)
            .fit(X, y)
            .coef_[0]
        )

    return fit


def _rehline(X, y):
    X = np.column_stack([X, np.ones(len(y))])

    def fit(effort):
        model = ReHLine(
            U=-y[None], V=np.ones((1, len(y))), tol=0.1 / 2**effort, max_iter=50 * 2**effort
        )
        model.fit(X)
        return model.coef_[:-1]

    return fit
