"""The first stage of the graph, which turns its inputs into the model's features."""

from typing import Any, NamedTuple

import numpy as np

from usvm_cli.errors import InputError
from usvm_cli.export.onnx.graph import Graph, Tensor, stacked
from usvm_cli.features import ColumnUse, Features, Table, TableColumns
from usvm_cli.model import Model

# The most columns that the dense input X may have.
_MOST_COLUMNS = 2**24

# A column that lies so many of its spreads from 0 keeps too few digits in float32.
_MOST_FLOAT32_OFFSET = 1e4


class Inputs(NamedTuple):
    """The data's rows inside the graph, and a description of the inputs that they came from."""

    points: Tensor  # a row for each feature, in float64, with missing values filled, before scaling
    unseen: Tensor | None  # the same for the features that training never saw
    inputs: list[dict[str, Any]]  # how to feed each input, for the metadata

    def unseen_norms(self, power: int = 2) -> Tensor | None:
        """Return each row's sum of the unseen features' squares, or with `power` 1 magnitudes."""
        if self.unseen is None:
            return None
        if power == 1:
            return self.unseen.apply("Abs").reduce("Sum", keep=True)
        return self.unseen.reduce("SumSquare", keep=True)


def features(graph: Graph, model: Model) -> Inputs:
    """Declare the graph's inputs: one for each column of a table, or else one array called X."""
    columns = model.features.columns
    if isinstance(columns, TableColumns):
        return _of_table(graph, model.features, columns.table)
    return _of_array(graph, model)


def takes_float32(model: Model) -> bool:
    """Return whether the input can be float32, because no column is far from 0 for its spread."""
    columns, scaling = model.features.columns, model.features.scaling
    if isinstance(columns, TableColumns):
        return False
    if (profile := columns.profile) is not None:
        is_far = np.abs(profile.mean) > _MOST_FLOAT32_OFFSET * profile.deviation
        if is_far[profile.deviation > 0].any():
            return False
    return (
        scaling is None or not (np.abs(scaling.shift * scaling.factor) > _MOST_FLOAT32_OFFSET).any()
    )


def _of_array(graph: Graph, model: Model) -> Inputs:
    """Declare the dense input X, and pick the model's features out of it."""
    columns = model.features.columns
    # The first column of X is feature 1, unless the model has a feature 0.
    first_index = 0 if 0 in model.features.indices[:1] else 1
    used = model.features.indices - first_index
    width = columns.width or int(used.max(initial=0)) + 1
    if width > _MOST_COLUMNS:
        raise InputError(
            f"X would have {width:,} dense columns, and the limit is {_MOST_COLUMNS:,}."
        )
    dtype = np.float32 if takes_float32(model) else np.float64
    points = graph.input("X", dtype, width).apply("Transpose").cast(np.float64)
    description = {"name": "X", "type": dtype.__name__, "width": width, "first_index": first_index}
    if columns.names:
        description["columns"] = columns.names
    if len(used) == width:
        return Inputs(points, None, [description])
    unused = points.take(np.setdiff1d(np.arange(width), used))
    return Inputs(points.take(used), unused, [description])


def _of_table(graph: Graph, features: Features, table: Table) -> Inputs:
    """Declare an input for each column, and encode them as the model's features.

    The columns' values come first, and then the markers of their missing values.
    """
    names = graph.free_names([column.name for column in table.columns])
    values: list[Tensor] = []
    markers: list[Tensor] = []
    unseen: list[Tensor] = []
    descriptions = []
    width = table.width
    for (column, start), name in zip(table.placed_columns(), names, strict=True):
        indices = start + np.arange(column.size)
        use = ColumnUse(
            is_used=np.isin(indices, features.indices),
            is_marked=np.isin(indices + width, features.indices),
            fills=np.zeros(column.size),
            novelty=table.novelty,
        )
        for step in features.steps:
            use = step.export(use, indices)
        exported = column.export(graph, name, use)
        values += exported.values
        markers += exported.markers
        unseen += exported.unseen
        heading = {"name": name, "column": column.name, "kind": column.kind}
        descriptions.append(heading | column.input_description)
    return Inputs(stacked(values + markers), stacked(unseen) if unseen else None, descriptions)
