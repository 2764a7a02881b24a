"""Whole processes, from their start to their exit."""

import contextlib
import json
import sys
import tempfile

from benchmarks import measuring as m
from benchmarks.library import write

_TRAIN = """
import joblib, numpy as np, scipy.sparse as sp
from sklearn.datasets import load_svmlight_files
from sklearn.svm import SVC
X, y, U, _ = load_svmlight_files(["small.txt", "universum.txt"])
labels = np.concatenate([y, np.repeat(np.unique(y), U.shape[0])])
joblib.dump(SVC(gamma=0.05).fit(sp.vstack([X, U, U]).toarray(), labels), "peer.joblib")
"""
_PREDICT = """
import joblib
from sklearn.datasets import load_svmlight_file
model = joblib.load("peer.joblib")
X, y = load_svmlight_file("small.txt", n_features=model.n_features_in_)
print("\\n".join(f"{label:g}" for label in model.predict(X.toarray())))
"""


def run(library):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        X, y = library.get("a9a")
        write("small.txt", X[:160], y[:160])
        write("universum.txt", X[160:200], y[160:200])
        write("a9a", X, y)
        write("a9a.t", *library.get("a9a.t"))
        _against_peers()
        print()
        _overheads(folder)


def _against_peers():
    m.header("Command", "usvm, s", "Peer", "Peer, s", "Ratio", "Same labels")
    small = "train small.txt -U universum.txt --universum-cost 1 --epsilon 1 -t rbf -g 0.05"
    _race("train, 200 rows", small, "scikit-learn script", sys.executable, "-c", _TRAIN)
    _race(
        "predict, 160 rows",
        "predict model.json small.txt",
        "scikit-learn script",
        sys.executable,
        "-c",
        _PREDICT,
    )
    _race(
        "train, a9a",
        "train a9a -t rbf -g 0.05",
        "svm-train",
        "svm-train",
        "-q",
        "-g",
        "0.05",
        "-m",
        "4000",
        "a9a",
        "peer",
    )
    _race(
        "predict, a9a.t",
        "predict model.json a9a.t",
        "svm-predict",
        "svm-predict",
        "-q",
        "a9a.t",
        "peer",
        "/dev/stdout",
    )


def _race(title, arguments, peer, *peer_command):
    seconds, labels = m.ours(lambda: m.command(m.USVM_COMMAND, *arguments.split()))
    peer_seconds, peer_labels = m.timed(lambda: m.command(*peer_command), runs=5)
    same = "-"
    if title.startswith("predict"):
        pairs = list(zip(labels.split(), peer_labels.split(), strict=True))
        same = f"{sum(own == other for own, other in pairs) / len(pairs):.2%}"
    m.row(title, seconds, peer, peer_seconds, m.times(peer_seconds / seconds), same)


def _overheads(folder):
    m.header("Overhead", "Seconds")
    train = (m.USVM_COMMAND, "train", "a9a", "-t", "rbf", "-g", "0.05", "--json")
    warm, printed = m.timed(lambda: m.command(*train))
    cold, _ = m.timed(lambda: m.command(*train, NUMBA_CACHE_DIR=f"{folder}/empty"), runs=1)
    m.row("an empty Numba cache, training on a9a", cold - warm)
    figures = json.loads(printed)
    m.row(
        f"writing that model, with {figures['n_support']:,} support vectors",
        figures["seconds"]["write"],
    )
    loaded = json.loads(m.command(m.USVM_COMMAND, "predict", "model.json", "small.txt", "--json"))
    m.row("loading it", loaded["seconds"]["read"])
    m.row("usvm --help", m.timed(lambda: m.command(m.USVM_COMMAND, "--help"))[0])
    for kernel in ("linear", "rbf"):
        small = (m.USVM_COMMAND, "train", "small.txt", "-U", "universum.txt", "-t", kernel)
        given = m.ours(lambda small=small: m.command(*small, "--universum-cost", "1"))[0]
        m.row(
            f"the automatic universum cost, 200 rows, {kernel}",
            m.ours(lambda small=small: m.command(*small))[0] - given,
        )
