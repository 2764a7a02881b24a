"""What users of SVC look for on a fitted estimator."""

from typing import Any

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import points as layout
from usvm_cli.features import TableColumns
from usvm_cli.model import Model
from usvm_cli.problem import totals

_DENSE_ENTRIES = 2**24


class FittedAttributes:
    """Views of `model_`, in the order of `classes_`. Machines are in the order of SVC's pairs."""

    model_: Model
    _zero_based: bool | None
    _support_vectors: Any  # the rows of X, where the model cannot give them
    _is_sparse: bool | None  # X, in fitting

    @property
    def _order(self) -> Ints:
        """The model's place for each of `classes_`, which scikit-learn expects to be sorted."""
        return np.arange(1)

    def _by_machine(self, table: Floats) -> Floats:
        """From one row a machine: each class or pair in its turn, positive for its later class."""
        scheme, count = self.model_.formulation.scheme, len(self._order)
        if scheme == "ranks" or (self._order == np.arange(count)).all():
            return table
        if scheme == "rest":
            return table[self._order]
        position = np.append(np.argsort(self._order), count)
        first, second = position[self.model_.machines.classes.T]
        turn = np.lexsort((np.maximum(first, second), np.minimum(first, second), second == count))
        return (table.T * np.sign(second - first)).T[turn]

    @property
    def _first_index(self) -> int:
        """Unless the user has said: from 1, or from 0 if the training file used that index."""
        return int(not (self._zero_based or 0 in self.model_.features.indices[:1]))

    @property
    def _width(self) -> int:
        features = self.model_.features
        return (
            features.columns.width or int(features.indices.max(initial=1)) + 1 - self._first_index
        )

    def _over_columns(self, points: layout.Points) -> layout.Points:
        columns = self.model_.features.indices - self._first_index
        return layout.moved(points, columns, self._width)

    @property
    def coef_(self) -> Floats:
        """w of each machine, in the units of X."""
        if not self.model_.kernel.is_linear:
            raise AttributeError("coef_ is only available with the linear kernel")
        normals = self._by_machine(self.model_.normals)
        table = np.zeros((len(normals), self._width))
        table[:, self.model_.features.indices - self._first_index] = normals
        return table

    @property
    def coef_names_(self) -> list[str]:
        """For a model of a table, what each column of `coef_` stands for."""
        if not isinstance(columns := self.model_.features.columns, TableColumns):
            raise AttributeError("coef_names_ is only available for a model of a table")
        return columns.titles(np.arange(self._width) + 1)

    @property
    def intercept_(self) -> Floats:
        """b of each machine, or minus each threshold of a model of ranks."""
        model, offset = self.model_, np.zeros(1)
        if model.kernel.is_linear and model.features.scaling:
            offset = -model.normals @ model.features.scaling.shift
        if model.formulation.is_ordinal:
            return offset - model.machines[0].thresholds
        offset = offset - model.machines.thresholds.mean(axis=1)
        offset[0] -= (
            model.calibration.decision_threshold or 0.0
        )  # the scores are measured from there
        return self._by_machine(offset)

    @property
    def cost_(self) -> float:
        """The cost that was used."""
        return float(self.model_.settings.cost)

    @property
    def _source_rows(self) -> Ints:
        return self.model_.provenance.source_rows(self.model_.support_rows)

    @property
    def support_(self) -> Ints:
        """The rows of X, or of the training file, that are support vectors."""
        rows = self._source_rows
        return rows[rows < self.model_.provenance.data_rows]

    @property
    def _support_classes(self) -> Ints:
        classes = self.model_.provenance.support_classes
        if classes is None:
            raise AttributeError(
                "a model of format 1 does not say which class a support vector has"
            )
        return classes

    @property
    def n_support_(self) -> Ints:
        """How many support vectors each class has."""
        return np.bincount(self._support_classes, minlength=len(self._order))[self._order]

    @property
    def support_vectors_(self) -> Any:
        """The rows at `support_`, in the units of X."""
        model = self.model_
        if model.kernel.is_stored:
            return np.empty((0, 0))  # as SVC's is
        if self._support_vectors is not None:
            return self._support_vectors
        if model.coefficients is None or model.vectors.shape[0] < len(model.support_rows):
            raise AttributeError(
                "this model does not hold those rows; take the rows of X at model.support_"
            )
        place = np.argsort(np.argsort(self._support_classes, kind="stable"))  # kept by class
        vectors = layout.arranged(model.vectors)[place[: len(self.support_)]]
        vectors = self._over_columns(model.features.unscale(vectors))
        if self._is_sparse is None:  # a file does not say
            return layout.as_dense(vectors) if np.prod(vectors.shape) <= _DENSE_ENTRIES else vectors
        return layout.as_sparse(vectors) if self._is_sparse else layout.as_dense(vectors)

    @property
    def dual_coef_(self) -> Floats:
        """Each machine's coefficients for `support_`, then for `universum_support_`."""
        model = self.model_
        return self._by_machine(model.coefficient_table[:, model.support_rows].toarray())

    @property
    def certificate_(self) -> dict[str, Any]:
        """primal, dual, gap and kkt_violation."""
        return totals(self.model_.machines.certificates)
