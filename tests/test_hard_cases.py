"""Small inputs on which other SVM tools go wrong."""

import json
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from conftest import ROOT
from references import two_classes

LINEAR_SOLVERS = ["auto", "osqp", "clarabel", "working-set", "interior-point", "coordinate"]
KERNEL_SOLVERS = ["auto", "working-set"]
MODELS = ["usvm", "ksvcr", "svorm", "svm"]


def test_an_index_means_the_same_in_every_file(usvm):
    usvm.put("x", "1 0:1 1:5 / -1 0:-1 1:-5")
    usvm.put("t", "1 1:5")
    usvm("train x")
    assert usvm.scores("t") == pytest.approx(25 / 26)


@pytest.mark.parametrize("solver", KERNEL_SOLVERS)
def test_a_new_feature_counts_in_the_distance(usvm, solver):
    usvm.put("x", "1 1:1 / -1 1:-1")
    usvm.put("t", "1 1:1 / 1 1:1 3:2")
    usvm(f"train x -t rbf -g 1 --solver {solver}")
    assert usvm.scores("t") == pytest.approx([0.98168, 0.01798], abs=1e-5)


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


def test_a_universvm_file_gets_a_notice(usvm):
    usvm.put("x", "1 1:1 / -1 1:-1 / -2 2:1")
    assert "--universum-label -2" in usvm("train x").stderr
    assert usvm.json("train x --universum-label -2")["classes"] == [-1, 1]
    assert usvm.json("predict model.json x")["scored_rows"] == 2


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


@pytest.mark.parametrize("solver", LINEAR_SOLVERS[:-1])
def test_unscaled_rows_are_certified(usvm, solver):
    usvm.put("x", "1 1:1e5 / -1 1:2e5 / 1 1:3e5 / -1 1:4e5")
    assert usvm.json(f"dual-check x --solver {solver}")["primal"] == pytest.approx(8 / 3, rel=1e-3)


@pytest.mark.parametrize(
    "options", ["-t rbf", "-t rbf --solver working-set", "", "--solver coordinate"]
)
def test_a_large_offset_changes_nothing(usvm, options):
    usvm.put("near", "1 / -1 1:1")
    usvm.put("far", "1 1:100000 / -1 1:100001")
    usvm(f"train near {options}")
    expected = usvm.scores("near")
    usvm(f"train far {options}")
    assert usvm.scores("far") == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("command", ["train", "dual-check", "compare --folds 2", "tune --folds 2"])
def test_overflow_names_the_kernel(usvm, command):
    usvm.put("x", "1 1:1e10 / -1 1:-2e10 / 1 1:1 / -1 1:2")
    usvm.refuses(f"{command} x -t poly -d 40 -g 1", "poly kernel overflows")


def test_overflow_in_predicting(usvm):
    usvm.put("x", "1 1:1 / -1 1:-1")
    usvm.put("t", "1 1:1e200")
    usvm("train x -t poly")
    usvm.refuses("predict model.json t", "poly kernel overflows")


@pytest.mark.parametrize("command", ["tune", "compare"])
def test_a_class_too_rare_for_folds_is_named(usvm, command):
    usvm.put("x", "1 1:1 / 1 1:2 / 2 1:3 / 2 1:4 / 3 1:5")
    usvm.refuses(f"{command} x --folds 2", "class 3")


def test_a_dense_qp_that_cannot_fit_is_refused_with_its_size(usvm):
    usvm.write("x", *two_classes(0, rows=50_000, features=1)[:2])
    usvm.refuses("train x -t rbf --solver osqp", "50,000 terms", "GB of memory")


def test_a_rows_answer_does_not_depend_on_its_neighbours(usvm):
    usvm.put("x", "-1 1:0 / 1 1:10")
    usvm.put("t", "1 1:9 / 1 1:10")
    usvm("train x --scale range")
    assert usvm.scores("t") == pytest.approx([0.8, 1])


def test_tied_votes_go_to_the_summed_scores(usvm):
    def cycle(model, biases):
        for machine, b in zip(model["machines"], biases, strict=True):
            machine["w"], machine["b"] = [0.0], b

    usvm.put("x", "1 1:1 / 2 1:2 / 3 1:3")
    usvm("train x")
    for biases, winner in [((1, -5, 1), "1"), ((5, -1, 1), "2"), ((1, -1, 5), "3")]:
        usvm.edit(lambda model, biases=biases: cycle(model, biases))
        assert usvm.labels("x", "edited.json") == [winner] * 3


def test_foreign_test_rows_are_said_to_be_so(usvm):
    usvm.put("x", "3 1:1 / 5 1:-1")
    usvm("train x")
    for text, phrase in [
        ("0 1:1 / 1 1:2", "never saw (0, 1"),
        ("3 7:1", "no feature in common"),
        ("3 0:1 1:1", "index 0"),
        ("3 / 5", "labels only"),
    ]:
        usvm.put("t", text)
        assert phrase in usvm("predict model.json t").stderr
    usvm.put("t", "7:1")
    assert "rows of t have no feature in common" in usvm("train x -U t -o other.json").stderr
    usvm.put("t", "0 1:1 / 1 1:2")
    assert usvm.json("predict model.json t")["accuracy"] is None
    usvm.refuses("predict model.json t --min-accuracy 0 -o out", "--min-accuracy needs")
    usvm.put("t", "3 1:1 / 1 1:2")
    assert usvm.json("predict model.json t")["accuracy"] == 0.5


def test_a_stall_exits_3_with_the_gap(usvm):
    usvm.refuses(
        "train data/iris.txt -c 1e25",
        "stalled at a relative duality gap",
        "--tolerance",
        status=3,
    )


@pytest.mark.parametrize(
    "options",
    [
        "-t rbf -c 1e4",
        "-t rbf --solver osqp",
        "--solver coordinate --time-limit 1e-9",
        "--solver interior-point --time-limit 1e-9",
    ],
)
def test_the_time_limit_exits_3(usvm, options):
    X, y, _ = two_classes(0, rows=4000)
    usvm.write("x", X, np.random.default_rng(0).permutation(y))
    usvm.refuses(f"train x --time-limit 0.1 {options}", "time limit passed", "gap", status=3)


def test_the_model_file_is_strict_json_even_for_a_hard_margin(usvm):
    usvm("train data/petals.txt --hard-margin")
    stored = json.loads(Path("model.json").read_text(), parse_constant=pytest.fail)
    # The encoder writes an infinity as null, which the schema allows nowhere among the figures.
    jsonschema.validate(stored, json.loads((ROOT / "docs/model.schema.json").read_text()))
    assert np.isfinite(
        [stored["settings"]["cost"], stored["machines"][0]["certificate"]["primal"]]
    ).all()
    usvm("dual-check data/petals.txt --model-file model.json")
