"""The whole graph, and its outputs."""

import json

import numpy as np

from usvm_cli.errors import InputError
from usvm_cli.files import outputs
from usvm_cli.files.onnx.answers import answers
from usvm_cli.files.onnx.features import features
from usvm_cli.files.onnx.graph import Graph
from usvm_cli.files.onnx.scores import KERNELS, scores
from usvm_cli.model import Model


def write(model: Model, path: str) -> None:
    if model.kernel.name not in KERNELS:
        raise InputError(
            f"the {model.kernel.name} kernel has no formula to export; use --format libsvm."
        )
    graph, count, shown = Graph(), len(model.classes), model.labels.shown
    classes, values, logs = answers(model, scores(model, *features(graph, model)))
    kinds = set(map(type, shown))
    kind = np.int64 if kinds == {int} else np.float64 if kinds <= {int, float} else object
    labels = model.labels.words if kind is object else shown
    graph.output("label", graph.constant(labels, kind).take(classes) if count else values)
    if model.formulation.scheme in ("pairs", "rest"):
        graph.output("scores", values.apply("Transpose"), count)
    else:
        graph.output("scores", values)
    if logs is not None:
        graph.output("probabilities", logs.apply("Exp").apply("Transpose"), count)
    with outputs.writing(path) as stream:
        stream.write(graph.serialised(model.description, {"classes": json.dumps(shown[:count])}))
