"""ONNX Runtime gives the commands' answers."""

import numpy as np
import pandas as pd
import pytest
from commands import KINDS, PETALS
from references import amounts, blobs
from sklearn.datasets import load_svmlight_file

onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")


def exported(usvm, **inputs):
    usvm("export model.json --format onnx -o model.onnx")
    onnx.checker.check_model("model.onnx", full_check=True)
    session = runtime.InferenceSession("model.onnx")
    assert [one.name for one in session.get_inputs()] == list(inputs)
    names = [one.name for one in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


NUMERALS = "data/numerals.txt -t rbf"


@pytest.mark.parametrize(
    "line",
    [
        *KINDS,
        f"{PETALS} --three-way",
        f"{PETALS} -t rbf --reject 0.1",
        f"{PETALS} -t poly -d 4 -r 1 --operating-point recall=0.8 --probability",
        f"{NUMERALS} --probability",
        f"{NUMERALS} --multiclass rest --probability --reject 0.1 --universum-label -1",
        f"{NUMERALS} -U data/numerals-other.txt --reject 0.05 --universum-label -1",
        f"{NUMERALS} --model one-class",
        "data/numerals.txt --scale maxabs",
        "data/iris.txt --model svorm -t rbf --probability --reject 0.1",
        "data/widths.txt --model svr -t rbf --scale standard",
        "data/widths.txt --model svr -t rbf --epsilon 9",
    ],
)
def test_every_kind_of_model(usvm, line):
    usvm(f"train {line}")
    X = load_svmlight_file(line.split()[0])[0].toarray()
    X = (X + np.random.default_rng(0).normal(size=X.shape) * (0.05 + X.std(axis=0)) / 2).astype(
        np.float32
    )
    usvm.write("new", X)
    found = exported(usvm, X=X)
    assert found["label"] == pytest.approx(np.array(usvm.labels("new"), float), abs=1e-4)
    assert found["scores"] == pytest.approx(usvm.scores("new"), abs=1e-3, rel=1e-3)
    assert ("probabilities" in found) == ("--probability" in line)
    if "probabilities" in found:
        expected = usvm.scores("new", column="--probabilities")
        assert found["probabilities"] == pytest.approx(expected, abs=1e-4)


def test_a_table_has_one_input_a_column(usvm):
    X, y = blobs(0, rows=700, count=3, spread=0.7)
    frame = pd.DataFrame(
        {"a b": X[:, 0], "v": list(X[:, 1:3]), "kind": np.array(list("xyz"))[y.astype(int) - 1]}
    )
    frame["town"] = np.where(X[:, 3] > 0, "Oslo", "Bath")
    frame["day"] = pd.to_datetime(days := 19000 + (30 * X[:, 4]).round(), unit="D")
    frame.loc[::9, "a b"], frame.loc[::7, "town"] = np.nan, None
    frame.to_parquet("x.parquet")
    usvm("train x.parquet --label kind -t rbf")
    frame.loc[:9, "town"] = ["OSLO", "Mars"] * 5
    frame.to_parquet("x.parquet")
    inputs = {"a b": frame["a b"].to_numpy(), "v": X[:, 1:3].copy()}
    found = exported(usvm, **inputs, town=frame.town.fillna("NA").to_numpy(object), day=days)
    assert found["label"].tolist() == usvm.labels("x.parquet")
    assert found["scores"] == pytest.approx(usvm.scores("x.parquet"), abs=1e-4)


def test_columns_with_a_large_offset_come_in_float64(usvm):
    X, y = amounts(0)
    usvm.write("x", X + 1e9, y)
    usvm("train x --model svr -t rbf")
    assert exported(usvm, X=X + 1e9)["label"] == pytest.approx(
        np.array(usvm.labels("x"), float), abs=1e-3
    )


def test_a_precomputed_model_is_refused(usvm):
    usvm.put("k", "1 0:1 1:2 2:0 / 2 0:2 1:0 2:2")
    usvm("train k -t precomputed")
    usvm.refuses("export model.json -o model.onnx", "no formula")
