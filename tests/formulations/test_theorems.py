"""The paper's theorems, as corrected, on seeded problems."""

import numpy as np
import pytest
from references import ordinal_svm, ranks, two_classes, universum_svm
from scipy.optimize import linprog

from usvm_cli import KSVCR, SVORM, USVM

TIGHT = {"tolerance": 1e-10}
SEEDS = range(4)


def degrees(a, b):
    return np.degrees(np.arccos(np.clip(a @ b / np.linalg.norm(a) / np.linalg.norm(b), -1, 1)))


def sandwich(seed, spread):
    """A universum between the classes. The wider it is, the further apart SVORM's thresholds."""
    X, y, U = two_classes(seed)
    return X + spread * y[:, None], y, U * spread


@pytest.mark.parametrize("seed", SEEDS)
def test_theorems_1_2_and_4_one_w_and_no_gap(seed):
    X, y, U = two_classes(seed)
    expected = universum_svm(X, y, U, 1, 0.5, 0.1)
    for solver in ("osqp", "working-set", "interior-point", "coordinate", "newton"):
        model = USVM(universum_cost=0.5, solver=solver, **TIGHT).fit(X, y, U)
        assert model.coef_[0] == pytest.approx(expected.w, abs=1e-6)
        assert model.certificate_["dual"] == pytest.approx(expected.objective, rel=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
def test_theorem_3_the_optimal_b_fill_an_interval(usvm, seed):
    X, y, U = two_classes(seed)
    usvm.write("x", X, y)
    usvm.write("u", U)
    found = usvm.json(
        "train x -U u -c 0.001 --universum-cost 0.0001 --epsilon 0.9 --tolerance 1e-10"
    )
    w = universum_svm(X, y, U, 0.001, 0.0001, 0.9).w
    # The least and the greatest b whose slacks cost no more than the least possible.
    signs = np.concatenate([y, np.ones(len(U)), -np.ones(len(U))])
    needs = np.concatenate([np.ones(len(y)), np.full(2 * len(U), -0.9)]) - signs * (
        np.vstack([X, U, U]) @ w
    )
    costs = np.concatenate([[0], np.ones(len(y)), np.full(2 * len(U), 0.1)])
    A, bounds = (
        -np.column_stack([signs, np.eye(len(signs))]),
        [(None, None)] + [(0, None)] * len(signs),
    )
    least = linprog(costs, A, -needs, bounds=bounds).fun
    ends = [
        linprog(
            side * np.eye(len(costs))[0],
            np.vstack([A, costs]),
            np.append(-needs, least + 1e-9),
            bounds=bounds,
        ).x[0]
        for side in (1, -1)
    ]
    assert ends[1] - ends[0] > 0.1
    assert found["bias_interval"] == pytest.approx(ends, abs=1e-5)
    assert found["b"] == pytest.approx(np.mean(ends), abs=1e-5)


def test_theorem_5_free_multipliers_of_each_kind_give_b(usvm):
    X, y, U = two_classes(0, features=12)
    usvm.write("x", X, y)
    usvm.write("u", U)
    found = usvm.json("dual-check x -U u --universum-cost 2 --tolerance 1e-9")["recovered_bias"]
    (b,) = universum_svm(X, y, U, 1, 2, 0.1).offsets
    assert {entry["kind"] for entry in found} == {"alpha", "mu", "nu"}
    for entry in found:  # equation 14 as printed would be off by 2 epsilon for mu and nu
        assert entry["range"] == pytest.approx([b, b], abs=1e-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_theorem_6_ksvcr_is_the_universum_svm(seed):
    X, y, U = two_classes(seed)
    expected = universum_svm(X, y, U, 2, 0.7, 0.3)
    model = KSVCR(cost=2, universum_cost=0.7, delta=0.3, **TIGHT).fit(X, y, U)
    assert model.coef_[0] == pytest.approx(expected.w, abs=1e-6)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("spread", "cost", "wide"), [(1.5, 1.0, True), (0.3, 0.02, False)])
def test_theorem_7_holds_as_corrected_and_fails_as_printed(usvm, seed, spread, cost, wide):
    X, y, U = sandwich(seed, spread)
    ordinal = ordinal_svm([X[y < 0], U, X[y > 0]], [cost] * 3)
    gamma = np.ptp(ordinal.offsets)
    assert (gamma > 2) == wide
    s, epsilon = 1 + gamma / 2, abs(gamma - 2) / (gamma + 2)
    corrected = USVM(cost=cost / s, universum_cost=cost / s, epsilon=epsilon, **TIGHT).fit(X, y, U)
    printed = USVM(cost=cost, universum_cost=cost, epsilon=epsilon, **TIGHT).fit(X, y, U)
    assert corrected.coef_[0] == pytest.approx(ordinal.w / s, abs=1e-5)
    assert printed.coef_[0] != pytest.approx(ordinal.w / (1 - epsilon), rel=0.05)

    usvm.write("x", X, y)
    usvm.write("u", U)
    found = usvm.json(f"compare x -U u -c {cost} --universum-cost {cost} --test x --check")[
        "equivalence"
    ]
    assert found["holds"]
    assert found["angle_degrees"] < 1e-3
    assert found["cost"] == pytest.approx(cost / (1 + found["threshold_distance"] / 2))


def test_the_printed_costs_turn_the_hyperplane():
    X, y, U = two_classes(3)
    ordinal = ordinal_svm([X[y < 0], U, X[y > 0]], [0.1] * 3)
    gamma = np.ptp(ordinal.offsets)
    printed = USVM(cost=0.1, universum_cost=0.1, epsilon=abs(gamma - 2) / (gamma + 2), **TIGHT).fit(
        X, y, U
    )
    assert degrees(printed.coef_[0], ordinal.w) > 0.5


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "solver", ["osqp", "working-set", "interior-point", "coordinate", "newton"]
)
def test_the_order_of_the_thresholds_binds(seed, solver):
    X, y, U = two_classes(seed)
    groups, costs = [X[y < 0], U, X[y > 0]], [1, 0.05, 1]
    assert np.diff(ordinal_svm(groups, costs, ordered=False).offsets) < -0.1
    model = SVORM(universum_cost=0.05, solver=solver, **TIGHT).fit(X, y, U)
    assert model.thresholds_[0] == model.thresholds_[1]
    assert model.coef_[0] == pytest.approx(ordinal_svm(groups, costs).w, abs=1e-5)


@pytest.mark.parametrize(
    ("thresholds", "constraints"), [("adjacent", "explicit"), ("all", "implicit")]
)
def test_svorm_agrees_with_skordinal(thresholds, constraints):
    X, y = ranks(0, rows=200, count=5)
    theirs = pytest.importorskip("skordinal.classifiers")  # it has wheels only for Linux on x86-64
    peer = theirs.SVOR(gamma=0.3, constraints=constraints, tol=1e-5).fit(X, y.astype(int))
    model = SVORM(kernel="rbf", gamma=0.3, thresholds=thresholds).fit(X, y)
    test = ranks(1, rows=500)[0]
    assert np.mean(model.predict(test) == peer.predict(test)) > 0.99
    # skordinal adds 0.001 to the kernel's diagonal.
    assert model.thresholds_ == pytest.approx(peer.thresholds_, abs=0.02)
