"""Exported models, applied by LIBSVM's own programs (Debian's libsvm-tools)."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from references import ranks, two_classes

needs_libsvm = pytest.mark.skipif(
    not shutil.which("svm-predict"), reason="svm-predict is not installed"
)


def svm_predict(*options):
    data = "t"
    if Path("out.range").exists():
        data = "scaled"
        Path(data).write_bytes(subprocess.check_output(["svm-scale", "-r", "out.range", "t"]))
    subprocess.check_call(["svm-predict", "-q", *options, data, "out", "labels"])
    return Path("labels").read_text().splitlines()


@needs_libsvm
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize(
    "options", ["", "--model svorm", "--scale standard", "--scale range --probability"]
)
def test_two_classes_and_a_universum(usvm, kernel, options):
    X, y, U = two_classes(0, fill=0.4)
    usvm.write("x", X, 4 + y)
    usvm.write("u", U)
    usvm.write("t", two_classes(1, rows=300, fill=0.6)[0])
    usvm(f"train x -U u --universum-cost 1 -t {kernel} {options}")
    usvm("export model.json --format libsvm -o out")
    assert svm_predict() == usvm.labels("t")
    if "probability" in options:
        chances = np.loadtxt(svm_predict("-b", "1")[1:])[:, 1:]
        assert chances == pytest.approx(usvm.scores("t", column="--probabilities"), abs=6e-3)


@needs_libsvm
@pytest.mark.parametrize(
    "options", ["", "-t rbf", "-t rbf --model ksvcr", "-t poly --make-universum mean"]
)
def test_many_classes_apart_from_tied_votes(usvm, options):
    usvm.write("x", *ranks(0, rows=80))
    usvm.write("t", ranks(1, rows=300)[0])
    usvm(f"train x {options}")
    usvm("export model.json -o out")
    votes = np.sort(usvm.scores("t").round())
    clear = votes[:, -1] > votes[:, -2]
    assert clear.mean() > 0.9
    assert (np.array(svm_predict()) == usvm.labels("t"))[clear].all()


@needs_libsvm
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("options", ["", "--scale standard", "--make-universum mean"])
def test_each_class_against_the_rest(usvm, kernel, options):
    usvm.write("x", *ranks(0, rows=80))
    usvm.write("t", ranks(1, rows=300)[0])
    usvm(f"train x --multiclass rest -t {kernel} {options}")
    usvm("export model.json -o out")
    assert svm_predict() == usvm.labels("t")


@pytest.mark.parametrize(
    ("text", "options", "phrase"),
    [
        ("1 1:1 / 2 1:2 / 3 1:3", "--model svorm", "ranks"),
        ("1 1:1 / 2 1:2 / 3 1:3", "--model ksvcr --vote tube", "votes only by sign"),
        ("1 1:1 / 2 1:2 / 3 1:3", "--universum-label 2 --three-way", "neutral"),
        ("1 1:1 / 1 1:2 / 2 1:3 / 2 1:4", "--reject 0.1", "neutral"),
        ("1 1:1 / 1 1:2 / 2 1:3 / 2 1:4 / 3 1:5", "--probability", "probabilities"),
        ("1.2 1:1 / 1.7 1:2", "", "whole numbers"),
        ("1 1:1 / 2 4000000000:2", "", "indices"),
        ("1 0:1 / 2 1:2", "--scale range", "from 1"),
    ],
)
def test_what_the_format_cannot_express_is_refused(usvm, text, options, phrase):
    usvm.put("x", text)
    usvm(f"train x {options}")
    usvm.refuses("export model.json --format libsvm -o out", phrase)


def test_an_earlier_models_range_file_is_removed(usvm):
    for options in ("--scale standard", ""):
        usvm(f"train data/petals.txt {options}")
        usvm("export model.json -o out")
        assert Path("out.range").exists() == bool(options)
