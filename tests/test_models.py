"""What each model answers, against scikit-learn and the rules themselves."""

import numpy as np
import pytest
from references import KERNELS, ranks, two_classes, universum_svm
from scipy import sparse
from sklearn import metrics, preprocessing
from sklearn.datasets import load_digits, load_iris
from sklearn.svm import SVC

from usvm_cli import KSVCR, USVM
from usvm_cli.dataset import Dataset
from usvm_cli.prediction import Predictor


def machine_values(model, X):
    scores = Predictor(model.model_).scores(Dataset(X, np.arange(X.shape[1]) + 1, np.zeros(len(X))))
    return scores + model.intercept_


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_many_classes_with_default_settings_match_svc(kernel):
    X, y = load_digits(return_X_y=True)
    model, peer = (
        USVM(kernel=kernel).fit(X[:900], y[:900]),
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


def test_thousands_of_wide_linear_machines_keep_support_vectors_in_place_of_w(usvm):
    X = sparse.random(100, 9000, 0.02, "csr", random_state=0)
    y = np.arange(100) // 4
    usvm.write("x", X.toarray(), y)
    usvm("train x")
    assert USVM.load("model.json").model_.coefficients is not None
    assert usvm.json("predict model.json x")["accuracy"] == 1
    usvm("dual-check x --model-file model.json")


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
    usvm(f"train x -t rbf --class-weight {flags}")
    assert usvm.scores("x") == pytest.approx(
        SVC(class_weight=weights, tol=1e-7).fit(X, y).decision_function(X), abs=1e-4
    )


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("fill", [1, 0.2])
@pytest.mark.parametrize(
    ("method", "scaler"),
    [
        ("standard", preprocessing.StandardScaler()),
        ("range", preprocessing.MinMaxScaler((-1, 1))),
        ("maxabs", preprocessing.MaxAbsScaler()),
    ],
)
def test_scaling_is_fitted_on_the_labelled_rows_and_applies_to_the_universum(
    kernel, fill, method, scaler
):
    X, y, U = (part * 50 for part in two_classes(1, rows=60, features=6, fill=fill))
    X[:, 0], U[:, 0], U[:, 1] = X[:, 0] + 1e4, U[:, 0] + 1e4, U[:, 1] * 3
    common = {"kernel": kernel, "universum_cost": 0.3, "tolerance": 1e-9}
    model = USVM(scale=method, **common).fit(X, y, U)
    peer = USVM(**common).fit(scaler.fit_transform(X), y, scaler.transform(U))
    assert model.decision_function(U) == pytest.approx(
        peer.decision_function(scaler.transform(U)), abs=1e-5
    )


def test_scaling_keeps_sparse_rows_sparse_or_names_the_scaling_that_would():
    X, y = sparse.random(1500, 20_000, 0.001, "csr", random_state=0), np.arange(1500) % 2
    assert USVM(kernel="rbf", scale="standard").fit(X, y).model_.vectors.nnz <= X.nnz
    with pytest.raises(ValueError, match='scale="maxabs" keeps them sparse'):
        USVM(kernel="poly", scale="standard").fit(X, y)


def test_predicts_metrics_are_scikit_learns(usvm):
    X, y, _ = two_classes(2, rows=200)
    y[:50] = 1
    usvm.write("x", X.round(), y)
    usvm("train x")
    found, labels = usvm.json("predict model.json x"), np.array(usvm.labels("x"), dtype=float)
    assert found["accuracy"] == metrics.accuracy_score(y, labels)
    assert found["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(y, labels))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, usvm.scores("x")))
    assert found["confusion"] == metrics.confusion_matrix(y, labels).tolist()
    usvm(f"predict model.json x --min-accuracy {found['accuracy']}")
    usvm("predict model.json x --min-accuracy 0.999 -o out", status=1)
    assert np.array_equal(np.loadtxt("out"), labels)

    X, y = ranks(0, noise=1.5)
    usvm.write("x", X, y)
    usvm("train x --model svorm")
    error = metrics.mean_absolute_error(y, np.array(usvm.labels("x"), dtype=float))
    assert usvm.json("predict model.json x")["mae"] == pytest.approx(error)


def test_the_universum_helps_on_the_streaky_digits(usvm):
    accuracies = []
    for universum in ("", "-U data/blanks.txt"):
        usvm(f"train data/digits.txt {universum}")
        accuracies.append(usvm.json("predict model.json data/digits-test.txt")["accuracy"])
    assert accuracies[1] > accuracies[0] + 0.03
