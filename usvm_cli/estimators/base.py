"""What the estimators share: fitting, predicting, saving and loading."""

import os
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
from msgspec.structs import asdict
from scipy import sparse
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from usvm_cli import settings, training
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError
from usvm_cli.estimators import frames, inputs, pipelines
from usvm_cli.estimators.attributes import FittedAttributes
from usvm_cli.estimators.function import KernelFunction
from usvm_cli.estimators.inputs import NUMBERS, Labelling
from usvm_cli.estimators.persistence import Persistent
from usvm_cli.features import TableColumns
from usvm_cli.files import model_reader, model_writer
from usvm_cli.formulations import MARK_THE_UNIVERSUM, formulation_of, refuse_ineffective
from usvm_cli.loading.prediction_rows import load_tables
from usvm_cli.model import Model, Predictor
from usvm_cli.runtime import Job, predicting
from usvm_cli.settings import Requested

# Each setting's default, by its name.
DEFAULTS = Requested()

# How scikit-learn is to check a precomputed kernel matrix. A copy in float64 could be too large.
_MATRIX: dict[str, Any] = {"dtype": [np.float64, np.float32]}

# The two ways to ask for that kernel.
_PRECOMPUTED = ("precomputed", "4")

# scikit-learn's word for a `y` that is not there to be checked.
_NO_Y = "no_validation"


