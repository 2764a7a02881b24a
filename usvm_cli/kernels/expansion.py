"""The scorer for computed kernels, which sums kernel values over the support vectors."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from usvm_cli.arrays import Floats, Ints, Precision
from usvm_cli.data import Dataset
from usvm_cli.data import points as layout
from usvm_cli.kernels.device_values import DeviceValues
from usvm_cli.kernels.embedding import Embedding
from usvm_cli.kernels.matrix import ROUNDING_SAFETY, check_size
from usvm_cli.kernels.scorer import ModelWeights, Scorer
from usvm_cli.kernels.sums import WeightedSums
from usvm_cli.kernels.tiles import each_tile, repays_compiling
from usvm_cli.runtime import devices

if TYPE_CHECKING:
    from usvm_cli.kernels.computed import ComputedKernel

# The error of float32 is measured on this many support vectors.
_ERROR_SAMPLE = 32

# The cost, in products, of testing whether one float32 score could change a prediction.
_CHECK_COST_PER_SCORE = 1000

# The fixed cost of those tests, in products for each batch.
_CHECK_COST_PER_BATCH = 2e5


class _SupportVectors:
    """A model's vectors and coefficients, laid out for NumPy or for Numba's loops."""

    def __init__(self, model: ModelWeights, kernel: ComputedKernel, compiled: bool) -> None:
        self.embedding = Embedding(layout.arranged(model.vectors), kernel, compiled)
        self._vectors, self._coefficients = np.arange(self.embedding.count), model.coefficients
        self._sums = WeightedSums(self._vectors, self._coefficients, compiled)

    def scores(self, points: Embedding, rows: Ints, precision: Precision) -> Floats:
        """Return the scores of these rows of `points`, with one column for each machine."""
        if device := devices.current():
            values = DeviceValues(points, self.embedding, device)
            return values.sums(rows, self._vectors, self._coefficients, precision)
        return self._sums.at(partial(each_tile, self.embedding, points), rows, precision)


class ExpansionScorer(Scorer):
    """Scores in float32 where that is quicker, and repeats the uncertain rows in float64."""

    def __init__(self, model: ModelWeights, kernel: ComputedKernel) -> None:
        super().__init__(model)
        self._kernel = kernel
        self._vectors_by_compiled: dict[bool, _SupportVectors] = {}

    def scores(self, data: Dataset, exact: bool) -> Floats:
        model, vectors = self.model, self._support_vectors()
        support = vectors.embedding
        rows = np.arange(len(data))
        batch = Embedding(model.scaled_points(data), self._kernel, support.compiled, support.origin)
        check_size(batch.largest_size, self._kernel)
        if self._kernel.is_linear:
            lost_by_centring = self.coefficients @ (support.points @ support.origin)
            return vectors.scores(batch, rows, np.float64) + lost_by_centring

        factors = self._unseen_feature_factors(data)
        if exact or model.uncertain_rows is None or not self._float32_pays(batch, support):
            scores = vectors.scores(batch, rows, np.float64)
            return scores if factors is None else scores * factors
        if factors is None:
            factors = np.ones((len(data), 1))
        scores = vectors.scores(batch, rows, np.float32) * factors
        error_bounds = np.outer(self._float32_errors, batch.sizes).T
        uncertain = np.flatnonzero(model.uncertain_rows(scores, error_bounds))
        scores[uncertain] = vectors.scores(batch, uncertain, np.float64) * factors[uncertain]
        return scores

    def _float32_pays(self, batch: Embedding, support: Embedding) -> bool:
        """Say whether float32 is safe, and saves more than finding the uncertain rows costs."""
        row_saving = self.model.vectors.size - _CHECK_COST_PER_SCORE * self.model.machine_count
        if batch.count * row_saving < _CHECK_COST_PER_BATCH:
            return False
        return batch.suits_float32 and support.suits_float32

    def _unseen_feature_factors(self, data: Dataset) -> Floats | None:
        """Return each row's factor for the features that training never saw, or None for 1.

        Such a feature adds the same amount to all of a row's distances, and to no dot product.
        """
        features = self.model.features
        if not self._kernel.is_radial or np.array_equal(data.features, features):
            return None
        norms = data.norms_beyond(features, self._kernel.norm_power)
        return np.exp(self._kernel.addends(norms))[:, None]

    def _support_vectors(self) -> _SupportVectors:
        """Return the vectors, laid out for Numba once enough rows have come to repay it."""
        count, width = self.model.vectors.shape
        values = self.expected_rows * count
        compiled = not devices.current() and repays_compiling(
            values, width, self._kernel.norm_power
        )
        if compiled not in self._vectors_by_compiled:
            vectors = _SupportVectors(self.model, self._kernel, compiled)
            self._vectors_by_compiled[compiled] = vectors
        return self._vectors_by_compiled[compiled]

    @cached_property
    def _float32_errors(self) -> Floats:
        """A bound on float32's error in each machine's score, for a row of size 1.

        It is measured on some of the vectors, and is never less than random roundings would give.
        """
        vectors = self._support_vectors()
        support = vectors.embedding
        rows = layout.sample_of(support.points, np.arange(support.count), _ERROR_SAMPLE)
        approximate = vectors.scores(support, rows, np.float32)
        errors = np.abs(approximate - vectors.scores(support, rows, np.float64))
        measured = (errors / (support.sizes[rows, None] + 1e-300)).max(axis=0)
        by_chance = np.finfo(np.float32).eps * np.sqrt(self.coefficients**2 @ support.sizes**2)
        return ROUNDING_SAFETY * np.maximum(measured, by_chance)
