"""Applying a model to rows."""

import numpy as np

from usvm_cli.arrays import Floats, joined, spans
from usvm_cli.data import Dataset
from usvm_cli.data import points as layout
from usvm_cli.errors import InputError
from usvm_cli.formulations import LARGEST_SCORE, Decision
from usvm_cli.model.expansion import Expansion
from usvm_cli.model.model import Model

_SCORES_AT_ONCE, _ENTRIES_AT_ONCE = 2**21, 2**22  # bound a batch's memory ...
_LEAST_BATCH, _KERNEL_BATCHES = 256, (4096, 16384)  # ... within these rows, which keep threads busy
_MOST_WEIGHTS = 2**25  # of every machine's w together; beyond, the support vectors are smaller


class Predictor:
    """Takes rows in any number of batches. A row's class never depends on the other rows."""

    def __init__(self, model: Model) -> None:
        self.model = model
        table, weights = model.coefficients, len(model.machines) * len(model.features)
        by_normals = model.kernel.is_linear and weights <= _MOST_WEIGHTS
        self._expansion = None if table is None or by_normals else Expansion(model, table)

    def __reduce__(self) -> tuple[type, tuple[Model]]:
        """Without what use has cached."""
        return Predictor, (self.model,)

    def decide(self, data: Dataset, exact: bool = True) -> Decision:
        """Unless `exact`, scores that cannot change a class may be only as good as float32."""
        size = max(_LEAST_BATCH, _SCORES_AT_ONCE // len(self.model.machines))
        if self._expansion:
            self._expansion.expect(len(data))
            fitting = _ENTRIES_AT_ONCE * len(data) // (data.points.size + 1)
            size = min(size, int(np.clip(fitting, *_KERNEL_BATCHES)))
        batches = (data.part(rows) for rows in spans(len(data), size) or [slice(0, 0)])
        decisions = [self.model.decide(self.scores(batch, exact)) for batch in batches]
        return joined(decisions)

    def scores(self, data: Dataset, exact: bool = True) -> Floats:
        """One column a machine, before any threshold is taken off."""
        with np.errstate(all="ignore"):
            scores = (
                self._expansion.scores(data, exact) if self._expansion else self._products(data)
            )
        if not (np.abs(scores) <= LARGEST_SCORE).all():
            raise InputError(f"the {self.model.kernel.name} kernel overflows on these rows.")
        return scores

    def _products(self, data: Dataset) -> Floats:
        """With each w. Scaling is folded into it, except for shifts that would cancel digits."""
        features, w, scaling = self.model.features, self.model.normals, self.model.scaling
        far = np.zeros(len(features), dtype=bool) | (scaling is not None and scaling.is_far)
        known = np.isin(data.features, features[~far])
        weights = np.zeros((len(data.features), len(w)))
        weights[known] = w.T[np.searchsorted(features, data.features[known])]
        scores = data.points @ weights
        if scaling:
            scores -= w @ (scaling.shift * ~far)
        if scaling and far.any():
            scores += (layout.as_dense(data.over(features[far])) - scaling.shift[far]) @ w.T[far]
        return scores
