"""The second stage of the graph, which turns the features into each machine's score."""

from collections.abc import Callable

import numpy as np

from usvm_cli.arrays import Floats, Ints, spans
from usvm_cli.data import Scaling
from usvm_cli.data import points as layout
from usvm_cli.export.onnx.features import Inputs
from usvm_cli.export.onnx.graph import Tensor, stacked
from usvm_cli.kernels import ComputedKernel, Embedding, Polynomial
from usvm_cli.model import Model

# The kernels that can be written as a graph.
KERNELS = ("linear", "poly", "rbf", "laplace")

# The support vectors go in blocks of this many, whose kernel values for thousands of rows stay in
# the CPU's cache.
_BLOCK_VECTORS = 256

# Blocks grow where there would be more than this many, since each adds nodes to the graph.
_MOST_BLOCKS = 200

# A block of the Laplace kernel holds about so many differences for each row.
_BLOCK_DIFFERENCES = 512

# Those blocks grow where there would be more than this many.
_MOST_DIFFERENCE_BLOCKS = 1000

# The error that float32 may leave in a score, as a fraction of the margin.
_TOLERATED_ERROR = 1e-4

# That error is measured on so many support vectors from all over, and on as many of the largest.
_PROBES = 200

# Other rows and runtimes round differently, so the error must be this many times under the limit.
_SAFETY = 3

# A regression has no margin of 1, so this many times its epsilon stands in for one.
_EPSILONS_PER_MARGIN = 10


def scores(model: Model, features: Inputs) -> Tensor:
    """Return the scores in float64, with a row for each machine."""
    points = features.points
    scaling = model.features.scaling
    if scaling:
        if scaling.bends:
            points = points + _lifts(points, scaling)
        points = (points - scaling.shift[:, None]) * scaling.factor[:, None]
    width = len(model.features.indices)
    if model.kernel.is_linear or model.coefficients is None:
        points.graph.reserve(8 * len(model.machines) * width)  # bytes of float64
        return model.weights @ points.copied(width)
    if not model.coefficients.nnz:
        return np.zeros((len(model.machines), width)) @ points.copied(width)
    unseen_norms = features.unseen_norms(model.kernel.norm_power)
    if model.kernel.norm_power == 1:
        return _laplace_scores(model, points, unseen_norms)
    return _kernel_scores(model, points, unseen_norms)


def _lifts(points: Tensor, scaling: Scaling) -> Tensor:
    """Return what the bends add to each feature: a slope times the way gone along each piece."""
    width, piece_count = len(scaling.shift), max(len(bend.knots) for bend in scaling.bends) - 1
    starts, lengths, slopes = np.zeros((3, width, piece_count, 1))
    first_lifts = np.zeros((width, 1))
    for column, knots, lifts in scaling.bends:
        pieces = column, slice(len(knots) - 1), 0
        starts[pieces], lengths[pieces] = knots[:-1], np.diff(knots)
        slopes[pieces] = np.diff(lifts) / np.diff(knots)
        first_lifts[column] = lifts[0]
    gone = (points.widened(1) - starts).at_least(0).at_most(lengths)
    return (gone * slopes).reduce("Sum", axis=1) + first_lifts


