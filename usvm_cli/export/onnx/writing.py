"""The whole graph, with its outputs and its metadata."""

import json
from typing import Any

import numpy as np

from usvm_cli.data import Dataset
from usvm_cli.data import points as layout
from usvm_cli.errors import InputError
from usvm_cli.export.onnx.answers import answers
from usvm_cli.export.onnx.features import Inputs, features, takes_float32
from usvm_cli.export.onnx.graph import Graph, Tensor
from usvm_cli.export.onnx.scores import KERNELS, scores
from usvm_cli.files import outputs
from usvm_cli.model import Envelope, Model, Predictor

# For each type of label, the one that a row gets if it holds NaN or infinity. It is never a class.
_INVALID: dict[type, Any] = {np.int64: -(2**63), np.float64: np.nan, object: ""}

# Rounding to float32 is measured on up to so many support vectors, and this many times it allowed.
_PROBES = 2000
_SAFETY = 2

# A linear model keeps no rows, so theirs are taken to lie within so many deviations of the mean.
_REACH = 4


def write(model: Model, path: str) -> None:
    if model.kernel.name not in KERNELS:
        raise InputError(
            f"the {model.kernel.name} kernel has no formula to export; use --format libsvm."
        )
    graph, count = Graph(), len(model.classes)
    rows = features(graph, model)
    poison = _poison(rows)
    classes, values, logs = answers(model, scores(model, rows) + poison, _leeway(model))
    if isinstance(envelope := model.calibration.envelope, Envelope):
        classes = _are_near(envelope, rows).choose(classes, count)

    metadata: dict[str, Any] = {"classes": model.target.shown[:count], "inputs": rows.inputs}
    if count:
        labels, kind = _labels(model)
        classes = poison.equals(0).choose(classes, len(labels))
        graph.output("label", graph.constant([*labels, _INVALID[kind]], kind).take(classes))
        metadata["invalid_label"] = "NaN" if kind is np.float64 else _INVALID[kind]
    else:
        graph.output("label", values)
    if model.target.abstains:
        metadata["neutral_label"] = model.target.shown[-1]
    if model.formulation.scheme in ("pairs", "rest"):
        graph.output("scores", (values + poison).apply("Transpose"), count)
    else:
        graph.output("scores", values)
    if logs is not None and model.settings.probability:
        graph.output("probabilities", (logs + poison).apply("Exp").apply("Transpose"), count)
    as_text = {name: json.dumps(value) for name, value in metadata.items()}
    with outputs.writing(path) as stream:
        stream.write(graph.serialised(model.description, as_text))


def _labels(model: Model) -> tuple[list[Any], type]:
    shown = model.target.shown
    kinds = set(map(type, shown))
    if kinds <= {int, float}:
        return shown, np.int64 if kinds == {int} else np.float64
    return model.target.words, object


def _poison(rows: Inputs) -> Tensor:
    """0 for each row of finite numbers, and NaN for any other."""
    total = rows.points.reduce("Sum")
    if rows.unseen_squares is not None:
        total = total + rows.unseen_squares.take(0)
    return total - total


def _are_near(envelope: Envelope, rows: Inputs) -> Tensor:
    """The reverse of `Envelope.excludes`."""
    origin = envelope.origin
    points = (rows.points - origin[:, None]) / envelope.scales[:, None]
    centres = (envelope.centres - origin) / envelope.scales
    products = (-2 * centres) @ points.copied(len(origin))
    nearest = (products + (centres**2).sum(axis=1, keepdims=True)).reduce("Min")
    squares = points.reduce("SumSquare") + nearest
    if rows.unseen_squares is not None:
        squares = squares + rows.unseen_squares.take(0) / envelope.unseen_scale**2
    return squares < envelope.radius**2


def _leeway(model: Model) -> float:
    """For one class, how far a score moves when a row is rounded to float32.

    Training leaves some rows exactly on the boundary, and rounding must not put them outside.
    """
    if model.formulation.scheme != "inside" or not takes_float32(model):
        return 0.0
    if model.coefficients is None:
        profile = model.features.columns.profile
        assert profile is not None
        _, means, deviations = profile.over(model.features.indices)
        reach = np.abs(model.normals[0]) @ (np.abs(means) + _REACH * deviations)
        return float(np.finfo(np.float32).epsneg * reach)
    probes = layout.arranged(model.vectors)
    probes = probes[layout.spread_sample(np.arange(probes.shape[0]), _PROBES)]
    probes = model.features.unscale(probes)
    exact, rounded = (
        Predictor(model).scores(Dataset(points, model.features.indices, np.ones(probes.shape[0])))
        for points in (probes, probes.astype(np.float32).astype(float))
    )
    return _SAFETY * float(np.abs(exact - rounded).max())
