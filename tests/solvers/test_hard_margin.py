import numpy as np
import pytest
from references import KERNELS, ranks, two_classes
from sklearn.svm import SVC

from usvm_cli import SVORM, USVM


@pytest.mark.parametrize(
    "solver", ["auto", "working-set", "interior-point", "coordinate", "newton", "clarabel"]
)
def test_every_row_on_the_margin_is_a_support_vector(usvm, solver):
    usvm.put("x", "1 1:4 2:9 / -1 1:0 2:0 / -1 1:0 2:1 / 1 1:4 2:0 / 1 1:7 / 1 1:4 2:1 / -1 1:-3")
    found = usvm.json(f"train x --hard-margin --solver {solver}")
    assert found["margin"] == pytest.approx(2, abs=1e-5)
    assert found["unit_normal"] == pytest.approx([1, 0], abs=1e-5)
    assert found["support_rows"] == [1, 2, 3, 4, 6]
    assert usvm.scores("x", column="--distances") == pytest.approx(
        [2, -2, -2, 2, 5, 2, -5], abs=1e-4
    )


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("solver", ["osqp", "working-set"])
def test_it_is_libsvm_at_a_huge_cost(kernel, solver):
    X, y, _ = two_classes(0, features=25 if kernel == "linear" else 3)
    model = USVM(hard_margin=True, solver=solver, **KERNELS[kernel]).fit(X, y)
    peer = SVC(C=1e9, tol=1e-9, **KERNELS[kernel]).fit(X, y)
    assert model.decision_function(X) == pytest.approx(
        peer.decision_function(X), rel=1e-3, abs=1e-3
    )


def test_only_the_labelled_rows_are_hard():
    X, y, U = two_classes(0, features=25)
    assert (
        y * USVM(hard_margin=True, universum_cost=50).fit(X, y, U).decision_function(X)
    ).min() > 1 - 1e-5
    X, y = ranks(0, noise=0)
    assert SVORM(hard_margin=True).fit(X, y).score(X, y) == 1


def test_a_features_unit_does_not_decide_separability(usvm):
    usvm.put("x", "1 1:0.001 2:500 / 1 1:0.001 2:-500 / -1 1:-0.001 2:400 / -1 1:-0.001 2:-400")
    assert usvm.json("train x --hard-margin")["margin"] == pytest.approx(0.001, rel=1e-3)


@pytest.mark.parametrize(
    ("text", "options", "phrase"),
    [
        ("1 1:1 / -1 1:2 / 1 1:3", "", "not separable with the linear kernel"),
        ("1 1:1 / -1 1:2 / 1 1:3", "--solver coordinate", "not separable"),
        ("1 1:1 / -1 1:-1 / 1 1:2", "-t poly -d 2", "not separable with the poly kernel"),
        ("1 1:1 / -1 1:2 / 1 1:2", "-t rbf", "rows 2 and 3 are the same point"),
        ("1 1:1 / 3 1:2 / 2 1:3", "--model svorm", "not separable"),
    ],
)
def test_inseparable_data_exit_3(usvm, text, options, phrase):
    usvm.put("x", text)
    usvm.refuses(f"train x --hard-margin {options}", phrase, status=3)


def test_a_large_inseparable_set_is_answered_too(usvm):
    X, y, _ = two_classes(0, rows=5000, features=2)
    usvm.write("x", X, y)
    usvm.refuses("train x --hard-margin", "not separable", status=3)
    usvm.write("x", X[:700], np.random.default_rng(0).permutation(y[:700]))
    usvm.refuses("train x --hard-margin -t rbf -g 0.01", "separable", status=3)


def test_a_model_of_three_ranks_can_be_read_back(usvm):
    usvm.put("x", "1 1:0 / 1 1:1 / 2 1:3 / 2 1:4 / 3 1:6 / 3 1:7")
    usvm("train x --model svorm --hard-margin")
    assert usvm.labels("x") == list("112233")
    usvm("dual-check x --model-file model.json")
