"""What the classifiers share: labels of any type, a universum, and their predictions."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from usvm_cli.arrays import Floats, Ints
from usvm_cli.errors import InputError
from usvm_cli.estimators import inputs
from usvm_cli.estimators.base import DEFAULTS, Estimator
from usvm_cli.estimators.labels import check_storable, declared_order, warn_of_guessed_ranks
from usvm_cli.features import TableColumns
from usvm_cli.loading.prediction_rows import load_tables
from usvm_cli.model import Predictor
from usvm_cli.targets import NO_CLASS, Classes, Coding, kind_of
from usvm_cli.words import WordIndex

# Up to so many different floats, such as 1.5 and 2.5, are classes if each occurs twice on average.
_MOST_FRACTIONAL_CLASSES = 20


@dataclass(repr=False, eq=False, kw_only=True)
class Classifier(ClassifierMixin, Estimator):
    _is_ranked: ClassVar = False  # whether the order of the classes matters
    __metadata_request__fit: ClassVar = {"universum": True}

    universum_label: Any = None
    make_universum: str | None = None
    universum_size: int | None = None
    cost: float | str = DEFAULTS["cost"]
    universum_cost: float | str = DEFAULTS["universum_cost"]
    three_way: bool = False
    reject: float | None = None
    hard_margin: bool = False
    column_weights: str = DEFAULTS["column_weights"]
    class_weight: Any = DEFAULTS["class_weight"]
    probability: bool = False
    positive: Any = None
    operating_point: str | None = None
    seed: int | None = DEFAULTS["seed"]

    def fit(
        self, X: Any, y: Any, universum: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Train the model, and certify it.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            The training rows. A pandas or Polars frame may hold words, dates and missing values.
        y : array
            The class of each row, of any type.
        universum : like X, or a tuple of such
            Rows that belong to no class, which the boundary should pass near.
        sample_weight : array
            A factor on each row's cost.
        groups : array
            Each row's group. Wherever training holds rows out, it keeps a group together.
        """
        order, name = self._declared_order(y), inputs.name_of(y)
        X, y = self._begin(X, y)
        _check_classes(y)
        coding, labels = Coding.of(y, order, self.universum_label, self._is_ranked)
        self._check_universum_label(coding, bool(np.isnan(labels).any()), universum is not None)
        coding = self._with_label_for_no_class(coding)
        encoded = {
            "universum_label": coding.universum_number,
            "positive": coding.number_of(self.positive, "positive"),
            "class_weight": coding.weights_by_number(self.class_weight),
        }
        labelling = inputs.Labelling(coding.target, labels, sample_weight, groups, name)
        self._train(X, labelling, inputs.universum_parts(universum), encoded)
        if order is None and self.model_.formulation.is_ordinal:
            warn_of_guessed_ranks(coding)
        self._name_classes(coding.only(self.model_.classes))
        return self

    def _declared_order(self, y: Any) -> list[Any] | None:
        """Return the order that the user gave the classes, if any."""
        return declared_order(y)

    def _labels_of_a_table(self, y: Any) -> Any:
        return load_tables().read_frame_labels(y, self.universum_label)

    def _check_universum_label(self, coding: Coding, marks_rows: bool, has_universum: bool) -> None:
        """Refuse a `universum_label` that no row has, unless it only names a prediction."""
        has_other_rows = has_universum or self.make_universum
        names_a_prediction = self.reject or (self.three_way and has_other_rows)
        if coding.universum is not None and not marks_rows and not names_a_prediction:
            raise InputError(
                f"no row has the universum_label {coding.universum!r}, so that universum is empty."
            )

    def _with_label_for_no_class(self, coding: Coding) -> Coding:
        """Add the label to predict for a row of no class, where the number 0 would not do."""
        if coding.universum is not None or not coding.needs_names:
            return coding
        if self.three_way:
            raise InputError("three_way needs a universum_label to predict inside the tube.")
        if not self.reject:
            return coding
        label = 0 if coding.classes.dtype.kind in "iuf" else NO_CLASS
        if label in coding.classes.tolist():
            raise InputError(
                f"{label!r} is a class, so reject needs a universum_label for the rejected rows."
            )
        return coding._replace(universum=label, universum_number=coding.numbers.max(initial=0) + 1)

    def _name_classes(self, coding: Coding) -> None:
        self._coding = coding
        self.classes_ = coding.classes[self._order]

    @property
    def _order(self) -> Ints:
        return np.argsort(self._coding.classes, kind="stable")

    @property
    def universum_support_(self) -> Ints:
        """The rows of the universum that are support vectors. Generated rows follow those given."""
        rows = self._source_rows - self.model_.provenance.data_rows
        return rows[rows >= 0]

    @property
    def universum_cost_(self) -> float:
        """The universum cost that was used, or the mean where each machine has its own."""
        return self.model_.universum_cost

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's class, or the label for no class if the model abstains on it."""
        decision = self._apply(X, lambda predictor, rows: predictor.decide(rows, exact=False))
        return self._coding.predictable(self._target.abstains)[decision.classes]

    def decision_function(self, X: Any) -> Floats:
        """Return f(x), positive for `classes_[1]`; or with more classes, one value for each."""
        scores = self._apply(X, Predictor.decide).scores
        if len(self.classes_) == 2:
            return scores if self._order[0] == 0 else -scores
        return scores[:, self._order]

    @available_if(lambda self: self.probability)
    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithms of `predict_proba`."""
        log_probabilities = self._apply(X, Predictor.decide).log_probabilities
        if log_probabilities is None or not self.model_.settings.probability:
            raise InputError("this model was fitted without probability=True; fit it again.")
        return log_probabilities[:, self._order]

    @available_if(lambda self: self.probability)
    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each of `classes_`. This needs probability=True."""
        return np.exp(self.predict_log_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy. Rows with the universum's label count only if the model abstains."""
        predicted, y = self.predict(X), column_or_1d(y)
        check_consistent_length(predicted, y, sample_weight)
        is_of_a_table = isinstance(self.model_.features.columns, TableColumns)
        if is_of_a_table and kind_of(self.classes_) == "strings":
            y = self._as_in_training(y)
        universum = self._coding.universum
        labelled = np.ones(len(y), bool) if universum is None else np.asarray(y != universum)
        if labelled.any() and kind_of(y[labelled]) != kind_of(self.classes_):
            raise InputError(
                f"y holds {kind_of(y[labelled])} and the classes are {kind_of(self.classes_)}, so "
                f"none could match; give labels such as {self.classes_.tolist()[0]!r}."
            )
        if y.dtype.kind == predicted.dtype.kind == "f":  # 0.1 is 0.1 in either precision
            coarser = min(y.dtype, predicted.dtype, key=lambda dtype: dtype.itemsize)
            predicted, y = predicted.astype(coarser), y.astype(coarser)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
        if not self._target.abstains:
            weights = weights * labelled
        if not weights.any():
            raise InputError("every row is universum or has weight 0, so none can be scored.")
        return float(np.average(predicted == y, weights=weights))

    def _as_in_training(self, y: np.ndarray) -> np.ndarray:
        """Write each label as the training table did, whatever its letter case or spacing."""
        known = [str(name) for name in (self._target.names or {}).values()]
        find = WordIndex(known).find
        words = map(str, y.tolist())
        return np.array([word if (index := find(word)) is None else known[index] for word in words])

    @property
    def _target(self) -> Classes:
        assert isinstance(self.model_.target, Classes)
        return self.model_.target

    def _tuple_types(self) -> dict[str, Any]:
        return super()._tuple_types() | {"_coding": Coding}

    def _check_storable(self) -> None:
        check_storable(self._coding, self._target)

    def _restore_labels(self) -> None:
        coding = Coding.restored(self._target)
        self._name_classes(coding)
        self.universum_label = coding.universum
        self.positive = coding.label_of(self.model_.settings.positive)
        self.class_weight = coding.weights_by_label(self.model_.settings.class_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = not self.three_way
        return tags


def _check_classes(y: np.ndarray) -> None:
    """Refuse labels that look like regression targets, as scikit-learn's classifiers do."""
    if y.dtype.kind in "iub":
        return
    if y.dtype.kind == "f" and len(np.unique(y)) <= min(_MOST_FRACTIONAL_CLASSES, len(y) // 2):
        return
    check_classification_targets(y)
