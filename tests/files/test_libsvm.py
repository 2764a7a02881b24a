"""LIBSVM text as people really write it, and text that must be refused."""

import bz2
import gzip
import lzma
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from usvm_cli.data.points import as_dense
from usvm_cli.errors import InputError
from usvm_cli.files import libsvm

CLEAN = b"1 1:0.5 2:2\n-1 1:-5 3:0.001\n"


def rows_of(path):
    data = libsvm.read(str(path))
    return [
        (
            None if np.isnan(label) else label,
            {
                index: value
                for index, value in zip(data.features.tolist(), row, strict=True)
                if value
            },
        )
        for label, row in zip(data.labels.tolist(), as_dense(data.points).tolist(), strict=True)
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("crlf", CLEAN.replace(b"\n", b"\r\n")),
        ("cr", CLEAN.replace(b"\n", b"\r")),
        ("mixed", CLEAN.replace(b"\n", b"\r\n", 1).rstrip()),
        ("bom", b"\xef\xbb\xbf" + CLEAN.replace(b"-1 ", b"\xef\xbb\xbf-1 ")),
        ("spacing", b"\n  1\t1:0.5   2:2 \t\n\n \n-1\xc2\xa01:-5 3:0.001 \n\n"),
        ("comments", b"# caf\xe9\n1 qid:7 1:0.5 2:2 # 3:4\n-1 qid:8 1:-5 3:0.001#x"),
        ("unsorted", b"1 2:2 1:0.5\n-1 3:0.001 1:-5\n"),
        ("spellings", b"+1 01:.5 2:+2. 9:0\n-1.0 1:-05 3:1E-3 4:-0.0\n"),
        ("a b.GZ", gzip.compress(CLEAN, mtime=0)),
        ("a.bz2", bz2.compress(CLEAN)),
        ("a.txt.xz", lzma.compress(CLEAN)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_variant_gives_the_clean_files_model(usvm, name, text):
    usvm.put("clean", CLEAN)
    usvm.put(name, text)
    assert rows_of(name) == [(1, {1: 0.5, 2: 2}), (-1, {1: -5, 3: 0.001})]
    usvm("train clean -o clean.json")
    usvm(["train", name])
    assert Path("model.json").read_bytes() == Path("clean.json").read_bytes()


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        ("1 1:1 1:2", "index 1 is repeated"),
        ("1 2:0 1:1 2:0", "index 2 is repeated"),
        ("1 1:2,5", "decimal comma; write 1:2.5"),
        ("1 1:.", "not a number"),
        ("1 1:2abc", "not a number"),
        ("1 1:1_0", "not a number"),
        ("1 1:+-1", "not a number"),
        ("1 1:1:1", "not a number"),
        ("1 1_0:1", "not a whole number"),
        ("1 -1:1", "not a whole number"),
        ("1 1.0:1", "not a whole number"),
        ("1 :1", "not a whole number"),
        ("1 1:1 2:", "no value"),
        ("1 1: 2", "no value"),
        ("1 1:1 2", "not index:value"),
        ("1 1:nan", "not finite"),
        ("1 1:1e999", "not finite"),
        ("nan 1:1", "not finite"),
        ("cat 1:1", 'label "cat"'),
        ("1,2 1:1", "multi-label"),
        ("1,0.5,2", "CSV"),
        ("1;0,5;2", "CSV"),
        ("1 0.5 2", "dense row"),
        ("1 9223372036854775808:1", "above the limit"),
        ("9007199254740993 1:1", "too large"),
        ("1 1:\x1b[2J", r"\x1b[2J"),
    ],
)
def test_a_bad_line_is_named_in_every_role(usvm, line, phrase):
    usvm.put("good", CLEAN)
    usvm.put("bad", f"# head / 1 1:1 /  / {line} / -1 1:3")
    usvm("train good")
    for command in (
        "train bad",
        "train good -U bad",
        "predict model.json bad -o out",
        "compare good --test bad",
    ):
        usvm.refuses(command, "bad, line 4", phrase)


