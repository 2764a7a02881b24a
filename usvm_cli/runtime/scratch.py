"""Buffers that each thread reuses, since fresh memory is slow to touch."""

import threading

import numpy as np

_buffers = threading.local()


def scratch(name: str, size: int, kind: type) -> np.ndarray:
    """This thread's buffer of that name, aligned to a cache line. It is all zeros when new."""
    length = size * np.dtype(kind).itemsize
    buffer = getattr(_buffers, name, None)
    if buffer is None or len(buffer) < length:
        buffer = np.zeros(length + 64, np.uint8)
        buffer = buffer[-buffer.ctypes.data % 64 :]
        setattr(_buffers, name, buffer)
    return buffer[:length].view(kind)
