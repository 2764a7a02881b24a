"""Precomputed kernel values: LIBSVM's layout, where index 0 is the row's number, or a .npy file."""

import os
from collections.abc import Iterable, Iterator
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


def read_training(
    path: str, labels: str | None, need_labels: bool, progress: Progress | None
) -> Dataset:
    if Source(path).is_array:
        if need_labels and labels is None:
            raise InputError(f"{path} holds no labels; give a file of one a row with --label.")
        rows = _read_array(path, labels)
        numbers = np.zeros(len(rows))
    else:
        rows, numbers = _joined(path, libsvm.read_dense_batches(path, need_labels, progress))
    name, (count, width) = streams.display_name(path), rows.points.shape
    if not numbers.any():
        if count != width:
            raise InputError(
                f"{name} has {count:,} rows of {width:,} values, and a kernel matrix is square"
                + ("." if Source(path).is_array else f"; {_LAYOUT}.")
            )
        numbers = np.arange(1, count + 1)
    for row in np.flatnonzero((numbers < 1) | (numbers > width) | (numbers % 1 != 0))[:1]:
        raise InputError(
            f"{name}, row {row + 1}: index 0 should number it from 1 to {width:,}, and holds "
            f"{numbers[row]:g}; {_LAYOUT}."
        )
    return replace(rows, serials=numbers.astype(np.int64) - 1, columns=KernelValues())


def batches(
    path: str, labels: str | None, width: int, progress: Progress | None
) -> Iterator[Dataset]:
    """Rows to be answered by a model of `width` training rows."""
    if Source(path).is_array:
        found: Iterable[Dataset] = [_read_array(path, labels)]
    else:
        dense = libsvm.read_dense_batches(path, False, progress)
        found = (Dataset(one.points[:, 1:], one.features[1:], one.labels) for one in dense)
    for rows in found:
        if len(rows.features) != width:
            raise InputError(
                f"{streams.display_name(path)} has {len(rows.features):,} kernel values a row, "
                f"and the model needs one for each of its {width:,} training rows, zeros too."
            )
        if not np.isfinite(rows.points.sum(dtype=float)):
            raise InputError(f"{streams.display_name(path)} holds NaN or infinity.")
        yield rows


def _joined(path: str, batches: Iterator[Dataset]) -> tuple[Dataset, Floats]:
    """Also what index 0 holds. Each batch is dropped once copied, so the matrix is held once."""
    parts: list[Dataset] = []
    for part in batches:
        parts.append(part)
        shape = sum(map(len, parts)), max(len(one.features) for one in parts) - 1
        memory.require(8 * shape[0] * shape[1], streams.display_name(path), "train on fewer rows")
    labels, numbers = np.hstack([[part.labels, part.points[:, 0]] for part in parts])
    values, stop = np.zeros(shape), shape[0]
    while parts:
        own = parts.pop().points[:, 1:]
        values[stop - len(own) : stop, : own.shape[1]], stop = own, stop - len(own)
    return Dataset(values, np.arange(shape[1]) + 1, labels), numbers


def _read_array(path: str, labels: str | None) -> Dataset:
    try:
        values = np.load(os.path.expanduser(path), mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        cause = getattr(error, "strerror", None) or "it is cut off, or is no array of numbers"
        raise InputError(f"cannot read {path}: {cause}.") from None
    if (
        not isinstance(values, np.ndarray)
        or values.ndim != 2
        or values.dtype.kind not in "fiub"
        or not values.size
    ):
        raise InputError(f"{path} must hold one matrix of numbers, as numpy.save writes it.")
    values = np.asarray(values, None if values.dtype in (np.float32, np.float64) else float)
    count, width = values.shape
    own = (
        np.full(count, np.nan)
        if labels is None
        else row_values.read_numbers(labels, count, "labels")
    )
    return Dataset(values, np.arange(width) + 1, own)
