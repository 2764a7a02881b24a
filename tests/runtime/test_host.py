"""A fit leaves the process around it as it was."""

import pickle
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
import qpsolvers
from references import two_classes
from threadpoolctl import threadpool_info

from usvm_cli import USVM
from usvm_cli.runtime import blas, memory, parallel


def test_what_other_threads_print_and_warn_during_a_fit_is_untouched(monkeypatch, capfd):
    def speak():
        print("heard")
        warnings.warn("heeded", stacklevel=1)

    def solve_beside_a_speaker(*arguments, **options):
        speaker = threading.Thread(target=speak)
        speaker.start()
        speaker.join()
        return solve(*arguments, **options)

    solve = qpsolvers.solve_problem
    monkeypatch.setattr(qpsolvers, "solve_problem", solve_beside_a_speaker)
    with pytest.warns(UserWarning, match="heeded"):
        USVM(solver="osqp").fit(*two_classes(0)[:2])
    assert capfd.readouterr().out == "heard\n"


def blas_threads():
    return {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}


def test_blas_has_its_threads_back_after_jobs_that_overlap():
    before = blas_threads()
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        jobs = [(first, blas.one_thread()), (second, blas.one_thread())]
        for thread, job in jobs:
            thread.submit(job.__enter__).result()
        for thread, job in jobs:
            assert 1 in blas_threads()
            thread.submit(job.__exit__, None, None, None).result()
        assert blas_threads() == before
        X, y, _ = two_classes(0, rows=800)
        fits = [pool.submit(USVM(kernel="rbf").fit, X, y) for pool in (first, second) * 5]
        assert all(fit.result().score(X, y) > 0.8 for fit in fits)
        assert blas_threads() == before


def test_a_limit_that_holds_for_one_thread_is_set_in_each(monkeypatch):
    class Mkl(threading.local):
        num_threads = 8

        def set_num_threads(self, count):
            self.num_threads = count

    def meet(_):
        both.wait()
        return mkl.num_threads

    mkl, both = Mkl(), threading.Barrier(2)
    monkeypatch.setattr(blas, "_libraries", lambda per_thread: [mkl] * per_thread)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    with parallel.threads(2):
        assert parallel.parallel_map(meet, [0, 1]) == [1, 1]
    assert mkl.num_threads == 8


FORKING = """
import os, signal, threading, time
import numpy as np
from usvm_cli import USVM

X = np.random.default_rng(0).normal(size=(900, 4))

def fit():
    for rows in (300, 900):
        USVM(kernel="rbf").fit(X[:rows], X[:rows, 0] > 0)

def keep_fitting():
    while True:
        fit()

threading.Thread(target=keep_fitting, daemon=True).start()
for _ in range(8):
    time.sleep(0.03)
    if not (child := os.fork()):
        signal.alarm(60)
        fit()
        os._exit(0)
    if os.waitpid(child, 0)[1]:
        os._exit(1)
os._exit(0)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forking beside threads is unsafe elsewhere")
def test_a_child_forked_during_a_fit_can_fit():
    assert subprocess.run([sys.executable, "-c", FORKING]).returncode == 0


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_use_does_not_change_a_pickle(kernel):
    X, y, _ = two_classes(0, features=40, fill=0.1)
    model = USVM(kernel=kernel).fit(X, y)
    before = pickle.dumps(model)
    model.predict(X), model.decision_function(X), model.support_
    assert len(pickle.dumps(model)) == len(before)
    assert pickle.loads(before).score(X, y) == model.score(X, y)


def test_a_cpu_quota_holds(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 1)
    with parallel.threads(None):
        assert set(parallel.parallel_map(lambda _: threading.get_ident(), range(99))) == {
            threading.get_ident()
        }


@pytest.mark.parametrize(
    ("membership", "folder", "name"),
    [("0::", "", "memory.max"), ("4:cpu,memory:", "memory", "memory.limit_in_bytes")],
)
def test_the_limits_of_the_processs_own_cgroup_are_read(tmp_path, membership, folder, name):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(f"7:pids:/other\n{membership}/slurm/job/step\n")
    for group, limit in [("slurm/job/step", "max"), ("slurm/job", 500), ("", 900), ("other", 1)]:
        path = tmp_path / "sys/fs/cgroup" / folder / group
        path.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(f"{limit}\n")
    assert list(memory.cgroup_limits(tmp_path)) == [500, 900]
