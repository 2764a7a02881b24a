"""Flags, YAML and their precedence; and mistakes that are caught before the work."""

from pathlib import Path

import pytest

DIGITS = "data/digits.txt"
BOTH = "data/digits.txt -U data/blanks.txt"


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (f"{DIGITS} -c abc", "--cost must be"),
        (f"{DIGITS} -c nan", "--cost must be"),
        (f"{DIGITS} -c inf", "--cost must be"),
        (f"{DIGITS} -c -1", "--cost must be"),
        (f"{DIGITS} -c true", "--cost must be"),
        (f"{DIGITS} -t 3", "one of auto, linear, poly, rbf"),
        (f"{DIGITS} -t poly -d 2.5", "whole number"),
        (f"{DIGITS} -t poly -r -1", "not convex"),
        (f"{DIGITS} --tolerance 0", "between 0 and 1"),
        (f"{DIGITS} --solver osqq", 'Did you mean "osqp"'),
        (f"{DIGITS} -C 1", "--cost (scikit-learn's C) or --universum-cost"),
        (f"{DIGITS} -e 0.1", "--tolerance (LIBSVM's -e) or --epsilon"),
        (f"{DIGITS} -g 1", "--gamma would have no effect"),
        (f"{DIGITS} -t rbf -d 2", "--degree would have no effect"),
        (f"{DIGITS} --universum-cost 1", "no universum"),
        (f"{DIGITS} --universum-size 5", "--make-universum"),
        (f"{DIGITS} --hard-margin -c 2", "--cost would have no effect"),
        (f"{DIGITS} --vote tube", "--model ksvcr"),
        (f"{DIGITS} --three-way", "needs a universum"),
        ("data/iris.txt -U data/petals.txt --three-way", "is for two classes"),
        (f"{DIGITS} -t yes", "one of auto, linear, poly, rbf"),
        (f"{DIGITS} -w1 3", "--class-weight 1=3"),
        (f"{DIGITS} -w-1 3", "--class-weight"),
        (f"{DIGITS} -v 5", "usvm compare"),
        (f"{DIGITS} -b 1", "--probability"),
        (f"{DIGITS} -s 0", "--model"),
        (f"{DIGITS} --universum-label 7", "universum is empty"),
        (f"{DIGITS} --class-weight 3=0", "weight above 0"),
        (f"{DIGITS} --class-weight 4=2", "label 4"),
        (f"{DIGITS} -t rbf --solver coordinate", "linear kernel"),
        (f"{BOTH} --model svm", "--universum would have no effect"),
        (f"{BOTH} --model ksvcr --delta 1", "below 1"),
        (f"{BOTH} --model svorm --epsilon 0.2", "--epsilon would have no effect"),
        (f"{BOTH} --three-way --probability", "choose one"),
        ("data/iris.txt -U data/petals.txt --model ksvcr", "three or more classes"),
        ("data/iris.txt --make-universum mean --model svorm", "three or more classes"),
        (f"{BOTH} --three-way --reject 0.1", "choose one"),
        (f"{BOTH} --reject 0.1 --epsilon 0.2", "--epsilon would have no effect"),
        (f"{DIGITS} --reject 5", "between 0 and 1"),
        (f"{DIGITS} --multiclass rest", "--multiclass would have no effect"),
        ("data/iris.txt --model ksvcr --multiclass rest", "--multiclass would have no effect"),
        ("absent -o nowhere/model.json", "folder does not exist"),
        ("absent -o data", "is a folder"),
        (f"{DIGITS} -o ./{DIGITS}", "also an input"),
        (f"{DIGITS} -o - --json", "standard output"),
        ("- -U -", "only once"),
        ("", "name a DATA file"),
    ],
)
def test_a_mistake_is_refused(usvm, arguments, phrase):
    usvm.refuses(f"train {arguments}", phrase)


def test_a_flag_beats_the_file_which_beats_the_default(usvm):
    usvm.put(
        "usvm.yaml",
        f"data: {DIGITS} / universum: [data/blanks.txt] / universum-cost: 1e-3 / "
        "kernel: 2 / cost: 5 / three_way: yes",
    )
    assert "usvm.yaml" in usvm("train").stderr
    found = usvm.json("train -c 7 --no-three-way")
    assert found["universum_rows"] == 200
    expected = {
        "cost": 7,
        "universum_cost": 0.001,
        "kernel": "rbf",
        "epsilon": 0.1,
        "three_way": False,
    }
    assert expected.items() <= found["settings"].items()
    assert usvm.json(f"train -U {DIGITS}")["universum_rows"] == 20
    assert usvm.json(f"train {DIGITS} --no-three-way")["universum_rows"] == 0
    assert usvm.json(f"train {DIGITS} --no-config")["settings"]["kernel"] == "linear"
    assert "left out" in usvm("train --model svm -t linear --no-three-way").stderr


def test_the_two_commands_work_as_typed_beside_a_settings_file(usvm):
    usvm.put("usvm.yaml", f"data: {DIGITS} / universum_cost: 0.001")
    usvm.put("u.txt", Path("data/blanks.txt").read_bytes())
    assert "200 rows" in usvm("train --universum u.txt").stdout
    assert "svorm" in usvm("compare --models usvm,ksvcr,svorm").stdout
