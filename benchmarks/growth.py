"""How time and peak memory grow with the rows. Each job runs in a process of its own."""

import multiprocessing
import os
import subprocess
import tempfile
import time
from pathlib import Path
from unittest import mock

import psutil
from sklearn.datasets import make_blobs

from benchmarks import measuring as m
from benchmarks.library import gaussian, rings, write
from usvm_cli import USVM

_CACHE = 200
_MEGABYTE = 2**20
_MANY_THREADS = 16
_PARALLEL_FITS = [
    ("RBF, 40,000 x 200, 8 classes", 40_000, 200, 8, {}),
    ("RBF, 12,000 x 20, 20 classes, probabilities", 12_000, 20, 20, {"probability": True}),
    ("RBF, 20,000 x 800, 2 classes", 20_000, 800, 2, {}),
]


def run(library):
    m.header(
        "Fit", "Rows", "Support vectors", "Seconds", "Nanoseconds a unit", "Peak, MB", "Bound, MB"
    )
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for kernel, rows in [
            ("rbf", 50_000),
            ("rbf", 500_000),
            ("linear", 500_000),
            ("linear", 5_000_000),
        ]:
            support, seconds, peak, size = pool.apply(_fit, (kernel, rows))
            units = rows * (support if kernel == "rbf" else 1)
            m.row(
                kernel,
                f"{rows:,}",
                f"{support:,}",
                seconds,
                seconds / units * 1e9,
                peak,
                _CACHE + 3 * size + 300,
            )
    print(f"\nThe cache is {_CACHE} MB. A unit is a row times a support vector, or else a row.\n")
    m.header(f"On {_MANY_THREADS} threads", "Peak, MB", "Bound, MB")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for title, *problem in _PARALLEL_FITS:
            m.row(title, *pool.apply(_fit_on_many_threads, problem))
    print()
    with tempfile.TemporaryDirectory() as folder:
        _commands(library, Path(folder))


def _fit(kernel, rows):
    X, y = rings(rows) if kernel == "rbf" else gaussian(rows, 54)
    model = USVM(kernel=kernel, cache=_CACHE)
    model.fit(X[:5000], y[:5000])
    seconds, _ = m.timed(lambda: model.fit(X, y), runs=1)
    return len(model.support_), seconds, _peak(os.getpid()), X.nbytes // _MEGABYTE


def _fit_on_many_threads(rows, width, classes, settings):
    """Return the peak and its bound, with more threads than this machine may have cores."""
    X, y = make_blobs(rows, width, centers=classes, cluster_std=4 * width**0.4, random_state=0)
    with mock.patch("joblib.cpu_count", return_value=_MANY_THREADS):
        USVM(kernel="rbf", cache=_CACHE, **settings).fit(X, y)
    return _peak(os.getpid()), _CACHE + 3 * X.nbytes // _MEGABYTE + 300


def _peak(pid):
    """Linux's high-water mark, in MB. getrusage would count the parent's too."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) // 1024 if "VmHWM" in status else 0


def command_peak(*words):
    peak = 0
    with subprocess.Popen([m.USVM_COMMAND, *map(str, words), "-q"]) as process:
        while psutil.Process(process.pid).status() != psutil.STATUS_ZOMBIE:
            peak = max(peak, _peak(process.pid))
            time.sleep(0.005)
    assert process.returncode == 0
    return peak


def _commands(library, folder):
    m.header("Command", "Peak, MB", "Bound, MB")
    model, rows = folder / "model.json", folder / "rows.txt"
    X, y = library.digits(5, 8)
    write(rows, X, y)
    bound = _CACHE + 3 * 12 * int((X != 0).sum()) // _MEGABYTE + 300
    m.row(
        "train, MNIST 5 against 8, RBF",
        command_peak("train", rows, "-t", "rbf", "-m", _CACHE, "-o", model),
        bound,
    )
    text = Path(write(rows, *rings(20_000))).read_bytes()
    command_peak("train", rows, "-o", model)
    for copies in (10, 100):
        rows.write_bytes(text * copies)
        m.row(
            f"predict, {20_000 * copies:,} rows",
            command_peak("predict", model, rows, "-o", os.devnull),
            "-",
        )
