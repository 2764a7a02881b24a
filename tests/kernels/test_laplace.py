"""Models of the Laplace kernel are those that scikit-learn fits on `laplacian_kernel`."""

import numpy as np
import pytest
from references import amounts, blobs, explicit_features, two_classes, universum_svm
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn import svm
from sklearn.metrics.pairwise import laplacian_kernel

from usvm_cli import SVR, USVM, OneClassSVM


@pytest.mark.parametrize(("rows", "features", "fill"), [(80, 4, 1), (900, 30, 1), (900, 300, 0.03)])
def test_two_classes_get_libsvms_scores_also_with_unseen_features(usvm, rows, features, fill):
    X, y, new = two_classes(0, rows, 50, features + 1, fill)
    X[:, -1] = 0
    usvm.write("x", X, y)
    usvm.write("new", new)
    gamma = usvm.json("train x -t laplace -c 3 --tolerance 1e-7")["settings"]["gamma"]
    assert gamma == pytest.approx(1 / pdist(X, "cityblock").mean(), rel=0.02)
    peer = svm.SVC(kernel="precomputed", C=3, tol=1e-7).fit(laplacian_kernel(X, gamma=gamma), y)
    expected = peer.decision_function(laplacian_kernel(new, X, gamma))
    assert usvm.scores("new") == pytest.approx(expected, abs=2e-4)
    usvm("dual-check x --model-file model.json")


def test_many_classes_regression_and_one_class_are_libsvms():
    ours = {"kernel": "laplace", "gamma": 0.2, "tolerance": 1e-8}
    theirs = {"kernel": "precomputed", "tol": 1e-8}
    X, y = blobs(0, rows=200, spread=1)
    K = laplacian_kernel(X, gamma=0.2)
    votes = svm.SVC(**theirs).fit(K, y).predict(K)
    assert np.mean(USVM(cost=1, **ours).fit(sparse.csr_array(X), y).predict(X) == votes) > 0.99
    inside = svm.OneClassSVM(nu=0.2, **theirs).fit(K).decision_function(K)
    found = OneClassSVM(nu=0.2, **ours).fit(X).decision_function(X)
    assert found == pytest.approx(inside, abs=1e-3)

    X, y = amounts(0)
    K = laplacian_kernel(X, gamma=0.2)
    values = svm.SVR(C=5, epsilon=0.3, **theirs).fit(K, y).predict(K)
    assert SVR(cost=5, epsilon=0.3, **ours).fit(X, y).predict(X) == pytest.approx(values, abs=1e-3)


def test_a_universum_gives_the_primals_optimum(usvm):
    X, y, U = two_classes(0)
    usvm.write("x", X, y)
    usvm.write("u", U)
    usvm("train x -U u -t laplace -g 0.3 -c 2 --universum-cost 1 --epsilon 0.1 --tolerance 1e-8")
    rows, others = explicit_features([X, U], "laplacian", gamma=0.3)
    primal = universum_svm(rows, y, others, 2, 1, 0.1)
    assert usvm.scores("x") == pytest.approx(rows @ primal.w + primal.offsets, abs=1e-3)


def test_a_large_offset_changes_no_score():
    X, y, _ = two_classes(0, rows=700)
    near, far = (USVM(kernel="laplace", tolerance=1e-6).fit(X + by, y) for by in (0, 1e9))
    assert far.decision_function(X + 1e9) == pytest.approx(near.decision_function(X), abs=1e-3)


def test_libsvm_has_no_such_kernel_to_export_to(usvm):
    usvm("train data/iris.txt -t laplace")
    usvm.refuses("export model.json --format libsvm -o out", "laplace")
