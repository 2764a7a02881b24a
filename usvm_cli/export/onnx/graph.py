"""Building an ONNX graph by writing arithmetic: each operation on a `Tensor` adds a node."""

from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from usvm_cli import __version__
from usvm_cli.errors import InputError

# The version of the operator set that each domain uses. "" is ONNX's default domain.
_OPSETS = {"": 18, "ai.onnx.ml": 2}

# The version of ONNX's file format.
_IR_VERSION = 8

# The names that a graph's outputs may have.
_OUTPUTS = ("label", "scores", "probabilities")

# The most bytes of constants, which leaves room for the rest within a protobuf's limit of 2 GB.
_MOST_BYTES = 1.8e9


class Graph:
    """A graph under construction. The names of its inner tensors all start with "usvm/"."""

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._bytes = 0

    @staticmethod
    def free_names(wanted: list[str]) -> list[str]:
        """Return the names for some inputs. Any that the graph itself uses gets a prefix."""
        names = []
        taken = {*wanted, *_OUTPUTS}
        for name in wanted:
            if name in _OUTPUTS or name.startswith("usvm/"):
                while name in taken:
                    name = f"input_{name}"
                taken.add(name)
            names.append(name)
        return names

    def input(self, name: str, dtype: type, *shape: int) -> Tensor:
        """Declare an input of shape (rows, *shape), and return it."""
        self._inputs.append(_declaration(name, dtype, shape))
        return Tensor(self, name, dtype)

    def output(self, name: str, tensor: Tensor, *shape: int) -> None:
        """Declare `tensor` as an output of shape (rows, *shape)."""
        assert name in _OUTPUTS
        self._nodes.append(helper.make_node("Identity", [tensor.name], [name]))
        self._outputs.append(_declaration(name, tensor.dtype, shape))

    def constant(self, values: Any, dtype: type) -> Tensor:
        """Store `values` in the graph, and return their tensor. A tensor is returned as it is."""
        if isinstance(values, Tensor):
            return values
        array: np.ndarray = np.asarray(values, dtype)
        name = f"usvm/c{len(self._constants)}"
        self.reserve(array.nbytes)
        self._bytes += array.nbytes
        self._constants.append(numpy_helper.from_array(array, name))
        return Tensor(self, name, dtype)

    def reserve(self, size: float) -> None:
        """Refuse the model if `size` more bytes would not fit. Nothing is set aside."""
        if self._bytes + size > _MOST_BYTES:
            raise InputError("written out densely, this model is over ONNX's limit of 2 GB.")

    def node(self, operator: str, inputs: list[Tensor], dtype: type, **attributes: Any) -> Tensor:
        """Add a node with a single output of type `dtype`, and return that output."""
        name = f"usvm/{len(self._nodes)}"
        self._nodes.append(
            helper.make_node(operator, [tensor.name for tensor in inputs], [name], **attributes)
        )
        return Tensor(self, name, dtype)

    def serialised(self, description: str, metadata: dict[str, str]) -> bytes:
        """Return the contents of the ONNX file."""
        graph = helper.make_graph(self._nodes, "usvm", self._inputs, self._outputs, self._constants)
        domains = {node.domain for node in self._nodes}
        model = helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid(name, _OPSETS[name]) for name in sorted(domains)],
            ir_version=_IR_VERSION,
            producer_name="usvm",
            producer_version=__version__,
            doc_string=description,
        )
        helper.set_model_props(model, metadata)
        return model.SerializeToString()


def _declaration(name: str, dtype: type, shape: tuple[int, ...]) -> Any:
    return helper.make_tensor_value_info(name, _type_code(dtype), ["rows", *shape])


def _type_code(dtype: type) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _arithmetic(operator: str, reverse: bool = False, dtype: type | None = None) -> Any:
    """Return a `Tensor` method for a binary operator, whose other operand may be an array.

    With `reverse`, the tensor is the right operand. The result has its type, unless `dtype` is set.
    """

    def method(self: Tensor, other: Any) -> Tensor:
        operand = self.graph.constant(other, self.dtype)
        operands = [operand, self] if reverse else [self, operand]
        return self.graph.node(operator, operands, dtype or self.dtype)

    return method


class Tensor:
    """A value inside a graph, which behaves much like a NumPy array."""

    # This makes an array on the left of an operator defer to the tensor's reflected method.
    __array_ufunc__ = None

    def __init__(self, graph: Graph, name: str, dtype: type) -> None:
        self.graph = graph
        self.name = name
        self.dtype = dtype

    __add__ = __radd__ = _arithmetic("Add")
    __mul__ = __rmul__ = _arithmetic("Mul")
    __sub__ = _arithmetic("Sub")
    __rsub__ = _arithmetic("Sub", reverse=True)
    __truediv__ = _arithmetic("Div")
    __rmatmul__ = _arithmetic("MatMul", reverse=True)
    __ge__ = _arithmetic("GreaterOrEqual", dtype=bool)
    __lt__ = _arithmetic("Less", dtype=bool)
    equals = _arithmetic("Equal", dtype=bool)
    at_least = _arithmetic("Max")
    at_most = _arithmetic("Min")

    def __floordiv__(self, divisor: float) -> Tensor:
        return (self / divisor).apply("Floor")

    def __mod__(self, divisor: float) -> Tensor:
        return self - self // divisor * divisor

    def apply(self, operator: str, *others: Tensor, **attributes: Any) -> Tensor:
        """Apply an ONNX operator whose result has this tensor's type."""
        return self.graph.node(operator, [self, *others], self.dtype, **attributes)

    def cast(self, dtype: type) -> Tensor:
        if dtype is self.dtype:
            return self
        return self.graph.node("Cast", [self], dtype, to=_type_code(dtype))

    def take(self, indices: Any, axis: int = 0) -> Tensor:
        return self.apply("Gather", self.graph.constant(indices, np.int64), axis=axis)

    def copied(self, row_count: int) -> Tensor:
        """Return the same values, in a form that is safe to multiply by a matrix.

        Up to version 1.25, ONNX Runtime merges a MatMul with a transposition or a scaling before
        it, into an operator that it lacks in float64. A Gather between them prevents that.
        """
        return self.take(np.arange(row_count))

    def reduce(self, reduction: str, axis: int = 0, keep: bool = False) -> Tensor:
        """Apply ONNX's Reduce<reduction> along an axis, which stays with length 1 if `keep`."""
        return self.apply(
            f"Reduce{reduction}", self.graph.constant([axis], np.int64), keepdims=int(keep)
        )

    def widened(self, axis: int = 0) -> Tensor:
        """Return the tensor with a new axis of length 1."""
        return self.apply("Unsqueeze", self.graph.constant([axis], np.int64))

    def argmax(self, last: bool = False) -> Tensor:
        """Return the index of the greatest value along axis 0: in a tie the first, or `last`."""
        return self.graph.node("ArgMax", [self], np.int64, keepdims=0, select_last_index=int(last))

    def choose(self, if_true: Tensor, if_false: Any) -> Tensor:
        """Return the equivalent of np.where(self, if_true, if_false)."""
        otherwise = self.graph.constant(if_false, if_true.dtype)
        return self.graph.node("Where", [self, if_true, otherwise], if_true.dtype)


def stacked(tensors: list[Tensor]) -> Tensor:
    """Concatenate tensors along their first axis."""
    return tensors[0].apply("Concat", *tensors[1:], axis=0) if len(tensors) > 1 else tensors[0]
