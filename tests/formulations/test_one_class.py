"""The one-class SVM, against its primal QP and LIBSVM."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from references import ENGINES, KERNELS, amounts, explicit_features, one_class
from sklearn import svm

from usvm_cli import OneClassSVM


@pytest.mark.parametrize(("kernel", "solver"), ENGINES)
@pytest.mark.parametrize("nu", [0.01, 0.2, 0.33, 1])
def test_every_engine_reaches_the_primals_optimum(kernel, solver, nu):
    X = amounts(0)[0] + 4
    X[:5] = X[5:10]
    model = OneClassSVM(nu=nu, tolerance=1e-6, solver=solver, **KERNELS[kernel]).fit(X)
    (features,) = explicit_features([X], **KERNELS[kernel])
    expected = one_class(features, nu) if nu < 1 else None
    w = features.sum(axis=0) if expected is None else expected.w
    assert model.certificate_["primal"] == pytest.approx(-w @ w / 2, rel=1e-5)
    assert model.score_samples(X) == pytest.approx(features @ w, rel=2e-3)
    if nu == 1:
        assert model.decision_function(X).max() == pytest.approx(0, abs=1e-9 * w @ w)


@pytest.mark.parametrize(("kernel", "solver"), [("rbf", "auto"), ("poly", "auto"), *ENGINES[-4:-1]])
def test_a_large_weighted_fit_has_libsvms_scores(kernel, solver):
    X, weights = amounts(1, rows=5000)[0] + 3, np.resize([0.5, 1, 2], 5000)
    model = OneClassSVM(nu=0.1, solver=solver, **KERNELS[kernel]).fit(X, sample_weight=weights)
    peer = svm.OneClassSVM(nu=0.1, **KERNELS[kernel]).fit(X, sample_weight=weights)
    expected = peer.decision_function(X)
    assert model.decision_function(X) == pytest.approx(expected, abs=2e-3 * expected.std())
    assert model.offset_ == pytest.approx(peer.offset_, rel=1e-3)


def test_labels_are_ignored_and_the_summary_gives_the_share_outside(usvm):
    X, y = amounts(2, rows=200)
    usvm.write("x", X, y)
    usvm.put(
        "bare", "\n".join(line.partition(" ")[2] for line in Path("x").read_text().splitlines())
    )
    found = usvm.json("train x --model one-class --nu 0.2")
    assert found["settings"]["kernel"] == "rbf"
    assert (
        found["outside"]
        == np.mean(np.array(usvm.labels("x")) == "-1")
        == pytest.approx(0.2, abs=0.05)
    )
    assert usvm.json("predict model.json x")["accuracy"] is None
    usvm("dual-check bare --model-file model.json")
    usvm.write("test", np.vstack([X / 3, X + 9]), np.repeat([1, -1], 200))
    assert usvm.json("predict model.json test")["auc"] == 1
    compared = usvm.json("compare bare --models one-class --nu 0.2 --test test")["models"][
        "one-class"
    ]
    assert compared["accuracy"] == usvm.json("predict model.json test")["accuracy"]
    assert (
        0.03 < usvm.json("compare bare --models one-class")["models"]["one-class"]["outside"] < 0.3
    )
    usvm("plot model.json x -o scores.png")
    usvm.refuses("tune bare --model one-class", "needs labelled outliers")
    usvm.refuses("train x --model one-class -c 2", "takes no cost")


@pytest.mark.parametrize("rows", [50, 3000])
def test_rows_around_the_origin_have_no_linear_boundary(usvm, rows):
    usvm.write("x", amounts(0, rows)[0])
    usvm.refuses("train x --model one-class -t linear", "--kernel rbf", status=3)


@pytest.mark.parametrize(("solver", "rows"), [("osqp", 200), ("auto", 300), ("auto", 3000)])
def test_rows_on_the_boundary_are_inside_alone_or_together(solver, rows):
    X = np.random.default_rng(0).integers(2, size=(rows, 3))
    model = OneClassSVM(solver=solver).fit(X)
    assert (model.predict(X) == 1).all()
    assert all(model.predict([row]) == 1 for row in np.unique(X, axis=0))


def gaussian(seed, rows, columns=20):
    return np.random.default_rng(seed).normal(size=(rows, columns))


@pytest.mark.parametrize(("rows", "columns"), [(200, 20), (1000, 40), (5000, 2)])
def test_about_one_new_row_in_twenty_is_outside(rows, columns):
    model, fresh = OneClassSVM().fit(gaussian(0, rows, columns)), gaussian(1, 5000, columns)
    assert np.mean(model.predict(fresh) < 0) == pytest.approx(0.05, abs=0.025)
    assert (model.predict(fresh[:50] + 4) < 0).all()
    assert model.decision_function(fresh) == pytest.approx(
        model.score_samples(fresh) - model.offset_
    )


def test_the_summary_gives_the_held_out_fraction_and_nu_keeps_its_meaning(usvm):
    usvm.write("x", X := gaussian(0, 200))
    usvm.write("fresh", fresh := gaussian(1, 1500))
    found = usvm.json("train x --model one-class --nu 0.05 -g 0.05")
    outside = np.mean(svm.OneClassSVM(nu=0.05, gamma=0.05).fit(X).predict(fresh) < 0)
    assert usvm.json("predict model.json fresh")["outside"] == pytest.approx(outside, abs=0.005)
    assert found["held_out_outside"] == pytest.approx(outside, abs=0.06)
    assert "new normal rows will be called outliers" in found["warnings"][0]
    usvm("train x --model one-class --false-alarms 0.2")
    assert usvm.json("predict model.json fresh")["outside"] == pytest.approx(0.2, abs=0.06)
    usvm("dual-check x --model-file model.json")
    usvm.edit(lambda model: model.update(boundary=0))
    checks = usvm.json("dual-check x --model-file edited.json", 1)["checks"]
    assert {one["name"] for one in checks if not one["passed"]} == {"checksum", "threshold"}


@pytest.mark.parametrize("span", [3, 3e7])
def test_a_timestamp_column_hides_no_outlier(span):
    X = gaussian(0, 600, 4)
    X[:, 0] = 1.7e9 + span * np.random.default_rng(1).random(600)
    model = OneClassSVM().fit(X[:500])
    assert (model.predict(X[500:] + np.array([0, 8, 0, 0])) < 0).all()
    assert np.mean(model.predict(X[500:]) < 0) < 0.12


@pytest.mark.parametrize("scale", ["standard", "none"])
def test_a_changed_constant_or_a_new_category_in_a_table_is_an_outlier(usvm, scale):
    frame = pd.DataFrame(gaussian(0, 200, 8)).add_prefix("x")
    frame = frame.assign(errors=0, version=2, protocol="tcp", town=np.resize(["Oslo", "Bath"], 200))
    frame.to_csv("x.csv", index=False)
    usvm(f"train x.csv --model one-class --scale {scale}")
    usual = frame.iloc[0].to_dict() | {f"x{index}": 0.0 for index in range(8)}
    changes = [{}, {"errors": 9000}, {"version": 90}, {"protocol": "udp"}, {"town": "Mars"}]
    pd.DataFrame([usual | change for change in changes]).to_csv("new.csv", index=False)
    assert usvm.labels("new.csv") == ["1", "-1", "-1", "-1", "-1"]
    usvm("dual-check x.csv --model-file model.json")


@pytest.mark.parametrize(("normal", "outlier"), [("0", "1"), ("normal", "attack"), ("-1", "1")])
def test_positive_names_the_outliers_label(usvm, normal, outlier):
    is_outlier = np.arange(300) % 10 == 0
    frame = pd.DataFrame(gaussian(0, 300, 3) + 4 * is_outlier[:, None]).add_prefix("x")
    frame = frame.assign(kind=np.where(is_outlier, outlier, normal))
    frame.to_csv("all.csv", index=False)
    frame[~is_outlier].drop(columns="kind").to_csv("normal.csv", index=False)
    usvm("train normal.csv --model one-class")
    found = usvm.json(f"evaluate model.json all.csv --label kind --positive {outlier}")
    flagged = np.array(usvm.labels("all.csv")) == "-1"
    assert found["precision"] == pytest.approx(is_outlier[flagged].mean())
    assert (found["recall"], found["auc"]) == (1, pytest.approx(1, abs=0.001))
    usvm.refuses("evaluate model.json all.csv --label kind --positive 7", "no row has that label")

    usvm(f"train all.csv --label kind --model one-class --positive {outlier}")
    assert usvm.json("evaluate model.json all.csv")["precision"] == found["precision"]
    tuned = usvm.json("tune all.csv --label kind --model one-class")
    assert (tuned["score"] > 0.99, tuned["refit"]["rows"], tuned["warnings"]) == (True, 270, [])
    assert usvm.json("evaluate model.json all.csv")["recall"] == 1
    usvm("dual-check all.csv --model-file model.json")


def test_outliers_in_libsvm_text_have_any_label(usvm):
    is_outlier = np.arange(200) % 10 == 0
    usvm.write("x", gaussian(0, 200, 3) + 4 * is_outlier[:, None], is_outlier + 0)
    usvm("train x --model one-class")
    usvm.refuses("evaluate model.json x", "--positive")
    assert usvm.json("tune x --model one-class --positive 1")["score"] > 0.99
    assert usvm.json("predict model.json x")["auc"] > 0.99
    usvm("dual-check x --model-file model.json")


def test_copies_of_the_training_rows_do_not_raise_the_false_alarms():
    model = OneClassSVM().fit(np.repeat(gaussian(0, 100, 10), 4, axis=0))
    assert np.mean(model.predict(gaussian(1, 2000, 10)) < 0) < 0.1


def test_a_label_column_of_words_is_remembered_without_naming_the_outliers(usvm):
    usvm("train data/flowers.csv --label species --id tag --model one-class")
    usvm("dual-check data/flowers.csv --label species --model-file model.json")
    assert usvm.json("predict model.json data/flowers.csv")["accuracy"] is None
    found = usvm.json("evaluate model.json data/flowers.csv --positive setosa")
    assert [each["rows"] for each in found["classes"]] == [50, 100]
