"""Scores as sums of kernel values over a model's support vectors."""

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats
from usvm_cli.data import Dataset
from usvm_cli.data import points as layout
from usvm_cli.kernels import Space, WeightedSums
from usvm_cli.model.model import Model
from usvm_cli.problem import ROUNDING_SAFETY
from usvm_cli.runtime import cached_property
from usvm_cli.solvers import Plan

_SAMPLE = 32  # vectors
# What each costs, in products.
_A_VALUE, _A_WEIGHT, _A_DOUBT, _A_BATCH = 20, 4, 1000, 2e5


class Expansion:
    def __init__(self, model: Model, coefficients: sparse.csr_array) -> None:
        self._model, self._coefficients = model, coefficients
        self._rows = 0  # asked of it so far
        self._by_plan: dict[Plan, WeightedSums] = {}

    def expect(self, rows: int) -> None:
        self._rows += rows

    @property
    def row_work(self) -> float:
        """In products."""
        vectors = self._model.vectors
        return vectors.size + _A_VALUE * vectors.shape[0] + _A_WEIGHT * self._coefficients.nnz

    def scores(self, data: Dataset, exact: bool) -> Floats:
        model, sums, rows = self._model, self._sums(), np.arange(len(data))
        vectors, points = sums.space, data.over(model.features)
        points = model.scaling.apply(points) if model.scaling else points
        space = Space(points, model.kernel, vectors.compiled, vectors.origin)
        space.check_range()
        if model.kernel.is_linear:  # its scores lose this much when the points are moved
            lost = self._coefficients @ (vectors.points @ vectors.origin)
            return sums.at(space, rows, np.float64) + lost
        factors = self._unseen_factors(data)
        # Finding the rows in doubt is work too, for each batch and for each machine.
        saved = len(data) * (model.vectors.size - _A_DOUBT * len(model.machines)) - _A_BATCH
        exact = exact or saved < 0 or model.needs_exact_scores
        if exact or not (space.suits_float32 and vectors.suits_float32):
            scores = sums.at(space, rows, np.float64)
            return scores if factors is None else scores * factors
        factors = np.ones((len(data), 1)) if factors is None else factors
        scores = sums.at(space, rows, np.float32) * factors
        error = np.outer(self._errors, space.sizes).T
        doubtful = np.flatnonzero(model.in_doubt(scores, error))
        scores[doubtful] = sums.at(space, doubtful, np.float64) * factors[doubtful]
        return scores

    def _unseen_factors(self, data: Dataset) -> Floats | None:
        """A feature that training never saw adds to every distance alike, and to no product."""
        kernel, features = self._model.kernel, self._model.features
        if not kernel.is_radial or np.array_equal(data.features, features):
            return None
        return np.exp(kernel.addends(data.squares_beyond(features)))[:, None]

    def _sums(self) -> WeightedSums:
        count, width = self._model.vectors.shape
        plan = Plan.for_scores(self._rows * count, width)
        if plan not in self._by_plan:
            space = Space(layout.arranged(self._model.vectors), self._model.kernel, plan.compiled)
            self._by_plan[plan] = WeightedSums(space, np.arange(count), self._coefficients)
        return self._by_plan[plan]

    @cached_property
    def _errors(self) -> Floats:
        """What float32 may do to each machine's score, for a row of size 1.

        It is measured on some of the vectors, and never taken for less than chance would give.
        """
        sums = self._sums()
        space, rows = (
            sums.space,
            layout.sample_of(sums.space.points, np.arange(sums.space.count), _SAMPLE),
        )
        errors = np.abs(sums.at(space, rows, np.float32) - sums.at(space, rows, np.float64))
        measured = (errors / (space.sizes[rows, None] + 1e-300)).max(axis=0)
        by_chance = np.finfo(np.float32).eps * np.sqrt(self._coefficients**2 @ space.sizes**2)
        return ROUNDING_SAFETY * np.maximum(measured, by_chance)
