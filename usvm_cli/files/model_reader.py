"""Reading a model from its JSON file, with every field checked against the others.

The machines are read by model_machines.py, and the calibration by model_calibration.py.
"""

from typing import Any

import msgspec
import numpy as np
from msgspec.structs import asdict

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Bend, Columns, Profile, Scaling
from usvm_cli.errors import InputError
from usvm_cli.features import (
    Clamping,
    Features,
    Filling,
    KernelValues,
    Step,
    Table,
    TableColumns,
    TermWeighting,
)
from usvm_cli.files import model_format, streams
from usvm_cli.files.model_calibration import read_calibration
from usvm_cli.files.model_checks import (
    ascending_array,
    refuse,
    require,
    require_agreement,
    sized_array,
)
from usvm_cli.files.model_format import FORMAT, ModelFile
from usvm_cli.files.model_machines import read_machines, read_weights
from usvm_cli.formulations import Formulation, faults, formulation_of
from usvm_cli.kernels import kernel_of
from usvm_cli.model import Machines, Model, Provenance
from usvm_cli.runtime import memory
from usvm_cli.settings import FORMAT_VERSION, base_settings, later_settings
from usvm_cli.targets import MOST_CLASSES, Target

# The bytes of memory to allow for each character of the file while it is parsed.
_MEMORY_PER_CHARACTER = 12

# A NUL among so many opening characters suggests UTF-16 or a compressed file.
_SNIFFED_CHARACTERS = 9


class _HeaderAndSettings(model_format.Header):
    """What is read first: the version, and the settings as they stand, without any defaults."""

    settings: Any = None


