"""ONNX Runtime gives the commands' answers."""

import json

import numpy as np
import pandas as pd
import pytest
from commands import KINDS, PETALS
from references import amounts, blobs, rare_class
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
        f"{PETALS} -t laplace --universum-cost 1 --reject 0.1",
        "data/numerals.txt -t laplace --probability",
        "data/iris.txt -t laplace --scale rank --column-weights learn",
        "data/iris.txt -t rbf --column-weights learn --reject 0.1",
        "data/widths.txt --model svr -t laplace --target-transform log",
        "data/widths.txt --model svr --target-transform log1p",
    ],
)
def test_every_kind_of_model(usvm, line):
    usvm(f"train {line}")
    X = load_svmlight_file(line.split()[0])[0].toarray()
    X = (X + np.random.default_rng(0).normal(size=X.shape) * (0.05 + X.std(axis=0)) / 2).astype(
        np.float32
    )
    X[:3] *= np.array([[30], [-30], [5]], np.float32) ** ("--reject" in line)
    usvm.write("new", X)
    found = exported(usvm, X=X)
    assert found["label"] == pytest.approx(np.array(usvm.labels("new"), float), abs=1e-4)
    assert found["scores"] == pytest.approx(usvm.scores("new"), abs=1e-4, rel=1e-4)
    assert ("probabilities" in found) == ("--probability" in line)
    if "probabilities" in found:
        expected = usvm.scores("new", column="--probabilities")
        assert found["probabilities"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("flags", ["-t rbf", "-t laplace --scale rank --column-weights learn"])
def test_a_table_has_one_input_a_column(usvm, flags):
    X, y = blobs(0, rows=700, count=3, spread=0.7)
    frame = pd.DataFrame(
        {"a b": X[:, 0], "v": list(X[:, 1:3]), "kind": np.array(list("xyz"))[y.astype(int) - 1]}
    )
    frame["town"] = np.where(X[:, 3] > 0, "Oslo", "Bath")
    frame.loc[10:11, "town"] = "oSLO"
    days = 19000 + (720 * X[:, 4]).round() / 24
    frame["day"] = pd.to_datetime(days, unit="D").round("h")
    frame.loc[::9, "a b"], frame.loc[::7, "town"] = np.nan, None
    frame.to_parquet("x.parquet")
    usvm(f"train x.parquet --label kind {flags}")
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


def metadata():
    return {one.key: json.loads(one.value) for one in onnx.load("model.onnx").metadata_props}


@pytest.mark.parametrize("flags", ["", "--reject 0.1 --universum-label 9 -U u", "--probability"])
def test_a_model_of_a_rare_class_keeps_its_boundary(usvm, flags):
    X, y = rare_class(0, 600, distance=1.5)
    usvm.write("x", X, y)
    usvm.write("u", X[:100] - 2)
    usvm(f"train x --class-weight ranking {flags}")
    usvm.write("new", new := (2 * X).astype(np.float32))
    found = exported(usvm, X=new)
    assert found["label"].astype(str).tolist() == usvm.labels("new")
    assert found["scores"] == pytest.approx(usvm.scores("new"), abs=1e-4)
    assert ("probabilities" in found) == ("probability" in flags)


@pytest.mark.parametrize("flags", ["--nu 0.01", "--nu 0.05 --scale range", "--nu 0.1 -t linear"])
def test_rounding_puts_no_row_of_one_class_outside(usvm, flags):
    usvm(f"train data/iris.txt --model one-class {flags}")
    X = load_svmlight_file("data/iris.txt")[0].toarray().astype(np.float32)
    assert exported(usvm, X=X)["label"].astype(str).tolist() == usvm.labels("data/iris.txt")


@pytest.mark.parametrize("cost", [0.1, 1, 100])
def test_thousands_of_support_vectors_leave_under_1e_4(usvm, cost):
    X, y = rare_class(0, 3000, fraction=0.5, distance=0.5)
    usvm.write("x", X := np.exp(X).astype(np.float32), y)
    usvm(f"train x -t rbf --scale standard -c {cost}")
    assert exported(usvm, X=X)["scores"] == pytest.approx(usvm.scores("x"), abs=1e-4)


@pytest.mark.parametrize("flags", ["", "-t rbf --probability", "--model svr", "--model one-class"])
def test_a_row_that_is_not_finite_gets_no_valid_label(usvm, flags):
    usvm(f"train data/iris.txt {flags}")
    X = np.array([[5, 3, 1.5, 0.2], [5, np.nan, 1.5, 0.2], [np.inf, 3, 1.5, 0.2]], np.float32)
    found = exported(usvm, X=X)
    labels = found.pop("label")
    if "svr" in flags:
        assert np.isnan(labels).tolist() == [False, True, True]
    else:
        assert labels.tolist() == [1, *[metadata()["invalid_label"]] * 2]
    assert all(np.isnan(part[1:]).all() and np.isfinite(part[0]).all() for part in found.values())


@pytest.mark.parametrize("flags", ["", "--scale standard", "--reject 0.1", "-t rbf -c 1e6"])
def test_no_product_follows_what_older_runtimes_would_merge_into_it(usvm, flags):
    """They have no FusedMatMul in float64, and so could not load the model."""
    usvm(f"train data/petals.txt {flags}")
    usvm("export model.json -o model.onnx")
    nodes = onnx.load("model.onnx").graph.node
    maker = {node.output[0]: node.op_type for node in nodes}
    before = {maker[node.input[1]] for node in nodes if node.op_type == "MatMul"}
    assert before
    assert before <= {"Gather", "Concat", "Exp"}


@pytest.mark.parametrize("flags", ["--label y --reject 0.1", "--ignore y --model one-class"])
def test_the_metadata_is_enough_to_feed_a_table_whatever_its_names(usvm, flags):
    X, y = blobs(0, rows=90, count=2)
    columns = {
        "label": X[:, 0],
        "scores": X[:, 1],
        "input_label": X[:, 2],
        "zero": 0.0,
        "y": y.astype(int),
    }
    days = pd.to_datetime(19000 + (30 * X[:, 3]).round(), unit="D")
    frame = pd.DataFrame(columns).assign(day=days, town=np.resize(["Oslo", "Bath", "Rome"], 90))
    frame.to_csv("x.csv", index=False)
    usvm(f"train x.csv {flags}")
    frame.loc[0, "town"], frame.loc[1, "zero"], frame.loc[2, "label"] = "Mars", 50, 900
    frame.loc[3, "scores"], frame.loc[4, "day"] = np.nan, pd.NaT
    frame.loc[5:20, "day"] += pd.Timedelta(days=1000)
    frame.to_csv("new.csv", index=False)
    usvm("export model.json -o model.onnx")
    inputs = {}
    for about in metadata()["inputs"]:
        cells = frame[about["column"]]
        if about["kind"] == "date":
            assert about["unit"].startswith("days since 1970")
            cells = (cells - pd.Timestamp(0)).dt.days
        if about["kind"] == "category":
            assert about["categories"] == ["Bath", "Oslo", "Rome"]
        inputs[about["name"]] = cells.to_numpy(object if about["type"] == "string" else float)
    found = exported(usvm, **inputs)
    assert found["label"].astype(str).tolist() == usvm.labels("new.csv")
    assert found["scores"] == pytest.approx(usvm.scores("new.csv"), abs=1e-6)
