"""What users of SVC look for on a fitted estimator."""

from typing import Any

import numpy as np

from usvm_cli import points as layout
from usvm_cli.arrays import Floats, Ints
from usvm_cli.certificate import totals
from usvm_cli.model import Model


class FittedAttributes:
    """Views of `model_`. Where there are several machines, they are in the order of SVC's pairs."""

    model_: Model

    @property
    def _first_index(self) -> int:
        """As scikit-learn's loader has it: from 1, unless the training file used index 0."""
        return int(0 not in self.model_.features[:1])

    @property
    def _width(self) -> int:
        shape = self.model_.provenance.array_shape
        return (
            shape[1] if shape else int(self.model_.features.max(initial=1)) + 1 - self._first_index
        )

    def _over_columns(self, points: layout.Points) -> layout.Points:
        columns = self.model_.features - self._first_index
        return layout.moved(points, columns, self._width)

    def _normals(self) -> tuple[Floats, Floats]:
        if self.model_.kernel.name != "linear":
            raise AttributeError("coef_ is only available with the linear kernel")
        return self.model_.unscaled_normals

    @property
    def coef_(self) -> Floats:
        """w of each machine, in the units of X."""
        return layout.as_dense(self._over_columns(self._normals()[0]))

    @property
    def intercept_(self) -> Floats:
        """b of each machine, or minus each threshold of a model of ranks."""
        model = self.model_
        offset = self._normals()[1] if model.kernel.name == "linear" else 0.0
        if model.is_ordinal:
            return offset - model.machines[0].thresholds
        return offset - np.array([machine.middle for machine in model.machines])

    @property
    def support_(self) -> Ints:
        """The rows of X that are support vectors."""
        rows = self.model_.support_rows
        return rows[rows < self._row_count]

    @property
    def universum_support_(self) -> Ints:
        """The rows of the universum that are support vectors; generated rows follow those given."""
        rows = self.model_.support_rows
        return rows[rows >= self._row_count] - self._row_count

    @property
    def _row_count(self) -> int:
        origin = self.model_.provenance
        return origin.array_shape[0] if origin.array_shape else origin.labelled_rows

    @property
    def dual_coef_(self) -> Floats:
        """Each machine's coefficients for `support_`, then for `universum_support_`."""
        support = self.model_.support_rows
        table = np.zeros((len(self.model_.machines), len(support)))
        for line, machine in zip(table, self.model_.machines, strict=True):
            rows, weights = machine.multipliers.support()
            line[np.searchsorted(support, rows)] = weights
        return table

    @property
    def universum_cost_(self) -> float:
        return self.model_.universum_cost

    @property
    def certificate_(self) -> dict[str, Any]:
        """primal, dual, gap and kkt_violation."""
        return totals([machine.certificate for machine in self.model_.machines])
