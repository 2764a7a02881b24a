"""The interface through which prediction scores new rows against a trained model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from scipy import sparse

from usvm_cli.arrays import Floats, Ints, Mask
from usvm_cli.data import Dataset, Points, Scaling

# The cost, in products, of turning one machine's score into a decision.
_DECISION_COST = 100

# The cost, in products, of finishing one kernel value.
_VALUE_COST = 20

# The cost, in products, of applying one coefficient.
_COEFFICIENT_COST = 4


@dataclass(frozen=True, eq=False)
class ModelWeights:
    """What a scorer needs of a model.

    Machine m scores a row x as sum_v coefficients[m, v] * k(vectors[v], scaled x).
    """

    vectors: Points
    coefficients: sparse.csr_array | None  # None if each vector is a linear machine's w
    machine_count: int
    features: Ints  # the file's index of each column of the vectors
    scaling: Scaling | None

    # For the linear kernel, returns each machine's w in the units of the unscaled rows.
    normals: Callable[[], Floats]

    # Given scores and bounds on their errors, returns the rows whose prediction could change.
    # It is None if the model cannot tell, and then every score must be exact.
    uncertain_rows: Callable[[Floats, Floats], Mask] | None

    def scaled_points(self, data: Dataset) -> Points:
        """Return the rows over the model's features, scaled as the vectors were."""
        points = data.over(self.features)
        return self.scaling.apply(points) if self.scaling else points


class Scorer(ABC):
    """Scores batches of new rows against one model. Several threads may call it at once."""

    # Whether `scores` copies its rows, so that a batch should be small enough for the CPU's cache.
    copies_rows = True

    def __init__(self, model: ModelWeights) -> None:
        self.model = model
        # The caller adds each batch in advance, so that a scorer can prepare for a large job.
        self.expected_rows = 0

    @abstractmethod
    def scores(self, data: Dataset, exact: bool) -> Floats:
        """Return one column of scores for each machine, before any threshold is subtracted.

        Unless `exact`, scores that cannot change a prediction may be only as good as float32.
        """

    def row_work(self, data: Dataset) -> float:
        """Estimate how many products it takes to predict one of these rows."""
        vectors = self.model.vectors
        value_work = vectors.size + _VALUE_COST * vectors.shape[0]
        decision_work = self.model.machine_count * _DECISION_COST
        return decision_work + value_work + _COEFFICIENT_COST * self.coefficients.nnz

    @property
    def coefficients(self) -> sparse.csr_array:
        """The coefficients of a model that keeps its support vectors."""
        assert self.model.coefficients is not None
        return self.model.coefficients


def dot_product_work(model: ModelWeights, data: Dataset) -> float:
    """Return `row_work` for a scorer that takes one dot product with the row for each machine."""
    return model.machine_count * (_DECISION_COST + data.points.size / max(len(data), 1))
