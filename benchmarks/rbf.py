"""Two-class RBF fits, certificate included, beside oneDAL and LIBSVM."""

import numpy as np

from benchmarks import measuring as m
from benchmarks.library import images
from usvm_cli import USVM


def run(library):
    m.header(
        "Data",
        "usvm, s",
        "oneDAL, s",
        "Ratio",
        "LIBSVM, s",
        "Dual: usvm",
        "Dual: oneDAL",
        "Largest score difference",
    )
    mnist, digits = library.get("mnist")
    ratios = [
        _compare("a9a", *library.get("a9a"), 0.05, 1, True),
        _compare("ijcnn1", *library.get("ijcnn1"), 2, 32, True),
        _compare("w8a", *library.get("w8a"), 0.05, 8, True),
        _compare("MNIST, 12,000 dense rows", *images(library, 12_000), 0.02, 10, library.slow),
        _compare("MNIST, odd against even", mnist, digits % 2, 0.02, 10, library.slow),
        _compare(
            "MNIST U-SVM, epsilon 1",
            *library.digits(5, 8),
            0.02,
            10,
            library.slow,
            library.digits(3)[0],
        ),
    ]
    m.geometric_mean(ratios)


def _compare(name, X, y, gamma, cost, with_libsvm, universum=None):
    estimator = USVM(kernel="rbf", gamma=gamma, cost=cost, universum_cost=1, epsilon=1)
    seconds, model = m.ours(lambda: estimator.fit(X, y, universum))
    weights, constant = None, 0
    if universum is not None:
        (X, y, weights), constant = m.at_epsilon_one(X, y, universum, 1 / cost), 2 * len(universum)
    X32 = m.single(X)
    peer_seconds, peer = m.timed(lambda: m.onedal(C=cost, gamma=gamma).fit(X32, y, weights))
    slow = (
        m.timed(lambda: m.libsvm(C=cost, gamma=gamma).fit(X, y, weights))[0] if with_libsvm else "-"
    )
    dual = m.dual_objective(peer, X, metric="rbf", gamma=gamma) - constant
    difference = np.abs(
        model.decision_function(X[:2000]) - peer.decision_function(X32[:2000])
    ).max()
    ratio = peer_seconds / seconds
    m.row(
        name,
        seconds,
        peer_seconds,
        m.times(ratio),
        slow,
        f"{model.certificate_['dual']:.2f}",
        f"{dual:.2f}",
        f"{difference:.3f}",
    )
    return ratio
