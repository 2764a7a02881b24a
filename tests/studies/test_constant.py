"""Every summary sets the model beside a constant prediction, and every warning is in the JSON."""

import numpy as np
import pytest
from references import amounts, blobs, ranks, rare_class, two_classes
from sklearn import metrics

from usvm_cli.studies import training_scores


def test_a_model_that_beats_no_constant_earns_a_warning_from_each_command(usvm):
    usvm.write("x", *rare_class(0, 600))
    lines = ["train x -c 1", "evaluate model.json x", "tune x --grid cost=1 --metric accuracy"]
    for line in lines:
        found, printed = usvm.json(line), usvm(line)
        assert found["constant"]["accuracy"] == pytest.approx(0.95)
        assert "always predicting 0 gets 95.00%" in printed.stdout
        assert any("no better than a constant" in warning for warning in found["warnings"])
        assert printed.stderr == "".join(f"Warning: {one}\n" for one in found["warnings"])
    assert "w is almost 0" in usvm.json("inspect model.json")["warnings"][0]
    assert usvm.json("compare x -c 1 --models svm")["constant"] == {"accuracy": pytest.approx(0.95)}
    assert "commonest class gets 95.00%" in usvm("predict model.json x").stderr


@pytest.mark.parametrize(
    ("rows", "flags"),
    [
        (blobs(0), ""),
        (blobs(0), "--probability --reject 0.1"),
        (ranks(0), "--model svorm"),
        (amounts(0), "--model svr"),
        (rare_class(0, 600, distance=2), "--class-weight balanced"),
        (rare_class(0, 600, distance=2), "--operating-point recall=0.9"),
    ],
)
def test_a_useful_model_earns_none(usvm, rows, flags):
    usvm.write("x", *rows)
    for line in (f"train x {flags}", "evaluate model.json x"):
        printed = usvm(line)
        assert "predict" in printed.stdout
        assert not printed.stderr


def test_the_constants_are_the_best_ones(usvm):
    X, y = amounts(0, rows=51)
    usvm.write("x", X, y := np.exp(y / 4).round())
    found = usvm.json("train x --model svr")
    assert found["constant"] == pytest.approx(
        {"rmse": y.std(), "mae": np.abs(y - np.median(y)).mean()}, rel=1e-5
    )
    X, y = rare_class(0, 400, fraction=0.25)
    usvm.write("x", X, y)
    usvm("train x --probability")
    assert usvm.json("evaluate model.json x")["constant"] == pytest.approx(
        {
            "accuracy": 0.75,
            "balanced_accuracy": 0.5,
            "precision": 0.25,
            "recall": 1,
            "f1": metrics.f1_score(y, np.ones(400)),
            "auc": 0.5,
            "average_precision": 0.25,
            "log_loss": metrics.log_loss(y, np.full(400, 0.25)),
        }
    )


def test_a_sample_of_the_training_rows_is_weighed_back_to_them_all(usvm, monkeypatch):
    monkeypatch.setattr(training_scores, "_PRODUCTS", 0)
    usvm.write("x", *rare_class(0, 3000, fraction=0.1, distance=3))
    found = usvm.json("train x -t rbf")
    assert found["constant"]["accuracy"] == pytest.approx(0.9)
    whole = usvm.json("predict model.json x")["accuracy"]
    assert found["on_training_rows"]["accuracy"] == pytest.approx(whole, abs=0.015)
    assert "on 601 training rows" in usvm("train x -t rbf").stdout


def test_the_readers_warnings_are_in_the_json(usvm):
    usvm.put("x.csv", "town,kind / Oslo,a / Bath,b / Oslo,a / Bath,b")
    usvm.put("new.csv", "town / Mars")
    usvm("train x.csv --label kind")
    assert "Mars" in usvm.json("predict model.json new.csv")["warnings"][0]
    X, y, U = two_classes(0)
    usvm.write("x", X, y)
    usvm.write("u", 1000 * U)
    assert "scaled alike" in usvm.json("train x -U u -q")["warnings"][0]


@pytest.mark.parametrize("command", ["train", "tune"])
def test_wrong_targets_do_not_make_a_good_regression_look_useless(usvm, command):
    X, y = amounts(0, rows=200)
    usvm.write("x", X, np.where(np.arange(200) < 4, 99999, y))
    assert not usvm.json(f"{command} x --model svr")["warnings"]
    usvm.write("x", X, y[::-1])
    assert usvm.json(f"{command} x --model svr -c 1e-3")["warnings"]
