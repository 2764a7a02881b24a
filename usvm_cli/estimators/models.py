"""The five estimators, each with the arguments that only it takes."""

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
    """A classifier whose universum should lie in a tube of a given width around the boundary."""

    epsilon: float = DEFAULTS["epsilon"]
    delta: float | None = None  # another name for epsilon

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
    """The Universum SVM, a classifier. Without a universum it is the plain SVM.

    A universum is a set of examples of neither class, which the boundary should pass through.

    >>> model = USVM(kernel="rbf", cost=10).fit(X, y, universum=U)
    """

    _models: ClassVar = ("usvm", "svm")
    multiclass: str = DEFAULTS["multiclass"]


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class KSVCR(_TubeEstimator):
    """K-SVCR, a classifier that fits each pair of classes with the others as its universum."""

    _models: ClassVar = ("ksvcr",)
    vote: str = DEFAULTS["vote"]


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class SVORM(Classifier):
    """The ordinal SVM, for classes that have an order. It puts them along one direction."""

    _models: ClassVar = ("svorm",)
    _is_ranked: ClassVar = True
    thresholds: str = DEFAULTS["thresholds"]
    ranks: Sequence[Any] | None = None  # the labels, from the lowest up

    def _parameters(self) -> dict[str, Any]:
        return {name: value for name, value in super()._parameters().items() if name != "ranks"}

    def _declared_order(self, y: Any) -> list[Any] | None:
        return super()._declared_order(y) if self.ranks is None else list(self.ranks)

    def project(self, X: Any) -> Floats:
        """Return each row's score. Its rank is the number of `thresholds_` that it reaches."""
        return self._apply(X, lambda predictor, rows: predictor.scores(rows)[:, 0])

    def decision_function(self, X: Any) -> Floats:
        """Return how far inside each rank's interval the score is, or the log probabilities."""
        if not self.__sklearn_is_fitted__() or len(self.classes_) == 2:
            return super().decision_function(X)
        _, scores, log_probabilities = self._apply(X, Predictor.decide)
        if log_probabilities is not None:
            return log_probabilities[:, self._order]
        return self.model_.rule.confidences(scores[:, None])[:, self._order]

    @property
    def ranks_(self) -> np.ndarray:
        """The classes, from the lowest rank up."""
        return self._coding.classes

    @property
    def thresholds_(self) -> Floats:
        """The scores that part each rank from the next."""
        return self.model_.machines[0].thresholds

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on classes that have no order
        return tags


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class SVR(RegressorMixin, Estimator):
    """Support vector regression. By default, `cost` and `epsilon` follow the spread of y."""

    _models: ClassVar = ("svr",)
    _open: ClassVar = ("cost", "epsilon")

    cost: float | str | None = None
    epsilon: float | None = None
    target_transform: str = DEFAULTS["target_transform"]
    column_weights: str = DEFAULTS["column_weights"]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train the model on the real values y. `USVM.fit` describes the other arguments."""
        name = name_of(y)
        X, y = self._begin(X, y, y_numeric=True)
        targets = check_array(y, ensure_2d=False, dtype=np.float64, copy=True, input_name="y")
        self._train(X, Labelling(RealValues(), targets, sample_weight, groups, name), [], {})
        return self

    def predict(self, X: Any) -> Floats:
        """Return the predicted value of each row."""
        return self._apply(X, Predictor.decide).scores

    @property
    def epsilon_(self) -> float:
        """The epsilon that was used."""
        return self.model_.settings.epsilon


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class OneClassSVM(OutlierMixin, Estimator):
    """The one-class SVM, which finds the rows that are unlike its training rows."""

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
        """Return 1 for each normal row, and -1 for each outlier."""
        return 2 * self._apply(X, partial(Predictor.decide, exact=False)).classes - 1

    def decision_function(self, X: Any) -> Floats:
        """Return f(x) on LIBSVM's scale. It is negative for an outlier."""
        return self._apply(X, Predictor.decide).scores

    def score_samples(self, X: Any) -> Floats:
        """Return each row's score, which is lower for a stranger row."""
        return self.decision_function(X) + self.offset_

    @property
    def offset_(self) -> Floats:
        """The score below which a row is an outlier."""
        return -self.intercept_
