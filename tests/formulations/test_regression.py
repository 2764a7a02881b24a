"""SVR, against its primal QP and LIBSVM."""

import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import ENGINES, KERNELS, amounts, explicit_features, file_scores, regression
from sklearn import metrics, svm

from usvm_cli import SVR


@pytest.mark.parametrize(("kernel", "solver"), ENGINES)
@pytest.mark.parametrize("epsilon", [0, 0.4])
def test_every_engine_reaches_the_primals_optimum(kernel, solver, epsilon):
    X, y = amounts(0)
    X[:6], y[:3] = X[6:12], y[6:9]  # duplicates, with equal targets and with others
    settings = {"cost": 2, "epsilon": epsilon, "tolerance": 1e-6, "solver": solver}
    model = SVR(**settings, **KERNELS[kernel]).fit(X, y)
    (features,) = explicit_features([X], **KERNELS[kernel])
    expected = regression(features, y, 2, epsilon)
    assert model.certificate_["primal"] == pytest.approx(expected.objective, rel=2e-6)
    assert model.certificate_["dual"] == pytest.approx(expected.objective, rel=2e-6)
    assert model.predict(X) - model.intercept_ == pytest.approx(features @ expected.w, abs=2e-2)


@pytest.mark.parametrize(("kernel", "solver"), [("rbf", "auto"), *ENGINES[-4:-1]])
def test_a_large_weighted_fit_agrees_with_libsvm(kernel, solver):
    X, y = amounts(1, rows=4000)
    weights = np.resize([0.5, 0, 2], len(y))
    model = SVR(cost=1, epsilon=0.3, solver=solver, **KERNELS[kernel]).fit(X, y, weights)
    used = weights > 0
    peer = svm.SVR(C=1, epsilon=0.3, **KERNELS[kernel]).fit(X[used], y[used], weights[used])
    assert model.predict(X) == pytest.approx(peer.predict(X), abs=0.05)


@given(st.integers(-8, 8), st.floats(-1e4, 1e4), st.sampled_from(list(KERNELS)))
def test_the_unit_and_origin_of_the_targets_make_no_difference(power, origin, kernel):
    X, y = amounts(2, rows=30)
    first, second = (SVR(kernel=kernel).fit(X, one) for one in (y, (y + origin) * 3.0**power))
    assert (first.cost_, first.epsilon_) == pytest.approx((y.std(), y.std() / 10))
    assert second.predict(X) / 3.0**power - origin == pytest.approx(first.predict(X), abs=1e-5)


@pytest.mark.parametrize(("kernel", "solver"), ENGINES)
@pytest.mark.parametrize(
    ("targets", "flags"), [([0.1], ""), ([0.1], "--epsilon 0"), ([0.3, 0.9], "--epsilon 0.3")]
)
def test_targets_that_fit_one_tube_give_a_constant(usvm, kernel, solver, targets, flags):
    usvm.write("x", amounts(0)[0], np.resize(targets, 50))
    found = usvm.json(f"train x --model svr -t {kernel} --solver {solver} {flags}")
    assert (found["gap"], found["n_support"]) == (0, 0)
    assert np.array(usvm.labels("x"), float) == pytest.approx(np.mean(targets))
    usvm("dual-check x --model-file model.json")


@pytest.mark.parametrize("flags", ["", "-t rbf --scale standard", "-t poly -r 1"])
def test_the_commands_report_audit_and_draw_it(usvm, flags):
    X, y = amounts(3)
    y = y.round(3)
    usvm.write("x", X + 20 * (not flags), y)
    usvm(f"train x --model svr {flags}")
    values = np.array(usvm.labels("x"), float)
    assert values == pytest.approx(file_scores("model.json", X + 20 * (not flags))[:, 0])
    assert SVR.load("model.json").predict(X + 20 * (not flags)) == pytest.approx(values)
    found = usvm.json("predict model.json x")
    assert found["rmse"] == pytest.approx(metrics.root_mean_squared_error(y, values))
    assert found["mae"] == pytest.approx(metrics.mean_absolute_error(y, values))
    assert found["r2"] == pytest.approx(metrics.r2_score(y, values))
    audit = usvm.json("dual-check x --model-file model.json")
    assert audit["independent"]["primal"] == pytest.approx(audit["primal"], rel=1e-5)
    usvm("plot model.json x -o fit.png")
    usvm.edit(lambda model: model["machines"][0].update(b=model["machines"][0]["b"] + 0.1))
    usvm("dual-check x --model-file edited.json", 1)
    usvm.write("x", X + 20 * (not flags), y + (np.arange(50) == 7))
    usvm("dual-check x --model-file model.json", 1)


