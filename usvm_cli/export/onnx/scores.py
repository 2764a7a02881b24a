"""From scaled features to each machine's score."""

import numpy as np

from usvm_cli.arrays import Floats, Ints, spans
from usvm_cli.data import points as layout
from usvm_cli.export.onnx.features import Inputs
from usvm_cli.export.onnx.graph import Tensor, stacked
from usvm_cli.kernels import DotProductKernel, Embedding, Polynomial
from usvm_cli.model import Model

KERNELS = ("linear", "poly", "rbf")

# The vectors go in blocks, whose kernel values for thousands of rows stay in the CPU's cache.
_BLOCK = 256
_MOST_BLOCKS = 200

# The error that float32 may leave in a score, as a fraction of the margin.
_ERROR = 1e-4

# That error is measured on so many support vectors from all over, and on as many of the largest.
# Other rows and other runtimes round otherwise, so it must be this many times under the limit.
_PROBES = 200
_SAFETY = 3


def scores(model: Model, features: Inputs) -> Tensor:
    """One line for each machine, in float64."""
    points, width = features.points, len(model.features.indices)
    graph, kernel, table = points.graph, model.kernel, model.coefficients
    if model.features.scaling:
        points = (points - model.features.scaling.shift[:, None]) * model.features.scaling.factor[
            :, None
        ]
    if kernel.is_linear or table is None:
        graph.reserve(8 * len(model.machines) * width)
        return model.weights @ points.copied(width)
    if not table.nnz:
        return np.zeros((len(model.machines), width)) @ points.copied(width)
    graph.reserve(4 * np.prod(model.vectors.shape, dtype=float))
    vectors = layout.as_dense(model.vectors)
    origin = vectors.mean(axis=0) * kernel.ignores_shifts
    assert isinstance(kernel, DotProductKernel)
    space = Embedding(vectors, kernel, False, origin)

    # As in training, one product of [x, addend, 1] and [scale * z, 1, addend] is the exponent.
    others = np.column_stack([kernel.scale * space.points, np.ones(space.count), space.addends])
    blocks = spans(space.count, max(_BLOCK, space.count // _MOST_BLOCKS + 1))
    kind = np.float32 if _float32_will_do(model, space, others, blocks) else np.float64
    points = points - origin[:, None] if origin.any() else points
    norms = points.reduce("SumSquare", keep=True)
    if features.unseen_squares is not None:
        norms = norms + features.unseen_squares
    constant, slope = np.diff(kernel.addends(np.array([0.0, 1.0])), prepend=0)
    rows = stacked([part.cast(kind) for part in (points, norms * slope + constant, norms * 0 + 1)])

    parts, owners = [], []
    for block in blocks:
        weights = table[:, block]
        owners.append(np.flatnonzero(np.diff(weights.indptr)))
        values = others[block] @ rows
        values = (
            _power(values, kernel.degree) if isinstance(kernel, Polynomial) else values.apply("Exp")
        )
        parts.append(weights[owners[-1]].toarray() @ values)
    return _by_machine(parts, np.concatenate(owners), len(model.machines))


def _float32_will_do(model: Model, space: Embedding, others: Floats, blocks: list[slice]) -> bool:
    """Run the graph's own arithmetic in both precisions, on some of the support vectors."""
    table, scheme = model.coefficients, model.formulation.scheme
    assert table is not None
    if scheme == "inside" or not space.suits_float32:  # one class has rows right on its boundary
        return False
    largest = np.argsort(space.sizes)[-_PROBES:]
    probes = np.union1d(layout.spread_sample(np.arange(space.count), _PROBES), largest)
    rows = np.column_stack([space.points[probes], space.addends[probes], np.ones(len(probes))]).T

    def scores_in(kind: type) -> Floats:
        total = np.zeros((table.shape[0], len(probes)))
        for block in blocks:
            values: Floats = others[block].astype(kind) @ rows.astype(kind)
            space.kernel.finish(values, compiled=False)
            total += table[:, block].astype(kind) @ values
        return total

    margin = 10 * model.settings.epsilon if scheme == "value" else 1.0
    error = np.abs(scores_in(np.float32) - scores_in(np.float64)).max()
    return bool(_SAFETY * error < _ERROR * margin)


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
    return lines.cast(np.float64).take(places).reduce("Sum")
