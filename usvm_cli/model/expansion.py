"""Scores as sums of kernel values over a model's support vectors."""

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, Precision
from usvm_cli.compiled import tile_loops
from usvm_cli.data import Dataset
from usvm_cli.data import points as layout
from usvm_cli.kernels import Space, each_tile
from usvm_cli.model.model import Model
from usvm_cli.runtime import cached_property
from usvm_cli.solvers import Plan


class Expansion:
    def __init__(self, model: Model, coefficients: sparse.csr_array) -> None:
        self._model, self._coefficients = model, coefficients
        self._rows = 0  # asked of it so far
        self._spaces: dict[Plan, Space] = {}
        self._parts: dict[tuple[int, int], tuple[Ints, Floats]] = {}

    def expect(self, rows: int) -> None:
        self._rows += rows

    def scores(self, data: Dataset, exact: bool) -> Floats:
        model, vectors, rows = self._model, self._vectors(), np.arange(len(data))
        points = data.over(model.features)
        points = model.scaling.apply(points) if model.scaling else points
        space = Space(points, model.kernel, vectors.compiled, vectors.origin)
        space.check_range()
        # A feature that training never saw adds to every distance alike, and to no product.
        factors = np.ones((len(data), 1))
        unseen = np.setdiff1d(data.features, model.features, assume_unique=True)
        if model.kernel.is_radial and len(unseen):
            factors[:, 0] = np.exp(model.kernel.addends(layout.squared_norms(data.over(unseen))))
        if model.kernel.is_linear:  # its scores lose this much when the points are moved
            lost = self._coefficients @ (vectors.points @ vectors.origin)
            return self._sums(space, rows, vectors, np.float64) + lost
        if exact or model.needs_exact_scores or not (space.suits_float32 and vectors.suits_float32):
            return self._sums(space, rows, vectors, np.float64) * factors
        scores = self._sums(space, rows, vectors, np.float32) * factors
        error = np.outer(space.rounding(rows, np.float32, 1.0), self._masses)
        doubtful = np.flatnonzero(model.in_doubt(scores, error))
        scores[doubtful] = self._sums(space, doubtful, vectors, np.float64) * factors[doubtful]
        return scores

    def _vectors(self) -> Space:
        count, width = self._model.vectors.shape
        plan = Plan.for_scores(self._rows * count, width)
        if plan not in self._spaces:
            points = layout.arranged(self._model.vectors)
            self._spaces[plan] = Space(points, self._model.kernel, plan.compiled)
        return self._spaces[plan]

    @cached_property
    def _masses(self) -> Floats:
        return abs(self._by_vector) @ self._vectors().sizes

    @cached_property
    def _by_vector(self) -> sparse.csc_array:
        return self._coefficients.tocsc()

    def _sums(self, space: Space, rows: Ints, vectors: Space, precision: Precision) -> Floats:
        scores = np.zeros((len(self._model.machines), len(rows)))

        def add(down: slice, across: slice, tile: Floats) -> None:
            machines, weights = self._weights(across)
            if len(scores) == 1 and space.compiled:
                tile_loops().add_dots(tile, weights[0], scores[0, down])
            else:
                scores[machines, down] += weights @ tile.astype(np.float64, copy=False).T

        each_tile(space, rows, vectors, np.arange(vectors.count), precision, add)
        return scores.T

    def _weights(self, vectors: slice) -> tuple[Ints, Floats]:
        """The machines that use these vectors, which are in order of class, and their weights."""
        key = (vectors.start, vectors.stop)
        if key not in self._parts:
            weights = self._by_vector[:, vectors].toarray(order="C")
            machines = np.flatnonzero(weights.any(axis=1))
            self._parts[key] = machines, weights[machines]
        return self._parts[key]
