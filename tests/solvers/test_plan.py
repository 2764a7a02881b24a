"""Which engine goes first."""

import numpy as np
import pytest

from usvm_cli.kernels import Linear, LinearMatrix
from usvm_cli.problem import HingeProblem, Terms
from usvm_cli.solvers import Plan


@pytest.mark.parametrize(
    ("rows", "features", "first"), [(100_000, 60, "interior-point"), (3000, 1000, "working-set")]
)
def test_only_wide_stiff_rows_get_a_trial_before_the_interior_point(rows, features, first):
    matrix = LinearMatrix(np.random.default_rng(0).normal(size=(rows, features)), Linear(), True)
    halves = zip(np.split(np.arange(rows), 2), (-1, 1), strict=True)
    terms = [Terms(half, sign, 1, np.ones(len(half))) for half, sign in halves]
    engine = Plan(True).engines(HingeProblem.of(matrix, terms), "auto")[0]
    assert (engine.name, np.isfinite(engine.work_budget)) == (first, first == "working-set")
