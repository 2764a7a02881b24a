"""Writing a model as one ONNX graph.

Inside the graph, the data's rows lie along the last axis of every tensor. So a table has a row for
each feature, machine or class, and a column for each row of the data.
"""

from importlib.util import find_spec

from usvm_cli.errors import MissingExtraError

if find_spec("onnx") is None:
    raise MissingExtraError("--format onnx", "onnx", "onnx")

from usvm_cli.export.onnx.writing import write
