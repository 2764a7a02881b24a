"""What the estimators share: fitting, predicting, saving and loading."""

import os
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from msgspec.structs import asdict
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from usvm_cli import settings, training
from usvm_cli.arrays import Floats
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError
from usvm_cli.estimators import inputs, pipelines
from usvm_cli.estimators.attributes import FittedAttributes
from usvm_cli.estimators.function import KernelFunction
from usvm_cli.files import model_reader, model_writer
from usvm_cli.formulations import MARK_THE_UNIVERSUM, formulation_of, refuse_idle
from usvm_cli.model import Model, Predictor
from usvm_cli.runtime import Job, load, parallel

DEFAULTS = settings.Settings()
_NUMBERS: dict[str, Any] = {"accept_sparse": "csr", "dtype": np.float64}
_MATRIX: dict[str, Any] = {"dtype": [np.float64, np.float32]}
_PRECOMPUTED = ("precomputed", "4")
Result = TypeVar("Result")


@dataclass(repr=False, eq=False, kw_only=True)
class Estimator(FittedAttributes, BaseEstimator):
    _models: ClassVar[tuple[str, ...]]  # the one that it fits, then others that it can load
    _open: ClassVar[tuple[str, ...]] = ()  # the arguments that None leaves to the data

    kernel: str | Callable[[Any, Any], Any] = DEFAULTS.kernel
    gamma: float | str | None = None
    degree: int = DEFAULTS.degree
    coef0: float = DEFAULTS.coef0
    scale: str | None = DEFAULTS.scale
    solver: str = DEFAULTS.solver
    tolerance: float = DEFAULTS.tolerance
    time_limit: float | None = None
    cache: float | None = None
    threads: int | None = None

    def _parameters(self) -> dict[str, Any]:
        own = {field.name: getattr(self, field.name) for field in fields(self)}
        given = {name: own[name] for name in own if own[name] is not None or name not in self._open}
        return given | {"model": self._models[0]}

    @property
    def _takes_a_matrix(self) -> bool:
        return isinstance(self.kernel, str | int) and str(self.kernel).lower() in _PRECOMPUTED

    def _begin(self, X: Any, y: Any = "no_validation", **of_y: Any) -> Any:
        """X, and y if there is one, as arrays."""
        if hasattr(self, "model_"):  # a fit that fails must not leave the last one answering
            del self.model_
        if not callable(self.kernel):
            form = _MATRIX | {"ensure_all_finite": False} if self._takes_a_matrix else _NUMBERS
            return validate_data(self, X, y, **form, **of_y)
        validate_data(self, X, skip_check_array=True)  # its rows may be anything
        if isinstance(y, str):
            return X
        check_consistent_length(X, y)
        return X, column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"))

    def _train(
        self,
        X: Any,
        labels: Floats,
        weights: Any,
        universum: list[Any],
        coded: dict[str, Any],
        names: dict[float, str] | None = None,
    ) -> Model:
        """`coded` has the settings that name labels, by the numbers that stand for those."""
        parameters = self._parameters() | coded
        if callable(self.kernel):
            parameters |= {"kernel": "precomputed", "gamma": None}
        elif isinstance(self.gamma, str) and self.gamma == "auto":
            parameters["gamma"] = 1 / X.shape[1]
        given = {name: settings.parse(name, value) for name, value in parameters.items()}
        chosen, resources = settings.assemble(given)
        self._function = (
            KernelFunction(self.kernel, [X, *universum]) if callable(self.kernel) else None
        )
        with Job.running(resources, lasting=True) as job:
            if self._function:
                data = inputs.matrix_rows(self._function.matrix(), labels, weights)
            elif self._takes_a_matrix:
                if universum:
                    raise InputError(f"[[universum]] needs features; {MARK_THE_UNIVERSUM}.")
                data = inputs.matrix_rows(X, labels, weights)
            else:
                pipelines.refuse_untransformed(universum, X)
                parts = [validate_data(self, part, reset=False, **_NUMBERS) for part in universum]
                data = inputs.training_rows(X, labels, weights, parts)
            data = training.viewed(replace(data, names=names), chosen)
            if data.row_weights[~data.labelled].any() or chosen.make_universum:
                classes = len(np.unique(data.class_of[data.labelled & (data.row_weights > 0)]))
                refuse_idle(["universum"], [formulation_of(chosen, classes, True)])
            return training.train(
                data, formulation_of(chosen).with_defaults(given, data), job
            ).model

    def _finish(self, model: Model, X: Any) -> None:
        columns, names = model.schema.columns, getattr(self, "feature_names_in_", None)
        if self._function:
            self._function = self._function.only(model.support_columns)
        else:
            own = None if names is None else names.tolist()
            columns = replace(columns, width=X.shape[1], names=own)
        self._adopt(replace(model, schema=replace(model.schema, columns=columns)))
        self._is_sparse = sparse.issparse(X)
        lacks_rows = model.kernel.is_linear or model.settings.hard_margin
        if lacks_rows and not model.kernel.is_stored:
            self._support_vectors = X[self.support_]

    def _adopt(self, model: Model, zero_based: bool | None = None) -> None:
        self.model_, self._predictor = model, Predictor(model)
        self._zero_based, self._support_vectors, self._is_sparse = zero_based, None, None

    def _apply(self, X: Any, use: Callable[[Predictor, Dataset], Result]) -> Result:
        check_is_fitted(self)
        rows = self._function.against(X) if self._function else self._as_rows(X)
        with parallel.threads(settings.parse("threads", self.threads)):
            return use(self._predictor, rows)

    def _as_rows(self, X: Any) -> Dataset:
        columns = self.model_.schema.columns
        if columns.table:
            return load("usvm_cli.tables").read_frame(columns.table, X)
        if columns.width is None:
            X = check_array(X, **_NUMBERS)
            is_said = self._zero_based is not None
            inputs.check_columns(X, columns, self._first_index, self._width, is_said)
        else:
            form = _MATRIX if columns.are_kernel_values else _NUMBERS
            X = validate_data(self, X, reset=False, **form)
        return inputs.as_rows(X, self._first_index)

    def _check_storable(self) -> None:
        """Refuse labels that a file cannot hold."""

    def _restore_labels(self) -> None:
        """After loading."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the commands' model file. Column j has the feature index j + 1."""
        check_is_fitted(self)
        self._check_storable()
        model_writer.write(self.model_, os.fspath(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str], zero_based: bool | None = None) -> Self:
        """For a model trained on a file, `zero_based` says that column j is index j, not j + 1."""
        model = model_reader.read(os.fspath(path))
        stored, columns = model.settings, model.schema.columns
        if stored.model not in cls._models:
            raise InputError(
                f"{path} holds a {model.formulation.title}, which this class cannot load."
            )
        if zero_based is False and 0 in columns.features:
            raise InputError(f"{path} was trained on index 0, so it cannot be zero_based=False.")
        names = cls().get_params()
        estimator = cls(**{name: value for name, value in asdict(stored).items() if name in names})
        estimator._function = None
        estimator._adopt(model, zero_based if columns.width is None else None)
        estimator._restore_labels()
        estimator.n_features_in_ = estimator._width
        taken = (
            [column.name for column in columns.table.columns] if columns.table else columns.names
        )
        if taken is not None:
            estimator.feature_names_in_, estimator.n_features_in_ = (
                np.array(taken, object),
                len(taken),
            )
        return estimator

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._takes_a_matrix
        tags.input_tags.sparse = not self._takes_a_matrix
        return tags
