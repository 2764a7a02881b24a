"""The scheduler, and results that are the same bits on any number of cores."""

import gc
import threading
import time
import weakref

import joblib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import ranks

from usvm_cli import USVM, tune
from usvm_cli.kernels import RowCache
from usvm_cli.runtime import parallel, parallel_map, tasks


@pytest.fixture(autouse=True)
def _sixteen_cores(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 16)


def test_nested_maps_share_the_threads():
    everyone = threading.Barrier(6, timeout=20)  # It opens only if six items run at once.

    def outer(first):
        return parallel_map(lambda second: (everyone.wait(), (first, second))[1], range(3))

    with parallel.threads(6):
        found = parallel_map(outer, range(2))
    assert found == [[(first, second) for second in range(3)] for first in range(2)]


@pytest.mark.parametrize(("threads", "share", "most"), [(3, 0, 3), (8, 0.3, 3), (8, 1, 1)])
def test_no_more_items_run_than_the_threads_and_the_memory_allow(threads, share, most):
    running, counts = [], []

    def work(_):
        running.append(None)
        time.sleep(0.002)
        counts.append(len(running))
        running.pop()

    with parallel.threads(threads):
        parallel_map(work, range(30), share)
    assert max(counts) <= most


def test_the_first_items_error_is_raised_even_if_it_comes_last():
    has_failed = threading.Event()

    def work(item):
        if item == 0:
            assert has_failed.wait(20)
        has_failed.set()
        raise ValueError(item)

    with parallel.threads(2), pytest.raises(ValueError, match="0"):
        parallel_map(work, range(9))


def test_an_interruption_stops_the_other_threads_at_their_next_map():
    both, before = threading.Barrier(2, timeout=20), threading.active_count()
    caller = threading.current_thread()

    def work(_):
        both.wait()
        if threading.current_thread() is caller:
            raise KeyboardInterrupt
        while True:
            parallel_map(time.sleep, [0.001])

    with pytest.raises(KeyboardInterrupt), parallel.threads(2):
        parallel_map(work, range(2))
    assert threading.active_count() <= before


@given(st.integers(0, 10**5), st.floats(0, 1e12), st.integers(1, 500), st.integers(500, 9000))
def test_tasks_cover_their_range_within_the_longest(count, nanoseconds, shortest, longest):
    spans = tasks(count, nanoseconds, shortest, longest)
    assert [0, *(span.stop for span in spans)] == [*(span.start for span in spans), count]
    assert all(0 < span.stop - span.start <= longest for span in spans)


def saved_files(fit, path, monkeypatch):
    """Return the distinct files from 1, 2 and 16 threads, which share even small work."""
    monkeypatch.setattr(parallel, "_TASK_NANOSECONDS", 20_000)
    files = set()
    for threads in (1, 2, None):
        fit(threads).save(path)
        files.add(path.read_bytes())
    return files


@pytest.mark.parametrize(
    ("engine", "shape", "arguments"),
    [
        ("working-set", (2600, 2, 210), {"kernel": "rbf", "cost": 10, "probability": True}),
        ("working-set", (3300, 3, 50), {"kernel": "rbf", "cost": 10, "cache": 12}),
        ("working-set", (2200, 3, 50), {"kernel": "rbf", "multiclass": "rest"}),
        ("working-set", (2400, 2, 5), {"kernel": "laplace", "column_weights": "learn"}),
        ("working-set", (2400, 12, 150), {"kernel": "poly"}),
        ("interior-point", (1500, 2, 270), {"solver": "interior-point", "cost": 0.01}),
        ("interior-point", (40_000, 3, 10), {}),
        ("coordinate", (3000, 3, 60), {"solver": "coordinate", "cost": 0.01}),
        ("newton", (3000, 3, 60), {"solver": "newton", "cost": 0.01}),
        ("osqp", (300, 3, 200), {"solver": "osqp", "kernel": "rbf"}),
    ],
)
def test_each_engine_gives_the_same_bits(tmp_path, monkeypatch, engine, shape, arguments):
    rows, count, features = shape
    X, y = ranks(7, rows=rows, count=count, features=features)
    (file,) = saved_files(
        lambda threads: USVM(threads=threads, **arguments).fit(X, y),
        tmp_path / "model.json",
        monkeypatch,
    )
    assert f'"{engine}"'.encode() in file


def test_a_search_gives_the_same_bits(tmp_path, monkeypatch):
    X, y = ranks(8, rows=400, count=3)
    files = saved_files(
        lambda threads: tune(USVM(threads=threads), X, y), tmp_path / "model.json", monkeypatch
    )
    assert len(files) == 1


def test_a_finished_map_keeps_nothing_alive():
    """Without the garbage collector, or each fit's cache would outlive it."""
    rows = np.ones(9)
    reference = weakref.ref(rows)
    gc.disable()
    try:
        with parallel.threads(4):
            parallel_map(rows.__getitem__, range(9))
        del rows
        assert reference() is None
    finally:
        gc.enable()


def test_no_two_threads_add_rows_to_one_cache(usvm, monkeypatch):
    """One pair of uneven classes adds to the shared cache, and so do two paths of one search."""
    compute, busy, overlaps = RowCache._compute, set(), []

    def watched(cache, rows):
        overlaps.append(cache in busy)
        busy.add(cache)
        time.sleep(0.002)
        compute(cache, rows)
        busy.discard(cache)

    monkeypatch.setattr(RowCache, "_compute", watched)
    X, _ = ranks(9, rows=4400, count=3, features=45)
    y = np.digitize(X[:, 0], np.quantile(X[:, 0], [0.1, 0.55]))
    USVM(kernel="rbf").fit(X, y)
    usvm.write("x", X.round(2), y)
    usvm("tune x -t rbf --grid multiclass=pairs,rest --folds 2 --exhaustive")
    assert overlaps
    assert not any(overlaps)
