"""Other kernels, many classes, K-SVCR and SVORM."""

import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
from skordinal.classifiers import SVOR

from benchmarks import measuring as m
from benchmarks.library import dense
from usvm_cli import KSVCR, SVORM, USVM

_SAMPLED_MACHINES = 4


def run(library):
    m.header("Fit", "usvm, s", "Peer", "Peer, s", "Ratio", "Agreement")
    poly = {"kernel": "poly", "degree": 3, "coef0": 1}
    _svm(library, "poly, a9a", "a9a", 1, library.slow, gamma=0.05, **poly)
    _svm(library, "poly, ijcnn1", "ijcnn1", 1, library.slow, gamma=1, **poly)
    _svm(library, "RBF, reuters", "reuters", 10, True, kernel="rbf", gamma=1)
    _svm(library, "RBF, usps, all classes", "usps", 10, True, kernel="rbf", gamma=0.008)
    _svm(library, "RBF, letter, all classes", "letter.scale", 10, True, kernel="rbf", gamma=1)
    _svm(library, "RBF, MNIST, all classes", "mnist", 10, False, kernel="rbf", gamma=0.02)
    _ksvcr(library, "usps", 0.008)
    _ksvcr(library, "letter.scale", 1)
    for name in ("bank1-5", "computer1-5", "abalone-10") * library.slow:
        _svorm(library, name)
    _ksvcr_by_default(library)


def _ksvcr_by_default(library):
    print()
    m.header("letter, RBF, default settings", "Seconds", "File, MB", "Test accuracy")
    for name, model in (("SVM", USVM(kernel="rbf")), ("K-SVCR", KSVCR(kernel="rbf"))):
        seconds, _ = m.ours(lambda model=model: model.fit(*library.get("letter.scale")))
        with tempfile.TemporaryDirectory() as folder:
            model.save(path := Path(folder, "model.json"))
            size = path.stat().st_size / 1e6
        m.row(name, seconds, size, f"{model.score(*library.get('letter.scale.t')):.2%}")


def _svm(library, title, name, cost, with_libsvm, **kernel):
    (X, y), test = library.get(name), library.get(f"{name}.t")[0][:2000]
    seconds, model = m.ours(lambda: USVM(cost=cost, **kernel).fit(X, y))
    X32 = m.single(X)
    peers = [(*m.timed(lambda: m.onedal(C=cost, **kernel).fit(X32, y)), "oneDAL", m.single(test))]
    if with_libsvm:
        peers.append((*m.timed(lambda: m.libsvm(C=cost, **kernel).fit(X, y)), "LIBSVM", test))
    peer_seconds, peer, peer_name, rows = min(peers, key=lambda one: one[0])
    same = np.mean(model.predict(test) == peer.predict(rows))
    m.row(
        title,
        seconds,
        peer_name,
        peer_seconds,
        m.times(peer_seconds / seconds),
        f"{same:.2%} of labels",
    )


def _ksvcr(library, name, gamma):
    """At delta 0.999, since K-SVCR excludes the 1 that the peer needs."""
    X, y = library.get(name)
    estimator = KSVCR(kernel="rbf", gamma=gamma, cost=10, universum_cost=1, delta=0.999)
    seconds, model = m.ours(lambda: estimator.fit(X, y))
    pairs, spent, worst = list(combinations(np.unique(y), 2)), 0, 0
    for place in np.linspace(0, len(pairs) - 1, _SAMPLED_MACHINES).astype(int):
        own = np.isin(y, pairs[place])
        rows, labels, weights = m.at_epsilon_one(X[own], y[own], X[~own], 0.1)
        fit = lambda: m.onedal(C=10, gamma=gamma).fit(m.single(rows), labels, weights)  # noqa: B023, E731
        peer_seconds, peer = m.timed(fit, runs=1)
        dual = m.dual_objective(peer, rows, metric="rbf", gamma=gamma) - 2 * (~own).sum()
        spent += peer_seconds
        worst = max(worst, abs(model.model_.machines[place].certificate.dual / dual - 1))
    estimate = spent * len(pairs) / _SAMPLED_MACHINES
    peer_name = f"oneDAL, from {_SAMPLED_MACHINES} of {len(pairs)} machines"
    m.row(
        f"K-SVCR, {name}",
        seconds,
        peer_name,
        estimate,
        m.times(estimate / seconds),
        f"duals within {worst:.2%}",
    )


def _svorm(library, name):
    X, y = library.get(f"ordinal/{name}")
    X = (dense(X) - dense(X).mean(axis=0)) / dense(X).std(axis=0)
    gamma = 1 / X.shape[1]
    seconds, model = m.ours(lambda: SVORM(kernel="rbf", gamma=gamma).fit(X, y))
    peer_seconds, peer = m.timed(lambda: SVOR(gamma=gamma, constraints="explicit").fit(X, y))
    same = np.mean(model.predict(X[:1000]) == peer.predict(X[:1000]))
    m.row(
        f"SVORM, {name}",
        seconds,
        "skordinal",
        peer_seconds,
        m.times(peer_seconds / seconds),
        f"{same:.2%} of labels",
    )
