"""A model from its JSON, with every field checked against the others."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from usvm_cli import points as layout
from usvm_cli.arrays import Floats, Ints
from usvm_cli.certificate import Certificate
from usvm_cli.combinations import Shape, refuse_impossible
from usvm_cli.dataset import MOST_CLASSES
from usvm_cli.decision import Sigmoid
from usvm_cli.errors import InputError
from usvm_cli.files import model_schema as schema
from usvm_cli.files import streams
from usvm_cli.formulations import machine_classes
from usvm_cli.machine import Machine, Multipliers
from usvm_cli.model import Model, Provenance
from usvm_cli.profiles import Profile
from usvm_cli.runtime import memory
from usvm_cli.scaling import Scaling
from usvm_cli.schema import Columns, Labels, Schema
from usvm_cli.settings import Settings


class _Opening(schema.Header):
    settings: Any = None


def read(path: str) -> Model:
    name, text = (
        streams.display(path),
        streams.read_text(path, memory.limit() // 12, "a model here"),
    )
    if not text.lstrip().startswith("{"):
        hint = "MODEL comes before DATA"
        if "\0" in text[:9]:
            hint = "save it as UTF-8, or if it is compressed end its name to say so"
        elif text.lstrip().startswith(("svm_type", "solver_type")):
            hint = "it is LIBSVM's or LIBLINEAR's, so apply it with that program, or train again"
        raise InputError(f"{name} is not a usvm model, which is JSON; {hint}.")
    try:
        opening = msgspec.json.decode(text, type=_Opening)
        _require(opening.format == schema.FORMAT, "format", f'is not "{schema.FORMAT}"')
        if opening.version > schema.VERSION:
            raise InputError(
                f"{name} has format version {opening.version}, and this usvm reads up to version "
                f"{schema.VERSION}; upgrade usvm."
            )
        document = msgspec.json.decode(text, type=schema.ModelFile)
        for field in Settings.__struct_fields__:  # a default must not stand in for what was lost
            _require(field in opening.settings, f"settings.{field}", "is missing")
        return _model(document)
    except msgspec.ValidationError as error:
        fault = str(error).replace("`$.", "`")
    except (msgspec.DecodeError, RecursionError) as error:
        fault = f"it is cut off or is not JSON ({error})"
    raise InputError(f"{name} is not a valid usvm model: {fault}. Copy or train it again.")


def _require(holds: Any, field: str, fault: str) -> None:
    if not holds:
        raise msgspec.ValidationError(f"`{field}` {fault}")


def _sized(values: Any, size: int, field: str, kind: type = float) -> Floats:
    _require(values is not None, field, "is missing")
    _require(len(values) == size, field, f"has {len(values)} entries, not {size}")
    return np.fromiter(values, kind, size)


def _ascending(values: Iterable[float], field: str, kind: type) -> Floats:
    array: Floats = np.fromiter(values, kind)
    _require((array[1:] > array[:-1]).all(), field, "is not in ascending order")
    return array


def _model(document: schema.ModelFile) -> Model:
    settings, training = document.settings, document.training
    classes = _ascending(document.classes, "classes", float)
    features = _ascending(document.features, "features", np.int64)
    _require(2 <= len(classes) <= MOST_CLASSES, "classes", f"needs 2 to {MOST_CLASSES} entries")
    _require(settings.kernel == "linear" or settings.gamma, "settings.gamma", "is missing")
    _require(
        (document.scaling is None) == (settings.scale == "none"),
        "scaling",
        "contradicts `settings.scale`",
    )
    _require(
        bool(document.probability) == settings.probability, "probability", "contradicts `settings`"
    )
    generated = (settings.universum_size or training.labelled_rows) * bool(settings.make_universum)
    shape = Shape(len(classes), training.universum_rows + generated > 0)
    try:
        refuse_impossible(settings, shape)
    except InputError as error:
        _require(False, "settings", f"are impossible: {error.message.rstrip('.')}")

    pairs = machine_classes(settings, len(classes))
    _require(len(document.machines) == len(pairs), "machines", f"should have {len(pairs)} entries")
    given = training.labelled_rows + training.universum_rows
    machines = []
    for place, (stored, own) in enumerate(zip(document.machines, pairs, strict=True)):
        at = f"machines[{place}]"
        _require(
            stored.classes == classes[list(own)].tolist(), f"{at}.classes", "contradicts `classes`"
        )
        machines.append(_machine(stored, at, own, settings, shape, given + generated))

    scaling = (
        None
        if document.scaling is None
        else Scaling(
            _sized(document.scaling.shift, len(features), "scaling.shift"),
            _sized(document.scaling.factor, len(features), "scaling.factor"),
        )
    )
    sigmoid = (
        None
        if document.probability is None
        else Sigmoid(document.probability.slope, document.probability.offset)
    )
    model = Model(
        settings,
        Schema(_labels(document, classes), _columns(training, features)),
        scaling,
        *_weights(document, features),
        machines,
        _provenance(document),
        sigmoid,
    )
    if training.support_classes is not None:
        _sized(training.support_classes, len(model.support_rows), "training.support_classes")
    return model


def _labels(document: schema.ModelFile, classes: Floats) -> Labels:
    settings, training = document.settings, document.training
    if training.class_names is not None:
        named = len(classes) + (settings.universum_label is not None)
        _sized(training.class_names, named, "training.class_names", object)
    return Labels(
        classes,
        settings.universum_label,
        settings.three_way,
        training.class_names,
        training.label_type,
    )


def _columns(training: schema.Training, features: Ints) -> Columns:
    width = training.array_shape[1] if training.array_shape else None
    if training.column_names is not None:
        _sized(training.column_names, width or 0, "training.column_names", object)
    fits = width is None or (width >= features.max(initial=0) and 0 not in features[:1])
    _require(fits, "training.array_shape", "contradicts `features`")
    profile = None
    if (stored := training.profile) is not None:
        common = _ascending(stored.features, "training.profile.features", np.int64)
        parts = (
            _sized(getattr(stored, name), len(common), f"training.profile.{name}")
            for name in ("share", "mean", "deviation")
        )
        profile = Profile(common, *parts)
    return Columns(features, profile, width, training.column_names)


def _provenance(document: schema.ModelFile) -> Provenance:
    training = document.training
    rows, weights = training.labelled_rows + training.universum_rows, None
    if training.row_weights is not None:
        weights = _sized(training.row_weights, rows, "training.row_weights")
    if document.version == 1:
        # It does not say which universum rows came in DATA; where a label marks some, take all.
        marked = document.settings.universum_label is not None
        in_file = rows if marked else training.labelled_rows
        data_rows = training.array_shape[0] if training.array_shape else in_file
    else:
        _require(document.checksum, "checksum", "is missing")
        _require(training.data_rows, "training.data_rows", "is missing")
        data_rows = training.data_rows or 0
    return Provenance(
        training.fingerprint,
        training.labelled_rows,
        training.universum_rows,
        data_rows,
        _ascending(training.left_out or [], "training.left_out", np.int64) - 1,
        weights,
        None if training.support_classes is None else np.array(training.support_classes, np.int64),
        document.checksum,
    )


def _machine(
    stored: schema.Machine,
    at: str,
    classes: tuple[int, ...],
    settings: Settings,
    shape: Shape,
    rows: int,
) -> Machine:
    cost = stored.universum_cost
    _require(
        settings.universum_cost in ("auto", cost), f"{at}.universum_cost", "contradicts `settings`"
    )
    count = len(classes) - 1 + (settings.model == "svorm" and shape.has_universum and cost > 0)
    if count == 1:
        _require(stored.b is not None and stored.thresholds is None, f"{at}.b", "is missing")
        theta = np.array([-(stored.b or 0.0)])
    else:
        theta = _sized(stored.thresholds, count, f"{at}.thresholds")
    proof = stored.certificate
    _require(
        len(proof.threshold_intervals) == count,
        f"{at}.certificate.threshold_intervals",
        "has the wrong length",
    )
    lowest, highest = np.array(proof.threshold_intervals).T
    certificate = Certificate(
        theta,
        lowest,
        highest,
        proof.squared_norm,
        proof.primal,
        proof.dual,
        0.0,
        proof.kkt_violation,
        0.0,
    )

    listed, size = stored.multipliers, len(stored.multipliers.rows)
    multipliers = Multipliers(
        np.fromiter(listed.rows, np.int64, size) - 1,
        _sized(listed.signs, size, f"{at}.multipliers.signs", np.int8),
        _sized(listed.thresholds, size, f"{at}.multipliers.thresholds", np.int32)
        if count > 1
        else np.zeros(size, np.int32),
        _sized(listed.alpha, size, f"{at}.multipliers.alpha"),
    )
    _require(
        multipliers.row.max(initial=0) < rows,
        f"{at}.multipliers.rows",
        "go past the last training row",
    )
    _require(
        (stored.margin_rows is not None) == settings.hard_margin,
        f"{at}.margin_rows",
        "contradicts `settings`",
    )
    margin_rows = None if stored.margin_rows is None else np.array(stored.margin_rows, np.int64) - 1
    return Machine(classes, cost, multipliers, certificate, proof.solver, margin_rows)


def _weights(document: schema.ModelFile, features: Ints) -> tuple[layout.Points, Any]:
    machines, vectors = document.machines, document.support_vectors
    if vectors is None:
        _require(document.settings.kernel == "linear", "support_vectors", "is missing")
        normals = [
            _sized(one.w, len(features), f"machines[{place}].w")
            for place, one in enumerate(machines)
        ]
        return np.array(normals), None
    for place, machine in enumerate(machines):
        _require(machine.support is not None, f"machines[{place}].support", "is missing")
        _require(machine.coefficients is not None, f"machines[{place}].coefficients", "is missing")
    values, indices, counts = _rows(vectors, "support_vectors", "indices", "values")
    _require(
        np.isin(indices, features).all(),
        "support_vectors",
        "use an index that is not in `features`",
    )
    table = layout.from_rows(values, np.searchsorted(features, indices), counts, len(features))
    _require(table.has_canonical_format, "support_vectors", "have indices out of order")
    values, places, counts = _rows(machines, "machines", "support", "coefficients")
    used = np.bincount(np.minimum(places, len(vectors)), minlength=len(vectors) + 1) > 0
    _require(
        used[:-1].all() and not used[-1], "support_vectors", "are not those that `support` lists"
    )
    return table, layout.from_rows(values, places, counts, len(vectors))


def _rows(items: list[Any], field: str, keys: str, values: str) -> tuple[Floats, Ints, Ints]:
    """Join the items' parallel lists of that name."""
    key_lists, value_lists = ([getattr(item, name) for item in items] for name in (keys, values))
    counts = np.fromiter(map(len, key_lists), np.int64)
    for place in np.flatnonzero(counts != np.fromiter(map(len, value_lists), np.int64)):
        _require(False, f"{field}[{place}].{values}", f"is not as long as its `{keys}`")
    return (
        np.fromiter(chain.from_iterable(value_lists), float, counts.sum()),
        np.fromiter(chain.from_iterable(key_lists), np.int64, counts.sum()),
        counts,
    )
