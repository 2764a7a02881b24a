"""A model as strict JSON, laid out for reading: one field, array or support vector a line."""

from itertools import pairwise
from typing import Any

import msgspec

from usvm_cli import points as layout
from usvm_cli.files import model_schema as schema
from usvm_cli.files import streams
from usvm_cli.machine import Machine
from usvm_cli.model import Model
from usvm_cli.settings import Settings


def write(model: Model, path: str) -> None:
    text = _laid_out(_document(model), b"\n")
    with streams.writing(path) as stream:
        stream.write(text)
        stream.write(b"\n")


def _document(model: Model) -> schema.ModelFile:
    origin, scaling = model.provenance, model.scaling
    return schema.ModelFile(
        format=schema.FORMAT,
        version=schema.VERSION,
        settings=model.settings,
        classes=model.classes.tolist(),
        training=schema.Training(
            fingerprint=origin.fingerprint,
            labelled_rows=origin.labelled_rows,
            universum_rows=origin.universum_rows,
            row_weights=None if origin.row_weights is None else origin.row_weights.tolist(),
            array_shape=origin.array_shape,
            column_names=origin.column_names,
            class_names=origin.class_names,
        ),
        features=model.features.tolist(),
        scaling=None
        if scaling is None
        else schema.Scaling(shift=scaling.shift.tolist(), factor=scaling.factor.tolist()),
        probability=None if model.sigmoid is None else schema.Probability(*model.sigmoid),
        machines=[_machine(model, place, machine) for place, machine in enumerate(model.machines)],
        support_vectors=None if model.coefficients is None else _vectors(model),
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


def _vectors(model: Model) -> list[schema.Vector]:
    table = layout.as_sparse(model.vectors).sorted_indices()
    indices, values = model.features[table.indices].tolist(), table.data.tolist()
    return [
        schema.Vector(indices[start:stop], values[start:stop])
        for start, stop in pairwise(table.indptr.tolist())
    ]


def _laid_out(value: Any, margin: bytes) -> bytes:
    inner = margin + b"  "
    if isinstance(value, msgspec.Struct) and not isinstance(value, schema.Vector):
        lines = [
            b'"%s": %s' % (name.encode(), _laid_out(part, inner))
            for name, part in msgspec.structs.asdict(value).items()
            if part is not None or isinstance(value, schema.ModelFile | Settings)
        ]
        return b"{%s%s%s}" % (inner, (b"," + inner).join(lines), margin)
    if isinstance(value, list) and value and isinstance(value[0], msgspec.Struct):
        return b"[%s%s%s]" % (
            inner,
            (b"," + inner).join(_laid_out(part, inner) for part in value),
            margin,
        )
    return msgspec.json.encode(value)
