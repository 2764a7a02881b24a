"""A model from its JSON, with every field checked against the others."""

import math
from collections.abc import Iterable
from itertools import chain
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import asdict

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Columns, Profile, Scaling
from usvm_cli.data import points as layout
from usvm_cli.errors import InputError
from usvm_cli.features import Features, Filling, KernelValues, TableColumns
from usvm_cli.files import model_format as form
from usvm_cli.files import streams
from usvm_cli.formulations import ClassIndices, Formulation, faults, formulation_of
from usvm_cli.kernels import kernel_of
from usvm_cli.model import (
    FORMS,
    Calibration,
    Envelope,
    KernelRange,
    Machine,
    Machines,
    Model,
    Multipliers,
    Probabilities,
    Provenance,
)
from usvm_cli.problem import Certificate
from usvm_cli.runtime import memory
from usvm_cli.settings import FORMAT_VERSION, base_settings, later_settings
from usvm_cli.targets import MOST_CLASSES, Target

_MEMORY_A_BYTE = 12  # of the file, while it is parsed


class _Opening(form.Header):
    settings: Any = None


def read(path: str) -> Model:
    name = streams.display_name(path)
    text = streams.read_text(path, memory.limit() // _MEMORY_A_BYTE, "a model here")
    if not text.lstrip().startswith("{"):
        hint = "MODEL comes before DATA"
        if "\0" in text[:9]:
            hint = "save it as UTF-8, or if it is compressed end its name to say so"
        elif text.lstrip().startswith(("svm_type", "solver_type")):
            hint = "it is LIBSVM's or LIBLINEAR's, so apply it with that program, or train again"
        raise InputError(f"{name} is not a usvm model, which is JSON; {hint}.")
    return parse(text, name)


def parse(text: str | bytes, name: str) -> Model:
    """Return the model that the JSON text holds. Errors call it `name`."""
    try:
        opening = msgspec.json.decode(text, type=_Opening)
        _require(opening.format == form.FORMAT, "format", f'is not "{form.FORMAT}"')
        if opening.version > FORMAT_VERSION:
            raise InputError(
                f"{name} has format version {opening.version}, and this usvm reads up to version "
                f"{FORMAT_VERSION}; upgrade usvm."
            )
        document = msgspec.json.decode(text, type=form.ModelFile)
        _complete_settings(document, opening.settings)
        return _model(document)
    except msgspec.ValidationError as error:
        fault = str(error).replace("`$.", "`")
    except (msgspec.DecodeError, RecursionError) as error:
        fault = f"it is cut off or is not JSON ({error})"
    raise InputError(f"{name} is not a valid usvm model: {fault}. Copy or train it again.")


def _complete_settings(document: form.ModelFile, stated: dict[str, Any]) -> None:
    """Add the settings of later versions. Today's defaults never stand in for a missing one."""
    for name in base_settings(document.version):
        _require(name in stated, f"settings.{name}", "is missing")
    later = later_settings(document.version)
    _agrees(not later.keys() & stated.keys(), "version", "settings")
    document.settings = document.settings.but(**later)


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


def _agrees(holds: Any, field: str, other: str) -> None:
    _require(holds, field, f"contradicts `{other}`")


def _model(document: form.ModelFile) -> Model:
    settings, training = document.settings, document.training
    classes = _ascending(document.classes, "classes", float)
    indices = _ascending(document.features, "features", np.int64)
    kind, base = formulation_of(settings), base_settings()
    is_unset = all(getattr(settings, name) == base[name] for name in kind.foreign_settings)
    _agrees(is_unset, "settings", "settings.model")
    if kind.classifies:
        _require(2 <= len(classes) <= MOST_CLASSES, "classes", f"needs 2 to {MOST_CLASSES} entries")
    for name, value in kernel_of(settings).parameters.items():
        _require(value is not None, f"settings.{name}", "is missing")
    _agrees((document.scaling is None) == (settings.scale == "none"), "scaling", "settings.scale")
    rows = training.labelled_rows + training.universum_rows
    if settings.make_universum:
        rows += settings.universum_size or training.labelled_rows
    formulation = formulation_of(settings, len(classes), rows > training.labelled_rows)
    for fault in faults(formulation):
        _require(False, "settings", f"are impossible: {fault}")

    target = _target(document, formulation, classes)
    wanted, machines = formulation.machines, []
    _require(
        len(document.machines) == len(wanted), "machines", f"should have {len(wanted)} entries"
    )
    for place, (stored, places) in enumerate(zip(document.machines, wanted, strict=True)):
        at = f"machines[{place}]"
        _agrees(
            stored.classes == target.predictable[list(places)].tolist(), f"{at}.classes", "classes"
        )
        machines.append(_machine(stored, at, places, formulation, rows))

    vectors, coefficients = _weights(document, indices)
    model = Model(
        settings,
        target,
        _features(document, indices),
        vectors,
        coefficients,
        Machines.of(machines),
        _provenance(document),
        _calibration(document, formulation),
    )
    if training.support_classes is not None:
        _sized(training.support_classes, len(model.support_rows), "training.support_classes")
    return model


def _calibration(document: form.ModelFile, formulation: Formulation) -> Calibration:
    settings = document.settings
    _agrees((document.cut is None) == (settings.reject is None), "cut", "settings")
    ranks_two = settings.class_weight == "ranking" and formulation.classes == 2
    has_boundary = bool(settings.operating_point or settings.false_alarms or ranks_two)
    _agrees((document.boundary is not None) == has_boundary, "boundary", "settings")
    _agrees(settings.positive in (None, *document.classes), "settings.positive", "classes")
    probabilities = _probabilities(document.probability, formulation)
    return Calibration(probabilities, document.cut, document.boundary, _envelope(document))


def _envelope(document: form.ModelFile) -> Envelope | KernelRange | None:
    """A model that was trained in format 2 rejects without one."""
    envelope, limits, width = document.envelope, document.kernel_range, len(document.features)
    rejects, is_stored = document.cut is not None, kernel_of(document.settings).is_stored
    _agrees(limits is None or (rejects and is_stored), "kernel_range", "settings")
    _agrees(envelope is None or (rejects and not is_stored), "envelope", "settings")
    if envelope is None:
        return None if limits is None else KernelRange(limits.low, limits.high)
    centres = np.array([_sized(centre, width, "envelope.centres") for centre in envelope.centres])
    scales = _sized(envelope.scales, width, "envelope.scales")
    return Envelope(centres, scales, envelope.unseen_scale, envelope.radius)


def _probabilities(
    stored: form.Probability | None, formulation: Formulation
) -> Probabilities | None:
    _agrees(bool(stored) == formulation.keeps_probabilities, "probability", "settings")
    if stored is None:
        return None
    count = formulation.classes
    kind, found = FORMS[formulation.scheme], asdict(stored)
    for name, part in found.items():
        _agrees((part is not None) == (name in kind._fields), f"probability.{name}", "classes")
        if isinstance(part, list):
            between = count - 1 if formulation.is_ordinal else math.comb(count, 2)
            size = between if name in ("slopes", "offsets") else count
            found[name] = _sized(part, size, f"probability.{name}")
    descends = not formulation.is_ordinal or (np.diff(found["offsets"]) < 0).all()
    _require(descends, "probability.offsets", "do not descend")
    return kind(*(found[name] for name in kind._fields))


def _parts(stored: msgspec.Struct, at: str, size: int) -> list[Floats]:
    """Its lists of one number for each feature."""
    lists = {name: part for name, part in asdict(stored).items() if name != "features"}
    return [_sized(part, size, f"{at}.{name}") for name, part in lists.items()]


def _target(document: form.ModelFile, formulation: Formulation, classes: Floats) -> Target:
    settings, stored = document.settings, asdict(document.training)
    if stored["class_names"] is not None:
        named = len(classes) + (settings.universum_label is not None)
        _sized(stored["class_names"], named, "training.class_names", object)
    target = formulation.specialised(formulation.target_type.restored(classes, settings, stored))
    _agrees(np.array_equal(classes, target.classes), "classes", "settings.model")
    _agrees(len(np.unique(target.predictable)) == len(target.predictable), "classes", "settings")
    for name in ("class_names", "label_type", "outlier_label"):
        _agrees(
            stored[name] is None or name in target.file_fields(), f"training.{name}", "settings"
        )
    return target


def _features(document: form.ModelFile, indices: Ints) -> Features:
    scaling = None
    if document.scaling is not None:
        scaling = Scaling(*_parts(document.scaling, "scaling", len(indices)))
    is_stored = kernel_of(document.settings).is_stored
    columns = _columns(document.training, indices, KernelValues if is_stored else Columns)
    _agrees((document.table is None) == (document.fills is None), "table", "fills")
    if (table := document.table) is None:
        return Features(columns, indices, (), scaling)
    are_the_tables = 0 < indices.min(initial=1) <= indices.max(initial=1) <= 2 * table.width
    _agrees(are_the_tables, "table", "features")
    _agrees(document.version > 1 and not is_stored, "table", "settings")
    _agrees(columns.width is None and columns.profile is None, "table", "training")
    filling = Filling(table, indices, _sized(document.fills, len(indices), "fills"))
    return Features(TableColumns(table=table), indices, (filling,), scaling)


def _columns(training: form.Training, features: Ints, kind: type[Columns]) -> Columns:
    width = training.array_shape[1] if training.array_shape else None
    if training.column_names is not None:
        _sized(training.column_names, width or 0, "training.column_names", object)
    fits = width is None or (width >= features.max(initial=0) and 0 not in features[:1])
    _agrees(fits, "training.array_shape", "features")
    profile = None
    if (stored := training.profile) is not None:
        common = _ascending(stored.features, "training.profile.features", np.int64)
        profile = Profile(common, *_parts(stored, "training.profile", len(common)))
    return kind(profile=profile, width=width, names=training.column_names)


def _provenance(document: form.ModelFile) -> Provenance:
    training = document.training
    rows, weights = training.labelled_rows + training.universum_rows, None
    if training.row_weights is not None:
        weights = _sized(training.row_weights, rows, "training.row_weights")
    if document.version == 1:
        later = document.checksum, training.data_rows, training.profile, training.label_type
        _agrees(not any(later) and training.support_classes is None, "version", "training")
        # It does not say which universum rows came in DATA; where a label marks some, take all.
        marked = document.settings.universum_label is not None
        in_file = rows if marked else training.labelled_rows
        data_rows = training.array_shape[0] if training.array_shape else in_file
    else:
        _require(document.checksum, "checksum", "is missing")
        _require(training.data_rows, "training.data_rows", "is missing")
        data_rows = training.data_rows or 0
    left_out = _ascending(training.left_out or [], "training.left_out", np.int64) - 1
    counts = training.labelled_rows, training.universum_rows, data_rows
    classes = None if training.support_classes is None else np.array(training.support_classes, int)
    groups = None
    if training.row_groups is not None:
        groups = _sized(training.row_groups, rows, "training.row_groups", np.int64)
    known: Any = weights, classes, document.checksum, groups
    return Provenance(training.fingerprint, *counts, left_out, *known)


def _machine(
    stored: form.Machine, at: str, classes: ClassIndices, formulation: Formulation, rows: int
) -> Machine:
    settings, cost, proof = formulation.settings, stored.universum_cost, stored.certificate
    _agrees(settings.universum_cost in ("auto", cost), f"{at}.universum_cost", "settings")
    _agrees(
        (stored.margin_rows is not None) == settings.hard_margin, f"{at}.margin_rows", "settings"
    )
    listed, size = stored.multipliers, len(stored.multipliers.rows)
    if (count := formulation.threshold_count(cost)) == 1:
        _require(stored.b is not None and stored.thresholds is None, f"{at}.b", "is missing")
        theta, groups = np.array([-(stored.b or 0.0)]), np.zeros(size, np.int32)
    else:
        theta = _sized(stored.thresholds, count, f"{at}.thresholds")
        groups = _sized(listed.thresholds, size, f"{at}.multipliers.thresholds", np.int32)
    _sized(proof.threshold_intervals, count, f"{at}.certificate.threshold_intervals", object)
    lowest, highest = np.array(proof.threshold_intervals).T
    figures = proof.squared_norm, proof.primal, proof.dual, proof.kkt_violation
    multipliers = Multipliers(
        np.fromiter(listed.rows, np.int64, size) - 1,
        _sized(listed.signs, size, f"{at}.multipliers.signs", np.int8),
        groups,
        _sized(listed.alpha, size, f"{at}.multipliers.alpha"),
    )
    margin_rows = None if stored.margin_rows is None else np.array(stored.margin_rows, np.int64) - 1
    last = max(multipliers.row.max(initial=0) + 1, max(stored.margin_rows or [0]))
    _require(last <= rows, f"{at}.multipliers.rows", "go past the last training row")
    certificate = Certificate(theta, lowest, highest, *figures)
    return Machine(classes, cost, multipliers, certificate, proof.solver, margin_rows)


def _weights(document: form.ModelFile, features: Ints) -> tuple[layout.Points, Any]:
    machines, vectors = document.machines, document.support_vectors
    if vectors is None:
        _require(kernel_of(document.settings).is_linear, "support_vectors", "is missing")
        normals = [
            _sized(one.w, len(features), f"machines[{place}].w")
            for place, one in enumerate(machines)
        ]
        return np.array(normals), None
    for place, machine in enumerate(machines):
        _require(machine.support is not None, f"machines[{place}].support", "is missing")
        _require(machine.coefficients is not None, f"machines[{place}].coefficients", "is missing")
    values, indices, counts = _rows(vectors, "support_vectors", "indices", "values")
    _agrees(np.isin(indices, features).all(), "support_vectors", "features")
    table = layout.from_rows(values, np.searchsorted(features, indices), counts, len(features))
    _require(table.has_canonical_format, "support_vectors", "have indices out of order")
    if kernel_of(document.settings).is_stored:
        _require(
            (counts == 1).all() and (values == 1).all(), "support_vectors", "are not single 1s"
        )
        _agrees(features[-1:].tolist() == [len(features)], "features", "settings.kernel")
    values, places, counts = _rows(machines, "machines", "support", "coefficients")
    used = np.bincount(np.minimum(places, len(vectors)), minlength=len(vectors) + 1) > 0
    _agrees(used[:-1].all() and not used[-1], "support_vectors", "machines[].support")
    return table, layout.from_rows(values, places, counts, len(vectors))


def _rows(items: list[Any], field: str, keys: str, values: str) -> tuple[Floats, Ints, Ints]:
    """Join the items' parallel lists of that name."""
    key_lists, value_lists = ([getattr(item, name) for item in items] for name in (keys, values))
    counts = np.fromiter(map(len, key_lists), np.int64)
    for place in np.flatnonzero(counts != np.fromiter(map(len, value_lists), np.int64)):
        _require(False, f"{field}[{place}].{values}", f"is not as long as its `{keys}`")
    numbers = np.fromiter(chain.from_iterable(value_lists), float, counts.sum())
    return numbers, np.fromiter(chain.from_iterable(key_lists), np.int64, counts.sum()), counts
