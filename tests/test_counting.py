"""Whether indices count from 0 or from 1, and whether a universum is on the data's scale."""

import numpy as np
import pytest
from references import two_classes
from sklearn import config_context
from sklearn.datasets import dump_svmlight_file, load_breast_cancer, load_digits, load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler

from usvm_cli import USVM, InputError

DIGITS, DIGIT = load_digits(return_X_y=True)
X, Y = DIGITS[:300], DIGIT[:300]


@pytest.mark.parametrize("arguments", [{}, {"kernel": "rbf"}, {"scale": "maxabs"}])
@pytest.mark.parametrize("rows", [20, 500])
def test_a_file_that_counts_from_0_is_refused_by_a_model_from_python(usvm, arguments, rows):
    model = USVM(**arguments).fit(X, Y)
    model.save("model.json")
    dump_svmlight_file(DIGITS[-rows:], DIGIT[-rows:], "t")
    usvm.refuses("predict model.json t -o out", "count from 0", "--index-shift 1")
    found = usvm.json("predict model.json t --index-shift 1")
    assert found["accuracy"] == model.score(DIGITS[-rows:], DIGIT[-rows:])
    assert usvm.json("predict model.json t --index-shift 0")["accuracy"] < found["accuracy"]
    dump_svmlight_file(X, Y, "x")
    usvm("dual-check x --model-file model.json")


@pytest.mark.parametrize("trained_from_0", [False, True])
@pytest.mark.parametrize("rows", [1, 30])
def test_two_files_that_count_otherwise_are_refused(usvm, trained_from_0, rows):
    X, y, _ = two_classes(0, features=20)
    dump_svmlight_file(X, y, "x", zero_based=trained_from_0)
    dump_svmlight_file(X[:rows], y[:rows], "t", zero_based=not trained_from_0)
    usvm("train x")
    for command in ("predict model.json t", "compare x --test t", "plot model.json t -o a.png"):
        usvm.refuses(command, f"--index-shift {-1 if trained_from_0 else 1}")
    assert "count alike" in usvm("train x -U t --universum-cost 1").stderr


def test_no_row_or_class_that_counts_rightly_is_refused(usvm):
    usvm.write("x", X, Y)
    usvm("train x")
    model = USVM.load("model.json")
    for rows in [*DIGITS[300:700, None], *(DIGITS[label == DIGIT] for label in range(10))]:
        assert len(model.predict(rows)) == len(rows)


def test_an_array_wider_than_the_top_index_is_ambiguous_until_the_user_says(usvm):
    dump_svmlight_file(X, Y, "x")
    usvm("train x")
    model, expected = USVM.load("model.json"), USVM().fit(X, Y).predict(DIGITS)
    assert model.n_features_in_ == 63
    assert np.array_equal(model.predict(DIGITS[:, 1:]), expected)
    assert np.array_equal(USVM.load("model.json", zero_based=True).predict(DIGITS), expected)
    for columns in (DIGITS, DIGITS[:, :-1]):
        with pytest.raises(InputError, match="zero_based"):
            model.predict(columns)


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler(), Normalizer()])
@pytest.mark.parametrize("load", [load_iris, load_digits, load_breast_cancer])
def test_a_raw_universum_beside_scaled_rows_is_refused_and_a_scaled_one_is_not(load, scaler):
    X, y = load(return_X_y=True)
    for label in np.unique(y)[:3]:
        own = y != label if y.max() > 1 else np.arange(len(y)) % 3 > 0
        rows = scaler.fit_transform(X[own][:200])
        model, labels = USVM(universum_cost=0.01), y[own][:200] % 2 == y[own][0] % 2
        labels[::2] ^= labels.all()
        model.fit(rows, labels, scaler.transform(X[~own]))
        with pytest.raises(InputError, match="scaled"):
            model.fit(rows, labels, X[~own])


def test_the_scale_is_judged_in_other_processes_too_and_the_commands_warn(usvm):
    X, y, U = (part * 100 for part in two_classes(0))
    with config_context(enable_metadata_routing=True), pytest.raises(InputError, match="scaled"):
        make_pipeline(StandardScaler(), OneVsRestClassifier(USVM(), n_jobs=2)).fit(
            X, y, universum=U
        )
    usvm.write("x", X, y)
    for factor in (1e3, 1e-3):
        usvm.write("u", U * factor)
        assert "scaled alike" in usvm("train x -U u").stderr


def test_harmless_pipelines_and_searches_are_not_refused():
    X, y, U = two_classes(3, rows=40, universum=40)
    assert GridSearchCV(USVM(), {"cost": [1]}).fit(X, y, universum=U).best_score_ > 0.7
    steps = make_pipeline(StandardScaler(), USVM())
    steps.fit(50 * X, y, usvm__universum=StandardScaler().fit(50 * X).transform(50 * U))
    assert steps.score(50 * X, y) > 0.7
