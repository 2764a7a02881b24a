"""Many small machines, solved and certified together."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import KERNELS, blobs, file_scores
from sklearn.svm import SVC

from usvm_cli import KSVCR, USVM
from usvm_cli.kernels import Linear, LinearMatrix
from usvm_cli.problem import HingeProblem, Terms, assess


@given(st.integers(0, 999), st.sampled_from([1, 1e9]))
def test_a_problem_in_a_batch_has_the_certificate_that_it_has_alone(seed, heaviest):
    random = np.random.default_rng(seed)
    matrix = LinearMatrix(random.integers(-2, 3, (9, 2)).astype(float), Linear(), compiled=False)

    def side(sign):
        rows = random.choice(9, random.integers(1, 6), replace=False)
        return Terms(rows, sign, 1, random.choice([0.1, 0.2, 0.3 * heaviest], len(rows)))

    problems = [[side(-1), side(+1)] for _ in range(4)]
    batch = HingeProblem.batch(matrix, problems)
    alpha = batch.cost * random.choice([0, 0.5, 1], batch.cost.shape)
    scores = random.integers(-3, 4, alpha.shape) / 2
    together = assess(batch, alpha, scores)
    for index, terms in enumerate(problems):
        problem = HingeProblem.of(matrix, terms)
        alone = assess(problem, alpha[index, : len(problem)], scores[index, : len(problem)])
        for name in (*alone._fields[:-1], "distance"):
            assert getattr(together, name)[index] == pytest.approx(getattr(alone, name)), name


@pytest.mark.parametrize("kernel", KERNELS)
def test_uneven_classes_give_libsvms_machines(usvm, kernel):
    """The largest pair is too large for a batch, and the rest fill several."""
    sizes = [1100, 3, 1000, *range(2, 60, 2)]
    y = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = (blobs(0, len(y), 1, 4)[0] + np.random.default_rng(1).normal(size=(99, 4))[y]) / 4
    USVM(tolerance=1e-5, **KERNELS[kernel]).fit(X, y).save("model.json")
    peer = SVC(tol=1e-4, decision_function_shape="ovo", **KERNELS[kernel]).fit(X, y)
    assert file_scores("model.json", X[:50]) == pytest.approx(
        -peer.decision_function(X[:50]), abs=5e-3
    )
    usvm.write("x", X, y)
    usvm("dual-check x --model-file model.json")


def test_stiff_machines_go_on_alone_and_keep_their_places(usvm):
    X, y = blobs(0, 600, 4, 3, spread=0.5)
    X[y == 1] += 50
    X *= [1, 1000, 1]
    model = USVM(cost=1000).fit(X, y)
    assert len(set(model.model_.machines.solvers)) > 1
    for w, pair in zip(model.coef_, combinations(model.classes_, 2), strict=True):
        own = np.isin(y, pair)
        alone = USVM(cost=1000, solver="clarabel").fit(X[own], y[own]).coef_[0]
        assert np.linalg.norm(w - alone) < 0.05 * np.linalg.norm(alone)


def test_ksvcr_takes_a_sample_of_many_other_rows_unless_told(usvm):
    (X, y), test = blobs(0, 2800, 8, spread=1), blobs(1, 2000, 8, spread=1)
    sampled = KSVCR(kernel="rbf").fit(X, y)
    whole = KSVCR(kernel="rbf", universum_size=len(y)).fit(X, y)
    assert 1.5 * np.count_nonzero(sampled.dual_coef_) < np.count_nonzero(whole.dual_coef_)
    assert sampled.score(*test) == pytest.approx(whole.score(*test), abs=0.005)
    usvm.write("x", X, y)
    assert (
        usvm.json("train x --model ksvcr --universum-size 50")["settings"]["universum_size"] == 50
    )
    usvm("dual-check x --model-file model.json")


def test_a_w_of_next_to_nothing_passes_its_audit(usvm):
    X, y = blobs(0, 400, 12, 1)
    KSVCR().fit(1e-6 * X, y).save("model.json")
    usvm.write("x", 1e-6 * X, y)
    usvm("dual-check x --model-file model.json")
