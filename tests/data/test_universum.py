"""Generated universa."""

import numpy as np
import pytest

from usvm_cli.data.points import as_dense
from usvm_cli.data.universum import generate


def test_generated_rows_are_what_their_methods_say():
    X, classes = np.array([[0.0, 10], [2, 0], [100, 1000], [400, 0]]), np.array([0, 0, 1, 1])
    assert {*map(tuple, generate(X, classes, "mean", 200, 0))} == {
        (50, 505),
        (200, 5),
        (51, 500),
        (201, 0),
    }
    mixed = as_dense(generate(X, classes, "features", 4000, 0))
    assert len({*map(tuple, mixed)}) == 4 * 3
    assert np.mean(mixed[:, 1] == 0) == pytest.approx(0.5, abs=0.03)
