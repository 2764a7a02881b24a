"""What the classifiers share: labels of any type, a universum, and their answers."""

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
from usvm_cli.model import Predictor
from usvm_cli.targets import NO_CLASS, Classes, Coding, kind_of
from usvm_cli.words import folded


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
        few_fractions = y.dtype.kind == "f" and len(np.unique(y)) <= min(20, len(y) // 2)
        if not few_fractions and y.dtype.kind not in "iub":  # 1.5 may be a class
            check_classification_targets(y)
        coding, labels = Coding.of(y, order, self.universum_label, self._is_ranked)
        coding = self._with_neutral(coding, bool(np.isnan(labels).any()), universum is not None)
        coded = {
            "universum_label": coding.universum_number,
            "positive": coding.number_of(self.positive, "positive"),
            "class_weight": coding.weights_by_number(self.class_weight),
        }
        parts = inputs.universum_parts(universum)
        labelling = inputs.Labelling(coding.target, labels, sample_weight, groups, name)
        self._train(X, labelling, parts, coded)
        if order is None and self.model_.formulation.is_ordinal:
            warn_of_guessed_ranks(coding)
        self._name_classes(coding.only(self.model_.classes))
        return self

    def _declared_order(self, y: Any) -> list[Any] | None:
        return declared_order(y)

    def _with_neutral(self, coding: Coding, marked: bool, given: bool) -> Coding:
        only_a_name = self.reject or (self.three_way and (given or self.make_universum))
        if coding.universum is not None and not marked and not only_a_name:
            raise InputError(
                f"no row has the universum_label {coding.universum!r}, so that universum is empty."
            )
        if self.three_way and coding.needs_names and coding.universum is None:
            raise InputError("three_way needs a universum_label to answer inside the tube.")
        if not (self.reject and coding.needs_names and coding.universum is None):
            return coding
        answer = 0 if coding.classes.dtype.kind in "iuf" else NO_CLASS
        if answer in coding.classes.tolist():
            raise InputError(f"{answer!r} is a class, so reject needs a universum_label to answer.")
        return coding._replace(universum=answer, universum_number=coding.numbers.max(initial=0) + 1)

    def _name_classes(self, coding: Coding) -> None:
        self._coding = coding
        self.classes_ = coding.classes[self._order]

    @property
    def _order(self) -> Ints:
        return np.argsort(self._coding.classes, kind="stable")

    @property
    def universum_support_(self) -> Ints:
        """The rows of the universum that are support vectors; generated rows follow those given."""
        rows = self._source_rows - self.model_.provenance.data_rows
        return rows[rows >= 0]

    @property
    def universum_cost_(self) -> float:
        return self.model_.universum_cost

    def predict(self, X: Any) -> np.ndarray:
        decision = self._apply(X, lambda predictor, rows: predictor.decide(rows, exact=False))
        return self._coding.predictable(self.model_.target.abstains)[decision.classes]

    def decision_function(self, X: Any) -> Floats:
        """f(x) for two classes, positive for `classes_[1]`; otherwise one value a class."""
        scores = self._apply(X, Predictor.decide).scores
        if len(self.classes_) == 2:
            return scores if self._order[0] == 0 else -scores
        return scores[:, self._order]

    @available_if(lambda self: self.probability)
    def predict_log_proba(self, X: Any) -> Floats:
        logs = self._apply(X, Predictor.decide).log_probabilities
        if logs is None or not self.model_.settings.probability:
            raise InputError("this model was fitted without probability=True; fit it again.")
        return logs[:, self._order]

    @available_if(lambda self: self.probability)
    def predict_proba(self, X: Any) -> Floats:
        return np.exp(self.predict_log_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. Rows of the universum's label count only if that is an answer."""
        answers, y = self.predict(X), column_or_1d(y)
        check_consistent_length(answers, y, sample_weight)
        if isinstance(self.model_.features.columns, TableColumns) and self._has_words:
            y = self._as_in_training(y)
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
        weights = weights * (labelled | self.model_.target.abstains)
        if not weights.any():
            raise InputError("every row is universum or has weight 0, so none can be scored.")
        return float(np.average(answers == y, weights=weights))

    @property
    def _has_words(self) -> bool:
        return kind_of(self.classes_) == "strings"

    def _as_in_training(self, y: np.ndarray) -> np.ndarray:
        """Write each label as the training table did, whatever its letter case or spacing."""
        known = [str(name) for name in (self._target.names or {}).values()]
        spellings = {folded(word): word for word in known}
        words = map(str, y.tolist())
        return np.array(
            [word if word in known else spellings.get(folded(word), word) for word in words]
        )

    @property
    def _target(self) -> Classes:
        assert isinstance(self.model_.target, Classes)
        return self.model_.target

    def _tuple_types(self) -> dict[str, Any]:
        return super()._tuple_types() | {"_coding": Coding}

    def _check_storable(self) -> None:
        check_storable(self._coding, self._target)

    def _restore_labels(self) -> None:
        self._name_classes(coding := Coding.restored(self._target))
        self.universum_label = coding.universum
        self.positive = coding.label_of(self.model_.settings.positive)
        self.class_weight = coding.weights_by_label(self.model_.settings.class_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = not self.three_way
        return tags
