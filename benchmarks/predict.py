"""Predicting 10,000 rows with an RBF model, and reading large files."""

import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import load_svmlight_file

from benchmarks import measuring as m
from benchmarks.library import dense, gaussian, images, write
from usvm_cli import USVM
from usvm_cli.files import libsvm
from usvm_cli.runtime.parallel import threads


def run(library):
    m.header("Predicting", "usvm, s", "oneDAL, s", "Ratio", "LIBSVM, s", "Ratio", "Same labels")
    _predict("ijcnn1", *library.get("ijcnn1"), library.get("ijcnn1.t")[0], 2, 32)
    X, y = library.get("a9a")
    _predict("a9a, 10,000 training rows", X[:10000], y[:10000], library.get("a9a.t")[0], 0.05, 1)
    X, y = library.digits(5, 8)
    _predict("MNIST, 5 against 8", X, y, dense(library.get("mnist.t")[0]), 0.02, 10)
    _predict("usps, all classes", *library.get("usps"), library.get("usps.t")[0], 0.008, 10)
    _predict("MNIST, dense", *images(library, 6000), images(library, 10_000)[0], 0.02, 10)
    print()
    m.header("Reading", "MB", "usvm, s", "scikit-learn, s", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        sources = {
            "a9a": library.get("a9a"),
            "MNIST": (X, y),
            "dense, six digits": gaussian(10_000, 54),
        }
        for name, (rows, labels) in sources.items():
            _read(name, Path(write(Path(folder) / "rows.txt", rows, labels)))


def _predict(name, X, y, test, gamma, cost):
    test = test[np.arange(10_000) % test.shape[0]]
    model = USVM(kernel="rbf", gamma=gamma, cost=cost).fit(X, y)
    seconds, labels = m.ours(lambda: model.predict(test))
    fast, test32 = m.onedal(C=cost, gamma=gamma).fit(m.single(X), y), m.single(test)
    fast_seconds, fast_labels = m.timed(lambda: fast.predict(test32), runs=5)
    slow = m.libsvm(C=cost, gamma=gamma).fit(X, y)
    slow_seconds = 5 * m.timed(lambda: slow.predict(test[:2000]), runs=1)[0]
    same = f"{np.mean(labels == fast_labels):.2%}"
    m.row(
        name,
        seconds,
        fast_seconds,
        m.times(fast_seconds / seconds),
        slow_seconds,
        m.times(slow_seconds / seconds),
        same,
    )


def _read(name, path):
    text = path.read_bytes()
    path.write_bytes(text * -(-50 * 2**20 // len(text)))
    with threads(None):
        seconds, data = m.ours(lambda: libsvm.read(str(path)))
    peer_seconds, (X, y) = m.timed(lambda: load_svmlight_file(str(path)))
    assert np.array_equal(y, data.labels)
    assert np.isclose(X.sum(), data.points.sum())
    m.row(
        name, path.stat().st_size // 2**20, seconds, peer_seconds, m.times(peer_seconds / seconds)
    )
