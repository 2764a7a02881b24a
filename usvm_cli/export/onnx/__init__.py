"""A model as one ONNX graph. Inside it, each tensor has the rows along its last axis."""

from importlib.util import find_spec

from usvm_cli.errors import MissingExtraError

if find_spec("onnx") is None:
    raise MissingExtraError("--format onnx", "onnx", "onnx")

from usvm_cli.export.onnx.writing import write
