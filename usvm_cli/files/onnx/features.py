"""From a graph's inputs to the model's scaled features."""

import numpy as np

from usvm_cli.data import GAP_WORDS, Column, Table
from usvm_cli.errors import InputError
from usvm_cli.files.onnx.graph import Graph, Tensor, stacked
from usvm_cli.model import Model

_MOST_COLUMNS = 2**24
_FAR = 1e4  # spreads from 0, where float32 keeps too few of a column's digits


def features(graph: Graph, model: Model) -> tuple[Tensor, Tensor | None]:
    """One line a feature, in float64; and any columns of X that training never saw."""
    table = model.schema.columns.table
    points, unseen = (_of_table(graph, model, table), None) if table else _of_array(graph, model)
    if model.scaling:
        points = (points - model.scaling.shift[:, None]) * model.scaling.factor[:, None]
    return points, unseen


def _of_array(graph: Graph, model: Model) -> tuple[Tensor, Tensor | None]:
    columns, profile = model.schema.columns, model.schema.columns.profile
    places = model.features - int(0 not in model.features[:1])
    if (width := columns.width or int(places.max(initial=0)) + 1) > _MOST_COLUMNS:
        raise InputError(
            f"X would have {width:,} dense columns, and the limit is {_MOST_COLUMNS:,}."
        )
    far = (
        profile is not None
        and (np.abs(profile.mean) > _FAR * profile.deviation)[profile.deviation > 0].any()
    )
    far = far or (
        model.scaling is not None
        and (np.abs(model.scaling.shift * model.scaling.factor) > _FAR).any()
    )
    every = (
        graph.input("X", np.float64 if far else np.float32, width)
        .apply("Transpose")
        .cast(np.float64)
    )
    if len(places) == width:
        return every, None
    return every.take(places), every.take(np.setdiff1d(np.arange(width), places))


def _of_table(graph: Graph, model: Model, table: Table) -> Tensor:
    assert model.fills is not None
    values, markers = [], []
    for column, start in zip(table.columns, table.starts.tolist(), strict=False):
        own, marked = (
            np.flatnonzero((model.features >= first) & (model.features < first + column.size))
            for first in (start, start + table.width)
        )
        if column.kind == "category":
            codes = _codes(graph, column).widened()
            values += [codes.equals((model.features[own] - start)[:, None]).cast(np.float64)]
            continue
        is_list = column.kind == "list"
        given = graph.input(column.name, np.float64, *[column.length] * is_list)
        given = given.apply("Transpose") if is_list else given.widened()
        numbers = given.take(model.features[own] - start)
        values.append(numbers.equals(numbers).choose(numbers, model.fills[own, None]))  # NaN is not
        if len(marked):
            numbers = given.take(model.features[marked] - start - table.width)
            markers.append(1 - numbers.equals(numbers).cast(np.float64))
    return stacked(values + markers)


def _codes(graph: Graph, column: Column) -> Tensor:
    """Each row's category, or -1. ONNX cannot fold words, so their usual spellings are listed."""
    codes: dict[str, int] = {}
    for place, word in enumerate(column.categories):
        for one in [word] if word else [*GAP_WORDS, "NaN"]:
            cases = one, one.lower(), one.upper(), one.title(), one.capitalize()
            codes |= dict.fromkeys((*cases, f" {one}", f"{one} ", f"{one}.0"), place)
    codes |= {word: place for place, word in enumerate(column.categories)}
    lookup = {
        "keys_strings": list(codes),
        "values_int64s": list(codes.values()),
        "default_int64": -1,
    }
    return graph.node(
        "LabelEncoder", [graph.input(column.name, object)], np.int64, domain="ai.onnx.ml", **lookup
    )
