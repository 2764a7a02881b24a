"""Writing a model as strict JSON, with one field, array or support vector on each line."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from usvm_cli.data import points as layout
from usvm_cli.files import model_format, outputs
from usvm_cli.model import Calibration, KernelRange, Machine, Model, checksum
from usvm_cli.settings import FORMAT_VERSION, Settings

# Encodes a value as JSON on one line. The hook converts NumPy's arrays and scalars.
_encode = msgspec.json.Encoder(enc_hook=lambda array: array.tolist()).encode

# What each level of nesting adds to the start of a line.
_INDENT = b"  "


def write(model: Model, path: str) -> None:
    with outputs.writing(path) as stream:
        stream.writelines(json_chunks(model))


def json_chunks(model: Model) -> Iterator[bytes]:
    """Yield the model's JSON in small pieces, since the whole text is far larger than the model."""
    machines = (
        _machine_fields(model, index, machine) for index, machine in enumerate(model.machines)
    )
    document = {
        "format": model_format.FORMAT,
        "version": FORMAT_VERSION,
        "checksum": model.provenance.checksum or checksum(model),
        "settings": _settings_fields(model.settings),
        "classes": model.classes,
        "training": _training_fields(model),
        **model.features.file_fields(),
        **_calibration_fields(model.calibration),
        "machines": machines,
        "support_vectors": None if model.coefficients is None else _support_vectors(model),
    }
    yield from _format_json(document, b"\n")
    yield b"\n"


def _settings_fields(settings: Settings) -> dict[str, Any]:
    fields = msgspec.structs.asdict(settings)
    # The class weights are encoded here, so that they stay on one line even as a mapping.
    fields["class_weight"] = msgspec.Raw(_encode(settings.class_weight))
    return fields


def _training_fields(model: Model) -> dict[str, Any]:
    provenance = model.provenance
    columns = model.features.columns
    return _without_none(
        fingerprint=provenance.fingerprint,
        labelled_rows=provenance.labelled_rows,
        universum_rows=provenance.universum_rows,
        data_rows=provenance.data_rows,
        left_out=provenance.left_out + 1 if len(provenance.left_out) else None,
        support_classes=provenance.support_classes,
        profile=None if columns.profile is None else asdict(columns.profile),
        row_weights=provenance.row_weights,
        row_groups=provenance.row_groups,
        array_shape=None if columns.width is None else (provenance.data_rows, columns.width),
        column_names=columns.names,
        **model.target.file_fields(),
    )


def _calibration_fields(calibration: Calibration) -> dict[str, Any]:
    """Return "probability", which every file has, and whichever optional fields apply."""
    probabilities = calibration.probabilities
    fields = {"probability": None if probabilities is None else probabilities._asdict()}
    fields |= _without_none(
        cut=calibration.reject_threshold,
        boundary=calibration.decision_threshold,
        limits=calibration.limits,
    )
    if isinstance(calibration.envelope, KernelRange):
        fields["kernel_range"] = calibration.envelope._asdict()
    elif calibration.envelope is not None:
        fields["envelope"] = calibration.envelope._asdict()
    return fields


def _machine_fields(model: Model, index: int, machine: Machine) -> dict[str, Any]:
    """Return the fields of the model's machine at `index`. The file counts rows from 1."""
    thresholds = machine.thresholds
    has_one_threshold = len(thresholds) == 1
    multipliers = machine.multipliers
    return _without_none(
        classes=model.target.predictable[list(machine.classes)],
        universum_cost=float(machine.universum_cost),
        certificate=_certificate_fields(machine),
        # Subtracting from 0.0 gives 0.0 where negating would give -0.0.
        b=0.0 - thresholds[0] if has_one_threshold else None,
        thresholds=None if has_one_threshold else thresholds,
        **_weight_fields(model, index),
        multipliers=_without_none(
            rows=multipliers.row + 1,
            signs=multipliers.sign,
            thresholds=None if has_one_threshold else multipliers.threshold,
            alpha=multipliers.alpha,
        ),
        margin_rows=None if machine.margin_rows is None else machine.margin_rows + 1,
    )


def _certificate_fields(machine: Machine) -> dict[str, Any]:
    certificate = machine.certificate
    return {
        "solver": machine.solver,
        "primal": certificate.primal,
        "dual": certificate.dual,
        "gap": certificate.gap,
        "kkt_violation": certificate.kkt_violation,
        "squared_norm": certificate.squared_norm,
        "threshold_intervals": list(zip(certificate.lowest, certificate.highest, strict=True)),
    }


def _weight_fields(model: Model, index: int) -> dict[str, Any]:
    """Return a machine's w, or else the indices and the coefficients of its support vectors."""
    coefficients = model.coefficients
    if coefficients is None:
        if isinstance(model.vectors, np.ndarray):
            return {"w": model.vectors[index]}
        entries = layout.entries_of(model.vectors, slice(index, index + 1))
        return {"w": model.vectors.data[entries], "w_indices": model.vectors.indices[entries]}
    entries = layout.entries_of(coefficients, slice(index, index + 1))
    return {"support": coefficients.indices[entries], "coefficients": coefficients.data[entries]}


def _support_vectors(model: Model) -> Iterator[model_format.Vector]:
    """Yield each support vector, converting only a span of rows to Python lists at a time."""
    for rows in layout.row_spans(model.vectors):
        block = layout.as_sparse(model.vectors[rows]).sorted_indices()
        indices = model.features.indices[block.indices].tolist()
        values = block.data.tolist()
        for start, stop in pairwise(block.indptr.tolist()):
            yield model_format.Vector(indices[start:stop], values[start:stop])


def _without_none(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _format_json(value: Any, line_start: bytes) -> Iterator[bytes]:
    """Yield a value as JSON. `line_start` is a line break and the indentation of its level.

    A dict becomes an object and an iterator becomes an array, each with one entry on a line.
    Anything else, including a list, is written on a single line.
    """
    if isinstance(value, dict):
        entry_start = line_start + _INDENT
        yield b"{"
        for index, (name, entry) in enumerate(value.items()):
            comma = b"," if index else b""
            yield comma + entry_start + b'"%s": ' % name.encode()
            yield from _format_json(entry, entry_start)
        yield line_start + b"}"
    elif isinstance(value, Iterator):
        entry_start = line_start + _INDENT
        yield b"["
        for index, entry in enumerate(value):
            comma = b"," if index else b""
            yield comma + entry_start
            yield from _format_json(entry, entry_start)
        yield line_start + b"]"
    else:
        yield _encode(value)
