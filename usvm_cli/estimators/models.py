"""The estimators. docs/python.md describes their arguments and attributes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OutlierMixin, RegressorMixin
from sklearn.utils import check_array

from usvm_cli.arrays import Floats
from usvm_cli.errors import InputError
from usvm_cli.estimators.base import DEFAULTS, Estimator
from usvm_cli.estimators.classifier import Classifier
from usvm_cli.estimators.documentation import documented
from usvm_cli.estimators.function import row_count
from usvm_cli.estimators.inputs import Labelling, name_of
from usvm_cli.model import Predictor
from usvm_cli.targets import OneClass, RealValues


@dataclass(repr=False, eq=False, kw_only=True)
class _TubeEstimator(Classifier):
    epsilon: float = DEFAULTS["epsilon"]
    delta: float | None = None  # another spelling of epsilon

    def _parameters(self) -> dict[str, Any]:
        parameters = super()._parameters()
        if (delta := parameters.pop("delta")) is not None:
            if self.epsilon not in (DEFAULTS["epsilon"], delta):
                raise InputError("epsilon and delta are one setting; give only one of them.")
            parameters["epsilon"] = delta
        return parameters


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class USVM(_TubeEstimator):
    """The Universum SVM. Without a universum it is the plain SVM.

    >>> model = USVM(kernel="rbf", cost=10).fit(X, y, universum=U)
    """

    _models: ClassVar = ("usvm", "svm")
    multiclass: str = DEFAULTS["multiclass"]


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class KSVCR(_TubeEstimator):
    """K-SVCR: one machine a pair of classes, with every other class as its universum."""

    _models: ClassVar = ("ksvcr",)
    vote: str = DEFAULTS["vote"]


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class SVORM(Classifier):
    """The ordinal SVM: the classes are ranks along one direction."""

    _models: ClassVar = ("svorm",)
    _is_ranked: ClassVar = True
    thresholds: str = DEFAULTS["thresholds"]
    ranks: Sequence[Any] | None = None  # the labels, from the lowest up

    def _parameters(self) -> dict[str, Any]:
        return {name: value for name, value in super()._parameters().items() if name != "ranks"}

    def _declared_order(self, y: Any) -> list[Any] | None:
        return super()._declared_order(y) if self.ranks is None else list(self.ranks)

    def project(self, X: Any) -> Floats:
        """Each row's score, to be held against `thresholds_`."""
        return self._apply(X, lambda predictor, rows: predictor.scores(rows)[:, 0])

    def decision_function(self, X: Any) -> Floats:
        """For ranks, how far inside each one's interval the score is, or its log probability."""
        if not self.__sklearn_is_fitted__() or len(self.classes_) == 2:
            return super().decision_function(X)
        _, scores, logs = self._apply(X, Predictor.decide)
        values = self.model_.rule.confidences(scores[:, None]) if logs is None else logs
        return values[:, self._order]

    @property
    def ranks_(self) -> np.ndarray:
        """The classes, from the lowest rank up."""
        return self._coding.classes

    @property
    def thresholds_(self) -> Floats:
        return self.model_.machines[0].thresholds

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on classes that have no order
        return tags


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class SVR(RegressorMixin, Estimator):
    """Regression. Unless they are given, `cost` and `epsilon` follow the spread of the targets."""

    _models: ClassVar = ("svr",)
    _open: ClassVar = ("cost", "epsilon")

    cost: float | str | None = None
    epsilon: float | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train the model on the real values y. `USVM.fit` describes the other arguments."""
        name = name_of(y)
        X, y = self._begin(X, y, y_numeric=True)
        targets = check_array(y, ensure_2d=False, dtype=np.float64, copy=True, input_name="y")
        self._train(X, Labelling(RealValues(), targets, sample_weight, groups, name), [], {})
        return self

    def predict(self, X: Any) -> Floats:
        return self._apply(X, Predictor.decide).scores

    @property
    def epsilon_(self) -> float:
        return self.model_.settings.epsilon


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class OneClassSVM(OutlierMixin, Estimator):
    """Answers 1 for rows like the training rows, and -1 for the rest."""

    _models: ClassVar = ("one-class",)
    _open: ClassVar = ("nu", "false_alarms", "gamma")

    kernel: Any = "rbf"
    nu: float | None = None
    false_alarms: float | None = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train the model on normal rows, ignoring y. `USVM.fit` describes the other arguments."""
        X = self._begin(X)
        self._train(X, Labelling(OneClass(), np.ones(row_count(X)), sample_weight, groups), [], {})
        return self

    def predict(self, X: Any) -> np.ndarray:
        return 2 * self._apply(X, partial(Predictor.decide, exact=False)).classes - 1

    def decision_function(self, X: Any) -> Floats:
        """f(x) on LIBSVM's scale: at least 0 inside."""
        return self._apply(X, Predictor.decide).scores

    def score_samples(self, X: Any) -> Floats:
        return self.decision_function(X) + self.offset_

    @property
    def offset_(self) -> Floats:
        return -self.intercept_
