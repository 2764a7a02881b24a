"""A search's units, run on the workers of a Dask scheduler."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial

from joblib import Parallel, delayed, parallel_config

from usvm_cli.dataset import Dataset
from usvm_cli.decision import Decision
from usvm_cli.errors import InputError, MissingExtraError, NotCertifiedError
from usvm_cli.runtime import parallel
from usvm_cli.runtime.job import Job
from usvm_cli.tuning import Runner
from usvm_cli.validation import Unit

try:
    import distributed
except ImportError:
    raise MissingExtraError("--scheduler", "distributed", "dask") from None

_PATIENCE = 4  # seconds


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
        yield partial(_run, client)


def _run(
    client: distributed.Client, work: list[tuple[Dataset, list[Unit]]], job: Job
) -> list[list[Decision]]:
    datasets = list({id(data): data for data, _ in work}.values())
    tasks = [delayed(_run_unit)(unit, data, job.muted()) for data, units in work for unit in units]
    try:
        # Scattered data goes to every worker once, so losing a worker loses none of it.
        with parallel_config(backend="dask", client=client, scatter=datasets):
            return Parallel(n_jobs=-1, batch_size=1, pre_dispatch="all")(tasks)
    except (distributed.KilledWorker, CancelledError, OSError, ImportError) as error:
        raise NotCertifiedError(
            f"the cluster did not finish the search ({error}). Check that its workers are running, "
            "have this version of usvm and enough memory, or leave --scheduler out."
        ) from None


def _run_unit(unit: Unit, data: Dataset, job: Job) -> list[Decision]:
    with parallel.threads(
        job.resources.threads or 1
    ):  # a worker runs one unit on each of its threads
        return unit.run(data, job, None, job.monitor.counter(1))
