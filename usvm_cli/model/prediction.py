"""Applying a model to rows, in batches that the threads share."""

import numpy as np

from usvm_cli.arrays import Floats, concatenate, spans
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError
from usvm_cli.formulations import LARGEST_SCORE, Decision
from usvm_cli.kernels import ModelWeights
from usvm_cli.model.model import Model
from usvm_cli.runtime import parallel_map, tasks

# The most scores in a batch, so that they stay in the CPU's cache.
_SCORES_PER_BATCH = 2**18

# The most entries in the rows of a batch that the scorer copies, for the same reason.
_ENTRIES_PER_BATCH = 2**21

# Neither limit makes a batch shorter than this many rows.
_MIN_BATCH_ROWS = 64

# The number of products that repays a second thread.
_PARALLEL_WORK = 6e7

# A product's time, as `tasks` is told it. It is a twentieth of the truth, since a batch has a far
# higher fixed cost than a tile.
_NANOSECONDS_PER_WORK = 5e-4


class Predictor:
    """Predicts rows in any number of calls. A row's class never depends on the other rows."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._scorer = model.kernel.scorer(_weights_of(model))

    def __reduce__(self) -> tuple[type, tuple[Model]]:
        """Pickle only the model, without what the scorer has cached."""
        return Predictor, (self.model,)

    def row_work(self, data: Dataset) -> float:
        """Estimate how many products it takes to predict one of these rows."""
        return self._scorer.row_work(data)

    def decide(self, data: Dataset, exact: bool = True) -> Decision:
        """Return the predictions for these rows.

        Unless `exact`, scores that cannot change a class may be only as good as float32.
        """
        self._scorer.expected_rows += len(data)

        def decide_batch(rows: slice) -> Decision:
            return self._decide(data.part(rows), exact)

        decisions = parallel_map(decide_batch, self._batches(data))
        return concatenate(decisions) if len(decisions) > 1 else decisions[0]

    def scores(self, data: Dataset, exact: bool = True) -> Floats:
        """Return one column of scores for each machine, before any threshold is subtracted."""
        with np.errstate(all="ignore"):
            scores = self._scorer.scores(self.model.features.unscaled(data), exact)
        if not (np.abs(scores) <= LARGEST_SCORE).all():
            raise InputError(f"the {self.model.kernel.name} kernel overflows on these rows.")
        return scores

    def _batches(self, data: Dataset) -> list[slice]:
        """Return the rows of each batch."""
        most_rows = max(_SCORES_PER_BATCH // len(self.model.machines), _MIN_BATCH_ROWS)
        if self._scorer.copies_rows:
            rows_that_fit = _ENTRIES_PER_BATCH * len(data) // (data.points.size + 1)
            most_rows = min(most_rows, max(rows_that_fit, _MIN_BATCH_ROWS))
        work = len(data) * self.row_work(data)
        if work <= _PARALLEL_WORK:
            return spans(len(data), most_rows) or [slice(0, 0)]
        # Two batches repay a second thread. Any more must be long beside their fixed cost.
        longest = min(most_rows, -(-len(data) // 2))
        return tasks(len(data), _NANOSECONDS_PER_WORK * work, _MIN_BATCH_ROWS, longest)

    def _decide(self, data: Dataset, exact: bool) -> Decision:
        """Predict one batch, and reject the rows that lie far from the training data."""
        model = self.model
        decision = model.decide(self.scores(data, exact))
        if model.calibration.envelope is None:
            return decision
        with np.errstate(all="ignore"):
            are_far = model.are_far(data)
        return decision._replace(classes=np.where(are_far, len(model.classes), decision.classes))


def _weights_of(model: Model) -> ModelWeights:
    """Return the parts of the model that its kernel's scorer needs."""
    return ModelWeights(
        vectors=model.vectors,
        coefficients=model.coefficients,
        machine_count=len(model.machines),
        features=model.features.indices,
        scaling=model.features.scaling,
        normals=lambda: model.normals,
        uncertain_rows=None if model.needs_exact_scores else model.are_uncertain,
    )
