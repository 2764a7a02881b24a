"""A model as strict JSON, laid out for reading: one field, array or support vector a line."""

from collections.abc import Iterator
from dataclasses import astuple
from itertools import pairwise
from typing import Any

import msgspec

from usvm_cli import points as layout
from usvm_cli.files import model_schema as schema
from usvm_cli.files import outputs
from usvm_cli.machine import Machine
from usvm_cli.model import Model
from usvm_cli.settings import Settings


def write(model: Model, path: str) -> None:
    """A machine or a few vectors at a time, since the text is far larger than the model."""
    with outputs.writing(path) as stream:
        stream.writelines(_laid_out(_document(model), b"\n"))
        stream.write(b"\n")


def _document(model: Model) -> schema.ModelFile:
    scaling = model.scaling
    machines: Any = (_machine(model, *numbered) for numbered in enumerate(model.machines))
    vectors: Any = None if model.coefficients is None else _vectors(model)
    return schema.ModelFile(
        format=schema.FORMAT,
        version=schema.VERSION,
        checksum=model.provenance.checksum or model.checksum(),
        settings=model.settings,
        classes=model.classes.tolist(),
        training=_training(model),
        features=model.features.tolist(),
        scaling=None
        if scaling is None
        else schema.Scaling(shift=scaling.shift.tolist(), factor=scaling.factor.tolist()),
        probability=None if model.sigmoid is None else schema.Probability(*model.sigmoid),
        machines=machines,
        support_vectors=vectors,
    )


def _training(model: Model) -> schema.Training:
    origin, columns = model.provenance, model.schema.columns
    profile = columns.profile and [part.tolist() for part in astuple(columns.profile)]
    return schema.Training(
        fingerprint=origin.fingerprint,
        labelled_rows=origin.labelled_rows,
        universum_rows=origin.universum_rows,
        data_rows=origin.data_rows,
        left_out=(origin.left_out + 1).tolist() or None,
        support_classes=None if origin.support_classes is None else origin.support_classes.tolist(),
        profile=schema.Profile(*profile) if profile else None,
        row_weights=None if origin.row_weights is None else origin.row_weights.tolist(),
        array_shape=None if columns.width is None else (origin.data_rows, columns.width),
        column_names=columns.names,
        class_names=model.labels.names,
        label_type=model.labels.dtype,
    )


def _machine(model: Model, place: int, machine: Machine) -> schema.Machine:
    proof, multipliers, theta = machine.certificate, machine.multipliers, machine.thresholds
    several = len(theta) > 1
    stored = schema.Machine(
        classes=model.classes[list(machine.classes)].tolist(),
        universum_cost=float(machine.universum_cost),
        certificate=schema.Certificate(
            solver=machine.solver,
            primal=float(proof.primal),
            dual=float(proof.dual),
            gap=float(proof.gap),
            kkt_violation=float(proof.kkt_violation),
            squared_norm=float(proof.squared_norm),
            threshold_intervals=list(
                zip(proof.lowest.tolist(), proof.highest.tolist(), strict=True)
            ),
        ),
        b=None if several else 0.0 - float(theta[0]),
        thresholds=theta.tolist() if several else None,
        multipliers=schema.Multipliers(
            rows=(multipliers.row + 1).tolist(),
            signs=multipliers.sign.tolist(),
            thresholds=multipliers.threshold.tolist() if several else None,
            alpha=multipliers.alpha.tolist(),
        ),
        margin_rows=None if machine.margin_rows is None else (machine.margin_rows + 1).tolist(),
    )
    if model.coefficients is None:
        stored.w = model.vectors[place].tolist()
    else:
        entries = layout.entries_of(model.coefficients, slice(place, place + 1))
        stored.support = model.coefficients.indices[entries].tolist()
        stored.coefficients = model.coefficients.data[entries].tolist()
    return stored


def _vectors(model: Model) -> Iterator[schema.Vector]:
    for rows in layout.row_spans(model.vectors):
        table = layout.as_sparse(model.vectors[rows]).sorted_indices()
        indices, values = model.features[table.indices].tolist(), table.data.tolist()
        for start, stop in pairwise(table.indptr.tolist()):
            yield schema.Vector(indices[start:stop], values[start:stop])


def _laid_out(value: Any, margin: bytes) -> Iterator[bytes]:
    if isinstance(value, Iterator):
        brackets, entries = b"[]", ((b"", part) for part in value)
    elif isinstance(value, msgspec.Struct) and not isinstance(value, schema.Vector):
        brackets, entries = (
            b"{}",
            (
                (b'"%s": ' % name.encode(), part)
                for name, part in msgspec.structs.asdict(value).items()
                if part is not None or isinstance(value, schema.ModelFile | Settings)
            ),
        )
    else:
        yield msgspec.json.encode(value)
        return
    yield brackets[:1]
    inner = margin + b"  "
    for place, (key, part) in enumerate(entries):
        yield (b"," if place else b"") + inner + key
        yield from _laid_out(part, inner)
    yield margin + brackets[1:]
