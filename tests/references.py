"""Answers that usvm had no part in: the paper's primal QPs, solved by Clarabel."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import qpsolvers
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels

from usvm_cli.data.dataset import Dataset
from usvm_cli.settings import Settings
from usvm_cli.training.folds import stratified_folds

ROOT = Path(__file__).parent.parent
KERNELS = {
    "linear": {"kernel": "linear"},
    "poly": {"kernel": "poly", "gamma": 0.3, "degree": 3, "coef0": 1.0},
    "rbf": {"kernel": "rbf", "gamma": 0.4},
}
ENGINES = [(kernel, solver) for kernel in KERNELS for solver in ("auto", "osqp", "working-set")]
ENGINES += [("linear", solver) for solver in ("interior-point", "coordinate", "newton", "clarabel")]


class Primal(NamedTuple):
    objective: float
    w: np.ndarray
    offsets: np.ndarray  # b, or the thresholds


def two_classes(seed, rows=40, universum=15, features=4, fill=1.0):
    random = np.random.default_rng(seed)
    y = np.resize([-1.0, 1.0], rows)
    X = np.vstack(
        [
            random.normal(size=(rows, features)) + 0.6 * y[:, None],
            random.normal(size=(universum, features)),
        ]
    )
    X *= random.random(X.shape) < fill
    return X[:rows], y, X[rows:]


def ranks(seed, rows=60, count=4, features=3, noise=0.5):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features))
    order = np.argsort(np.argsort(X.sum(axis=1) + noise * random.normal(size=rows)))
    return X, (order * count // rows + 1).astype(float)


def explicit_features(parts, kernel="linear", **parameters):
    """Rows whose inner products are the kernel's, cut up as `parts` was."""
    X = np.vstack(parts)
    if kernel != "linear":
        values, vectors = np.linalg.eigh(pairwise_kernels(X, metric=kernel, **parameters))
        kept = values > 1e-13 * values[-1]
        X = vectors[:, kept] * np.sqrt(values[kept])
    return np.split(X, np.cumsum([len(part) for part in parts])[:-1])


def _solve(width, offsets, constraints, costs, ordered=False, gain=0):
    """min |w|^2/2 + costs @ slack - gain * offset; constraints @ (w, offsets, 1) <= slack >= 0."""
    rows, count = np.array(constraints), len(costs)
    G = np.block(
        [[rows[:, :-1], -np.eye(count)], [np.zeros((count, width + offsets)), -np.eye(count)]]
    )
    h = np.concatenate([-rows[:, -1], np.zeros(count)])
    for k in range(offsets - 1 if ordered else 0):
        order = np.zeros(G.shape[1])
        order[width + k : width + k + 2] = 1, -1
        G, h = np.vstack([G, order]), np.append(h, 0)
    P = sparse.diags([1.0] * width + [0.0] * (offsets + count), format="csc")
    q = np.concatenate([np.zeros(width), np.full(offsets, -gain), costs])
    tight = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-12)
    x = qpsolvers.solve_problem(
        qpsolvers.Problem(P, q, sparse.csc_matrix(G), h), "clarabel", **tight
    ).x
    loss = np.maximum(rows @ np.append(x[: width + offsets], 1), 0)
    return Primal(
        x[:width] @ x[:width] / 2 + np.dot(costs, loss) - gain * x[width],
        x[:width],
        x[width : width + offsets],
    )


def universum_svm(X, y, U, cost, universum_cost, epsilon):
    """Equations 5 to 8, which are also K-SVCR's 17 to 20."""
    constraints = [[*(-label * x), -label, 1] for x, label in zip(X, y, strict=True)]
    if universum_cost:
        constraints += [[*(side * x), side, -epsilon] for x in U for side in (1, -1)]
    costs = [cost] * len(X) + [universum_cost] * (len(constraints) - len(X))
    return _solve(X.shape[1], 1, constraints, costs)


