"""`tune` with no flags: what it chooses, what it promises, and that its command repeats it."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from references import amounts, blobs, rare_class, two_classes
from sklearn.base import clone

from usvm_cli import SVR, USVM, InputError, OneClassSVM, tune
from usvm_cli.errors import NotCertifiedError
from usvm_cli.runtime import Monitor
from usvm_cli.studies import tuning
from usvm_cli.studies.search import Search


def ring(seed, rows=200):
    """Class 1 is inside a circle in the first two of six columns, where no plane finds it."""
    X = np.random.default_rng(seed).normal(size=(rows, 6))
    return X, (np.hypot(X[:, 0], X[:, 1]) < 1.2).astype(float)


def repeats(usvm, found):
    """Whether the command that a search printed writes the very same file."""
    tuned = Path("model.json").read_bytes()
    Path("model.json").unlink()
    usvm(shlex.split(found["command"])[1:])
    return Path("model.json").read_bytes() == tuned


def test_a_curved_boundary_gets_a_kernel_and_an_estimate_that_holds(usvm):
    usvm.write("x", *ring(0))
    usvm.write("new", *ring(1, rows=1000))
    found, judged = usvm.json("tune x"), usvm.json("evaluate model.json new")
    assert (found["metric"], found["constant"]) == ("auc", {"auc": 0.5})
    assert (found["best"]["kernel"] != "linear", found["best"]["column_weights"]) == (True, "learn")
    assert found["linear"]["score"] < 0.7 < 0.98 < judged["auc"]
    assert found["score"] == pytest.approx(judged["auc"], abs=0.02)
    assert repeats(usvm, found)
    usvm("dual-check x --model-file model.json")


def test_a_plane_stays_linear_and_noise_promises_nothing(usvm):
    X, y, _ = two_classes(0, rows=200)
    usvm.write("x", X, y)
    assert usvm.json("tune x")["best"]["kernel"] == "linear"
    usvm.write("x", X, np.random.default_rng(0).permutation(y))
    found = usvm.json("tune x")
    assert found["score"] < min(0.56, max(trial["score"] for trial in found["trials"]))


def test_text_stays_linear(usvm):
    words = np.array(["red", "green", "blue", "cat", "dog", "bird", "up", "down", "left", "right"])
    drawn = np.random.default_rng(0).choice(words, size=(80, 7))
    frame = pd.DataFrame({"note": [" ".join(row) for row in drawn], "y": (drawn == "cat").any(1)})
    frame.to_csv("x.csv", index=False)
    trials = usvm.json("tune x.csv --label y --text note --folds 2")["trials"]
    assert {trial["settings"].get("kernel", "linear") for trial in trials} == {"linear"}


@pytest.mark.parametrize(
    ("flags", "fixed"),
    [
        ("-c 2 --scale none", {"cost": 2, "scale": "none"}),
        ("-g 0.25 --column-weights none", {"gamma": 0.25, "column_weights": "none"}),
        ("-t laplace --class-weight 1=2", {"kernel": "laplace", "class_weight": {"1.0": 2}}),
    ],
)
def test_what_the_user_fixes_stays_fixed(usvm, flags, fixed):
    X, y, _ = two_classes(0, rows=60)
    usvm.write("x", X, y)
    found = usvm.json(f"tune x {flags} --folds 2")
    assert not any(fixed.keys() & trial["settings"].keys() for trial in found["trials"])
    assert {name: usvm.model()["settings"][name] for name in fixed} == fixed
    assert repeats(usvm, found)


@pytest.mark.parametrize(
    "line",
    [
        "data/digits.txt -U data/blanks.txt",
        "data/iris.txt --make-universum mean --universum-size 9",
    ],
)
def test_the_universums_cost_is_searched(usvm, line):
    found = usvm.json(f"tune {line} --folds 3")
    costs = {trial["settings"].get("universum_cost") for trial in found["trials"]}
    assert {0, "0.3 A/u"} <= costs
    assert repeats(usvm, found)


def test_skewed_amounts_get_a_regression_of_their_logarithm(usvm):
    X, y = amounts(0, rows=200)
    frame = pd.DataFrame(X, columns=list("abc")).assign(price=np.exp(1.5 * X[:, 0] + y / 400))
    frame.to_csv("my x.csv", index=False)
    found = json.loads(usvm(["tune", "my x.csv", "--label", "price", "--json"]).stdout)
    assert (found["best"]["model"], found["best"]["target_transform"]) == ("svr", "log")
    assert found["score"] < 0.1 * frame.price.std()
    assert repeats(usvm, found)


def test_a_rare_class_that_can_be_found_gets_the_threshold_of_least_error(usvm):
    usvm.write("x", *rare_class(0, 600, 0.1, 2.5))
    usvm.write("new", *rare_class(1, 3000, 0.1, 2.5))
    usvm("tune x --folds 2")
    judged = usvm.json("evaluate model.json new")
    assert (judged["accuracy"] > 0.93, judged["recall"] > 0.4) == (True, True)


@pytest.fixture
def large(usvm, monkeypatch):
    """A file that counts as large, since the sample is small."""
    monkeypatch.setattr(tuning, "SAMPLE_ROWS", 120)
    usvm.write("x", *ring(0, rows=400))


def test_a_large_file_is_searched_on_a_sample_and_fitted_whole(usvm, large):
    found = usvm.json("tune x --folds 2")
    assert (found["sample_rows"], found["refit"]["rows"]) == (120, 400)
    assert repeats(usvm, found)


def test_a_time_limit_keeps_the_best_so_far(usvm, monkeypatch):
    try_points = Search.try_points

    def until_a_kernel(search, points):
        if points[0]["kernel"] != "linear":
            monkeypatch.setattr(Monitor, "expired", property(lambda it: it is search._job.monitor))
            raise NotCertifiedError("the time limit passed.")
        return try_points(search, points)

    monkeypatch.setattr(Search, "try_points", until_a_kernel)
    usvm.write("x", *ring(0))
    found = usvm.json("tune x --time-limit 1000")
    assert found["best"]["kernel"] == "linear"
    assert "cut the search short" in found["warnings"][0]
    usvm("dual-check x --model-file model.json")


def test_a_time_limit_keeps_the_samples_model_if_all_the_rows_take_too_long(
    usvm, large, monkeypatch
):
    train = tuning.training.train

    def only_a_sample(data, *arguments, **options):
        if data.in_fit.all():
            monkeypatch.setattr(Monitor, "expired", True)
            raise NotCertifiedError("the time limit passed.")
        return train(data, *arguments, **options)

    with monkeypatch.context() as monkeypatch:
        monkeypatch.setattr(tuning.training, "train", only_a_sample)
        found = usvm.json("tune x --folds 2 --time-limit 1000")
    assert (found["refit"]["rows"], found["best"]["kernel"] != "linear") == (120, True)
    assert "trained on the sample of 120" in found["warnings"][0]
    usvm("dual-check x --model-file model.json")


@pytest.mark.parametrize(("kind", "flags"), [(USVM, ""), (SVR, "--model svr")])
def test_python_searches_as_the_command_does(usvm, kind, flags):
    X, y = amounts(0, rows=90) if kind is SVR else blobs(0, rows=90, count=3, spread=0.8)
    frame = pd.DataFrame(X * np.geomspace(1, 100, X.shape[1])).add_prefix("c")
    frame.assign(y=y).to_csv("x.csv", index=False)
    found = usvm.json(f"tune x.csv --label y --folds 3 {flags}")
    estimator = kind()
    fitted = tune(estimator, frame, y, folds=3)
    assert not hasattr(estimator, "model_")
    assert fitted.search_["score"] == pytest.approx(found["score"])
    assert fitted.search_["best"].items() <= found["best"].items()
    expected = np.array(usvm.labels("x.csv"), float)
    assert fitted.predict(frame) == pytest.approx(expected, abs=1e-3)
    assert clone(fitted).fit(frame, y).predict(frame) == pytest.approx(expected, abs=1e-3)


def test_python_keeps_the_arguments_that_were_given_and_refuses_what_it_cannot_search():
    X, y = ring(0, rows=60)
    fitted = tune(USVM(kernel="linear", scale="none"), X, y, metric="accuracy", folds=2)
    assert {name for trial in fitted.search_["trials"] for name in trial["settings"]} <= {
        "cost",
        "class_weight",
    }
    with pytest.raises(InputError, match="labels"):
        tune(OneClassSVM(), X, y)
    with pytest.raises(InputError, match="folds"):
        tune(USVM(), X, y, folds=1)


def test_the_picture_has_a_row_for_each_kernel(usvm):
    usvm.write("x", *ring(0, rows=80))
    usvm("tune x --folds 2 --plot map.svg")
    assert "laplace, learnt weights" in Path("map.svg").read_text()
