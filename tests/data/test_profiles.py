"""Whether indices count from 0 or from 1."""

import numpy as np
import pytest
from references import two_classes
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_digits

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


def test_a_column_too_many_or_too_few_is_refused(usvm):
    USVM(kernel="rbf").fit(X, Y).save("model.json")
    usvm.write("t", np.c_[X, np.arange(len(X))], Y)
    usvm.refuses("predict model.json t", "index 65")
    rows, labels, _ = two_classes(0)
    usvm.write("x", rows, labels)
    usvm("train x")
    with pytest.raises(InputError, match="needs 4"):
        USVM.load("model.json").predict(sparse.csr_array(rows[:, 1:]))
