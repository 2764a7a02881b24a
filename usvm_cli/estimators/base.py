"""What the estimators share: fitting, predicting, saving and loading."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from msgspec.structs import asdict
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from usvm_cli import settings, training
from usvm_cli.arrays import Floats
from usvm_cli.combinations import refuse_idle
from usvm_cli.dataset import Dataset, plain_label
from usvm_cli.errors import InputError
from usvm_cli.estimators import inputs
from usvm_cli.estimators.attributes import FittedAttributes
from usvm_cli.files import model_reader, model_writer
from usvm_cli.model import Model
from usvm_cli.prediction import Predictor
from usvm_cli.runtime import parallel
from usvm_cli.runtime.job import Job

DEFAULTS = settings.Settings()
_NUMBERS: dict[str, Any] = {"accept_sparse": "csr", "dtype": np.float64}
Result = TypeVar("Result")


@dataclass(repr=False, eq=False, kw_only=True)
class Estimator(FittedAttributes, ClassifierMixin, BaseEstimator):
    _models: ClassVar[tuple[str, ...]]  # the one that it fits, then others that it can load
    __metadata_request__fit: ClassVar = {"universum": True}

    universum_label: Any = None
    make_universum: str | None = None
    universum_size: int | None = None
    cost: float = DEFAULTS.cost
    universum_cost: float | str = DEFAULTS.universum_cost
    three_way: bool = False
    hard_margin: bool = False
    kernel: str = DEFAULTS.kernel
    gamma: float | None = None
    degree: int = DEFAULTS.degree
    coef0: float = DEFAULTS.coef0
    scale: str = DEFAULTS.scale
    class_weight: Any = None
    probability: bool = False
    solver: str = DEFAULTS.solver
    tolerance: float = DEFAULTS.tolerance
    seed: int = DEFAULTS.seed
    time_limit: float | None = None
    cache: float | None = None
    threads: int | None = None

    def _parameters(self) -> dict[str, Any]:
        return self.get_params() | {"model": self._models[0]}

    def fit(self, X: Any, y: Any, universum: Any = None, sample_weight: Any = None) -> Self:
        """`universum` is a matrix with the columns of X, or a tuple of such matrices."""
        if hasattr(self, "model_"):  # a fit that fails must not leave the last one answering
            del self.model_
        order = inputs.declared_order(y)
        X, y = validate_data(self, X, y, **_NUMBERS)
        if not (
            y.dtype.kind == "f" and len(np.unique(y)) <= min(20, len(y) // 2)
        ):  # 1.5 may be a class
            check_classification_targets(y)
        parameters = self._parameters()
        coding = inputs.encode(y, order, parameters, universum is not None)
        chosen, resources = settings.assemble(
            {name: settings.parse(name, value) for name, value in parameters.items()}
        )
        parts = [
            validate_data(self, part, reset=False, **_NUMBERS)
            for part in inputs.universum_parts(universum, len(y))
        ]
        with Job.running(resources) as job:
            rows = inputs.as_rows(X, 1, coding.labels)
            data = Dataset.of(
                rows.points, rows.features, rows.labels, _weights(sample_weight, len(y))
            )
            for part in parts:
                more = inputs.as_rows(part, 1)
                data = data.with_universum(Dataset.of(more.points, more.features, more.labels))
            if not data.labelled.all() or chosen.make_universum:
                refuse_idle(["universum"], [(chosen, training.shape_of(data, chosen))])
            model = training.train(data, chosen, job).model
        columns = getattr(self, "feature_names_in_", None)
        provenance = replace(
            model.provenance,
            array_shape=X.shape,
            column_names=None if columns is None else columns.tolist(),
            class_names=coding.names,
        )
        self._adopt(replace(model, provenance=provenance), coding.answers, coding.classes)
        return self

    def _adopt(self, model: Model, answers: np.ndarray, classes: np.ndarray) -> None:
        self.model_, self._predictor = model, Predictor(model)
        self._answers, self.classes_ = answers, classes

    def _apply(self, X: Any, use: Callable[[Predictor, Dataset], Result]) -> Result:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **_NUMBERS)
        if isinstance(X, np.ndarray) and X.shape[1] < self._width:
            raise InputError(f"X has {X.shape[1]} columns, and the model needs {self._width}.")
        with parallel.threads(settings.parse("threads", self.threads)):
            return use(self._predictor, inputs.as_rows(X, self._first_index))

    def predict(self, X: Any) -> np.ndarray:
        decision = self._apply(X, lambda predictor, rows: predictor.decide(rows, exact=False))
        return self._answers[decision.classes]

    def decision_function(self, X: Any) -> Floats:
        """f(x) for two classes, positive for the greater; otherwise one value a class."""
        return self._apply(X, Predictor.decide).scores

    @available_if(lambda self: self.probability)
    def predict_proba(self, X: Any) -> Floats:
        scores = self._apply(X, Predictor.decide).scores
        if self.model_.sigmoid is None:
            raise InputError("this model was fitted without probability=True; fit it again.")
        return self.model_.sigmoid.probabilities(scores)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. Rows of the universum's label count only if the model is three-way."""
        y = column_or_1d(y)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
        if self.universum_label is not None and not self.three_way:
            weights = weights * (y != self.universum_label)
        return float(np.average(self.predict(X) == y, weights=weights))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the commands' model file. Column j has the feature index j + 1."""
        check_is_fitted(self)
        model_writer.write(self.model_, os.fspath(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        model = model_reader.read(os.fspath(path))
        stored, origin = model.settings, model.provenance
        if stored.model not in cls._models:
            right = "USVM" if stored.model == "svm" else stored.model.upper()
            raise InputError(f"{path} holds a model of kind {stored.model}; use {right}.load.")
        numbers = [plain_label(label) for label in model.answers]
        answers = np.array(origin.class_names or numbers)
        parameters = {
            name: value for name, value in asdict(stored).items() if name in cls().get_params()
        }
        if origin.class_names:
            labels = [*model.classes.tolist(), stored.universum_label]
            inputs.rename(parameters, dict(zip(labels, origin.class_names, strict=False)))
        estimator = cls(**parameters)
        estimator._adopt(model, answers, answers[: len(model.classes)])
        if origin.array_shape:  # a file has no width
            estimator.n_features_in_ = origin.array_shape[1]
        if origin.column_names is not None:
            estimator.feature_names_in_ = np.array(origin.column_names, dtype=object)
        return estimator

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = not (self.probability or self.three_way)
        return tags


def _weights(sample_weight: Any, count: int) -> Floats | None:
    if sample_weight is None:
        return None
    given = np.full(count, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = check_array(
        given, ensure_2d=False, dtype=np.float64, copy=True, input_name="sample_weight"
    )
    if weights.shape != (count,) or weights.min() < 0:
        raise InputError(f"sample_weight must hold {count} numbers, none of them negative.")
    if not weights.any():
        raise InputError("every sample weight is zero, so there is nothing to fit.")
    return weights
