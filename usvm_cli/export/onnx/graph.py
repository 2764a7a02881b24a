"""Building a graph by writing arithmetic."""

from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from usvm_cli import __version__
from usvm_cli.errors import InputError

_OPSETS, _IR_VERSION = {"": 18, "ai.onnx.ml": 2}, 8
_OUTPUTS = ("label", "scores", "probabilities")
_MOST_BYTES = 1.8e9  # of a protobuf's 2 GB


class Graph:
    def __init__(self) -> None:
        self._nodes, self._constants = list[Any](), list[Any]()
        self._inputs, self._outputs = list[Any](), list[Any]()
        self._bytes = 0

    @staticmethod
    def free_names(wanted: list[str]) -> list[str]:
        """Return the names for some inputs. Any that the graph itself uses gets a prefix."""
        names, taken = [], {*wanted, *_OUTPUTS}
        for name in wanted:
            if name in _OUTPUTS or name.startswith("usvm/"):
                while name in taken:
                    name = f"input_{name}"
                taken.add(name)
            names.append(name)
        return names

    def input(self, name: str, kind: type, *shape: int) -> "Tensor":
        self._inputs.append(_declared(name, kind, shape))
        return Tensor(self, name, kind)

    def output(self, name: str, tensor: "Tensor", *shape: int) -> None:
        assert name in _OUTPUTS
        self._nodes.append(helper.make_node("Identity", [tensor.name], [name]))
        self._outputs.append(_declared(name, tensor.kind, shape))

    def constant(self, values: Any, kind: type) -> "Tensor":
        if isinstance(values, Tensor):
            return values
        array: np.ndarray = np.asarray(values, kind)
        name = f"usvm/c{len(self._constants)}"
        self.reserve(array.nbytes)
        self._bytes += array.nbytes
        self._constants.append(numpy_helper.from_array(array, name))
        return Tensor(self, name, kind)

    def reserve(self, size: float) -> None:
        if self._bytes + size > _MOST_BYTES:
            raise InputError("written out densely, this model is over ONNX's limit of 2 GB.")

    def node(
        self, operator: str, inputs: list["Tensor"], kind: type, **attributes: Any
    ) -> "Tensor":
        name = f"usvm/{len(self._nodes)}"
        self._nodes.append(
            helper.make_node(operator, [one.name for one in inputs], [name], **attributes)
        )
        return Tensor(self, name, kind)

    def serialised(self, description: str, facts: dict[str, str]) -> bytes:
        graph = helper.make_graph(self._nodes, "usvm", self._inputs, self._outputs, self._constants)
        used = {node.domain for node in self._nodes}
        model = helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid(name, _OPSETS[name]) for name in sorted(used)],
            ir_version=_IR_VERSION,
            producer_name="usvm",
            producer_version=__version__,
            doc_string=description,
        )
        helper.set_model_props(model, facts)
        return model.SerializeToString()


def _declared(name: str, kind: type, shape: tuple[int, ...]) -> Any:
    return helper.make_tensor_value_info(name, _code(kind), ["rows", *shape])


def _code(kind: type) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(kind))


def _arithmetic(operator: str, reverse: bool = False, kind: type | None = None) -> Any:
    def method(self: "Tensor", other: Any) -> "Tensor":
        pair = [self, self.graph.constant(other, self.kind)]
        return self.graph.node(operator, pair[::-1] if reverse else pair, kind or self.kind)

    return method


class Tensor:
    __array_ufunc__ = None  # so that an array on the left leaves the work to this

    def __init__(self, graph: Graph, name: str, kind: type) -> None:
        self.graph, self.name, self.kind = graph, name, kind

    __add__ = __radd__ = _arithmetic("Add")
    __mul__ = __rmul__ = _arithmetic("Mul")
    __sub__, __rsub__ = _arithmetic("Sub"), _arithmetic("Sub", reverse=True)
    __truediv__, __rmatmul__ = _arithmetic("Div"), _arithmetic("MatMul", reverse=True)
    __ge__, __lt__ = _arithmetic("GreaterOrEqual", kind=bool), _arithmetic("Less", kind=bool)
    equals, at_least, at_most = (
        _arithmetic("Equal", kind=bool),
        _arithmetic("Max"),
        _arithmetic("Min"),
    )

    def apply(self, operator: str, *others: "Tensor", **attributes: Any) -> "Tensor":
        return self.graph.node(operator, [self, *others], self.kind, **attributes)

    def cast(self, kind: type) -> "Tensor":
        return self if kind is self.kind else self.graph.node("Cast", [self], kind, to=_code(kind))

    def take(self, places: Any, axis: int = 0) -> "Tensor":
        return self.apply("Gather", self.graph.constant(places, np.int64), axis=axis)

    def copied(self, lines: int) -> "Tensor":
        """The same values, safe to multiply by a matrix.

        Up to version 1.25, ONNX Runtime merges a MatMul with a transposition or a scaling before
        it, into an operator that it lacks in float64. A Gather between them prevents that.
        """
        return self.take(np.arange(lines))

    def reduce(self, how: str, axis: int = 0, keep: bool = False) -> "Tensor":
        return self.apply(f"Reduce{how}", self.graph.constant([axis], np.int64), keepdims=int(keep))

    def widened(self, axis: int = 0) -> "Tensor":
        """With one more axis."""
        return self.apply("Unsqueeze", self.graph.constant([axis], np.int64))

    def argmax(self, last: bool = False) -> "Tensor":
        return self.graph.node("ArgMax", [self], np.int64, keepdims=0, select_last_index=int(last))

    def choose(self, if_true: "Tensor", if_false: Any) -> "Tensor":
        return self.graph.node(
            "Where", [self, if_true, self.graph.constant(if_false, if_true.kind)], if_true.kind
        )


def stacked(parts: list[Tensor]) -> Tensor:
    return parts[0].apply("Concat", *parts[1:], axis=0) if len(parts) > 1 else parts[0]