def read(path: str) -> Model:
    """Return the model that is saved at the path."""
    name = streams.display_name(path)
    text = streams.read_text(path, memory.limit() // _MEMORY_PER_CHARACTER, "a model here")
    if not text.lstrip().startswith("{"):
        raise InputError(f"{name} is not a usvm model, which is JSON; {_hint_for_non_json(text)}.")
    return parse(text, name)


def _hint_for_non_json(text: str) -> str:
    """Return advice for the user, from a guess at what the text is instead."""
    if "\0" in text[:_SNIFFED_CHARACTERS]:
        return "save it as UTF-8, or if it is compressed end its name to say so"
    if text.lstrip().startswith(("svm_type", "solver_type")):
        return "it is LIBSVM's or LIBLINEAR's, so apply it with that program, or train again"
    return "MODEL comes before DATA"


def parse(text: str | bytes, name: str) -> Model:
    """Return the model that the JSON text holds. Errors call it `name`."""
    try:
        header = msgspec.json.decode(text, type=_HeaderAndSettings)
        require(header.format == FORMAT, "format", f'is not "{FORMAT}"')
        if header.version > FORMAT_VERSION:
            raise InputError(
                f"{name} has format version {header.version}, and this usvm reads up to version "
                f"{FORMAT_VERSION}; upgrade usvm."
            )
        document = msgspec.json.decode(text, type=ModelFile)
        _complete_settings(document, header.settings)
        return _read_model(document)
    except msgspec.ValidationError as error:
        fault = str(error).replace("`$.", "`")  # msgspec starts the path of a field with "$.".
    except (msgspec.DecodeError, RecursionError) as error:
        fault = f"it is cut off or is not JSON ({error})"
    raise InputError(f"{name} is not a valid usvm model: {fault}. Copy or train it again.")


def _complete_settings(document: ModelFile, stated: dict[str, Any]) -> None:
    """Add the settings that came after the file's version, with the values that older models have.

    Every setting of the file's own version must be stated, because today's default may not be
    what the model was trained with.
    """
    for name in base_settings(document.version):
        require(name in stated, f"settings.{name}", "is missing")
    later = later_settings(document.version)
    require_agreement(later.keys().isdisjoint(stated), "version", "settings")
    document.settings = document.settings.but(**later)


def _read_model(document: ModelFile) -> Model:
    settings, training = document.settings, document.training
    classes = ascending_array(document.classes, "classes", float)
    feature_indices = ascending_array(document.features, "features", np.int64)
    _check_settings(document)

    row_count = training.labelled_rows + training.universum_rows
    if settings.make_universum:
        row_count += settings.universum_size or training.labelled_rows
    has_universum = row_count > training.labelled_rows
    formulation = formulation_of(settings, len(classes), has_universum)
    if (fault := next(iter(faults(formulation)), None)) is not None:
        refuse("settings", f"are impossible: {fault}")

    target = _read_target(document, formulation, classes)
    machines = read_machines(document, formulation, target, row_count)
    vectors, coefficients = read_weights(document, feature_indices)
    model = Model(
        settings,
        target,
        _read_features(document, feature_indices),
        vectors,
        coefficients,
        Machines.of(machines),
        _read_provenance(document),
        read_calibration(document, formulation),
    )
    if training.support_classes is not None:
        sized_array(training.support_classes, len(model.support_rows), "training.support_classes")
    return model


def _check_settings(document: ModelFile) -> None:
    """Check the settings against the kind of model, the classes, the kernel and the scaling."""
    settings = document.settings
    formulation = formulation_of(settings)
    unset = base_settings()
    are_unset = all(getattr(settings, name) == unset[name] for name in formulation.foreign_settings)
    require_agreement(are_unset, "settings", "settings.model")
    if formulation.classifies:
        class_count = len(document.classes)
        require(2 <= class_count <= MOST_CLASSES, "classes", f"needs 2 to {MOST_CLASSES} entries")
    for name, value in kernel_of(settings).parameters.items():
        require(value is not None, f"settings.{name}", "is missing")
    has_weights = settings.column_weights != "none"
    require_agreement(
        has_weights == (document.column_weights is not None), "column_weights", "settings"
    )
    is_unscaled = settings.scale == "none" and not has_weights
    require_agreement((document.scaling is None) == is_unscaled, "scaling", "settings.scale")


def _read_target(document: ModelFile, formulation: Formulation, classes: Floats) -> Target:
    """Return what the model predicts, with the names and the type of its labels."""
    settings = document.settings
    training = asdict(document.training)
    if training["class_names"] is not None:
        name_count = len(classes)
        if settings.universum_label is not None:
            name_count += 1
        sized_array(training["class_names"], name_count, "training.class_names", object)
    target = formulation.specialised(formulation.target_type.restored(classes, settings, training))
    require_agreement(np.array_equal(classes, target.classes), "classes", "settings.model")
    are_distinct = len(np.unique(target.predictable)) == len(target.predictable)
    require_agreement(are_distinct, "classes", "settings")
    for name in ("class_names", "label_type", "outlier_label"):
        if training[name] is not None:
            require_agreement(name in target.file_fields(), f"training.{name}", "settings")
    return target


def _read_features(document: ModelFile, indices: Ints) -> Features:
    """Return how rows become the model's features: their columns, filling and scaling."""
    scaling = None
    if document.scaling is not None:
        scaling = Scaling(
            sized_array(document.scaling.shift, len(indices), "scaling.shift"),
            sized_array(document.scaling.factor, len(indices), "scaling.factor"),
            _read_bends(document, len(indices)),
        )
    column_weights = None
    if document.column_weights is not None:
        column_weights = sized_array(document.column_weights, len(indices), "column_weights")
    is_precomputed = kernel_of(document.settings).is_precomputed
    columns = _read_columns(document.training, indices, KernelValues if is_precomputed else Columns)
    table = document.table
    require_agreement((table is None) == (document.fills is None), "table", "fills")
    if table is None:
        has_steps = document.idf or document.earliest or document.latest
        require_agreement(not has_steps, "table", "idf, earliest and latest")
        return Features(columns, indices, (), scaling, column_weights)

    # A table's features are numbered from 1, and are followed by a missing-value marker for each.
    are_in_table = indices.min(initial=1) > 0 and indices.max(initial=1) <= 2 * table.width
    require_agreement(are_in_table, "table", "features")
    require_agreement(document.version > 1 and not is_precomputed, "table", "settings")
    require_agreement(columns.width is None and columns.profile is None, "table", "training")
    steps = _read_steps(document, table, indices)
    return Features(TableColumns(table=table), indices, steps, scaling, column_weights)


def _read_bends(document: ModelFile, feature_count: int) -> tuple[Bend, ...]:
    bends = []
    for index, stored in enumerate((document.scaling and document.scaling.bends) or []):
        field = f"scaling.bends[{index}]"
        require_agreement(document.settings.scale == "rank", field, "settings.scale")
        require_agreement(stored.column < feature_count, field, "features")
        knots = ascending_array(stored.knots, f"{field}.knots", float)
        bends.append(
            Bend(stored.column, knots, sized_array(stored.lifts, len(knots), f"{field}.lifts"))
        )
    return tuple(bends)


def _read_steps(document: ModelFile, table: Table, indices: Ints) -> tuple[Step, ...]:
    """Return the steps that the table's columns call for, in the order of `TableColumns.steps`."""
    terms, dates = TermWeighting.features_of(table), Clamping.features_of(table)
    idf = sized_array(document.idf or [], len(terms), "idf")
    earliest = sized_array(document.earliest or [], len(dates), "earliest")
    latest = sized_array(document.latest or [], len(dates), "latest")
    steps: list[Step] = []
    if len(terms):
        steps.append(TermWeighting(table, indices, idf))
    steps.append(Filling(table, indices, sized_array(document.fills, len(indices), "fills")))
    if len(dates):
        steps.append(Clamping(dates, earliest, latest))
    return tuple(steps)


def _read_columns(
    training: model_format.Training, features: Ints, columns_type: type[Columns]
) -> Columns:
    """Return what the file records about the columns of a training array or LIBSVM file."""
    width = training.array_shape[1] if training.array_shape else None
    if training.column_names is not None:
        sized_array(training.column_names, width or 0, "training.column_names", object)
    if width is not None:
        # The columns of an array are features 1 to `width`.
        are_in_array = width >= features.max(initial=0) and 0 not in features[:1]
        require_agreement(are_in_array, "training.array_shape", "features")
    profile = None if training.profile is None else _read_profile(training.profile)
    return columns_type(profile=profile, width=width, names=training.column_names)


def _read_profile(stored: model_format.Profile) -> Profile:
    features = ascending_array(stored.features, "training.profile.features", np.int64)
    return Profile(
        features,
        sized_array(stored.share, len(features), "training.profile.share"),
        sized_array(stored.mean, len(features), "training.profile.mean"),
        sized_array(stored.deviation, len(features), "training.profile.deviation"),
    )


def _read_provenance(document: ModelFile) -> Provenance:
    """Return the record of the rows that the model was trained on."""
    training = document.training
    row_count = training.labelled_rows + training.universum_rows
    weights = None
    if training.row_weights is not None:
        weights = sized_array(training.row_weights, row_count, "training.row_weights")
    if document.version == 1:
        _refuse_fields_after_version_1(document)
        data_rows = _data_rows_in_version_1(document)
    else:
        require(document.checksum, "checksum", "is missing")
        if training.data_rows is None:
            refuse("training.data_rows", "is missing")
        data_rows = training.data_rows
    left_out = ascending_array(training.left_out or [], "training.left_out", np.int64) - 1
    support_classes = None
    if training.support_classes is not None:
        support_classes = np.array(training.support_classes, int)
    groups = None
    if training.row_groups is not None:
        groups = sized_array(training.row_groups, row_count, "training.row_groups", np.int64)
    return Provenance(
        fingerprint=training.fingerprint,
        labelled_rows=training.labelled_rows,
        universum_rows=training.universum_rows,
        data_rows=data_rows,
        left_out=left_out,
        row_weights=weights,
        support_classes=support_classes,
        checksum=document.checksum,
        row_groups=groups,
    )


def _refuse_fields_after_version_1(document: ModelFile) -> None:
    training = document.training
    later_fields = (
        document.checksum,
        training.data_rows,
        training.profile,
        training.label_type,
        training.support_classes,
    )
    require_agreement(all(value is None for value in later_fields), "version", "training")


def _data_rows_in_version_1(document: ModelFile) -> int:
    """Return how many rows the training data had, which version 1 did not record."""
    training = document.training
    if training.array_shape:
        return training.array_shape[0]
    if document.settings.universum_label is not None:
        # The file does not say how many universum rows came with the data, so assume all did.
        return training.labelled_rows + training.universum_rows
    return training.labelled_rows
