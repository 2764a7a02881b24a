"""From a graph's inputs to the model's features."""

from typing import Any, NamedTuple

import numpy as np

from usvm_cli.data import GAP_WORDS, Column, Table
from usvm_cli.errors import InputError
from usvm_cli.export.onnx.graph import Graph, Tensor, stacked
from usvm_cli.model import Model

_MOST_COLUMNS = 2**24

# A column that lies so many of its spreads from 0 keeps too few digits in float32.
_FAR = 1e4


class Features(NamedTuple):
    points: Tensor  # one line for each feature, in float64, filled in but not scaled
    unseen_squares: Tensor | None  # each row's sum of squares over features that training never saw
    inputs: list[dict[str, Any]]  # how to feed each input, for the metadata


def features(graph: Graph, model: Model) -> Features:
    table = model.schema.columns.table
    return _of_table(graph, model, table) if table else _of_array(graph, model)


def takes_float32(model: Model) -> bool:
    columns, scaling = model.schema.columns, model.scaling
    if columns.table:
        return False
    if (profile := columns.profile) is not None:
        is_far = np.abs(profile.mean) > _FAR * profile.deviation
        if is_far[profile.deviation > 0].any():
            return False
    return scaling is None or not (np.abs(scaling.shift * scaling.factor) > _FAR).any()


def _of_array(graph: Graph, model: Model) -> Features:
    columns, first_index = model.schema.columns, int(0 not in model.features[:1])
    used = model.features - first_index
    if (width := columns.width or int(used.max(initial=0)) + 1) > _MOST_COLUMNS:
        raise InputError(
            f"X would have {width:,} dense columns, and the limit is {_MOST_COLUMNS:,}."
        )
    kind = np.float32 if takes_float32(model) else np.float64
    every = graph.input("X", kind, width).apply("Transpose").cast(np.float64)
    about = {"name": "X", "type": kind.__name__, "width": width, "first_index": first_index}
    if columns.names:
        about["columns"] = columns.names
    if len(used) == width:
        return Features(every, None, [about])
    unused = every.take(np.setdiff1d(np.arange(width), used))
    return Features(every.take(used), unused.reduce("SumSquare", keep=True), [about])


def _of_table(graph: Graph, model: Model, table: Table) -> Features:
    assert model.fills is not None
    names = graph.free_names([column.name for column in table.columns])
    values: list[Tensor] = []
    markers: list[Tensor] = []
    unseen: list[Tensor] = []
    for column, name, start in zip(table.columns, names, table.starts.tolist(), strict=False):
        own = start + np.arange(column.size)
        is_used, is_marked = (np.isin(own + shift, model.features) for shift in (0, table.width))
        if column.kind == "category":
            codes = _codes(graph, name, column).widened()
            values.append(codes.equals(np.flatnonzero(is_used)[:, None]).cast(np.float64))
            if table.novelty:  # the code -1 takes the last entry
                squares = np.append(~is_used, table.unseen_value(column) ** 2)
                unseen.append(graph.constant(squares, np.float64).take(codes))
            continue
        if column.kind == "list":
            given = graph.input(name, np.float64, column.length).apply("Transpose")
        else:
            given = graph.input(name, np.float64).widened()
        fills = np.zeros((column.size, 1))
        fills[is_used, 0] = model.fills[model.features.searchsorted(own[is_used])]
        is_present = given.equals(given)  # NaN equals nothing
        numbers, missing = is_present.choose(given, fills), 1 - is_present.cast(np.float64)
        for lines, is_known, known in ((numbers, is_used, values), (missing, is_marked, markers)):
            if is_known.any():
                known.append(lines.take(np.flatnonzero(is_known)))
            if table.novelty and not is_known.all():
                unseen.append(lines.take(np.flatnonzero(~is_known)).reduce("SumSquare", keep=True))
    squares_in_all = stacked(unseen).reduce("Sum", keep=True) if unseen else None
    inputs = [_about(name, column) for name, column in zip(names, table.columns, strict=True)]
    return Features(stacked(values + markers), squares_in_all, inputs)


def _about(name: str, column: Column) -> dict[str, Any]:
    about: dict[str, Any] = {"name": name, "column": column.name, "kind": column.kind}
    if column.kind == "category":
        categories = [word for word in column.categories if word]
        return about | {"type": "string", "categories": categories, "missing": ""}
    about |= {"type": "float64", "missing": "NaN"}
    if column.kind == "date":
        about["unit"] = "days since 1970-01-01 00:00 UTC"
    if column.kind == "list":
        about["width"] = column.length
    return about


def _codes(graph: Graph, name: str, column: Column) -> Tensor:
    """Each row's category, or -1. ONNX cannot fold words, so their usual spellings are listed."""
    codes: dict[str, int] = {}
    for index, word in enumerate(column.categories):
        for one in [word] if word else [*GAP_WORDS, "NaN"]:
            cases = one, one.lower(), one.upper(), one.title(), one.capitalize()
            codes |= dict.fromkeys((*cases, f" {one}", f"{one} ", f"{one}.0"), index)
    codes |= {word: index for index, word in enumerate(column.categories)}
    lookup = {
        "keys_strings": list(codes),
        "values_int64s": list(codes.values()),
        "default_int64": -1,
    }
    return graph.node(
        "LabelEncoder", [graph.input(name, object)], np.int64, domain="ai.onnx.ml", **lookup
    )
