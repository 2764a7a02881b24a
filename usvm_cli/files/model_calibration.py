"""Reading a model file's calibration: probabilities, thresholds and the limits for rejection."""

import math

import numpy as np
from msgspec.structs import asdict

from usvm_cli.files import model_format
from usvm_cli.files.model_checks import require, require_agreement, sized_array
from usvm_cli.files.model_format import ModelFile
from usvm_cli.formulations import Formulation
from usvm_cli.kernels import kernel_of
from usvm_cli.model import PROBABILITY_TYPES, Calibration, Envelope, KernelRange, Probabilities


def read_calibration(document: ModelFile, formulation: Formulation) -> Calibration:
    """Return the calibration, after checking that it has just the parts that the settings imply."""
    settings = document.settings
    require_agreement((document.cut is None) == (settings.reject is None), "cut", "settings")
    ranks_two_classes = settings.class_weight == "ranking" and formulation.classes == 2
    needs_threshold = bool(settings.operating_point or settings.false_alarms or ranks_two_classes)
    require_agreement((document.boundary is not None) == needs_threshold, "boundary", "settings")
    require_agreement(
        settings.positive in (None, *document.classes), "settings.positive", "classes"
    )
    is_transformed = settings.target_transform != "none"
    require_agreement((document.limits is not None) == is_transformed, "limits", "settings")
    return Calibration(
        probabilities=_read_probabilities(document.probability, formulation),
        reject_threshold=document.cut,
        decision_threshold=document.boundary,
        envelope=_read_envelope(document),
        limits=document.limits,
    )


def _read_probabilities(
    stored: model_format.Probability | None, formulation: Formulation
) -> Probabilities | None:
    """Return the model of probabilities that suits the formulation, if the file has one."""
    is_present = stored is not None
    require_agreement(is_present == formulation.keeps_probabilities, "probability", "settings")
    if stored is None:
        return None
    probabilities_type = PROBABILITY_TYPES[formulation.scheme]
    parameters = asdict(stored)
    for name, value in parameters.items():
        field = f"probability.{name}"
        is_expected = name in probabilities_type._fields
        require_agreement((value is not None) == is_expected, field, "classes")
        if isinstance(value, list):
            parameters[name] = sized_array(value, _expected_length(name, formulation), field)
    if formulation.is_ordinal:
        descends = (np.diff(parameters["offsets"]) < 0).all()
        require(descends, "probability.offsets", "is not in descending order")
    return probabilities_type(*(parameters[name] for name in probabilities_type._fields))


def _expected_length(name: str, formulation: Formulation) -> int:
    """Return how many entries a list of probability parameters should have."""
    if name not in ("slopes", "offsets"):
        return formulation.classes
    if formulation.is_ordinal:
        return formulation.classes - 1  # There is one between each rank and the next.
    return math.comb(formulation.classes, 2)


def _read_envelope(document: ModelFile) -> Envelope | KernelRange | None:
    """Return the region outside which a row is rejected, if the file has one.

    It is optional even for a model that rejects, because format 2 had none.
    """
    envelope, kernel_range = document.envelope, document.kernel_range
    rejects = document.cut is not None
    is_precomputed = kernel_of(document.settings).is_precomputed
    if kernel_range is not None:
        require_agreement(rejects and is_precomputed, "kernel_range", "settings")
    if envelope is not None:
        require_agreement(rejects and not is_precomputed, "envelope", "settings")
        width = len(document.features)
        centres = [sized_array(centre, width, "envelope.centres") for centre in envelope.centres]
        scales = sized_array(envelope.scales, width, "envelope.scales")
        return Envelope(np.array(centres), scales, envelope.unseen_scale, envelope.radius)
    if kernel_range is not None:
        return KernelRange(kernel_range.low, kernel_range.high)
    return None
