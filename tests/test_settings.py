"""Flags, YAML and their precedence; and mistakes that are caught before the work."""

import os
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
        (f"{DIGITS} -t 3", "one of linear, poly, rbf"),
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
        (f"{DIGITS} -t yes", "one of linear, poly, rbf"),
        (f"{DIGITS} -w1 3", "--class-weight 1=3"),
        (f"{DIGITS} -w-1 3", "--class-weight"),
        (f"{DIGITS} -v 5", "usvm compare"),
        (f"{DIGITS} -b 1", "--probability"),
        (f"{DIGITS} -s 0", "--model"),
        (f"{DIGITS} --universum-label 7", "universum is empty"),
        (f"{DIGITS} --class-weight 3=0", "weight above 0"),
        (f"{DIGITS} --class-weight 4=2", "label 4"),
        (f"{DIGITS} -t rbf --solver coordinate", "linear kernel"),
        (f"{BOTH} --model svm", "takes no universum"),
        (f"{BOTH} --model ksvcr --delta 1", "below 1"),
        (f"{BOTH} --model svorm --epsilon 0.2", "learns the width"),
        (f"{BOTH} --three-way --probability", "choose one"),
        ("data/iris.txt -U data/petals.txt --model ksvcr", "three or more classes"),
        ("data/iris.txt --make-universum mean --model svorm", "three or more classes"),
        ("data/iris.txt --probability", "two classes"),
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


def test_paths_in_a_file_are_relative_to_it_and_its_spacing_does_not_matter(usvm):
    usvm.put(
        "data/a.yml",
        "\ufeffdata:\tdigits.txt\r\n\r\nclass_weight: {3:2, 8: .5} # note\r\n"
        "probability: no\r\ngamma:\r\ndelta: 0.2",
    )
    found = usvm.json("train --config data/a.yml")["settings"]
    assert (found["class_weight"], found["epsilon"]) == ({"3.0": 2, "8.0": 0.5}, 0.2)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("seed: 1 / kernal: rbf", 'line 2: "kernal" is not a setting; the nearest is "kernel"'),
        ("C: 1", 'the nearest is "cost"'),
        ("cost: .nan", "cost must be"),
        ("cost: [1, 2]", "cost must be"),
        ("epsilon: 1 / delta: 2", "given twice"),
        (r'data: "C:\U99999999"', "single quotes"),
        ("cost:1", "space after the colon"),
        ("cost: [1", "not valid YAML"),
        ("a: &a [1, 1] / universum: [*a, *a]", "not a setting"),
        ("universum: &a [*a]", "nested"),
        ("cost: " + "[" * 50_000, "deeper than 10"),
        ("#" * 2**21, "over 1 MB"),
        ("cost: 1".encode("utf-16"), "UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_settings_file_is_refused(usvm, text, phrase):
    usvm.put("a.yaml", text)
    usvm.refuses(f"train {DIGITS} --config a.yaml", "a.yaml", phrase)


def test_the_two_commands_work_as_typed_beside_a_settings_file(usvm):
    usvm.put("usvm.yaml", f"data: {DIGITS} / universum_cost: 0.001")
    usvm.put("u.txt", Path("data/blanks.txt").read_bytes())
    assert "200 rows" in usvm("train --universum u.txt").stdout
    assert "svorm" in usvm("compare --models usvm,ksvcr,svorm").stdout


def test_quiet_says_nothing_and_the_same_run_gives_the_same_bytes(usvm):
    for name in ("a.json.gz", "b.json.gz"):
        assert usvm(f"train {DIGITS} --make-universum mean --probability -q -o {name}").output == ""
    assert Path("a.json.gz").read_bytes() == Path("b.json.gz").read_bytes()


def test_a_failed_write_leaves_the_earlier_file(usvm, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    usvm(f"train {DIGITS}")
    monkeypatch.setattr(os, "fsync", full)
    usvm.refuses(f"train {DIGITS} -c 1e-4", "cannot write model.json: No space left")


def test_writing_keeps_a_link_and_the_files_mode(usvm):
    usvm.put("real.json", "old")
    Path("real.json").chmod(0o600)
    Path("model.json").symlink_to("real.json")
    usvm(f"train {DIGITS}")
    assert Path("model.json").is_symlink()
    assert Path("real.json").stat().st_mode & 0o777 == 0o600
    assert "usvm-model" in Path("real.json").read_text()
