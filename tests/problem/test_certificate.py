"""The certificate and the best thresholds."""

import numpy as np
import pytest
from references import two_classes

from usvm_cli.kernels.linear import Linear, LinearMatrix
from usvm_cli.problem.certificate import assess
from usvm_cli.problem.hinge import HingeProblem, Terms

LINEAR_SOLVERS = [
    "auto",
    "osqp",
    "clarabel",
    "working-set",
    "interior-point",
    "coordinate",
    "newton",
]
MODELS = ["usvm", "ksvcr", "svorm", "svm"]


@pytest.mark.parametrize("kernel", ["poly", "rbf"])
@pytest.mark.parametrize("features", [4, 60, 300])
def test_training_reports_the_certificate_that_all_scores_in_float64_give(usvm, kernel, features):
    X, y, U = two_classes(0, 2500, 500, features)
    y[::9] *= -1
    usvm.write("x", X, y)
    usvm.write("u", U)
    trained = usvm.json(f"train x -U u --universum-cost 0.1 -t {kernel} --solver working-set")
    audited = usvm.json("dual-check x -U u --model-file model.json")
    assert audited["independent"] is None
    assert trained["gap"] == pytest.approx(audited["gap"], rel=1e-4)
    assert trained["kkt_violation"] == pytest.approx(audited["kkt_violation"], rel=1e-6)
    assert trained["dual"] == pytest.approx(audited["dual"], rel=1e-6)


def test_the_certificate_of_a_problem_solved_by_hand():
    """Points at 0 and 2: w = 1 and b = -1, with both multipliers 1/2."""
    matrix = LinearMatrix(np.array([[0.0], [2.0]]), Linear(), compiled=False)
    problem = HingeProblem.of(
        matrix, [Terms(np.array([k]), 2 * k - 1, 1, np.array([9.0])) for k in (0, 1)]
    )

    def judged(*alpha):
        return assess(problem, np.array(alpha), problem.scores(np.array(alpha)))

    best, loose = judged(0.5, 0.5), judged(0.25, 0.25)
    assert (best.primal, best.dual, best.kkt_violation, best.thresholds) == (0.5, 0.5, 0, [1])
    assert (loose.primal, loose.dual, loose.kkt_violation) == (0.125 + 9, 0.375, 1)
    assert not loose.holds(0.5)
    assert not judged(0.501, 0.5).holds(0.5)


@pytest.mark.parametrize("solver", LINEAR_SOLVERS)
@pytest.mark.parametrize("model", MODELS)
def test_without_a_free_multiplier_b_is_the_midpoint(usvm, solver, model):
    usvm.put("x", "-1 / -1 1:1 / 1 1:2 / 1 1:10")
    found = usvm.json(f"train x -c 0.01 --solver {solver} --model {model}")
    assert found["bias_interval"] == pytest.approx([-1, -0.1], abs=1e-6)
    assert found["b"] == pytest.approx(-0.55, abs=1e-6)


@pytest.mark.parametrize(
    "options",
    [*(f"--solver {name}" for name in LINEAR_SOLVERS), "-t rbf", "-t poly --solver working-set"],
)
def test_one_point_under_both_labels(usvm, options):
    usvm.put("x", "1 1:1 / -1 1:1")
    found = usvm.json(f"train x {options}")
    assert (found["b"], found["margin"]) == (0, None)
    assert usvm.scores("x").tolist() == [0, 0]
    usvm.refuses("predict model.json x --distances", "w is 0")
