"""Buffers that each thread reuses, since fresh memory is slow to touch."""

import threading

import numpy as np

# Buffers start at a multiple of this many bytes, which is the size of a CPU cache line.
_ALIGNMENT = 64

_buffers = threading.local()


def scratch(name: str, size: int, dtype: type) -> np.ndarray:
    """Return this thread's buffer called `name`, as `size` elements aligned to a cache line.

    A buffer is all zeros when it is new or has had to grow. Otherwise it holds whatever its last
    user left in it.
    """
    byte_count = size * np.dtype(dtype).itemsize
    buffer = getattr(_buffers, name, None)
    if buffer is None or len(buffer) < byte_count:
        buffer = np.zeros(byte_count + _ALIGNMENT, np.uint8)
        buffer = buffer[-buffer.ctypes.data % _ALIGNMENT :]
        setattr(_buffers, name, buffer)
    return buffer[:byte_count].view(dtype)
