"""A search's folds, run on the workers of a Dask scheduler."""

import logging
import math
import pickle
import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any

from msgspec.structs import replace

from usvm_cli import __version__
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError, MissingExtraError, NotCertifiedError
from usvm_cli.runtime import Job, Monitor, memory, parallel
from usvm_cli.studies.running import Runner
from usvm_cli.training import Fold, Outcome

try:
    import distributed
except ImportError:
    raise MissingExtraError("--scheduler", "distributed", "dask") from None

_PATIENCE = 4  # seconds
_RESIDENT = 300 * memory.MEGABYTE  # what a worker with NumPy, SciPy and Numba needs for itself


@contextmanager
def connected(address: str) -> Iterator[Runner]:
    for name in ("distributed", "asyncio", "tornado"):  # their logs would bury our one message
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=_PATIENCE)
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot reach a Dask scheduler at {address} ({error}); start one with "
            "`dask scheduler`, or leave --scheduler out."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise InputError(
                f"the scheduler at {address} has no workers; "
                f"start some with `dask worker {address}`."
            ) from None
        _require_the_same_software(client)
        yield partial(_run, client)


def _require_the_same_software(client: distributed.Client) -> None:
    """The scheduler unpickles every task, so it needs usvm as much as the workers do."""
    # Python comes first: another version cannot even run the function that asks for usvm's.
    reported: Any = client.get_versions()
    nodes = {"the scheduler": reported["scheduler"]}
    nodes |= {f"the worker at {address}": found for address, found in reported["workers"].items()}
    ours = "{}.{}".format(*sys.version_info)
    for node, found in nodes.items():
        theirs = ".".join(found["packages"]["python"].split(".")[:2])
        if theirs != ours:
            raise InputError(f"{node} has Python {theirs}, and this is {ours}; run both on one.")

    def version() -> str | None:  # nested, so that it travels whole to a process without usvm
        try:
            return __import__("usvm_cli").__version__
        except ImportError:
            return None

    _require_version("the scheduler", client.run_on_scheduler(version), __version__)
    for address, found in client.run(version).items():
        _require_version(f"the worker at {address}", found, __version__)


def _require_version(node: str, found: str | None, wanted: str) -> None:
    if found != wanted:
        has = f"usvm {found}" if found else "no usvm"
        raise InputError(f"{node} has {has}; install version {wanted} there.")


def _run(
    client: distributed.Client, work: list[tuple[Dataset, list[Fold]]], job: Job
) -> list[list[Outcome]]:
    datasets = {id(data): data for data, _ in work}
    monitor, futures = job.monitor, []
    try:
        sent = {key: _sent(client, data) for key, data in datasets.items()}
        unheard = Job(job.resources, Monitor(deadline=job.monitor.deadline))
        futures = [
            client.submit(_run_fold, fold, sent[id(data)], unheard, __version__, pure=False)
            for data, folds in work
            for fold in folds
        ]
        timeout = None if math.isinf(monitor.remaining) else max(monitor.remaining, 0.001)
        count = monitor.counter(len(futures))
        for future in distributed.as_completed(futures, timeout=timeout):
            future.result()  # the first error ends the search
            count(1)
        return client.gather(futures)
    except TimeoutError:
        raise NotCertifiedError(
            "the time limit passed before the cluster finished the search. "
            "Try a longer [[time_limit]], or a smaller grid."
        ) from None
    except (distributed.KilledWorker, CancelledError, OSError, ImportError) as error:
        raise NotCertifiedError(
            f"the cluster did not finish the search ({error}). Check that its workers are running "
            "and have enough memory, or leave --scheduler out."
        ) from None


def _sent(client: distributed.Client, data: Dataset) -> distributed.Future:
    """The data as the result of a task, which the scheduler can run again if a worker is lost.

    Scattered data would not do: the scheduler drops spare copies, and cannot make another.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(pickle.loads, pickle.dumps(data), pure=False)


def _run_fold(fold: Fold, data: Dataset, job: Job, version: str) -> list[Outcome]:
    """A worker runs one fold on each of its threads, and they share its memory."""
    worker = distributed.get_worker()
    _require_version(
        f"the worker at {worker.address}", __version__, version
    )  # it may have joined late
    memory.set_external_limit(worker.memory_manager.memory_limit)
    # Dask pauses a worker at four fifths of its limit, and the libraries take their part.
    room = max(0.6 * memory.limit() - _RESIDENT, 0) / worker.state.nthreads
    cache = min(job.cache_bytes / (1 if job.resources.cache else worker.state.nthreads), room)
    job = Job(replace(job.resources, cache=cache / memory.MEGABYTE), job.monitor)
    with parallel.threads(job.resources.threads or 1):
        return fold.run(data, job, None, job.monitor.counter(1))
