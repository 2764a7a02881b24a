"""Applying a model to rows."""

import sys

import numpy as np
from scipy import sparse

from usvm_cli import points as layout
from usvm_cli.arrays import Floats, Ints, Mask, Precision, spans
from usvm_cli.compiled import tile_loops
from usvm_cli.dataset import Dataset
from usvm_cli.decision import LARGEST_SCORE, Decision
from usvm_cli.errors import InputError
from usvm_cli.model import Model
from usvm_cli.runtime.forking import cached_property
from usvm_cli.space import Space

_NUMBA_NANOSECONDS = 1.5e9  # of NumPy's work; beyond it, loading the compiled loops repays itself


class Predictor:
    """Takes rows in any number of batches. A row's class never depends on the other rows."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._nanoseconds = 0.0
        self._parts: dict[tuple[int, int], tuple[Ints, Floats]] = {}

    def __reduce__(self) -> tuple[type, tuple[Model]]:
        """Without what use has cached."""
        return Predictor, (self.model,)

    def decide(self, data: Dataset, exact: bool = True) -> Decision:
        """Unless `exact`, scores that cannot change a class may be only as good as float32."""
        model = self.model
        size = max(256, 2**21 // len(model.machines))
        if model.coefficients is not None:
            self._nanoseconds += (
                len(data) * len(self._vectors.sizes) * (2 + 0.022 * len(model.features))
            )
            size = min(size, 16384, max(4096, 2**22 * len(data) // (data.points.size + 1)))
        decisions = [
            model.rule.decide(self._scores(data.part(rows), exact))
            for rows in spans(len(data), size) or [slice(0, 0)]
        ]
        return Decision(*map(np.concatenate, zip(*decisions, strict=True)))

    def scores(self, data: Dataset) -> Floats:
        """One column a machine, before any threshold is taken off."""
        return self._scores(data, exact=True)

    def _scores(self, data: Dataset, exact: bool) -> Floats:
        with np.errstate(all="ignore"):
            linear = self.model.coefficients is None
            scores = self._linear_scores(data) if linear else self._kernel_scores(data, exact)
        if not (np.abs(scores) <= LARGEST_SCORE).all():
            raise InputError(f"the {self.model.kernel.name} kernel overflows on these rows.")
        return scores

    def _linear_scores(self, data: Dataset) -> Floats:
        model = self.model
        w, scaling = model.normals, model.scaling
        offsets: Floats = np.zeros(len(w))
        far: Mask = np.zeros(len(model.features), dtype=bool) if scaling is None else scaling.is_far
        known = np.isin(data.features, model.features[~far])
        weights = np.zeros((len(data.features), len(w)))
        weights[known] = w.T[np.searchsorted(model.features, data.features[known])]
        if scaling is not None:
            offsets = -w @ (scaling.shift * ~far)
            if far.any():
                shifted = layout.as_dense(data.over(model.features[far])) - scaling.shift[far]
                offsets = offsets + shifted @ w.T[far]
        return data.points @ weights + offsets

    @cached_property
    def _vectors(self) -> Space:
        return Space(layout.arranged(self.model.vectors), self.model.kernel, False)

    @cached_property
    def _offsets(self) -> Floats | float:
        """What the linear kernel's scores lose when the points are moved to the vectors' origin."""
        if self.model.kernel.name != "linear":
            return 0.0
        return self.model.coefficients @ (self._vectors.points @ self._vectors.origin)

    def _kernel_scores(self, data: Dataset, exact: bool) -> Floats:
        model, vectors = self.model, self._vectors
        vectors.compiled = (
            self._nanoseconds > _NUMBA_NANOSECONDS or "usvm_cli.compiled.jit" in sys.modules
        )
        points = data.over(model.features)
        space = vectors.beside(
            model.scaling.apply(points) if model.scaling else points, vectors.compiled
        )
        space.check_range()
        fading = np.ones((len(data), 1))
        unseen = np.setdiff1d(data.features, model.features, assume_unique=True)
        if model.kernel.name == "rbf" and len(unseen):  # they add to every distance alike
            fading = np.exp(-model.kernel.gamma * layout.squared_norms(data.over(unseen)))[:, None]
        rows = np.arange(len(data))
        if exact or not (space.suits_float32 and vectors.suits_float32):
            return self._expand(space, rows, np.float64) * fading + self._offsets
        scores = self._expand(space, rows, np.float32) * fading
        error = np.outer(space.rounding(rows, np.float32, 1.0), self._masses)
        doubtful = np.flatnonzero(model.rule.in_doubt(scores, error))
        scores[doubtful] = self._expand(space, doubtful, np.float64) * fading[doubtful]
        return scores

    @cached_property
    def _masses(self) -> Floats:
        return abs(self._by_vector) @ self._vectors.sizes

    def _expand(self, space: Space, rows: Ints, precision: Precision) -> Floats:
        scores = np.zeros((len(self.model.machines), len(rows)))

        def add(down: slice, across: slice, tile: Floats) -> None:
            machines, weights = self._coefficients(across)
            if len(scores) == 1 and space.compiled:
                tile_loops().add_dots(tile, weights[0], scores[0, down])
            else:
                scores[machines, down] += weights @ tile.astype(np.float64, copy=False).T

        space.each_tile(rows, self._vectors, np.arange(self._vectors.count), precision, add)
        return scores.T

    def _coefficients(self, vectors: slice) -> tuple[Ints, Floats]:
        """The machines that use these vectors, which are in order of class, and their weights."""
        key = (vectors.start, vectors.stop)
        if key not in self._parts:
            weights = self._by_vector[:, vectors].toarray(order="C")
            machines = np.flatnonzero(weights.any(axis=1))
            self._parts[key] = machines, weights[machines]
        return self._parts[key]

    @cached_property
    def _by_vector(self) -> sparse.csc_array:
        assert self.model.coefficients is not None
        return self.model.coefficients.tocsc()
