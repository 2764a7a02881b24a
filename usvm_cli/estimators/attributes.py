"""The attributes of a fitted estimator, named and ordered as users of scikit-learn's SVC expect."""

from typing import Any

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import points as layout
from usvm_cli.features import TableColumns
from usvm_cli.model import Model
from usvm_cli.problem import totals
from usvm_cli.studies.weights import learnt_weights

# A loaded model gives its support vectors as a dense array if they have up to so many entries.
_MOST_DENSE_ENTRIES = 2**24


class FittedAttributes:
    """Views of `model_`. Classes are in the order of `classes_`, and machines in SVC's order."""

    model_: Model

    # What `load` was told of the training file's indices.
    _zero_based: bool | None

    # The rows of X that are support vectors, kept where the model itself does not hold them.
    _support_vectors: Any

    # Whether X was sparse, or None for a model that was loaded.
    _is_sparse: bool | None

    @property
    def _order(self) -> Ints:
        """The model's own index for each of `classes_`, which scikit-learn expects to be sorted."""
        return np.arange(1)

    def _in_svc_order(self, by_machine: Floats) -> Floats:
        """Reorder one row for each machine, with each pair positive for its later class."""
        scheme, count = self.model_.formulation.scheme, len(self._order)
        if scheme == "ranks" or (self._order == np.arange(count)).all():
            return by_machine
        if scheme == "rest":
            return by_machine[self._order]
        # The universum comes after the classes, and its machines after theirs.
        position = np.append(np.argsort(self._order), count)
        first, second = position[self.model_.machines.classes.T]
        order = np.lexsort((np.maximum(first, second), np.minimum(first, second), second == count))
        return (by_machine.T * np.sign(second - first)).T[order]

    @property
    def _first_index(self) -> int:
        """The feature index of X's first column: 1, unless the training file counted from 0."""
        return 0 if self._zero_based or 0 in self.model_.features.indices[:1] else 1

    @property
    def _width(self) -> int:
        """The number of columns in X, or for a table the number of its features."""
        features = self.model_.features
        if features.columns.width:
            return features.columns.width
        return int(features.indices.max(initial=1)) + 1 - self._first_index

    @property
    def _used_columns(self) -> Ints:
        """The column of X for each of the model's features."""
        return self.model_.features.indices - self._first_index

    @property
    def coef_(self) -> Floats:
        """With the linear kernel, the weights w of each machine, in the units of X."""
        if not self.model_.kernel.is_linear:
            raise AttributeError("coef_ is only available with the linear kernel")
        normals = self._in_svc_order(self.model_.normals)
        coefficients = np.zeros((len(normals), self._width))
        coefficients[:, self._used_columns] = normals
        return coefficients

    @property
    def coef_names_(self) -> list[str]:
        """For a model of a table, what each column of `coef_` stands for."""
        if not isinstance(columns := self.model_.features.columns, TableColumns):
            raise AttributeError("coef_names_ is only available for a model of a table")
        return columns.titles(np.arange(self._width) + 1)

    @property
    def intercept_(self) -> Floats:
        """The bias b of each machine, or minus each threshold of a model of ranks."""
        model, offset = self.model_, np.zeros(1)
        if model.kernel.is_linear and model.features.scaling:
            offset = -model.normals @ model.features.scaling.shift
        if model.formulation.is_ordinal:
            return offset - model.machines[0].thresholds
        offset = offset - model.machines.thresholds.mean(axis=1)
        # `decision_function` is measured from the decision threshold.
        offset[0] -= model.calibration.decision_threshold or 0.0
        return self._in_svc_order(offset)

    @property
    def column_weights_(self) -> dict[str, float]:
        """With column_weights="learn", each column's weight by its name, from the greatest down."""
        if self.model_.features.column_weights is None:
            raise AttributeError('column_weights_ is only available with column_weights="learn"')
        return learnt_weights(self.model_)

    @property
    def cost_(self) -> float:
        """The cost that was used."""
        return float(self.model_.settings.cost)

    @property
    def _source_rows(self) -> Ints:
        """The support vectors, as indices among the rows of X followed by the universum's."""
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
        """The rows at `support_`, in the units of X. Those of a table come encoded as numbers."""
        model = self.model_
        if model.kernel.is_precomputed:
            return np.empty((0, 0))  # as SVC's is
        if self._support_vectors is not None:
            return self._support_vectors
        if model.coefficients is None or model.vectors.shape[0] < len(model.support_rows):
            raise AttributeError(
                "this model does not hold those rows; take the rows of X at model.support_"
            )
        # The model keeps its vectors in order of class, and `support_` is in order of row.
        vector_of = np.argsort(np.argsort(self._support_classes, kind="stable"))
        vectors = layout.arranged(model.vectors)[vector_of[: len(self.support_)]]
        vectors = layout.moved(model.features.unscale(vectors), self._used_columns, self._width)
        if self._is_sparse is None:
            is_small = np.prod(vectors.shape) <= _MOST_DENSE_ENTRIES
            return layout.as_dense(vectors) if is_small else vectors
        return layout.as_sparse(vectors) if self._is_sparse else layout.as_dense(vectors)

    @property
    def dual_coef_(self) -> Floats:
        """Each machine's coefficients for `support_`, and then for `universum_support_`."""
        model = self.model_
        return self._in_svc_order(model.coefficient_table[:, model.support_rows].toarray())

    @property
    def certificate_(self) -> dict[str, Any]:
        """The proof that the fit is near its optimum: primal, dual, gap and kkt_violation."""
        return totals(self.model_.machines.certificates)