@dataclass(repr=False, eq=False, kw_only=True)
class Estimator(FittedAttributes, Persistent):
    # The model that the class fits, and then any others that it can load.
    _models: ClassVar[tuple[str, ...]]

    # The arguments for which None means that the data should decide.
    _open: ClassVar[tuple[str, ...]] = ()

    # A search that is given groups for its own folds does not pass them on unless it is asked to.
    __metadata_request__fit: ClassVar = {"groups": False}

    kernel: str | Callable[[Any, Any], Any] = DEFAULTS["kernel"]
    gamma: float | str | None = None
    degree: int = DEFAULTS["degree"]
    coef0: float = DEFAULTS["coef0"]
    scale: str | None = DEFAULTS["scale"]
    text: list[str] | None = None
    solver: str = DEFAULTS["solver"]
    tolerance: float = DEFAULTS["tolerance"]
    time_limit: float | None = None
    cache: float | None = None
    threads: int | None = None
    device: str = DEFAULTS["device"]

    def _parameters(self) -> dict[str, Any]:
        """Return the settings that the arguments give, not yet parsed."""
        given = {"model": self._models[0]}
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name != "text" and (value is not None or field.name not in self._open):
                given[field.name] = value
        return given

    @property
    def _takes_a_matrix(self) -> bool:
        return isinstance(self.kernel, str | int) and str(self.kernel).lower() in _PRECOMPUTED

    def _begin(self, X: Any, y: Any = _NO_Y, **y_checks: Any) -> Any:
        """Forget any earlier fit, and return X, or X and y, as scikit-learn has checked them.

        X comes back as an array, unless it is a table or is for a kernel function.
        """
        if hasattr(self, "model_"):  # a fit that fails must not leave the last one predicting
            del self.model_
        if self._takes_a_matrix:
            return validate_data(self, X, y, **_MATRIX, ensure_all_finite=False, **y_checks)
        if not callable(self.kernel):
            X = frames.widened(X)
        if not callable(self.kernel) and not frames.has_types_of_a_table(X):
            try:  # a frame of plain numbers is taken as an array is, and gives the same model
                return validate_data(self, X, y, **NUMBERS, **y_checks)
            except TypeError, ValueError:
                if not frames.has_values_of_a_table(X):
                    raise
        validate_data(self, X, y, skip_check_array=True)
        if y is _NO_Y:
            return X
        if y is not None and not callable(self.kernel):
            y = self._labels_of_a_table(y)
        check_consistent_length(X, y)
        return X, column_or_1d(
            check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True
        )

    def _labels_of_a_table(self, y: Any) -> Any:
        """Return y as the command line would read it from a table's column."""
        return y

    def _train(
        self, X: Any, labelling: Labelling, universum: list[Any], encoded: dict[str, Any]
    ) -> None:
        """Fit the model. `encoded` has the settings that name labels, with numbers for those."""
        parameters = self._parameters() | encoded
        self._function = None
        if callable(self.kernel):
            parameters |= {"kernel": "precomputed", "gamma": None}
            self._function = KernelFunction(self.kernel, [X, *universum])
        elif isinstance(self.gamma, str) and self.gamma == "auto":
            parameters["gamma"] = 1 / X.shape[1]
        given = {name: settings.parse(name, value) for name, value in parameters.items()}
        requested = Requested.of(given)
        with Job.running(settings.resources_of(given), expects_more_fits=True) as job:
            data = self._training_rows(X, labelling, universum, requested).for_training()
            if (data.universum & data.in_fit).any() or requested["make_universum"]:
                classes = len(np.unique(data.class_of[data.labelled & data.in_fit]))
                refuse_ineffective(
                    ["universum"], [formulation_of(requested.outline, classes, True)]
                )
            model = self._fit_rows(data, requested, job).model
        self._finish(model, X)

    def _fit_rows(self, data: Dataset, requested: Requested, job: Job) -> training.Trained:
        """Train on rows that are ready. `tune` puts its search in the place of this method."""
        return training.train(data, requested, job)

    def _training_rows(
        self, X: Any, labelling: Labelling, universum: list[Any], requested: Requested
    ) -> Dataset:
        if self._function:
            return inputs.matrix_rows(self._function.matrix(), labelling)
        if self._takes_a_matrix:
            if universum:
                raise InputError(f"[[universum]] needs features; {MARK_THE_UNIVERSUM}.")
            return inputs.matrix_rows(X, labelling)
        if frames.is_frame(X):
            return frames.training_rows(X, labelling, universum, requested, self.text)
        if self.text:
            raise InputError("text names columns of words, so X must be a data frame with those.")
        pipelines.refuse_untransformed(universum, X)
        parts = [validate_data(self, part, reset=False, **NUMBERS) for part in universum]
        return inputs.training_rows(X, labelling, parts)

    def _finish(self, model: Model, X: Any) -> None:
        """Adopt a new model, and remember what only the training rows can tell."""
        is_array = not self._function and not frames.is_frame(X)
        if is_array:
            names = self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None
            columns = replace(model.features.columns, width=X.shape[1], names=names)
            model = replace(model, features=replace(model.features, columns=columns))
        if self._function:
            self._function = self._function.only(model.support_columns)
        self._adopt(model)
        self._is_sparse = sparse.issparse(X)
        lacks_rows = model.kernel.is_linear or model.settings.hard_margin
        if is_array and lacks_rows and not model.kernel.is_precomputed:
            self._support_vectors = X[self.support_]

    def _adopt(self, model: Model, zero_based: bool | None = None) -> None:
        self.model_ = model
        self._predictor = Predictor(model)
        self._zero_based = zero_based
        self._support_vectors = None
        self._is_sparse = None

    def _apply[Result](self, X: Any, use: Callable[[Predictor, Dataset], Result]) -> Result:
        """Check X, and return what `use` makes of its rows."""
        check_is_fitted(self)
        rows = self._function.against(X) if self._function else self._as_rows(X)
        with predicting(self.threads, self.device):
            return use(self._predictor, rows)

    def _as_rows(self, X: Any) -> Dataset:
        features = self.model_.features
        if isinstance(features.columns, TableColumns):
            return load_tables().read_frame(features.columns, frames.widened(X))
        if features.columns.width is None:  # the model was trained on a file
            X = check_array(X, **NUMBERS)
            knows_base = self._zero_based is not None
            inputs.check_columns(X, features, self._first_index, self._width, knows_base)
        else:
            checks = NUMBERS if features.columns.are_coordinates else _MATRIX
            X = validate_data(self, X, reset=False, **checks)
        return inputs.as_rows(X, self._first_index)

    def _tuple_types(self) -> dict[str, Any]:
        return {"_function": KernelFunction}

    def _restore_labels(self) -> None:
        """Set the attributes that name labels, once a model has been loaded."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file that the commands can use. Column j of an array is feature j + 1."""
        check_is_fitted(self)
        self._check_storable()
        model_writer.write(self.model_, os.fspath(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str], zero_based: bool | None = None) -> Self:
        """Return a fitted estimator from a model file, which either front end may have written.

        For a model that was trained on LIBSVM text, `zero_based=True` says that column j of X is
        the file's index j, and False that it is index j + 1.
        """
        model = model_reader.read(os.fspath(path))
        columns = model.features.columns
        if model.settings.model not in cls._models:
            raise InputError(
                f"{path} holds a {model.formulation.title}, which this class cannot load."
            )
        if zero_based is False and 0 in model.features.indices:
            raise InputError(f"{path} was trained on index 0, so it cannot be zero_based=False.")
        stored = asdict(model.settings)
        estimator = cls(**{name: stored[name] for name in cls().get_params() if name in stored})
        estimator._function = None
        estimator._adopt(model, zero_based if columns.width is None else None)
        estimator._restore_labels()
        if columns.input_names is None:
            estimator.n_features_in_ = estimator._width
        else:
            estimator.feature_names_in_ = np.array(columns.input_names, object)
            estimator.n_features_in_ = len(columns.input_names)
        return estimator

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._takes_a_matrix
        tags.input_tags.sparse = not self._takes_a_matrix
        return tags
