"""Learning a weight for each column from the slopes of a model's scores.

A plain model is fitted, each column is stretched by the root mean square of the scores' slope along
it, and that is repeated. It follows the recursive feature machines of Radhakrishnan, Beaglehole,
Pandit and Belkin (2024). The model is the same whatever the cost or gamma that the user asked for,
so a search learns the weights only once in each fold.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints
from usvm_cli.compiled import tile_loops
from usvm_cli.data import Dataset, Points
from usvm_cli.data import points as layout
from usvm_cli.data.gamma import mean_differences
from usvm_cli.errors import UsvmError
from usvm_cli.features import Features
from usvm_cli.formulations import sides
from usvm_cli.formulations.svr import target_spreads
from usvm_cli.kernels import TiledMatrix, kernel_of
from usvm_cli.runtime import Job, parallel_map, tasks
from usvm_cli.settings import PLAIN, Settings
from usvm_cli.training.fitting import fit_fold
from usvm_cli.training.path import Trial
from usvm_cli.training.preparation import prepare
from usvm_cli.training.sampling import sample_rows
from usvm_cli.training.workspace import Workspace

# Each round multiplies a column's part of the distance by its slope to one of these powers. The
# first slopes differ little, since the irrelevant columns still blur them.
_POWERS = (1.5, 1.5, 1.0)

# The weights are learnt from up to so many rows.
_SAMPLE_ROWS = 3500

# The slopes are measured at up to so many of them.
_PROBES = 500

# The plain model's gamma, as a multiple of the default.
_GAMMA_FACTOR = 1.5

# Its cost. For regression, this and its epsilon are in standard deviations of the targets.
_COST = 2.0
_EPSILON = 0.05

# A few far targets may inflate that deviation to no more than so many robust spreads.
_MOST_ROBUST_SPREADS = 3

# Its tolerance, and the duality gap within which a fit that stalls is still of use.
_TOLERANCE = 0.02
_USEFUL_GAP = 0.9

# The time to add one vector's part to one probe's slope along one feature.
_NANOSECONDS_PER_SLOPE_TERM = 0.05

# No weight falls below this fraction of the greatest, so that the scaling can be undone.
_LEAST_WEIGHT = 1e-4


def workspace_for(data: Dataset, settings: Settings, job: Job, fits: int) -> Workspace:
    """Return the workspace of these rows, with its column weights learnt if the settings say so."""
    rows, features = prepare(data, settings)
    if settings.column_weights == "learn":
        weights = _learnt_weights(rows, settings, job)
        rows = replace(rows, points=layout.stretched(rows.points, weights))
        features = features.weighted(weights)
    return Workspace(rows, features, settings, job, fits)


def _learnt_weights(data: Dataset, settings: Settings, job: Job) -> Floats:
    """Return a weight for each feature of the scaled rows, which keeps their mean distance."""
    rows, row_weights = sample_rows(data, _SAMPLE_ROWS, settings.seed)
    sample = Dataset(
        data.points[rows], data.features, data.labels[rows], row_weights, target=data.target
    )
    plain = _plain_settings(sample, settings)
    key = plain, sample.fingerprint(), sample.row_weights.tobytes()
    if key not in job.column_weights:
        group_of = np.unique(data.columns.weight_groups(data.features), return_inverse=True)[1]
        job.column_weights[key] = _learn(
            sample, group_of, plain, replace(job, expects_more_fits=True)
        )
    return job.column_weights[key]


def _plain_settings(sample: Dataset, settings: Settings) -> Settings:
    plain = Settings(kernel=settings.kernel, universum_cost=0.0, tolerance=_TOLERANCE)
    if sample.target.learns_classes:
        class_weight: Any = "balanced" if len(sample.classes) == 2 else None
        return plain.but(model=PLAIN, cost=_COST, class_weight=class_weight)
    robust, deviation = target_spreads(sample, settings.target_transform)
    return plain.but(
        model="svr",
        target_transform=settings.target_transform,
        cost=_COST * (min(deviation, _MOST_ROBUST_SPREADS * robust) or 1.0),
        epsilon=_EPSILON * min(robust, deviation),
    )


def _learn(sample: Dataset, group_of: Ints, plain: Settings, job: Job) -> Floats:
    """Run the rounds. The features of one group share a weight."""
    power = kernel_of(plain).norm_power
    spreads = _spreads(sample.points, power)
    weights = np.ones(len(spreads))
    if not 0 < spreads.sum() < np.inf or (sample.target.learns_classes and len(sample.classes) < 2):
        return weights
    plain = plain.but(gamma=_GAMMA_FACTOR / float(spreads.sum()))
    # Within a group, a feature counts by how many rows have it.
    counts = layout.nonzero_counts(sample.points) * (spreads > 0)
    group_counts = np.bincount(group_of, counts)
    varies = group_counts[group_of] > 0

    for exponent in _POWERS:
        rows = replace(sample, points=layout.stretched(sample.points, weights))
        squares = _squared_slopes(rows, plain, job)
        squares = (np.bincount(group_of, counts * squares) / np.maximum(group_counts, 1))[group_of]
        if not squares.any():
            break
        stretched = weights * np.sqrt(squares / squares.max()) ** (exponent / power)
        stretched = np.maximum(stretched, _LEAST_WEIGHT * stretched.max())
        stretched *= (spreads.sum() / (spreads @ stretched**power)) ** (1 / power)
        weights = np.where(varies, stretched, 1.0)
    return weights


def _spreads(points: Points, power: int) -> Floats:
    """Return what each column adds to the reciprocal of the default gamma."""
    if power == 1:
        return mean_differences(points)
    with np.errstate(over="ignore", invalid="ignore"):
        return layout.column_variances(points, layout.column_means(points))


def _squared_slopes(rows: Dataset, plain: Settings, job: Job) -> Floats:
    """Fit the plain model, and return each feature's sum of squared slopes over some rows.

    With many classes, a row's score is that of its own class against all the others.
    """
    workspace = Workspace(rows, Features(rows.columns, rows.features), plain, job, fits=1)
    (machines,) = fit_fold(workspace, [Trial(plain)], np.empty(0, int), _USEFUL_GAP, lambda _: None)
    if isinstance(machines, UsvmError):
        raise machines
    table = machines.coefficient_table(len(rows))
    support = np.flatnonzero(np.bincount(table.indices))
    probes = layout.spread_sample(np.arange(len(rows)), _PROBES)
    coefficients = table[:, support]
    if len(machines) > 1:
        coefficients = layout.as_dense(sides(len(rows.classes))[0].T @ coefficients)
        coefficients = coefficients[rows.class_of[probes]]
    influences = np.empty((len(support), len(probes)), np.float32)
    influences[:] = layout.as_dense(coefficients).T / max(abs(table).max(), 1e-300)

    def multiply(down: slice, across: slice, tile: Floats) -> None:
        influences[down, across] *= tile

    matrix = workspace.matrix
    assert isinstance(matrix, TiledMatrix)
    matrix.each_tile(support, probes, matrix.hints.precision, multiply, len(probes))
    squares = np.empty(matrix.width)
    totals, is_l1 = influences.sum(axis=0), matrix.kernel.norm_power == 1
    vectors, probed = parallel_map(lambda each: _by_column(matrix.points[each]), (support, probes))

    def square(span: slice) -> None:
        tile_loops().squared_slopes(
            influences, totals, vectors, probed, is_l1, span.start, squares[span]
        )

    nanoseconds = _NANOSECONDS_PER_SLOPE_TERM * len(vectors[1]) * len(probes)
    parallel_map(square, tasks(len(squares), nanoseconds))
    return np.nan_to_num(squares, posinf=0)


def _by_column(points: Points) -> tuple[Ints, Ints, Floats]:
    """Return the column starts, row indices and float32 values of the points."""
    columns: sparse.csc_array = layout.as_sparse(points).tocsc()
    return (
        columns.indptr.astype(np.int64),
        columns.indices.astype(np.uint32),
        columns.data.astype(np.float32),
    )
