"""A digest of a model, by which `dual-check` finds the smallest edit."""

import hashlib
import json
from dataclasses import astuple
from typing import Any

import numpy as np
from msgspec.structs import asdict

from usvm_cli.model.model import Model
from usvm_cli.settings import base_settings


def checksum(model: Model) -> str:
    """Return a digest of all that shapes a prediction and that the rows cannot confirm exactly.

    Model files depend on its exact value, so the order and the form of everything below are fixed.
    A model has the same digest in every version of the format: what a later version adds counts
    only in the models that use it.
    """
    digest = hashlib.sha256(json.dumps(_json_fields(model), sort_keys=True).encode())
    for field in _numeric_fields(model):
        # Adding 0.0 turns -0.0 into 0.0, since JSON may lose that sign.
        values = np.array([] if field is None else field, "<f8") + 0.0
        digest.update(b"%d:%s" % (values.size, values.tobytes()))
    return digest.hexdigest()


def _changed_settings(model: Model) -> dict[str, Any]:
    """Return the settings that differ from their base values."""
    settings = asdict(model.settings)
    return {
        name: settings[name] for name, base in base_settings().items() if settings[name] != base
    }


def _json_fields(model: Model) -> list[Any]:
    """Return what is hashed as JSON: the settings, the labels and the columns."""
    settings = _changed_settings(model)
    settings.pop("class_weight", None)  # it is among the numeric fields
    settings = json.loads(json.dumps(settings), parse_int=float)  # 2 and 2.0 are one value
    labels = model.target.file_fields()
    fields = [settings, labels.get("class_names"), labels.get("label_type")]
    fields += model.features.columns.checksum_fields()
    if labels.get("outlier_label") is not None:
        fields.append(labels["outlier_label"])
    return fields


def _numeric_fields(model: Model) -> list[Any]:
    """Return what is hashed as arrays of float64. None stands for an empty array."""
    calibration, provenance, features = model.calibration, model.provenance, model.features
    class_weight = _changed_settings(model).get("class_weight")
    fields: list[Any] = [
        sorted(class_weight.items()) if isinstance(class_weight, dict) else bool(class_weight),
        calibration.reject_threshold,
        provenance.data_rows,
        provenance.left_out,
        provenance.row_weights,
        provenance.support_classes,
        provenance.row_groups,
    ]
    fields += list(features.measured.values()) or [None]
    fields.append(calibration.decision_threshold)
    if features.columns.profile:
        fields += astuple(features.columns.profile)
    if calibration.probabilities:
        fields += calibration.probabilities
    if calibration.envelope:
        fields += calibration.envelope
    if calibration.limits:
        fields += calibration.limits
    if features.scaling:
        fields += [features.scaling.shift, features.scaling.factor]
        if features.scaling.bends:
            fields.append(features.scaling.bend_numbers)
    if features.column_weights is not None:
        fields.append(features.column_weights)
    for machine in model.machines:
        fields += [machine.thresholds, machine.certificate.squared_norm, machine.margin_rows]
    return fields
