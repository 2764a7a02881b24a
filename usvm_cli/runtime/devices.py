"""The GPU that computes kernel values, if the user asks for one. Nothing else imports PyTorch."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from usvm_cli.errors import InputError, MissingExtraError
from usvm_cli.runtime.forking import load

# The device of the job that this thread works for, or None for the CPU.
_current: ContextVar[Device | None] = ContextVar("device", default=None)


@dataclass(frozen=True, eq=False)
class Device:
    """A device as the Python array API standard describes one."""

    xp: Any  # the namespace of the array library
    handle: Any  # that library's name for the device
    host: Any  # its name for the CPU
    free_bytes: Callable[[], float]

    # One thread computes at a time, so that the device holds only that thread's tiles.
    lock: threading.Lock = field(default_factory=threading.Lock)

    def upload(self, array: np.ndarray) -> Any:
        return self.xp.asarray(np.ascontiguousarray(array), device=self.handle, copy=True)

    def download(self, array: Any) -> np.ndarray:
        return np.asarray(self.xp.asarray(array, device=self.host))


def current() -> Device | None:
    """Return the device that this thread's job uses, or None for the CPU."""
    return _current.get()


@contextmanager
def using(name: str) -> Iterator[None]:
    """Compute kernel values on the device of that name inside the block."""
    with nullcontext() if name == "cpu" else _cuda() as device:
        token = _current.set(device)
        try:
            yield
        finally:
            _current.reset(token)


@contextmanager
def _cuda() -> Iterator[Device]:
    """Yield the GPU, with TF32 turned off: its products keep too few digits for the engines."""
    try:
        torch, xp = load("torch"), load("array_api_compat.torch")
    except ImportError as error:
        package = "array-api-compat" if error.name == "array_api_compat" else "torch"
        raise MissingExtraError("[[device=cuda]]", package, "cuda") from None
    if not torch.cuda.is_available():
        raise InputError(
            "[[device=cuda]] needs an NVIDIA GPU, and PyTorch finds none; check the driver with "
            "nvidia-smi, or use [[device=cpu]]."
        )
    products = torch.backends.cuda.matmul
    earlier, products.fp32_precision = products.fp32_precision, "ieee"
    try:
        yield _gpu(torch, xp, torch.cuda.current_device())
    except torch.OutOfMemoryError:
        raise InputError(
            "the GPU ran out of memory; stop other programs that use it, or use [[device=cpu]]."
        ) from None
    finally:
        products.fp32_precision = earlier


@cache  # A model keeps its vectors on a device for as long as that is the same object.
def _gpu(torch: Any, xp: Any, index: int) -> Device:
    def free_bytes() -> float:
        """Count what PyTorch has taken from the driver and does not use as free too."""
        cuda = torch.cuda
        return (
            cuda.mem_get_info(index)[0] + cuda.memory_reserved(index) - cuda.memory_allocated(index)
        )

    return Device(xp, torch.device("cuda", index), torch.device("cpu"), free_bytes)
