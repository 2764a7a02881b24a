"""Applying a model to rows."""

import numpy as np

from usvm_cli.arrays import Floats, Ints, joined, places_in, spans
from usvm_cli.data import Dataset
from usvm_cli.data import points as layout
from usvm_cli.errors import InputError
from usvm_cli.formulations import LARGEST_SCORE, Decision
from usvm_cli.model.expansion import Expansion
from usvm_cli.model.model import Model
from usvm_cli.runtime import parallel_map

_SCORES_AT_ONCE, _ENTRIES_AT_ONCE, _LEAST_BATCH = 2**18, 2**21, 64  # they stay in the CPU's cache
_LEAST_WORK, _A_SCORE = 6e7, 100  # in products: what repays a second thread, and a score's rule
_MOST_WEIGHTS = 2**25  # of every machine's w together; beyond, the support vectors are smaller


class Predictor:
    """Takes rows in any number of batches. A row's class never depends on the other rows."""

    def __init__(self, model: Model) -> None:
        self.model = model
        table, weights = model.coefficients, len(model.machines) * len(model.features)
        by_normals = model.kernel.is_linear and weights <= _MOST_WEIGHTS
        self._laid_out: tuple[Ints, Floats] | None = None
        expands = not by_normals and not model.kernel.is_stored
        self._expansion = Expansion(model, table) if table is not None and expands else None

    def __reduce__(self) -> tuple[type, tuple[Model]]:
        """Without what use has cached."""
        return Predictor, (self.model,)

    def row_work(self, data: Dataset) -> float:
        """About how many products it takes to predict one of these rows."""
        machines = len(self.model.machines)
        if self._expansion:
            return machines * _A_SCORE + self._expansion.row_work
        return machines * (_A_SCORE + data.points.size / max(len(data), 1))

    def decide(self, data: Dataset, exact: bool = True) -> Decision:
        """Unless `exact`, scores that cannot change a class may be only as good as float32."""
        work = self.row_work(data)
        most = max(_SCORES_AT_ONCE // len(self.model.machines), _LEAST_BATCH)
        if self._expansion:
            self._expansion.expect(len(data))
        if self._expansion or self.model.kernel.is_stored:
            fitting = _ENTRIES_AT_ONCE * len(data) // (data.points.size + 1)
            most = min(most, max(fitting, _LEAST_BATCH))
        # An even number of equal batches keeps two threads, or more, busy to the end.
        pieces = 2 * -(-len(data) // (2 * most))
        size = -(-len(data) // pieces) if len(data) * work > _LEAST_WORK else most

        def decide(rows: slice) -> Decision:
            return self._decide(data.part(rows), exact)

        first, *others = parallel_map(decide, spans(len(data), size) or [slice(0, 0)])
        return joined([first, *others]) if others else first

    def _decide(self, data: Dataset, exact: bool) -> Decision:
        model = self.model
        decision = model.decide(self.scores(data, exact))
        if model.calibration.envelope is None:
            return decision
        with np.errstate(all="ignore"):
            are_far = model.are_far(data)
        return decision._replace(classes=np.where(are_far, len(model.classes), decision.classes))

    def scores(self, data: Dataset, exact: bool = True) -> Floats:
        """One column a machine, before any threshold is taken off."""
        with np.errstate(all="ignore"):
            data = self.model.without_gaps(data)
            if self._expansion:
                scores = self._expansion.scores(data, exact)
            else:
                scores = self._stored(data) if self.model.kernel.is_stored else self._products(data)
        if not (np.abs(scores) <= LARGEST_SCORE).all():
            raise InputError(f"the {self.model.kernel.name} kernel overflows on these rows.")
        return scores

    def _stored(self, data: Dataset) -> Floats:
        """The rows hold kernel values, for the support vectors at least."""
        model = self.model
        assert model.coefficients is not None
        return (model.coefficients @ model.support_values(data).T).T

    def _products(self, data: Dataset) -> Floats:
        """With each w. Scaling is folded into it, except for shifts that would cancel digits."""
        features, w, scaling = self.model.features, self.model.normals, self.model.scaling
        far = np.zeros(len(features), dtype=bool) | (scaling is not None and scaling.is_far)
        if (laid_out := self._laid_out) is None or not np.array_equal(laid_out[0], data.features):
            places = places_in(features, data.features)
            lines = np.vstack(
                [np.where(far[:, None], 0, w.T), np.zeros(len(w))]
            )  # the last is for -1
            laid_out = self._laid_out = data.features, lines[places]
        scores = data.points @ laid_out[1]
        if scaling:
            scores -= w @ (scaling.shift * ~far)
        if scaling and far.any():
            scores += (layout.as_dense(data.over(features[far])) - scaling.shift[far]) @ w.T[far]
        return scores
