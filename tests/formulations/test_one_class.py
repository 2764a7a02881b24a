"""The one-class SVM, against its primal QP and LIBSVM."""

from pathlib import Path

import numpy as np
import pytest
from references import ENGINES, KERNELS, amounts, explicit_features, one_class
from sklearn import svm

from usvm_cli import OneClassSVM


@pytest.mark.parametrize(("kernel", "solver"), ENGINES)
@pytest.mark.parametrize("nu", [0.01, 0.2, 0.33, 1])
def test_every_engine_reaches_the_primals_optimum(kernel, solver, nu):
    X = amounts(0)[0] + 4
    X[:5] = X[5:10]
    model = OneClassSVM(nu=nu, tolerance=1e-6, solver=solver, **KERNELS[kernel]).fit(X)
    (features,) = explicit_features([X], **KERNELS[kernel])
    expected = one_class(features, nu) if nu < 1 else None
    w = features.sum(axis=0) if expected is None else expected.w
    assert model.certificate_["primal"] == pytest.approx(-w @ w / 2, rel=1e-5)
    assert model.score_samples(X) == pytest.approx(features @ w, rel=2e-3)
    if nu == 1:
        assert model.decision_function(X).max() == pytest.approx(0, abs=1e-9 * w @ w)


@pytest.mark.parametrize(("kernel", "solver"), [("rbf", "auto"), ("poly", "auto"), *ENGINES[-4:-1]])
def test_a_large_weighted_fit_has_libsvms_scores(kernel, solver):
    X, weights = amounts(1, rows=5000)[0] + 3, np.resize([0.5, 1, 2], 5000)
    model = OneClassSVM(nu=0.1, solver=solver, **KERNELS[kernel]).fit(X, sample_weight=weights)
    peer = svm.OneClassSVM(nu=0.1, **KERNELS[kernel]).fit(X, sample_weight=weights)
    expected = peer.decision_function(X)
    assert model.decision_function(X) == pytest.approx(expected, abs=2e-3 * expected.std())
    assert model.offset_ == pytest.approx(peer.offset_, rel=1e-3)


def test_labels_are_ignored_and_the_summary_gives_the_share_outside(usvm):
    X, y = amounts(2, rows=200)
    usvm.write("x", X, y)
    usvm.put(
        "bare", "\n".join(line.partition(" ")[2] for line in Path("x").read_text().splitlines())
    )
    found = usvm.json("train x --model one-class --nu 0.2")
    assert found["settings"]["kernel"] == "rbf"
    assert (
        found["outside"]
        == np.mean(np.array(usvm.labels("x")) == "-1")
        == pytest.approx(0.2, abs=0.05)
    )
    assert usvm.json("predict model.json x")["accuracy"] is None
    usvm("dual-check bare --model-file model.json")
    usvm.write("test", np.vstack([X / 3, X + 9]), np.repeat([1, -1], 200))
    assert usvm.json("predict model.json test")["auc"] == 1
    compared = usvm.json("compare bare --models one-class --nu 0.2 --test test")["models"][
        "one-class"
    ]
    assert compared["accuracy"] == usvm.json("predict model.json test")["accuracy"]
    assert (
        0.03 < usvm.json("compare bare --models one-class")["models"]["one-class"]["outside"] < 0.3
    )
    usvm("plot model.json x -o scores.png")
    usvm.refuses("tune x --model one-class", "no labels to judge by")
    usvm.refuses("train x --model one-class -c 2", "takes no cost")


@pytest.mark.parametrize("rows", [50, 3000])
def test_rows_around_the_origin_have_no_linear_boundary(usvm, rows):
    usvm.write("x", amounts(0, rows)[0])
    usvm.refuses("train x --model one-class -t linear", "--kernel rbf", status=3)


@pytest.mark.parametrize(("solver", "rows"), [("osqp", 200), ("auto", 300), ("auto", 3000)])
def test_rows_on_the_boundary_are_inside_alone_or_together(solver, rows):
    X = np.random.default_rng(0).integers(2, size=(rows, 3))
    model = OneClassSVM(solver=solver).fit(X)
    assert (model.predict(X) == 1).all()
    assert all(model.predict([row]) == 1 for row in np.unique(X, axis=0))
