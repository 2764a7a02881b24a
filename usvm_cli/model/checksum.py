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
    """Of all that shapes an answer and that the training rows cannot confirm to the last digit.

    Model files depend on its exact value. So a model has the same digest in every version of the
    format: what a later version adds counts only in the models that use it.
    """
    columns, origin = model.features.columns, model.provenance
    settings = asdict(model.settings)
    changed = {
        name: settings[name] for name, base in base_settings().items() if settings[name] != base
    }
    weights = changed.pop("class_weight", None)
    changed = json.loads(json.dumps(changed), parse_int=float)  # 2 and 2.0 are one value
    labels = model.target.file_fields()
    stated = [changed, labels.get("class_names"), labels.get("label_type")]
    stated += columns.checksum_fields()
    if labels.get("outlier_label") is not None:
        stated.append(labels["outlier_label"])
    digest = hashlib.sha256(json.dumps(stated, sort_keys=True).encode())
    weights = sorted(weights.items()) if isinstance(weights, dict) else bool(weights)
    numbers: list[Any] = [
        weights,
        model.calibration.reject_threshold,
        origin.data_rows,
        origin.left_out,
    ]
    numbers += [origin.row_weights, origin.support_classes, origin.row_groups]
    numbers += list(model.features.measured.values()) or [None]
    numbers.append(model.calibration.decision_threshold)
    numbers += astuple(columns.profile) if columns.profile else ()
    numbers += model.calibration.probabilities or ()
    numbers += model.calibration.envelope or ()
    numbers += astuple(model.features.scaling) if model.features.scaling else ()
    for machine in model.machines:
        numbers += [machine.thresholds, machine.certificate.squared_norm, machine.margin_rows]
    for part in numbers:
        values = np.array([] if part is None else part, "<f8") + 0.0  # JSON may lose a -0.0
        digest.update(b"%d:%s" % (values.size, values.tobytes()))
    return digest.hexdigest()
