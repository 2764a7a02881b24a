"""What the estimators share: fitting, predicting, saving and loading."""

import os
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from msgspec.structs import asdict
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from usvm_cli import settings, training
from usvm_cli.arrays import Floats
from usvm_cli.data import Dataset, Schema
from usvm_cli.errors import InputError
from usvm_cli.estimators import inputs
from usvm_cli.estimators.attributes import FittedAttributes
from usvm_cli.estimators.labels import Coding, declared_order, kind_of, warn_of_guessed_ranks
from usvm_cli.files import model_reader, model_writer
from usvm_cli.formulations import formulation_of, refuse_idle
from usvm_cli.model import Model, Predictor
from usvm_cli.runtime import Job, parallel

DEFAULTS = settings.Settings()
_NUMBERS: dict[str, Any] = {"accept_sparse": "csr", "dtype": np.float64}
_NONE = "none"  # the answer for none of the classes, where they are not numbers
Result = TypeVar("Result")


@dataclass(repr=False, eq=False, kw_only=True)
class Estimator(FittedAttributes, ClassifierMixin, BaseEstimator):
    _models: ClassVar[tuple[str, ...]]  # the one that it fits, then others that it can load
    _is_ranked: ClassVar = False  # whether the order of the classes matters
    __metadata_request__fit: ClassVar = {"universum": True}

    universum_label: Any = None
    make_universum: str | None = None
    universum_size: int | None = None
    cost: float = DEFAULTS.cost
    universum_cost: float | str = DEFAULTS.universum_cost
    three_way: bool = False
    reject: float | None = None
    hard_margin: bool = False
    kernel: str = DEFAULTS.kernel
    gamma: float | str | None = None
    degree: int = DEFAULTS.degree
    coef0: float = DEFAULTS.coef0
    scale: str = DEFAULTS.scale
    class_weight: Any = None
    probability: bool = False
    solver: str = DEFAULTS.solver
    tolerance: float = DEFAULTS.tolerance
    seed: int | None = DEFAULTS.seed
    time_limit: float | None = None
    cache: float | None = None
    threads: int | None = None

    def _parameters(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)} | {
            "model": self._models[0]
        }

    def fit(self, X: Any, y: Any, universum: Any = None, sample_weight: Any = None) -> Self:
        """`universum` is a matrix with the columns of X, or a tuple of such matrices."""
        if hasattr(self, "model_"):  # a fit that fails must not leave the last one answering
            del self.model_
        order = declared_order(y)
        X, y = validate_data(self, X, y, **_NUMBERS)
        few_fractions = y.dtype.kind == "f" and len(np.unique(y)) <= min(20, len(y) // 2)
        if not few_fractions and y.dtype.kind not in "iub":  # 1.5 may be a class
            check_classification_targets(y)
        coding, labels = Coding.of(y, order, self.universum_label, self._is_ranked)
        coding = self._with_neutral(coding, bool(np.isnan(labels).any()), universum is not None)
        parameters = self._parameters() | {
            "universum_label": coding.universum_number,
            "class_weight": coding.weights_by_number(self.class_weight),
        }
        if isinstance(self.gamma, str) and self.gamma == "auto":
            parameters["gamma"] = 1 / X.shape[1]
        chosen, resources = settings.assemble(
            {name: settings.parse(name, value) for name, value in parameters.items()}
        )
        parts = [
            validate_data(self, part, reset=False, **_NUMBERS)
            for part in inputs.universum_parts(universum)
        ]
        with Job.running(resources, lasting=True) as job:
            data = inputs.training_rows(X, labels, sample_weight, parts)
            if data.row_weights[~data.labelled].any() or chosen.make_universum:
                classes = len(np.unique(data.class_of[data.labelled & (data.row_weights > 0)]))
                refuse_idle(["universum"], [formulation_of(chosen, classes, True)])
            model = training.train(data, chosen, job).model
        if order is None and model.formulation.is_ordinal:
            warn_of_guessed_ranks(coding)
        coding, names = coding.only(model.classes), getattr(self, "feature_names_in_", None)
        columns = replace(
            model.schema.columns, width=X.shape[1], names=None if names is None else names.tolist()
        )
        self._adopt(replace(model, schema=Schema(coding.labels(chosen.abstains), columns)), coding)
        self._is_sparse = not isinstance(X, np.ndarray)
        if model.kernel.is_linear or chosen.hard_margin:  # the model lacks these rows
            self._support_vectors = X[self.support_]
        return self

    def _with_neutral(self, coding: Coding, marked: bool, given: bool) -> Coding:
        only_a_name = self.reject or (self.three_way and (given or self.make_universum))
        if coding.universum is not None and not marked and not only_a_name:
            raise InputError(
                f"no row has the universum_label {coding.universum!r}, so that universum is empty."
            )
        if self.three_way and coding.is_named and coding.universum is None:
            raise InputError("three_way needs a universum_label to answer inside the tube.")
        if not (self.reject and coding.is_named and coding.universum is None):
            return coding
        answer = 0 if coding.classes.dtype.kind in "iuf" else _NONE
        if answer in coding.classes.tolist():
            raise InputError(f"{answer!r} is a class, so reject needs a universum_label to answer.")
        return coding._replace(universum=answer, universum_number=coding.numbers.max(initial=0) + 1)

    def _adopt(self, model: Model, coding: Coding, zero_based: bool | None = None) -> None:
        self.model_, self._predictor, self._coding = model, Predictor(model), coding
        self._zero_based, self._support_vectors, self._is_sparse = zero_based, None, None
        self.classes_ = coding.classes[self._order]

    def _apply(self, X: Any, use: Callable[[Predictor, Dataset], Result]) -> Result:
        check_is_fitted(self)
        columns = self.model_.schema.columns
        if columns.width is None:
            X = check_array(X, **_NUMBERS)
            is_said = self._zero_based is not None
            inputs.check_columns(X, columns, self._first_index, self._width, is_said)
        else:
            X = validate_data(self, X, reset=False, **_NUMBERS)
        with parallel.threads(settings.parse("threads", self.threads)):
            return use(self._predictor, inputs.as_rows(X, self._first_index))

    def predict(self, X: Any) -> np.ndarray:
        decision = self._apply(X, lambda predictor, rows: predictor.decide(rows, exact=False))
        return self._coding.answers(self.model_.labels.abstains)[decision.classes]

    def decision_function(self, X: Any) -> Floats:
        """f(x) for two classes, positive for `classes_[1]`; otherwise one value a class."""
        scores = self._apply(X, Predictor.decide).scores
        if len(self.classes_) == 2:
            return scores if self._order[0] == 0 else -scores
        return scores[:, self._order]

    @available_if(lambda self: self.probability)
    def predict_log_proba(self, X: Any) -> Floats:
        logs = self._apply(X, Predictor.decide).log_probabilities
        if logs is None:
            raise InputError("this model was fitted without probability=True; fit it again.")
        return logs[:, self._order]

    @available_if(lambda self: self.probability)
    def predict_proba(self, X: Any) -> Floats:
        return np.exp(self.predict_log_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. Rows of the universum's label count only if that is an answer."""
        answers, y = self.predict(X), column_or_1d(y)
        check_consistent_length(answers, y, sample_weight)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
        neutral = self._coding.universum
        labelled = np.ones(len(y), bool) if neutral is None else np.asarray(y != neutral)
        if labelled.any() and kind_of(y[labelled]) != kind_of(self.classes_):
            raise InputError(
                f"y holds {kind_of(y[labelled])} and the classes are {kind_of(self.classes_)}, so "
                f"none could match; give labels such as {self.classes_.tolist()[0]!r}."
            )
        if y.dtype.kind == answers.dtype.kind == "f":  # 0.1 is 0.1 in either precision
            coarser = min(y.dtype, answers.dtype, key=lambda dtype: dtype.itemsize)
            answers, y = answers.astype(coarser), y.astype(coarser)
        weights = weights * (labelled | self.model_.labels.abstains)
        if not weights.any():
            raise InputError("every row is universum or has weight 0, so none can be scored.")
        return float(np.average(answers == y, weights=weights))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the commands' model file. Column j has the feature index j + 1."""
        check_is_fitted(self)
        self._coding.check_storable(self.model_.labels)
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
        coding, names = Coding.restored(model.labels), cls().get_params()
        estimator = cls(**{name: value for name, value in asdict(stored).items() if name in names})
        estimator.universum_label = coding.universum
        estimator.class_weight = coding.weights_by_name(stored.class_weight)
        estimator._adopt(model, coding, zero_based if columns.width is None else None)
        estimator.n_features_in_ = estimator._width
        if columns.names is not None:
            estimator.feature_names_in_ = np.array(columns.names, dtype=object)
        return estimator

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = not self.three_way
        return tags
