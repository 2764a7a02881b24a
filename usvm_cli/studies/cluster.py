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
from usvm_cli.runtime import Job, Monitor, devices, memory, parallel
from usvm_cli.studies.running import Runner
from usvm_cli.training import Fold, Outcome

try:
    import distributed
except ImportError:
    raise MissingExtraError("--scheduler", "distributed", "dask") from None

# How many seconds to wait for the scheduler, and then for its first worker.
_CONNECTION_TIMEOUT = 4

# The bytes that a worker with NumPy, SciPy and Numba needs for itself.
_WORKER_OVERHEAD = 300 * memory.MEGABYTE

# The fraction of a worker's memory limit to use. Dask pauses a worker at four fifths of it.
_USABLE_MEMORY = 0.6


@contextmanager
def connected(address: str) -> Iterator[Runner]:
    """Connect to the scheduler at `address`, and yield a Runner that uses its workers."""
    for name in ("distributed", "asyncio", "tornado"):  # their logs would bury our one message
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=_CONNECTION_TIMEOUT)
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot reach a Dask scheduler at {address} ({error}); start one with "
            "`dask scheduler`, or leave --scheduler out."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECTION_TIMEOUT)
        except TimeoutError:
            raise InputError(
                f"the scheduler at {address} has no workers; "
                f"start some with `dask worker {address}`."
            ) from None
        _require_the_same_software(client)
        yield partial(_run, client)


def _require_the_same_software(client: distributed.Client) -> None:
    """Raise an InputError unless every node has this process's versions of Python and usvm.

    The scheduler unpickles every task, so it needs usvm as much as the workers do.
    """
    # Python comes first: another version cannot even run the function that asks for usvm's.
    reported: Any = client.get_versions()
    nodes = {"the scheduler": reported["scheduler"]}
    for address, versions in reported["workers"].items():
        nodes[f"the worker at {address}"] = versions
    ours = "{}.{}".format(*sys.version_info)
    for node, versions in nodes.items():
        theirs = ".".join(versions["packages"]["python"].split(".")[:2])
        if theirs != ours:
            raise InputError(
                f"{node} has Python {theirs}, but this command runs on {ours}; "
                "use the same version for both."
            )

    def version() -> str | None:  # nested, so that it travels whole to a process without usvm
        try:
            return __import__("usvm_cli").__version__
        except ImportError:
            return None

    _require_version("the scheduler", client.run_on_scheduler(version), __version__)
    for address, installed in client.run(version).items():
        _require_version(f"the worker at {address}", installed, __version__)


def _require_version(node: str, installed: str | None, wanted: str) -> None:
    if installed != wanted:
        has = f"usvm {installed}" if installed else "no usvm"
        raise InputError(f"{node} has {has}; install version {wanted} there.")


def _run(
    client: distributed.Client, work: list[tuple[Dataset, list[Fold]]], job: Job
) -> list[list[Outcome]]:
    """Run each fold as a task on the cluster, and return the outcomes in the order of `work`."""
    datasets = {id(data): data for data, _ in work}
    monitor = job.monitor
    try:
        sent = {key: _send(client, data) for key, data in datasets.items()}
        # The workers keep the deadline, but report no progress.
        worker_job = Job(
            job.resources, Monitor(deadline=job.monitor.deadline), job.expects_more_fits
        )
        futures = [
            client.submit(_run_fold, fold, sent[id(data)], worker_job, __version__, pure=False)
            for data, folds in work
            for fold in folds
        ]
        timeout = None if math.isinf(monitor.remaining) else max(monitor.remaining, 0.001)
        progress = monitor.counter(len(futures))
        for future in distributed.as_completed(futures, timeout=timeout):
            future.result()  # the first error ends the search
            progress(1)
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


def _send(client: distributed.Client, data: Dataset) -> distributed.Future:
    """Send the data as the result of a task, which can be run again if a worker is lost.

    Scattered data would not do: the scheduler drops spare copies, and cannot make another.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(pickle.loads, pickle.dumps(data), pure=False)


def _run_fold(fold: Fold, data: Dataset, job: Job, version: str) -> list[Outcome]:
    """Run one fold on a worker, with its thread's part of the memory for the kernel cache."""
    worker = distributed.get_worker()
    # The worker may have joined after the versions were checked.
    _require_version(f"the worker at {worker.address}", __version__, version)
    memory.set_external_limit(worker.memory_manager.memory_limit)
    threads = worker.state.nthreads
    available = max(_USABLE_MEMORY * memory.limit() - _WORKER_OVERHEAD, 0) / threads
    # A cache size that the user gave is for each fold. The default is for the whole worker.
    wanted = job.cache_bytes if job.resources.cache else job.cache_bytes / threads
    job = Job(
        replace(job.resources, cache=min(wanted, available) / memory.MEGABYTE),
        job.monitor,
        job.expects_more_fits,
    )
    with parallel.threads(job.resources.threads or 1), devices.using(job.resources.device):
        return fold.run(data, job, None, job.monitor.counter(1))
