"""A search on a real Dask cluster of two worker processes on loopback."""

import socket
import subprocess
import sys
import threading
import time

import pytest
from distributed import Client
from references import two_classes

SEARCH = "tune x -U u -t rbf --grid cost=1,10 --grid gamma=0.01,0.03,0.1,0.3,1,3"


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture
def cluster(usvm):
    address = free_address()

    def dask(*words):
        return subprocess.Popen(
            [sys.executable, "-m", "dask", *words, "--no-dashboard"], stderr=subprocess.DEVNULL
        )

    web = ("--dashboard-address", "127.0.0.1:0")
    processes = [dask("scheduler", "--host", address, *web)]
    processes += [
        dask("worker", address, "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", *web)
        for _ in range(2)
    ]
    try:
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield address, client, processes[1]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_the_result_is_the_same_also_when_a_worker_is_killed(usvm, cluster):
    address, client, worker = cluster
    X, y, U = two_classes(0, rows=300, universum=100)
    usvm.write("x", X, y)
    usvm.write("u", U)
    here = usvm.json(SEARCH)["trials"]
    assert usvm.json(f"{SEARCH} --scheduler {address}")["trials"] == here

    def kill_when_busy():
        while not all(client.processing().values()):
            time.sleep(0.005)
        worker.kill()

    killer = threading.Thread(target=kill_when_busy, daemon=True)
    killer.start()
    assert usvm.json(f"{SEARCH} --scheduler {address}")["trials"] == here
    assert worker.poll() is not None


def test_an_unreachable_scheduler_is_refused(usvm):
    usvm.refuses(
        f"tune data/iris.txt --scheduler {free_address()}", "cannot reach a Dask scheduler"
    )
