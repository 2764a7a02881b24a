"""From a graph's inputs to the model's features."""

from typing import Any, NamedTuple

import numpy as np

from usvm_cli.errors import InputError
from usvm_cli.export.onnx.graph import Graph, Tensor, stacked
from usvm_cli.features import ColumnUse, Features, Table, TableColumns
from usvm_cli.model import Model

_MOST_COLUMNS = 2**24

# A column that lies so many of its spreads from 0 keeps too few digits in float32.
_FAR = 1e4


class Inputs(NamedTuple):
    points: Tensor  # one line for each feature, in float64, filled in but not scaled
    unseen_squares: Tensor | None  # each row's sum of squares over features that training never saw
    inputs: list[dict[str, Any]]  # how to feed each input, for the metadata


def features(graph: Graph, model: Model) -> Inputs:
    if isinstance(columns := model.features.columns, TableColumns):
        return _of_table(graph, model.features, columns.table)
    return _of_array(graph, model)


def takes_float32(model: Model) -> bool:
    columns, scaling = model.features.columns, model.features.scaling
    if isinstance(columns, TableColumns):
        return False
    if (profile := columns.profile) is not None:
        is_far = np.abs(profile.mean) > _FAR * profile.deviation
        if is_far[profile.deviation > 0].any():
            return False
    return scaling is None or not (np.abs(scaling.shift * scaling.factor) > _FAR).any()


def _of_array(graph: Graph, model: Model) -> Inputs:
    columns, first_index = model.features.columns, int(0 not in model.features.indices[:1])
    used = model.features.indices - first_index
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
        return Inputs(every, None, [about])
    unused = every.take(np.setdiff1d(np.arange(width), used))
    return Inputs(every.take(used), unused.reduce("SumSquare", keep=True), [about])


def _of_table(graph: Graph, features: Features, table: Table) -> Inputs:
    names = graph.free_names([column.name for column in table.columns])
    values: list[Tensor] = []
    markers: list[Tensor] = []
    unseen_squares: list[Tensor] = []
    descriptions = []
    for column, name, start in zip(table.columns, names, table.starts.tolist(), strict=False):
        indices = start + np.arange(column.size)
        use = ColumnUse(
            is_used=np.isin(indices, features.indices),
            is_marked=np.isin(indices + table.width, features.indices),
            fills=np.zeros(column.size),
            novelty=table.novelty,
        )
        for step in features.steps:
            use = step.export(use, indices)
        exported = column.export(graph, name, use)
        values += exported.values
        markers += exported.markers
        unseen_squares += exported.unseen_squares
        heading = {"name": name, "column": column.name, "kind": column.kind}
        descriptions.append(heading | column.input_description)
    in_all = stacked(unseen_squares).reduce("Sum", keep=True) if unseen_squares else None
    return Inputs(stacked(values + markers), in_all, descriptions)
