"""Joining the stages of the graph, and writing it with its outputs and its metadata."""

import json
from typing import Any

import numpy as np

from usvm_cli.data import Dataset
from usvm_cli.data import points as layout
from usvm_cli.errors import InputError
from usvm_cli.export.onnx.features import Inputs, features, takes_float32
from usvm_cli.export.onnx.graph import Graph, Tensor
from usvm_cli.export.onnx.predictions import predictions
from usvm_cli.export.onnx.scores import KERNELS, scores
from usvm_cli.files import outputs
from usvm_cli.model import Envelope, Model, Predictor

# For each type of label, the one that a row gets if it holds NaN or infinity. It is never a class.
_INVALID: dict[type, Any] = {np.int64: -(2**63), np.float64: np.nan, object: ""}

# The effect of rounding to float32 is measured on up to this many support vectors.
_PROBES = 2000

# A one-class model tolerates this many times the measured effect.
_SAFETY = 2

# A linear model keeps no rows, so they are taken to lie within this many deviations of the mean.
_MOST_DEVIATIONS = 4


def write(model: Model, path: str) -> None:
    """Write the model to `path` as an ONNX file."""
    if model.kernel.name not in KERNELS:
        raise InputError(
            f"the {model.kernel.name} kernel has no formula to export; use --format libsvm."
        )
    graph = Graph()
    class_count = len(model.classes)
    rows = features(graph, model)
    nan_if_invalid = _nan_if_invalid(rows)
    machine_scores = scores(model, rows) + nan_if_invalid
    tolerance = _rounding_tolerance(model)
    classes, values, log_probabilities = predictions(model, machine_scores, tolerance)
    if isinstance(envelope := model.calibration.envelope, Envelope):
        classes = _are_near(envelope, rows).choose(classes, class_count)

    metadata: dict[str, Any] = {"classes": model.target.shown[:class_count], "inputs": rows.inputs}
    if class_count:
        labels, dtype = _labels(model)
        classes = nan_if_invalid.equals(0).choose(classes, len(labels))
        graph.output("label", graph.constant([*labels, _INVALID[dtype]], dtype).take(classes))
        metadata["invalid_label"] = "NaN" if dtype is np.float64 else _INVALID[dtype]
    else:
        graph.output("label", values)
    if model.target.abstains:
        metadata["neutral_label"] = model.target.shown[-1]
    if model.formulation.scheme in ("pairs", "rest"):
        graph.output("scores", (values + nan_if_invalid).apply("Transpose"), class_count)
    else:
        graph.output("scores", values)
    if log_probabilities is not None and model.settings.probability:
        probabilities = (log_probabilities + nan_if_invalid).apply("Exp")
        graph.output("probabilities", probabilities.apply("Transpose"), class_count)
    as_text = {name: json.dumps(value) for name, value in metadata.items()}
    with outputs.writing(path) as stream:
        stream.write(graph.serialised(model.description, as_text))


def _labels(model: Model) -> tuple[list[Any], type]:
    """Return the labels that the graph can predict, and their type: numbers, or else text."""
    shown = model.target.shown
    types = set(map(type, shown))
    if types <= {int, float}:
        return shown, np.int64 if types == {int} else np.float64
    return model.target.words, object


def _nan_if_invalid(rows: Inputs) -> Tensor:
    """Return 0 for each row of finite numbers, and NaN for any other.

    Adding this to an output makes an invalid row's result NaN, and changes no other.
    """
    total = rows.points.reduce("Sum")
    if rows.unseen is not None:
        total = total + rows.unseen.reduce("Sum")
    return total - total


def _are_near(envelope: Envelope, rows: Inputs) -> Tensor:
    """Return which rows lie inside the envelope. This is the reverse of `Envelope.excludes`."""
    origin = envelope.origin
    points = (rows.points - origin[:, None]) / envelope.scales[:, None]
    centres = (envelope.centres - origin) / envelope.scales
    products = (-2 * centres) @ points.copied(len(origin))
    nearest = (products + (centres**2).sum(axis=1, keepdims=True)).reduce("Min")
    squares = points.reduce("SumSquare") + nearest
    if (unseen_squares := rows.unseen_norms()) is not None:
        squares = squares + unseen_squares.take(0) / envelope.unseen_scale**2
    return squares < envelope.radius**2


def _rounding_tolerance(model: Model) -> float:
    """Return how far a one-class score may move when a row is rounded to float32, or else 0.

    Training leaves some rows exactly on the boundary, and rounding must not put them outside.
    """
    if model.formulation.scheme != "inside" or not takes_float32(model):
        return 0.0
    if model.coefficients is None:
        profile = model.features.columns.profile
        assert profile is not None
        _, means, deviations = profile.over(model.features.indices)
        largest_sum = np.abs(model.normals[0]) @ (np.abs(means) + _MOST_DEVIATIONS * deviations)
        return float(np.finfo(np.float32).epsneg * largest_sum)
    probes = layout.arranged(model.vectors)
    probes = probes[layout.spread_sample(np.arange(probes.shape[0]), _PROBES)]
    probes = model.features.unscale(probes)
    labels = np.ones(probes.shape[0])
    exact = Predictor(model).scores(Dataset(probes, model.features.indices, labels))
    probes = probes.astype(np.float32).astype(float)
    rounded = Predictor(model).scores(Dataset(probes, model.features.indices, labels))
    return _SAFETY * float(np.abs(exact - rounded).max())