def ordinal_svm(groups, costs, every_threshold=False, ordered=True):
    """Equations 30 to 34 for any number of ranks, each a group of rows with its own cost."""
    constraints, slack_costs, unit = [], [], np.eye(len(groups) - 1)
    for rank, (rows, cost) in enumerate(zip(groups, costs, strict=True)):
        for k in range(len(unit)):
            if every_threshold or k in (rank - 1, rank):
                below = 1 if rank <= k else -1
                constraints += [[*(below * x), *(-below * unit[k]), 1] for x in rows]
                slack_costs += [cost] * len(rows)
    return _solve(groups[0].shape[1], len(unit), constraints, slack_costs, ordered)


def file_scores(path, X):
    """Each machine's f(x), or SVORM's score, by the formula of docs/model-file.md."""
    model = json.loads(Path(path).read_text())
    settings, used = model["settings"], np.array(model["features"]) - 1
    X = np.array(X, dtype=float)
    if scaling := model["scaling"]:
        for bend in scaling.get("bends") or []:
            column = used[bend["column"]]
            X[:, column] += np.interp(X[:, column], bend["knots"], bend["lifts"])
        X[:, used] = (X[:, used] - scaling["shift"]) * scaling["factor"]
    vectors = np.zeros((len(model["support_vectors"] or []), X.shape[1]))
    for row, vector in zip(vectors, model["support_vectors"] or [], strict=True):
        row[np.array(vector["indices"], dtype=int) - 1] = vector["values"]
    kernels = {
        "linear": lambda: X @ vectors.T,
        "poly": lambda: (
            (settings["gamma"] * X @ vectors.T + settings["coef0"]) ** settings["degree"]
        ),
        "rbf": lambda: np.exp(-settings["gamma"] * cdist(X, vectors, "sqeuclidean")),
        "laplace": lambda: np.exp(-settings["gamma"] * cdist(X, vectors, "cityblock")),
    }
    values = kernels[settings["kernel"]]()
    columns = []
    for machine in model["machines"]:
        if "w" in machine:
            score = X[:, used] @ machine["w"]
        else:
            score = values[:, machine["support"]] @ machine["coefficients"]
        between = len(machine["classes"]) == 2 and "thresholds" in machine
        columns.append(
            score + (-np.mean(machine["thresholds"]) if between else machine.get("b", 0))
        )
    return np.column_stack(columns)


def splits(X, y):
    """usvm's folds, so that scikit-learn can be run on the same ones."""
    folds = stratified_folds(Dataset(X, np.arange(X.shape[1]), y), 5, Settings())
    assert sorted(np.concatenate(folds)) == list(range(len(y)))
    assert np.ptp([np.sum(y[fold] == y[0]) for fold in folds]) <= 1
    return [(np.setdiff1d(np.arange(len(y)), fold), fold) for fold in folds]


def blobs(seed, rows=60, count=4, features=5, spread=2.0):
    """Classes 1, 2, ... around fixed centres, so that another seed gives a test set."""
    centres = spread * np.random.default_rng(count).normal(size=(count, features))
    y = np.resize(np.arange(count), rows)
    return centres[y] + np.random.default_rng(seed).normal(size=(rows, features)), y + 1.0


def amounts(seed, rows=50, features=3):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features))
    return X, 40 + 3 * X[:, 0] + 2 * np.sin(2 * X[:, 1]) + 0.5 * random.normal(size=rows)


def regression(X, y, costs, epsilon):
    """Vapnik's epsilon-insensitive primal."""
    constraints = [
        [*(side * x), side, -side * target - epsilon]
        for side in (1, -1)
        for x, target in zip(X, y, strict=True)
    ]
    return _solve(X.shape[1], 1, constraints, np.resize(costs, 2 * len(X)))


def one_class(X, nu):
    """Schoelkopf's primal on LIBSVM's scale: times nu * rows, with a cost of 1."""
    return _solve(X.shape[1], 1, [[*-x, 1, 0] for x in X], np.ones(len(X)), gain=nu * len(X))


def rare_class(seed, rows=2000, fraction=0.05, distance=1.0, features=6):
    """Class 1 is rare, and overlaps class 0 so much that always predicting 0 is hard to beat."""
    y = (np.arange(rows) % round(1 / fraction) == 0).astype(int)
    shift = distance / np.sqrt(features) * y[:, None]
    return np.random.default_rng(seed).normal(size=(rows, features)) + shift, y