def _laplace_scores(model: Model, points: Tensor, unseen_norms: Tensor | None) -> Tensor:
    """Return the scores of scaled points under the Laplace kernel, in float64.

    No matrix product gives an L1 distance, so the differences are held for a few vectors at once.
    """
    gamma, (count, width) = model.kernel.parameters["gamma"], model.vectors.shape
    points.graph.reserve(8.0 * count * width)  # bytes of float64
    vectors = gamma * layout.as_dense(model.vectors)
    points = (points * gamma).widened()

    def kernel_values(block: slice) -> Tensor:
        distances = (points - vectors[block, :, None]).apply("Abs").reduce("Sum", axis=1)
        return distances.apply("Neg").apply("Exp")

    size = max(_BLOCK_DIFFERENCES // width, count // _MOST_DIFFERENCE_BLOCKS) + 1
    scores = _weighted_sums(model, spans(count, size), kernel_values)
    return scores if unseen_norms is None else scores * (unseen_norms * -gamma).apply("Exp")


def _weighted_sums(
    model: Model, blocks: list[slice], values_of: Callable[[slice], Tensor]
) -> Tensor:
    """Return each machine's score, given the kernel values of each block of the vectors."""
    assert model.coefficients is not None
    table = model.coefficients.tocsc()
    partial_scores = []
    owners = []
    for block in blocks:
        weights = table[:, block].tocsr()
        machines = np.flatnonzero(np.diff(weights.indptr))  # those that use any of these vectors
        partial_scores.append(weights[machines].toarray() @ values_of(block))
        owners.append(machines)
    return _sum_by_machine(partial_scores, np.concatenate(owners), len(model.machines))


def _kernel_scores(model: Model, points: Tensor, unseen_squares: Tensor | None) -> Tensor:
    """Return the scores of scaled points under a polynomial or RBF kernel."""
    kernel = model.kernel
    assert isinstance(kernel, ComputedKernel)
    points.graph.reserve(4 * np.prod(model.vectors.shape, dtype=float))  # bytes of float32
    vectors = layout.as_dense(model.vectors)
    # Where the kernel allows it, the points are centred, so that their products keep more digits.
    origin = vectors.mean(axis=0) if kernel.ignores_shifts else np.zeros(vectors.shape[1])
    space = Embedding(vectors, kernel, False, origin)

    # As in training, one product of [x, addend, 1] and [scale * z, 1, addend] gives the RBF
    # kernel's exponent, or the polynomial's base.
    extended_vectors = np.column_stack(
        [kernel.scale * space.points, np.ones(space.count), space.addends]
    )
    blocks = spans(space.count, max(_BLOCK_VECTORS, space.count // _MOST_BLOCKS + 1))
    dtype = np.float32 if _float32_will_do(model, space, extended_vectors, blocks) else np.float64
    if origin.any():
        points = points - origin[:, None]
    extended_points = _extended(points, unseen_squares, kernel, dtype)

    def kernel_values(block: slice) -> Tensor:
        products = extended_vectors[block] @ extended_points
        if isinstance(kernel, Polynomial):
            return _power(products, kernel.degree)
        return products.apply("Exp")

    return _weighted_sums(model, blocks, kernel_values)


def _extended(
    points: Tensor, unseen_squares: Tensor | None, kernel: ComputedKernel, dtype: type
) -> Tensor:
    """Return [x, addend, 1] for each point x."""
    squared_norms = points.reduce("SumSquare", keep=True)
    if unseen_squares is not None:
        squared_norms = squared_norms + unseen_squares
    # The addend is linear in the squared norm, so its values at 0 and 1 give its formula.
    constant, slope = np.diff(kernel.addends(np.array([0.0, 1.0])), prepend=0)
    addends = squared_norms * slope + constant
    ones = squared_norms * 0 + 1
    return stacked([points.cast(dtype), addends.cast(dtype), ones.cast(dtype)])


def _float32_will_do(
    model: Model, space: Embedding, extended_vectors: Floats, blocks: list[slice]
) -> bool:
    """Return whether float32 is accurate enough for the kernel values.

    This runs the graph's own arithmetic in both precisions, on some of the support vectors.
    """
    table, scheme = model.coefficients, model.formulation.scheme
    assert table is not None
    if scheme == "inside" or not space.suits_float32:  # one class has rows right on its boundary
        return False
    largest = np.argsort(space.sizes)[-_PROBES:]
    probes = np.union1d(layout.spread_sample(np.arange(space.count), _PROBES), largest)
    rows = np.column_stack([space.points[probes], space.addends[probes], np.ones(len(probes))]).T

    def scores_in(dtype: type) -> Floats:
        total = np.zeros((table.shape[0], len(probes)))
        for block in blocks:
            values: Floats = extended_vectors[block].astype(dtype) @ rows.astype(dtype)
            space.kernel.finish(values, compiled=False)
            total += table[:, block].astype(dtype) @ values
        return total

    margin = _EPSILONS_PER_MARGIN * model.settings.epsilon if scheme == "value" else 1.0
    error = np.abs(scores_in(np.float32) - scores_in(np.float64)).max()
    return bool(_SAFETY * error < _TOLERATED_ERROR * margin)


def _power(values: Tensor, degree: int) -> Tensor:
    """Raise the values to a whole power, by repeated squaring."""
    if degree == 1:
        return values
    half = _power(values, degree // 2)
    return half * half * values if degree % 2 else half * half


def _sum_by_machine(partial_scores: list[Tensor], owners: Ints, machine_count: int) -> Tensor:
    """Add up each machine's rows of the partial scores. `owners` gives each row's machine."""
    # Machines have different numbers of rows, so a last row of zeros serves as padding.
    rows = stacked([*partial_scores, partial_scores[0].take([0]) * 0])
    order = owners.argsort(kind="stable")
    counts = np.bincount(owners, minlength=machine_count)
    # Column m of `indices` lists the rows of machine m, and then the row of zeros.
    indices = np.full((counts.max(), machine_count), len(owners))
    positions = np.arange(len(owners)) - (counts.cumsum() - counts).repeat(counts)
    indices[positions, owners[order]] = order
    return rows.cast(np.float64).take(indices).reduce("Sum")
