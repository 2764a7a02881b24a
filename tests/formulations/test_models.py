"""What each model answers, against scikit-learn and the rules themselves."""

import numpy as np
import pytest
from references import ranks, two_classes, universum_svm
from sklearn.datasets import load_digits, load_iris
from sklearn.svm import SVC

from usvm_cli import KSVCR, USVM
from usvm_cli.data.dataset import Dataset
from usvm_cli.model.prediction import Predictor


def machine_values(model, X):
    scores = Predictor(model.model_).scores(Dataset(X, np.arange(X.shape[1]) + 1, np.zeros(len(X))))
    return scores + model.intercept_


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_many_classes_with_default_settings_match_svc(kernel):
    X, y = load_digits(return_X_y=True)
    model, peer = (
        USVM(kernel=kernel, gamma="scale").fit(X[:900], y[:900]),
        SVC(kernel=kernel, break_ties=True).fit(X[:900], y[:900]),
    )
    assert np.mean(model.predict(X[900:]) == peer.predict(X[900:])) > 0.997
    assert np.array_equal(model.predict(X), model.decision_function(X).argmax(axis=1))
    assert len(np.setxor1d(model.support_, peer.support_)) < 0.03 * len(peer.support_)


def test_ksvcr_with_default_settings_is_within_a_point_of_svc():
    X, y = load_digits(return_X_y=True)
    scores = [
        estimator.fit(X[::2], y[::2]).score(X[1::2], y[1::2])
        for estimator in (KSVCR(kernel="rbf"), SVC())
    ]
    assert scores[0] > scores[1] - 0.01


def test_the_tube_vote_counts_against_both_classes():
    X, y = load_iris(return_X_y=True)
    model = KSVCR(kernel="rbf", vote="tube", delta=0.4, universum_cost=1).fit(X, y)
    votes = np.zeros((len(X), 3))
    for f, (lesser, greater) in zip(
        machine_values(model, X).T, [(0, 1), (0, 2), (1, 2)], strict=True
    ):
        votes[:, lesser] += np.select([f <= -0.4, f < 0.4], [1, -1])
        votes[:, greater] += np.select([f >= 0.4, f > -0.4], [1, -1])
    assert np.array_equal(model.decision_function(X).round(), votes)
    assert votes.min() < 0


def test_a_universum_serves_every_pair_and_the_table_holds_each_vector_once():
    X, y = ranks(0, count=3)
    U = two_classes(1, features=3)[2]
    model = USVM(universum_cost=0.3, tolerance=1e-8).fit(X, y, U)
    expected = universum_svm(X[y != 2], np.where(y[y != 2] == 3, 1, -1), U, 1, 0.3, 0.1)
    assert model.coef_[1] == pytest.approx(expected.w, abs=1e-5)
    vectors = USVM(kernel="rbf").fit(X, y, U).model_.vectors
    assert len(np.unique(vectors, axis=0)) == len(vectors)


@pytest.mark.parametrize("model", ["usvm", "ksvcr", "svorm"])
def test_three_way_recognises_the_papers_third_class(usvm, model):
    usvm.put("x", "-1 1:-2 / -1 1:-2.1 / 0 1:0.05 / 0 1:-0.05 / 1 1:2 / 1 1:2.1")
    found = usvm.json(f"train x --model {model} --universum-label 0 --three-way -c 100")
    assert (found["universum_cost"], found["universum_in_tube"]) == (100, 1)
    assert usvm.labels("x") == ["-1", "-1", "0", "0", "1", "1"]
    assert usvm.json("predict model.json x")["confusion"] == (2 * np.eye(3)).tolist()
    usvm(f"train x --model {model} --universum-label 0 --universum-cost 1")
    assert usvm.labels("x") == ["-1", "-1", "1", "-1", "1", "1"]


def test_three_way_needs_a_label_that_is_no_class(usvm):
    usvm.put("x", "0 1:-2 / 1 1:2")
    usvm.put("u", "1:0.01")
    usvm.refuses("train x -U u --three-way", "0 is a class")
    usvm("train x -U u --three-way --universum-label 9")
    assert usvm.labels("u") == ["9"]


@pytest.mark.parametrize(
    ("flags", "weights"), [("balanced", "balanced"), ("1=3 --class-weight -1=0.5", {1: 3, -1: 0.5})]
)
def test_class_weights_match_svc(usvm, flags, weights):
    X, y, _ = two_classes(0, rows=90)
    y[:30] = 1
    usvm.write("x", X, y)
    usvm(f"train x -t rbf -g scale --class-weight {flags}")
    assert usvm.scores("x") == pytest.approx(
        SVC(class_weight=weights, tol=1e-7).fit(X, y).decision_function(X), abs=1e-4
    )