@pytest.mark.parametrize(
    ("name", "text", "phrase"),
    [
        ("x", CLEAN.decode().encode("utf-16"), "UTF-16"),
        ("x", b"", "empty"),
        ("x", b"# nothing\n\n", "empty"),
        ("x", b'{\n  "format": "usvm-model"', "a model"),
        ("x", gzip.compress(CLEAN, mtime=0), "compressed"),
        ("x.gz", gzip.compress(CLEAN, mtime=0)[:-9], "cut off"),
        ("x.xz", CLEAN, "not compressed as .xz"),
        ("x", b"1:2 2:3\n", "no label"),
        ("x", b"-1:9 2:3\n", "label:weight"),
        ("x", b"1\n-1 1:0\n", "no row has a feature"),
        ("x", b"3\n1 1:1\n-1 1:2\n1 2:1\n", "open with a count"),
        ("x", b"3\n1 1:1\n1 1:2\n1 1:3\n", "open with a count"),
        ("x", b"1 0:1 1:4 2:1 3:2\n-1 0:2 1:1 2:3 3:1\n1 0:3 1:2 2:1 3:5\n", "precomputed"),
        ("x", b"1 1:1\n1.0 1:2\n", "one class"),
        ("x", "".join(f"{k / 7} 1:{k}\n" for k in range(30)).encode(), "regression"),
        ("x", "".join(f"{k} 1:{k}\n" for k in range(1001)).encode(), "limit is 1,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_training_set_is_said_to_be_what_it_is(usvm, name, text, phrase):
    usvm.put(name, text)
    usvm.refuses(f"train {name}", name, phrase)


def test_missing_files_and_folders(usvm):
    usvm.refuses("train absent", "absent", "No such file")
    usvm.refuses("train data", "data", "directory")


def test_a_line_past_the_limit_is_refused(usvm, monkeypatch):
    monkeypatch.setattr(libsvm, "MAX_LINE_LENGTH", 2**20)
    usvm.put("x.gz", gzip.compress(b"1 1:1\n" + b" " * 2**22))
    usvm.refuses("train x.gz", "line 2", "over 1 MB")


def test_a_large_file_reads_as_scikit_learn_reads_it_and_its_lines_are_counted(usvm):
    random = np.random.default_rng(0)
    X = random.normal(size=(9000, 50)) * (random.random((9000, 50)) < 0.5)
    dump_svmlight_file(X, random.integers(3, size=9000), "x")
    expected, labels = load_svmlight_file("x")
    data = libsvm.read("x")
    assert np.array_equal(as_dense(data.points), expected.toarray())
    assert np.array_equal(data.labels, labels)
    usvm.put("x", Path("x").read_bytes() + b"1 4294967296000:2\n")
    assert libsvm.read("x").features[-2:].tolist() == [49, 4294967296000]
    usvm.put("x", Path("x").read_bytes() + b"oops\n")
    usvm.refuses("train x", "line 9002")


_NUMBERS = st.floats(allow_nan=False, allow_infinity=False).filter(bool)


_ROWS = st.tuples(
    st.none() | st.floats(-1e9, 1e9),
    st.dictionaries(st.integers(0, 30) | st.integers(0, 2**63 - 1), _NUMBERS, max_size=6),
)


@given(st.lists(_ROWS.filter(lambda row: row != (None, {})), min_size=1, max_size=8))
def test_writing_then_reading_changes_nothing(tmp_path, rows):
    lines = [
        " ".join(
            [repr(label)] * (label is not None)
            + [f"{index}:{value!r}" for index, value in row.items()]
        )
        for label, row in rows
    ]
    (tmp_path / "x").write_text("\n".join(lines))
    assert rows_of(tmp_path / "x") == rows


@given(st.lists(st.sampled_from([*"0123456789 ::..e+-\n\t#,", " 1:1", "qid:1"]), max_size=14))
def test_any_text_is_read_as_python_reads_it_or_is_refused(tmp_path, pieces):
    (tmp_path / "x").write_text("".join(pieces))
    try:
        found = rows_of(tmp_path / "x")
    except InputError:
        return
    expected = []
    for line in "".join(pieces).split("\n"):
        if words := [
            word.split(":")
            for word in line.partition("#")[0].split()
            if not word.startswith("qid:")
        ]:
            label = float(words.pop(0)[0]) if len(words[0]) == 1 else None
            expected.append(
                (label, {int(index): float(value) for index, value in words if float(value)})
            )
    assert found == expected


def test_libsvms_own_model_is_said_to_be_that(usvm):
    usvm("train data/petals.txt")
    usvm("export model.json -o theirs")
    usvm.refuses("predict theirs data/petals.txt", "LIBSVM's")
