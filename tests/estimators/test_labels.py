"""Labels of every type in Python, and rows that weigh nothing."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from references import ranks, two_classes
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

from usvm_cli import KSVCR, SVORM, USVM, InputError


def ordered(codes, names):
    return pd.Series(pd.Categorical.from_codes(codes, names, ordered=True))


@pytest.mark.parametrize("estimator", [USVM, SVORM])
@pytest.mark.parametrize(
    "spell",
    [
        np.array(["2", "10"]).take,
        np.array(["-1", "+1"]).take,
        lambda y: ordered(y, ["low", "high"]),
    ],
)
def test_two_classes_follow_numpys_order(estimator, spell):
    X, y, _ = two_classes(0, rows=100)
    y = spell((y > 0).astype(int))
    model, peer = estimator(probability=True).fit(X, y), SVC(kernel="linear", tol=1e-8).fit(X, y)
    assert np.array_equal(model.classes_, peer.classes_)
    assert model.decision_function(X) == pytest.approx(peer.decision_function(X), abs=1e-4)
    assert model.coef_ == pytest.approx(peer.coef_, abs=1e-4)
    assert model.intercept_ == pytest.approx(peer.intercept_, abs=1e-4)
    assert model.dual_coef_ @ model.support_vectors_ == pytest.approx(model.coef_)
    assert np.array_equal(model.n_support_, peer.n_support_)
    assert np.array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], model.predict(X))
    assert model.predict_log_proba(X) == pytest.approx(np.log(model.predict_proba(X)))
    assert cross_val_score(estimator(), X, y, scoring="roc_auc").mean() > 0.9
    assert CalibratedClassifierCV(estimator()).fit(X, y).score(X, y) > 0.8


@pytest.mark.parametrize("estimator", [USVM, KSVCR, SVORM])
def test_many_classes_follow_numpys_order_and_ranks_keep_their_own(estimator):
    X, rank = ranks(0, count=3, noise=0)
    y = ordered(rank.astype(int) - 1, ["low", "medium", "high"])
    model = estimator(cost=10).fit(X, y)
    assert model.classes_.tolist() == ["high", "low", "medium"]
    assert np.array_equal(
        model.classes_[model.decision_function(X).argmax(axis=1)], model.predict(X)
    )
    if estimator is SVORM:
        assert model.ranks_.tolist() == ["low", "medium", "high"]
    if estimator is USVM:
        assert model.coef_ == pytest.approx(
            -SVC(kernel="linear", C=10, tol=1e-8).fit(X, y).coef_, abs=1e-3
        )


def test_a_file_holds_the_numbers_that_ranks_spell_in_whatever_order(usvm):
    X, rank = ranks(0, count=3, noise=0)
    y = ordered(rank.astype(int) - 1, [1, 0, 2])
    model = SVORM(cost=100).fit(X, y)
    model.save("model.json")
    usvm.write("x", X, y.to_numpy(int))
    assert usvm.json("predict model.json x")["accuracy"] == model.score(X, y) > 0.95
    usvm("dual-check x --model-file model.json")


@pytest.mark.parametrize(
    "classes",
    [
        np.array([2**53, 2**53 + 1]),
        np.array([1, 2**64 - 1], np.uint64),
        np.array([1.0, 1e20]),
        np.array([0.1, 7], np.float32),
        np.array([-3, 3], np.int8),
        np.array([False, True]),
        np.array(["1", "1.0"]),
        np.array(["nan", "x"], object),
        np.array(["2020-01-01", "2021-05-05"], "datetime64[ns]"),
    ],
    ids=str,
)
def test_labels_come_back_with_their_values_and_type(tmp_path, classes):
    X, y, _ = two_classes(0)
    y = classes[(y > 0).astype(int)]
    model = USVM(class_weight={classes[0]: 2}).fit(X, y)
    model.save(tmp_path / "m")
    loaded = USVM.load(tmp_path / "m")
    assert loaded.predict(X).dtype == y.dtype
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert loaded.score(X, y) == model.score(X, y) == loaded.fit(X, y).score(X, y) > 0.8


def test_labels_that_a_file_cannot_hold_are_refused(tmp_path):
    X, y, _ = two_classes(0)
    model = USVM().fit(X, np.where(y > 0, 1, 2).astype("timedelta64[D]"))
    assert model.classes_[0] == datetime.timedelta(1)
    with pytest.raises(InputError, match="cannot hold"):
        model.save(tmp_path / "m")
    assert not list(tmp_path.iterdir())


def test_a_neutral_label_of_another_type_leaves_the_classes_as_they_are(tmp_path):
    X, y, U = two_classes(0)
    USVM(three_way=True, epsilon=0.5, universum_label="?").fit(X, y > 0, U).save(tmp_path / "m")
    assert set(USVM.load(tmp_path / "m").predict(np.vstack([X, U]))) == {False, True, "?"}


def test_scoring_against_labels_of_another_type_raises():
    X, y, _ = two_classes(0)
    for fitted, scored in [(y, y.astype(str)), (y.astype(str), y)]:
        with pytest.raises(InputError, match="none could match"):
            USVM().fit(X, fitted).score(X, scored)


@pytest.mark.parametrize("estimator", [USVM, KSVCR, SVORM])
@pytest.mark.parametrize(
    "arguments", [{}, {"universum_label": 1}, {"class_weight": {0: 2}, "probability": True}]
)
def test_a_class_or_a_universum_of_weight_0_is_as_if_absent(usvm, estimator, arguments):
    X, y = load_iris(return_X_y=True)
    estimator(kernel="rbf", **arguments).fit(X, y, sample_weight=y != 1).save("model.json")
    model = estimator.load("model.json")
    others = {name: value for name, value in arguments.items() if name != "universum_label"}
    without = estimator(kernel="rbf", **others).fit(X[y != 1], y[y != 1])
    assert model.classes_.tolist() == [0, 2]
    assert model.decision_function(X) == pytest.approx(without.decision_function(X), abs=1e-6)
    assert np.array_equal(model.support_, np.flatnonzero(y != 1)[without.support_])
    usvm.write("x", X, y)
    usvm("dual-check x --model-file model.json")


def test_a_bootstrap_sample_may_miss_a_class():
    X, y = load_iris(return_X_y=True)
    bag = BaggingClassifier(USVM(), 12, random_state=0).fit(X[:101], y[:101])
    assert {len(one.classes_) for one in bag.estimators_} == {2, 3}
    assert bag.score(X[:100], y[:100]) == 1


@pytest.mark.parametrize("settings", ["", "model: svm"])
def test_support_is_in_the_files_own_rows(usvm, settings):
    X, y = load_iris(return_X_y=True)
    usvm.put("usvm.yaml", f"universum_label: 1 / universum_cost: 1 / kernel: rbf / {settings}")
    usvm.write("x", X, y)
    usvm("train x --scale standard")
    model = USVM.load("model.json")
    assert model.support_vectors_ == pytest.approx(X[model.support_])
    assert model.n_support_.tolist() == np.bincount(y[model.support_])[[0, 2]].tolist()
    assert not len(model.universum_support_)


def test_what_users_of_svc_write_is_understood():
    X, y, _ = two_classes(0)
    for gamma in ("scale", "auto"):
        model = USVM(kernel="rbf", gamma=gamma, seed=None, threads=-1).fit(X, y)
        expected = SVC(gamma=gamma, tol=1e-8).fit(X, y).decision_function(X)
        assert model.decision_function(X) == pytest.approx(expected, abs=1e-4)
    for kernel in ("yes", True):
        with pytest.raises(InputError, match="kernel must be one of"):
            USVM(kernel=kernel).fit(X, y)


def test_errors_name_arguments_and_not_flags():
    X, y = load_iris(return_X_y=True)
    for model, phrase in [
        (USVM(three_way=True, universum_label=0, probability=True), "three_way and probability"),
        (USVM(kernel="rbf", solver="coordinate"), 'solver="coordinate"'),
        (USVM(hard_margin=True), "Drop hard_margin"),
    ]:
        with pytest.raises((InputError, RuntimeError), match=phrase) as caught:
            model.fit(X, y)
        assert "--" not in str(pickle.loads(pickle.dumps(caught.value)))


def test_only_ranks_overrule_the_order_of_numbers(usvm):
    X, y, _ = two_classes(0)
    USVM().fit(X, ordered((y < 0).astype(int), [1, -1])).save("model.json")
    usvm.write("x", X, y)
    assert np.array_equal(usvm.scores("x") > 0, np.array(usvm.labels("x")) == "1")


def test_a_fraction_is_the_same_label_in_either_precision():
    X, y, _ = two_classes(0)
    y = np.where(y > 0, 0.1, 0.3)
    assert USVM().fit(X, y.astype(np.float32)).score(X, y) > 0.8


def test_a_message_names_a_class_as_its_user_does():
    X, y = np.arange(7.0)[:, None], ["cat"] * 6 + ["dog"]
    with pytest.raises(ValueError, match="class dog has too few rows"):
        USVM(probability=True).fit(X, y)
    with pytest.raises(ValueError, match=r"one class \(cat\)"):
        USVM().fit(X[:6], y[:6])
