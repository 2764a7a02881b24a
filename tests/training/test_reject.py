"""Answering "none of these"."""

import numpy as np
import pandas as pd
import pytest
from references import blobs
from sklearn.datasets import load_digits
from sklearn.utils import shuffle

from usvm_cli import KSVCR, SVORM, USVM

NUMERALS = "data/numerals.txt -t rbf -c 10 --reject 0.05 --universum-label -1"


@pytest.mark.parametrize("rate", [0.05, 0.2])
@pytest.mark.parametrize(
    ("kind", "count", "arguments"),
    [
        (USVM, 2, {}),
        (USVM, 4, {"kernel": "rbf"}),
        (USVM, 4, {"multiclass": "rest", "probability": True}),
        (KSVCR, 3, {}),
        (SVORM, 3, {}),
    ],
)
def test_the_share_of_known_rows_turned_away_is_the_rate(kind, count, arguments, rate):
    model = kind(reject=rate, **arguments).fit(*blobs(0, 2000, count, spread=0.7))
    answers = model.predict(blobs(1, 8000, count, spread=0.7)[0])
    assert np.mean(answers == 0) == pytest.approx(rate, abs=0.02)


@pytest.mark.parametrize("multiclass", ["pairs", "rest"])
def test_a_universum_catches_more_of_its_kind(multiclass):
    X, y = load_digits(return_X_y=True)
    known, other = (y > 0) & (y < 6), X[y >= 8]
    model = USVM(reject=0.05, multiclass=multiclass)
    without = np.mean(model.fit(X[known], y[known]).predict(other[1::2]) == 0)
    caught = np.mean(model.fit(X[known], y[known], other[::2]).predict(other[1::2]) == 0)
    assert caught > max(0.9, without + 0.05)


def test_the_rows_that_are_kept_have_the_plain_models_labels():
    (X, y), (rows, _) = blobs(0, 200, spread=0.7), blobs(1, 500, spread=0.7)
    answers = USVM(reject=0.2).fit(X, y, blobs(2, count=7)[0]).predict(rows)
    kept = answers != 0
    assert 0.6 < kept.mean() < 0.9
    assert np.array_equal(answers[kept], USVM().fit(X, y).predict(rows)[kept])


def test_the_summary_and_predict_count_both_kinds_of_row(usvm):
    held_out = usvm.json(f"train {NUMERALS} -U data/numerals-other.txt")["turned_away"]
    assert held_out["known"] == pytest.approx(0.05, abs=0.005)
    assert held_out["universum"] > 0.9
    truth = np.loadtxt("data/numerals-test.txt", str, usecols=0)
    answers = np.array(usvm.labels("data/numerals-test.txt"))
    figures = usvm.json("predict model.json data/numerals-test.txt")
    assert figures["accuracy"] == pytest.approx(np.mean(answers == truth))
    assert figures["turned_away"] == pytest.approx(
        {
            "known": np.mean(answers[truth != "-1"] == "-1"),
            "universum": np.mean(answers[truth == "-1"] == "-1"),
        }
    )


def test_the_answer_is_none_among_words_and_never_a_class(usvm):
    X, y = blobs(0, 90, 3, spread=0.7)
    words = np.array(["a", "b", "c"])[y.astype(int) - 1]
    USVM(reject=0.3).fit(X, words).save("model.json")
    assert set(USVM.load("model.json").predict(X)) == {"a", "b", "c", "none"}
    usvm.write("x", X, y - 1)
    assert set(usvm.labels("x")) == {"a", "b", "c", "none"}
    usvm.refuses("train x --reject 0.1", "0 is a class", "--universum-label")


def test_dual_check_fits_the_cut_again(usvm):
    usvm(f"train {NUMERALS}")
    usvm.edit(lambda model: model.update(cut=model["cut"] + 0.1))
    checks = usvm.json("dual-check data/numerals.txt --model-file edited.json", 1)["checks"]
    assert "cut" in [check["name"] for check in checks if not check["passed"]]


@pytest.mark.parametrize("universum", ["", "-U data/petals-between.txt"])
@pytest.mark.parametrize("command", ["compare", "tune --grid cost=1,10"])
def test_studies_count_a_row_turned_away_as_an_error(usvm, command, universum):
    found = usvm.json(f"{command} data/petals.txt -t rbf --reject 0.3 {universum}")
    score = found["score"] if "score" in found else found["models"]["usvm"]["accuracy"]
    assert 0.6 < score < 0.9


def test_compare_takes_it_for_many_classes(usvm):
    models = usvm.json("compare data/iris.txt --reject 0.2")["models"]
    assert all(0.7 < model["accuracy"] < 0.9 for model in models.values())


@pytest.mark.parametrize("cost", [0.01, 0.1])
def test_the_rate_holds_where_a_small_cost_makes_the_folds_unlike_the_model(cost):
    X, y = load_digits(return_X_y=True)
    X, y = shuffle(X, y + 1, random_state=0)
    answers = USVM(kernel="rbf", cost=cost, reject=0.1).fit(X[:600], y[:600]).predict(X[600:])
    assert np.mean(answers == 0) == pytest.approx(0.1, abs=0.035)


def test_universa_that_would_each_be_scored_on_their_own_rows_are_not_searched(usvm):
    usvm.refuses(f"tune {NUMERALS} --grid universum=data/numerals-other.txt,none", "easiest")


def test_ranks_that_are_numbers_in_a_declared_order_answer_zero():
    X, y = blobs(0, 90, 3)
    ranks = pd.Series(pd.Categorical(y.astype(int), [3, 1, 2], ordered=True))
    assert set(SVORM(reject=0.3).fit(X, ranks).predict(X)) == {0, 1, 2, 3}
