"""A search on a real Dask cluster of two worker processes on loopback."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
from distributed import Client
from references import two_classes

SEARCH = "tune x -U u -t rbf --grid cost=1,10 --grid gamma=0.01,0.03,0.1,0.3,1,3"


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def started(workers, *options, **environment):
    address = free_address()

    def dask(*words):
        command = [sys.executable, "-m", "dask", *words, "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        return subprocess.Popen(command, stderr=subprocess.DEVNULL, env=os.environ | environment)

    def add_worker():
        words = ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", *options]
        processes.append(dask("worker", address, *words))
        return processes[-1]

    processes = [dask("scheduler", "--host", address)]
    try:
        first = [add_worker() for _ in range(workers)]
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=60)
            yield address, client, (first, add_worker)
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def cluster(usvm):
    with started(2) as running:
        yield running


def test_a_lone_worker_gets_the_work_and_its_limits_hold(usvm):
    def watch_caches():
        from usvm_cli.runtime.job import Job

        budget, Job.budgets = Job.cache_bytes.fget, []
        Job.cache_bytes = property(lambda job: Job.budgets.append(budget(job)) or budget(job))

    def last_cache():
        from usvm_cli.runtime.job import Job

        return Job.budgets[-1]

    def age():
        import usvm_cli

        usvm_cli.__version__ = "0.0.1"

    with started(1, "--memory-limit", "1GB") as (address, client, _):
        client.run(watch_caches)
        usvm(f"tune data/iris.txt -t rbf --grid cost=1 --scheduler {address}")
        assert 0 < max(client.run(last_cache).values()) <= 0.25e9

        X, y, _ = two_classes(0, rows=3000)
        usvm.write("x", X, np.random.default_rng(0).permutation(y))
        line = f"tune x -t rbf -c 1e5 --time-limit 1 --scheduler {address}"
        usvm.refuses(line, "time limit", status=3)

        client.run_on_scheduler(lambda: sys.modules.update(usvm_cli=None))
        usvm.refuses(f"tune data/iris.txt --scheduler {address}", "the scheduler has no usvm")
        client.run_on_scheduler(lambda: sys.modules.pop("usvm_cli"))

        client.run(age)
        usvm.refuses(f"tune data/iris.txt --scheduler {address}", "usvm 0.0.1")

        client.run(lambda: setattr(sys, "version_info", (3, 99, 0, "final", 0)))
        usvm.refuses(f"tune data/iris.txt --scheduler {address}", "has Python 3.99")


def test_the_result_is_the_same_also_when_its_workers_are_replaced(usvm, cluster):
    address, client, (workers, add_worker) = cluster
    X, y, U = two_classes(0, rows=300, universum=100)
    usvm.write("x", X, y)
    usvm.write("u", U)
    here = usvm.json(SEARCH)["trials"]
    assert usvm.json(f"{SEARCH} --scheduler {address}")["trials"] == here

    def kill_when_busy():
        while not all(client.processing().values()):
            time.sleep(0.005)
        for worker in workers:  # so that no copy of the data is left, whichever of them had one
            worker.kill()
        add_worker()

    killer = threading.Thread(target=kill_when_busy, daemon=True)
    killer.start()
    assert usvm.json(f"{SEARCH} --scheduler {address}")["trials"] == here
    assert all(worker.poll() is not None for worker in workers)


def test_an_unreachable_scheduler_is_refused(usvm, monkeypatch):
    monkeypatch.setattr("usvm_cli.studies.cluster._CONNECTION_TIMEOUT", 1)
    usvm.refuses(
        f"tune data/iris.txt --scheduler {free_address()}", "cannot reach a Dask scheduler"
    )
