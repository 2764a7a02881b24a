"""Formats that parse as LIBSVM text and mean something else."""

import pytest


@pytest.mark.parametrize(
    ("text", "format_name"),
    [
        ("1 0:1 1:4 / -1 0:2 1:-2", "precomputed"),
        ("1 1:1 / 0 1:0.5 / -1 1:-1", "SVMlight"),
        ("77 / 1 1:1 / -1 1:2", "count"),
    ],
)
def test_what_may_be_a_neighbouring_format_gets_a_notice(usvm, text, format_name):
    usvm.put("x", text)
    assert format_name in usvm("train x").stderr


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("1:9 2:3 / -1:2 2:1", "label:weight"),
        ("1:9 2:3 / -1 2:1", "label:weight"),
        ("1:9 0:1 2:3 / 1:2 2:1", "label:weight"),
        ("1:9 1:1 2:3", "label:weight"),
        ("2 / 1 0:1 / -1 1:1", "count"),
        ("2 / 0:1 / 1:1", "count"),
    ],
)
def test_rows_whose_answers_would_be_wrong_are_refused(usvm, text, phrase):
    usvm.put("x", "1 0:1 2:1 / -1 0:-1 1:2")
    usvm.put("t", text)
    usvm("train x")
    for command in ("predict model.json t -o out", "plot model.json t -o a.png"):
        usvm.refuses(command, phrase)


def test_a_universvm_file_gets_a_notice(usvm):
    usvm.put("x", "1 1:1 / -1 1:-1 / -2 2:1")
    assert "--universum-label -2" in usvm("train x").stderr
    assert usvm.json("train x --universum-label -2")["classes"] == [-1, 1]
    assert usvm.json("predict model.json x")["scored_rows"] == 2
