"""From scaled features to each machine's score."""

import numpy as np

from usvm_cli.arrays import Ints, spans
from usvm_cli.data import points as layout
from usvm_cli.files.onnx.graph import Tensor, stacked
from usvm_cli.kernels import Polynomial, Space
from usvm_cli.model import Model

KERNELS = ("linear", "poly", "rbf")
_BLOCK, _MOST_BLOCKS = 256, 200  # vectors, whose values for thousands of rows stay in the cache
_ERROR = 1e-4  # of the margin, that float32 may be expected to leave


def scores(model: Model, points: Tensor, unseen: Tensor | None) -> Tensor:
    """One line a machine, in float64."""
    graph, kernel, table = points.graph, model.kernel, model.coefficients
    if kernel.is_linear or table is None:
        graph.reserve(8 * len(model.machines) * len(model.features))
        return model.weights @ points
    if not table.nnz:
        return np.zeros((len(model.machines), len(model.features))) @ points
    graph.reserve(4 * np.prod(model.vectors.shape, dtype=float))
    vectors = layout.as_dense(model.vectors)
    origin = vectors.mean(axis=0) * kernel.ignores_shifts
    space = Space(vectors, kernel, False, origin)
    kind = _precision(model, space)

    # As in training, one product of [x, addend, 1] and [scale * z, 1, addend] is the exponent.
    points = points - origin[:, None] if origin.any() else points
    norms = points.reduce("SumSquare", keep=True)
    norms = norms if unseen is None else norms + unseen.reduce("SumSquare", keep=True)
    constant, slope = np.diff(kernel.addends(np.array([0.0, 1.0])), prepend=0)
    rows = stacked([part.cast(kind) for part in (points, norms * slope + constant, norms * 0 + 1)])
    others = np.column_stack([kernel.scale * space.points, np.ones(space.count), space.addends])

    parts, owners = [], []
    for block in spans(space.count, max(_BLOCK, space.count // _MOST_BLOCKS + 1)):
        weights = table[:, block]
        owners.append(np.flatnonzero(np.diff(weights.indptr)))
        values = others[block] @ rows
        values = (
            _power(values, kernel.degree) if isinstance(kernel, Polynomial) else values.apply("Exp")
        )
        parts.append(weights[owners[-1]].toarray() @ values)
    return _by_machine(parts, np.concatenate(owners), len(model.machines))


def _precision(model: Model, space: Space) -> type:
    """One class has rows exactly on its boundary, so it keeps float64."""
    assert model.coefficients is not None
    scheme, sizes = model.formulation.scheme, np.sqrt(model.coefficients**2 @ space.sizes**2)
    margin = {"inside": 0.0, "value": 10 * model.settings.epsilon}.get(scheme, 1.0)
    error = np.finfo(np.float32).eps * sizes.max() * np.median(space.sizes)
    return np.float32 if space.suits_float32 and error < _ERROR * margin else np.float64


def _power(values: Tensor, degree: int) -> Tensor:
    if degree == 1:
        return values
    half = _power(values, degree // 2)
    return half * half * values if degree % 2 else half * half


def _by_machine(parts: list[Tensor], owners: Ints, count: int) -> Tensor:
    """Add up the lines that each machine owns. A last line of zeros stands in for any it lacks."""
    lines = stacked([*parts, parts[0].take([0]) * 0])
    order, sizes = owners.argsort(kind="stable"), np.bincount(owners, minlength=count)
    places = np.full((sizes.max(), count), len(owners))
    places[np.arange(len(owners)) - (sizes.cumsum() - sizes).repeat(sizes), owners[order]] = order
    return lines.take(places).reduce("Sum").cast(np.float64)