def test_tune_finds_the_same_in_cents_and_in_dollars(usvm):
    X, y = amounts(4)
    usvm.write("dollars", X, y.round(2))
    usvm.write("cents", X, (100 * y).round())
    dollars, cents = (usvm.json(f"tune {name} --model svr -t rbf") for name in ("dollars", "cents"))
    assert (dollars["metric"], dollars["plain"]) == ("rmse", None)
    assert cents["score"] == pytest.approx(100 * dollars["score"], rel=1e-3)
    assert cents["best"]["cost"] == pytest.approx(100 * dollars["best"]["cost"])
    assert (
        dollars["score"]
        <= usvm.json("compare dollars --models svr -t rbf")["models"]["svr"]["rmse"]
    )


@pytest.mark.skipif(not shutil.which("svm-predict"), reason="svm-predict is not installed")
@pytest.mark.parametrize("model", ["svr", "one-class --nu 0.3"])
@pytest.mark.parametrize("kernel", list(KERNELS))
def test_libsvm_applies_the_export(usvm, model, kernel):
    usvm.write("x", amounts(5)[0] + 2, amounts(5)[1])
    usvm.write("new", amounts(6)[0] + 2)
    usvm(f"train x --model {model} -t {kernel}")
    usvm("export model.json -o model.libsvm")
    subprocess.run(["svm-predict", "-q", "new", "model.libsvm", "out"], check=True)
    assert np.loadtxt("out") == pytest.approx(np.array(usvm.labels("new"), float))


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        ("train x", "--model svr"),
        ("train x --model svr --probability", "SVR takes no probability"),
        ("train x --model svr -U x", "SVR takes no universum"),
        ("train x --model svr --nu 0.1", "--model one-class"),
        ("tune x --model svr --metric accuracy", "rmse, mae, r2"),
        ("tune x --grid model=svm,svr", "only classifiers"),
        ("compare x --models svr,usvm", "name one alone"),
    ],
)
def test_what_has_no_meaning_is_refused(usvm, line, phrase):
    usvm.write("x", *amounts(0))
    usvm.refuses(line, phrase)


def test_a_classifiers_settings_file_takes_no_row_away(usvm):
    usvm.put("x", "0 1:1 / 2 1:2 / 4 1:3")
    usvm.put("usvm.yaml", "universum_label: 0 / probability: true / hard_margin: true")
    assert usvm.json("train x --model svr")["rows"] == 3
    usvm("dual-check x --model-file model.json")


@pytest.mark.parametrize(("kernel", "solver"), [("rbf", "auto"), *ENGINES[-4:-1]])
@pytest.mark.parametrize("given", [{}, {"cost": 1, "epsilon": 0.1}])
def test_a_code_for_unknown_among_the_targets_does_no_harm(kernel, solver, given):
    X, y = amounts(0, rows=1200)
    model = SVR(kernel=kernel, solver=solver, **given).fit(X, np.append(1e7, y[1:]))
    peer = svm.SVR(kernel=kernel, C=model.cost_, epsilon=model.epsilon_).fit(X[1:], y[1:])
    assert model.score(X, y) == pytest.approx(peer.score(X, y), abs=0.01)
    assert model.score(X, y) > 0.7


@pytest.mark.parametrize(
    ("name", "forth", "back"), [("log", np.log, np.exp), ("log1p", np.log1p, np.expm1)]
)
def test_a_transformed_target_is_fitted_and_predicted_in_its_own_unit(usvm, name, forth, back):
    X, y = amounts(0)
    y = np.exp(y / 4 - 9).round(3)
    usvm.write("x", X, y)
    usvm(f"train x --model svr -c 2 --epsilon 0.05 --target-transform {name} --tolerance 1e-8")
    primal = regression(X, forth(y), [2], 0.05)
    expected = back(X @ primal.w + primal.offsets)
    assert np.array(usvm.labels("x"), float) == pytest.approx(expected, rel=1e-3, abs=1e-4)
    usvm("dual-check x --model-file model.json")
    usvm.write("x", X, y - 2)
    usvm.refuses(f"train x --model svr --target-transform {name}", "--target-transform")


def test_a_model_of_a_logarithm_predicts_no_absurd_or_negative_amount(usvm):
    X, y = amounts(0)
    y = np.maximum(np.exp(y / 4 - 9) - 1, 0).round(3)
    usvm.write("x", X, y)
    usvm("train x --model svr --target-transform log1p")
    usvm("dual-check x --model-file model.json")
    usvm.write("typos", np.vstack([100 * X, -100 * X]), np.tile(y, 2))
    predicted = np.array(usvm.labels("typos"), float)
    assert (predicted.min(), predicted.max()) == pytest.approx((0, 2 * y.max()))


@pytest.mark.parametrize("flags", ["", "--target-transform log"])
def test_tune_takes_a_small_table_of_fractions_for_amounts(usvm, flags):
    X, y = amounts(0)
    usvm.write("x", X[:15], y[:15].round(2))
    usvm.refuses("train x", "--model svr")
    usvm(f"tune x {flags}")
    assert len(set(usvm.labels("x"))) > 1
    assert "SVR" in usvm("inspect model.json").stdout
