"""Reading precomputed kernel values, from a .npy file or from text in LIBSVM's layout.

In LIBSVM's layout, index 0 holds the row's serial number, counted from 1, and index j holds its
kernel value with training row j.
"""

import os
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError
from usvm_cli.features import KernelValues
from usvm_cli.files import libsvm, row_values, streams
from usvm_cli.files.source import Source
from usvm_cli.runtime import Progress, memory

_LAYOUT = 'a row is "label 0:NUMBER 1:k(x, x1) 2:k(x, x2) ...", with a value for each training row'

# Kernel values that are read from text are held as float64.
_BYTES_PER_VALUE = 8

# NumPy's codes for the types that count as numbers: float, signed, unsigned and boolean.
_NUMERIC_KINDS = "fiub"


def read_training(
    path: str, labels_path: str | None, need_labels: bool, progress: Progress | None
) -> Dataset:
    """Return the training rows of a kernel matrix. A .npy file has its labels in `labels_path`."""
    is_array = Source(path).is_array
    if is_array:
        if need_labels and labels_path is None:
            raise InputError(
                f"{path} holds no labels; give a file with one label a line with --label."
            )
        rows = _read_array(path, labels_path)
        serials = np.zeros(len(rows))
    else:
        rows, serials = _join_batches(path, libsvm.read_dense_batches(path, need_labels, progress))

    file_name = streams.display_name(path)
    row_count, width = rows.points.shape
    if not serials.any():
        # Without serial numbers, row i of the matrix must be training row i.
        if row_count != width:
            hint = "" if is_array else f"; {_LAYOUT}"
            raise InputError(
                f"{file_name} has {row_count:,} rows of {width:,} values, and a kernel matrix is "
                f"square{hint}."
            )
        serials = np.arange(1, row_count + 1)
    is_invalid = (serials < 1) | (serials > width) | (serials % 1 != 0)
    if is_invalid.any():
        row = is_invalid.argmax()
        raise InputError(
            f"{file_name}, row {row + 1}: index 0 should number it from 1 to {width:,}, and holds "
            f"{serials[row]:g}; {_LAYOUT}."
        )
    return replace(rows, serials=serials.astype(np.int64) - 1, columns=KernelValues())


def batches(
    path: str, labels_path: str | None, width: int, progress: Progress | None
) -> Iterator[Dataset]:
    """Yield batches of rows to predict, for a model that has `width` training rows."""
    for rows in _unchecked_batches(path, labels_path, progress):
        if len(rows.features) != width:
            raise InputError(
                f"{streams.display_name(path)} has {len(rows.features):,} kernel values a row, "
                f"and the model needs one for each of its {width:,} training rows, zeros too."
            )
        if not np.isfinite(rows.points.sum(dtype=float)):
            raise InputError(f"{streams.display_name(path)} holds NaN or infinity.")
        yield rows


def _unchecked_batches(
    path: str, labels_path: str | None, progress: Progress | None
) -> Iterator[Dataset]:
    """Yield a file's kernel values without the serial numbers, which prediction does not need."""
    if Source(path).is_array:
        yield _read_array(path, labels_path)
        return
    for batch in libsvm.read_dense_batches(path, False, progress):
        yield Dataset(batch.points[:, 1:], batch.features[1:], batch.labels)


def _join_batches(path: str, batches: Iterator[Dataset]) -> tuple[Dataset, Floats]:
    """Return the batches' kernel values as one matrix, and the serial numbers from index 0."""
    pending: list[Dataset] = []
    row_count = width = 0
    for batch in batches:
        pending.append(batch)
        row_count += len(batch)
        width = max(width, len(batch.features) - 1)
        size = _BYTES_PER_VALUE * row_count * width
        memory.require(size, streams.display_name(path), "train on fewer rows")
    labels, serials = np.hstack([[batch.labels, batch.points[:, 0]] for batch in pending])

    # Each batch is dropped as soon as it is copied, so that the matrix is never held twice.
    values = np.zeros((row_count, width))
    stop = row_count
    while pending:
        block = pending.pop().points[:, 1:]
        start = stop - len(block)
        values[start:stop, : block.shape[1]] = block
        stop = start
    return Dataset(values, np.arange(width) + 1, labels), serials


def _read_array(path: str, labels_path: str | None) -> Dataset:
    """Return the rows of a .npy file. A matrix of floats is mapped into memory, not copied."""
    try:
        values = np.load(os.path.expanduser(path), mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        cause = getattr(error, "strerror", None) or "it is cut off, or is not an array of numbers"
        raise InputError(f"cannot read {path}: {cause}.") from None
    if (
        not isinstance(values, np.ndarray)
        or values.ndim != 2
        or values.dtype.kind not in _NUMERIC_KINDS
        or not values.size
    ):
        raise InputError(f"{path} must hold one matrix of numbers, as numpy.save writes it.")
    values = np.asarray(values, None if values.dtype in (np.float32, np.float64) else float)
    row_count, width = values.shape
    if labels_path is None:
        labels = np.full(row_count, np.nan)
    else:
        labels = row_values.read_numbers(labels_path, row_count, "labels")
    return Dataset(values, np.arange(width) + 1, labels)
