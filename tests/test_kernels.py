"""Kernel values, their error bound, and the certificate that leans on it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import KERNELS, two_classes
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels

from usvm_cli import USVM
from usvm_cli.certificate import assess
from usvm_cli.dataset import Dataset
from usvm_cli.kernels import Kernel
from usvm_cli.points import arranged
from usvm_cli.problem import HingeProblem, Terms
from usvm_cli.space import Space


@given(
    st.integers(0, 999),
    st.integers(1, 300),
    st.sampled_from([3, 120]),
    st.sampled_from([1, 0.1]),
    st.sampled_from(["poly", "rbf"]),
    st.booleans(),
)
def test_values_are_within_their_rounding_bound(seed, rows, features, fill, name, compiled):
    X = two_classes(seed, rows, 0, features, fill)[0]
    parameters = {key: value for key, value in KERNELS[name].items() if key != "kernel"}
    expected = pairwise_kernels(X, metric=name, **parameters)
    space, everything = Space(arranged(X), Kernel(name, **parameters), compiled), np.arange(rows)
    assert space.gram(everything, np.float64) == pytest.approx(expected, rel=1e-9, abs=1e-9)
    if space.suits_float32:
        bound = np.outer(space.rounding(everything, np.float32, 1.0), space.sizes)
        assert (
            np.abs(space.gram(everything, np.float32) - expected) <= np.maximum(bound, bound.T)
        ).all()
    weights, some = np.resize([0, 1.5, -2], rows), everything[::2]
    assert space.scores(weights, some) == pytest.approx(
        expected[some] @ weights, rel=1e-8, abs=1e-8
    )


@pytest.mark.parametrize("compiled", [False, True])
def test_near_points_far_from_the_origin_keep_their_distance(compiled):
    X = np.array([[0.0], [1.0], [3e9], [3e9 + 0.5], [-7e9]])
    found = Space(X, Kernel("rbf", 1.0), compiled).gram(np.arange(5), np.float64)
    assert found == pytest.approx(np.exp(-cdist(X, X, "sqeuclidean")), abs=1e-12)


@pytest.mark.parametrize("kernel", ["poly", "rbf"])
@pytest.mark.parametrize("features", [4, 60])
def test_training_reports_the_certificate_that_all_scores_in_float64_give(usvm, kernel, features):
    X, y, U = two_classes(0, 2500, 500, features)
    y[::9] *= -1
    usvm.write("x", X, y)
    usvm.write("u", U)
    trained = usvm.json(f"train x -U u --universum-cost 0.1 -t {kernel}")
    audited = usvm.json("dual-check x -U u --model-file model.json")
    assert trained["solver"] == "working-set"
    assert audited["independent"] is None
    assert trained["gap"] == pytest.approx(audited["gap"], rel=1e-4)
    assert trained["kkt_violation"] == pytest.approx(audited["kkt_violation"], rel=1e-6)
    assert trained["dual"] == pytest.approx(audited["dual"], rel=1e-6)


def test_the_certificate_of_a_problem_solved_by_hand():
    """Points at 0 and 2: w = 1 and b = -1, with both multipliers 1/2."""
    space = Space(np.array([[0.0], [2.0]]), Kernel(), compiled=False)
    problem = HingeProblem.of(
        space, [Terms(np.array([k]), 2 * k - 1, 1, np.array([9.0])) for k in (0, 1)]
    )

    def judged(*alpha):
        return assess(problem, np.array(alpha), problem.scores(np.array(alpha)))

    best, loose = judged(0.5, 0.5), judged(0.25, 0.25)
    assert (best.primal, best.dual, best.kkt_violation, best.thresholds) == (0.5, 0.5, 0, [1])
    assert (loose.primal, loose.dual, loose.kkt_violation) == (0.125 + 9, 0.375, 1)
    assert not loose.holds(0.5)
    assert not judged(0.501, 0.5).holds(0.5)


def test_fast_labels_are_those_of_the_exact_scores():
    X, y, _ = two_classes(1, 1500)
    model = USVM(kernel="rbf", cost=100).fit(X, y)
    inside, outside = X[y < 0][:200], X[y > 0][:200]
    for _ in range(30):  # rows ever nearer the boundary, until float32 cannot tell their side
        middle = (inside + outside) / 2
        positive = (model.decision_function(middle) >= 0)[:, None]
        inside, outside = np.where(positive, inside, middle), np.where(positive, middle, outside)
    rows = np.vstack([inside, outside])
    assert np.array_equal(model.predict(rows) > 0, model.decision_function(rows) >= 0)


def test_the_fingerprint_sees_numbers_and_order_but_not_layout():
    X, y, _ = two_classes(2, fill=0.3)

    def of(points, labels=y):
        return Dataset(points, np.arange(4) + 1, labels).fingerprint()

    assert of(X) == of(arranged(X)) == of(np.where(X == 0, -0.0, X))
    assert len({of(X), of(-X), of(X[::-1]), of(X[:, ::-1]), of(X, -y), of(X * (1 + 1e-15))}) == 6
