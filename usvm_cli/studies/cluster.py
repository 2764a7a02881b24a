"""A search's folds, run on the workers of a Dask scheduler."""

import logging
import math
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial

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
        for worker, version in _versions(client).items():
            _require_version(worker, version, __version__)
        yield partial(_run, client)


def _versions(client: distributed.Client) -> dict[str, str | None]:
    def version() -> str | None:  # nested, so that it travels whole to a worker without usvm
        try:
            return __import__("usvm_cli").__version__
        except ImportError:
            return None

    return client.run(version)


def _require_version(worker: str, found: str | None, wanted: str) -> None:
    if found != wanted:
        has = f"usvm {found}" if found else "no usvm"
        raise InputError(f"the worker at {worker} has {has}; install version {wanted} there.")


def _run(
    client: distributed.Client, work: list[tuple[Dataset, list[Fold]]], job: Job
) -> list[list[Outcome]]:
    datasets = {id(data): data for data, _ in work}
    monitor, futures = job.monitor, []
    try:
        # Every worker gets the data once, so losing a worker loses none of it.
        sent = client.scatter(list(datasets.values()), broadcast=True, hash=False)
        place = dict(zip(datasets, sent, strict=True))
        unheard = Job(job.resources, Monitor(deadline=job.monitor.deadline))
        futures = [
            client.submit(_run_fold, fold, place[id(data)], unheard, __version__, pure=False)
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


def _run_fold(fold: Fold, data: Dataset, job: Job, version: str) -> list[Outcome]:
    """A worker runs one fold on each of its threads, and they share its memory."""
    worker = distributed.get_worker()
    _require_version(worker.address, __version__, version)  # it may have joined late
    memory.grant(worker.memory_manager.memory_limit)
    # Dask pauses a worker at four fifths of its limit, and the libraries take their part.
    room = max(0.6 * memory.limit() - _RESIDENT, 0) / worker.state.nthreads
    cache = min(job.cache_bytes / (1 if job.resources.cache else worker.state.nthreads), room)
    job = Job(replace(job.resources, cache=cache / memory.MEGABYTE), job.monitor)
    with parallel.threads(job.resources.threads or 1):
        return fold.run(data, job, None, job.monitor.counter(1))
