"""A model as strict JSON, laid out for reading: one field, array or support vector a line."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import msgspec

from usvm_cli.data import points as layout
from usvm_cli.files import model_format as form
from usvm_cli.files import outputs
from usvm_cli.model import KernelRange, Machine, Model, checksum
from usvm_cli.settings import FORMAT_VERSION

_encode = msgspec.json.Encoder(enc_hook=lambda numbers: numbers.tolist()).encode


def write(model: Model, path: str) -> None:
    with outputs.writing(path) as stream:
        stream.writelines(text_of(model))


def text_of(model: Model) -> Iterator[bytes]:
    """Yield a machine or a few vectors at a time, since the text is far larger than the model."""
    document = {
        "format": form.FORMAT,
        "version": FORMAT_VERSION,
        "checksum": model.provenance.checksum or checksum(model),
        "settings": msgspec.structs.asdict(model.settings)
        | {"class_weight": msgspec.Raw(_encode(model.settings.class_weight))},  # on one line
        "classes": model.classes,
        "training": _training(model),
        **model.features.file_fields(),
        "probability": model.calibration.probabilities
        and model.calibration.probabilities._asdict(),
        **_present(
            cut=model.calibration.reject_threshold, boundary=model.calibration.decision_threshold
        ),
        **_envelope(model),
        "machines": (_machine(model, *numbered) for numbered in enumerate(model.machines)),
        "support_vectors": None if model.coefficients is None else _vectors(model),
    }
    yield from _laid_out(document, b"\n")
    yield b"\n"


def _training(model: Model) -> dict[str, Any]:
    origin, columns = model.provenance, model.features.columns
    return _present(
        **_fields(origin, "fingerprint", "labelled_rows", "universum_rows", "data_rows"),
        left_out=origin.left_out + 1 if len(origin.left_out) else None,
        support_classes=origin.support_classes,
        profile=columns.profile and asdict(columns.profile),
        row_weights=origin.row_weights,
        row_groups=origin.row_groups,
        array_shape=columns.width and (origin.data_rows, columns.width),
        column_names=columns.names,
        **model.target.file_fields(),
    )


def _envelope(model: Model) -> dict[str, Any]:
    envelope = model.calibration.envelope
    if envelope is None:
        return {}
    return {"kernel_range" if isinstance(envelope, KernelRange) else "envelope": envelope._asdict()}


def _machine(model: Model, place: int, machine: Machine) -> dict[str, Any]:
    proof, theta = machine.certificate, machine.thresholds
    rows, signs, groups, alpha = machine.multipliers
    figures = _fields(proof, "primal", "dual", "gap", "kkt_violation", "squared_norm")
    intervals = list(zip(proof.lowest, proof.highest, strict=True))
    weights: dict[str, Any] = {"b": 0.0 - theta[0]} if len(theta) == 1 else {"thresholds": theta}
    if (table := model.coefficients) is None:
        weights["w"] = model.vectors[place]
    else:
        entries = layout.entries_of(table, slice(place, place + 1))
        weights |= {"support": table.indices[entries], "coefficients": table.data[entries]}
    return _present(
        classes=model.target.predictable[list(machine.classes)],
        universum_cost=float(machine.universum_cost),
        certificate={"solver": machine.solver, **figures, "threshold_intervals": intervals},
        **weights,
        multipliers=_present(
            rows=rows + 1, signs=signs, thresholds=groups if len(theta) > 1 else None, alpha=alpha
        ),
        margin_rows=None if machine.margin_rows is None else machine.margin_rows + 1,
    )


def _vectors(model: Model) -> Iterator[form.Vector]:
    for rows in layout.row_spans(model.vectors):
        table = layout.as_sparse(model.vectors[rows]).sorted_indices()
        indices, values = model.features.indices[table.indices].tolist(), table.data.tolist()
        for start, stop in pairwise(table.indptr.tolist()):
            yield form.Vector(indices[start:stop], values[start:stop])


def _fields(source: object, *names: str) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}


def _present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _laid_out(value: Any, margin: bytes) -> Iterator[bytes]:
    if not isinstance(value, dict | Iterator):
        yield _encode(value)
        return
    named, inner = isinstance(value, dict), margin + b"  "
    yield b"{" if named else b"["
    for place, entry in enumerate(value):
        yield (b"," if place else b"") + inner + (b'"%s": ' % entry.encode() if named else b"")
        yield from _laid_out(value[entry] if isinstance(value, dict) else entry, inner)
    yield margin + (b"}" if named else b"]")
