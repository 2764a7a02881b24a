"""What rows, indices and labels mean."""

from pathlib import Path

import numpy as np
import pytest
from references import two_classes

from usvm_cli.data.dataset import Dataset
from usvm_cli.data.points import arranged


def test_the_fingerprint_sees_numbers_and_order_but_not_layout():
    X, y, _ = two_classes(2, fill=0.3)

    def of(points, labels=y):
        return Dataset(points, np.arange(4) + 1, labels).fingerprint()

    assert of(X) == of(arranged(X)) == of(np.where(X == 0, -0.0, X))
    assert len({of(X), of(-X), of(X[::-1]), of(X[:, ::-1]), of(X, -y), of(X * (1 + 1e-15))}) == 6


def test_an_index_means_the_same_in_every_file(usvm):
    usvm.put("x", "1 0:1 1:5 / -1 0:-1 1:-5")
    usvm.put("t", "1 1:5")
    usvm("train x")
    assert usvm.scores("t") == pytest.approx(25 / 26)


@pytest.mark.parametrize(
    "options", ["", "-t rbf", "-t poly", "--scale standard", "--make-universum features"]
)
def test_hashed_indices_take_no_room(usvm, options):
    usvm.put("x", "1 9000000000000000000:1 / -1 17:1")
    usvm(f"train x {options}")
    assert usvm.labels("x") == ["1", "-1"]
    assert Path("model.json").stat().st_size < 3000


@pytest.mark.parametrize(
    "options",
    [
        "",
        "-t rbf",
        "-t poly",
        "--scale range",
        "--solver coordinate",
        "-t rbf --solver working-set",
    ],
)
def test_rows_without_features(usvm, options):
    usvm.put("x", "1 1:1 / -1 / 1 1:2")
    usvm.put("bare", "1 / -1 / 1")
    assert usvm.json(f"train x -c 100 {options}")["rows"] == 3
    assert usvm.labels("x") == ["1", "-1", "1"]
    assert usvm.labels("bare") == ["-1"] * 3
    usvm.refuses(f"train bare {options}", "no row has a feature")


def test_rows_without_labels_are_predicted_and_serve_as_universum(usvm):
    usvm.put("x", "3 1:1 / 5 1:-1")
    usvm.put("u", "1:2 2:3 / 1:-2")
    usvm("train x -U u --universum-cost 0.01")
    assert usvm.labels("u") == ["3", "5"]
    assert usvm.json("predict model.json u")["accuracy"] is None


def test_labels_are_numbers(usvm):
    usvm.put("x", "+1 1:1 / 1 1:1.1 / 1.0 1:1.2 / 10 1:9 / 2 1:5 / 1.2 1:2.5 / 1.7 1:3.5")
    assert usvm.json("train x --model svorm -c 1000")["classes"] == [1, 1.2, 1.7, 2, 10]
    assert usvm.labels("x") == ["1", "1", "1", "10", "2", "1.2", "1.7"]
