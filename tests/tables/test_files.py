"""A table's file as people save it: its layout, its quotes, its other rows and its limits."""

import csv
import gzip
import subprocess
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from commands import COMMAND
from pets import TRAIN
from pyarrow import parquet

from usvm_cli.tables import choosing, delimited, layout, lists
from usvm_cli.tables import parquet as parquet_reader


def text(frame, **options):
    return frame.to_csv(index=False, **options)


SAVED = {
    "semicolons and decimal commas": lambda f: text(f, sep=";", decimal=","),
    "tabs": lambda f: text(f, sep="\t", na_rep="?"),
    "Excel's": lambda f: "\ufeffsep=,\r\n" + text(f, lineterminator="\r\n", na_rep="#N/A"),
    "old Macs'": lambda f: text(f, lineterminator="\r"),
    "a title": lambda f: "Pets,,,\n,,,\nkind,all\n\n" + text(f, na_rep="NA"),
    "groups of names": lambda f: "body,home,body,sort\n" + text(f),
    "blank lines": lambda f: text(f).replace("dog\n", "dog\n   \n\n"),
    "padding": lambda f: text(f, sep="|", quoting=csv.QUOTE_ALL).replace("|", ", "),
    "spaces": lambda f: text(f, sep="|", na_rep="NA", quoting=csv.QUOTE_ALL).replace("|", "  "),
    "a trailing comma": lambda f: text(f).replace("dog\n", "dog,\n").replace("cat\n", "cat,\n"),
    "letter case": lambda f: text(f).replace("Oslo", "OSLO ", 3).replace("dog", "Dog", 2),
    "two files joined": lambda f: text(f[:30]) + text(f[30:]),
    "accents apart": lambda f: text(f).replace("ã", "a\u0303", 4),
    "pandas' index": lambda f: f.to_csv(),
    "a shuffled index": lambda f: f.set_axis(7 * f.index % 101).to_csv(),
    "R's row names": lambda f: f.to_csv(index_label=False, quoting=csv.QUOTE_NONNUMERIC),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_predicts_and_trains_as_the_clean_one(usvm, frame, form):
    usvm(TRAIN)
    expected = usvm.scores("x.csv")
    Path("x.csv").rename("clean.csv")
    Path("x.csv").write_bytes(SAVED[form](frame).encode())
    assert usvm.scores("x.csv") == pytest.approx(expected)
    usvm(TRAIN)
    assert usvm.scores("clean.csv") == pytest.approx(expected)
    usvm("dual-check x.csv --model-file model.json")


def test_chunks_may_end_anywhere(usvm, frame, monkeypatch):
    frame["town"] = frame.town.str.replace(", ", ',\r\n"')
    Path("x.csv.gz").write_bytes(gzip.compress(text(frame[:20], lineterminator="\r\n").encode()))
    usvm(TRAIN.replace("csv", "csv.gz"))
    expected = usvm.scores("x.csv.gz")
    monkeypatch.setattr(delimited, "_OPENING_CHARACTERS", 100)
    monkeypatch.setattr(delimited, "_CHUNK_CHARACTERS", 1)
    assert usvm.scores("x.csv.gz") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("rows", "label"),
    [
        ("5,7,1 / 3,9,0 / 8,2,1 / 1,4,0", "2"),
        ("5.1,7,1 / 3.2,2,0 / 8.1,6,1", "1"),
        ("a,5.5,AUTO / b,3.2,MANUAL / a,8.5,AUTO / b,1.5,MANUAL", "MANUAL"),
        ("a,x,MANUAL / b,x,AUTO / a,y,AUTO / b,y,MANUAL", "MANUAL"),
    ],
)
def test_a_row_of_data_is_never_the_header(usvm, rows, label):
    usvm.put("x.csv", rows)
    usvm.refuses(f"train x.csv --label {label}", "--no-header")
    assert usvm.json("train x.csv --label 3 --no-header")["rows"] == rows.count("/") + 1


@pytest.mark.parametrize(
    ("rows", "label"),
    [
        ("0,1,2 / 5,7,1 / 0,1,2 / 8,2,1 / 1,4,2", "2"),
        ("400.5,410,y / 5,7,a / 3,1,b / 8,2,a / 1,4,b", "y"),
        ("text,spam / see you at the gate,ham / win a big prize now,spam", "spam"),
    ],
)
def test_names_may_be_numbers_or_classes(usvm, rows, label):
    usvm.put("x.csv", rows)
    assert usvm.json(f"train x.csv --label {label}")["rows"] == rows.count("/")
    assert len(usvm.labels("x.csv")) == rows.count("/")


def test_a_model_remembers_that_there_is_no_header(usvm, frame):
    usvm(TRAIN)
    expected = usvm.scores("x.csv")
    frame = frame[["size", "kind", "town", "age"]]
    frame.to_csv("x.data", header=False, index=False, sep=" ", na_rep="?")
    frame.drop(columns="kind").to_csv("new.csv", header=False, index=False)
    usvm(TRAIN.replace("x.csv --label kind", "x.data --no-header --label 2"))
    assert usvm.scores("x.data") == pytest.approx(expected)
    assert usvm.scores("new.csv") == pytest.approx(expected)
    frame[["size", "age"]].to_csv("new.csv", header=False, index=False)
    usvm.refuses("predict model.json new.csv", "3 or 4 cells")


def test_semicolons_win_over_decimal_commas_without_a_label(usvm):
    usvm.put("x.csv", "a;b / " + " / ".join(f"{i % 7},5;{i % 5},25" for i in range(40)))
    assert list(usvm.json("train x.csv --model one-class")["columns"]) == ["a", "b"]


@pytest.mark.parametrize(
    "cell", ["1 High St, Flat 2,\nBath, Avon, UK", 'a 5" pipe', "caf\ufffd", 'Smith, "Bob"']
)
def test_valid_quoting_is_read(usvm, frame, cell):
    frame.assign(town=frame.town.replace("Oslo", cell)).to_csv("x.csv", index=False)
    usvm(TRAIN)
    assert cell in usvm.model()["table"]["columns"][1]["categories"]
    assert len(usvm.labels("x.csv")) == 90


@pytest.mark.parametrize("rows", ['1,2,"Oslo / 3,4,Bath', '1,2,"Oslo / 3,4,Bath / 5,6,"Bath'])
def test_a_stray_quote_swallows_no_rows(usvm, frame, rows):
    usvm(TRAIN)
    usvm.put("new.csv", f"size,age,town / {rows}")
    usvm.refuses("predict model.json new.csv", "--quoting none")
    assert len(usvm.labels("new.csv --quoting none")) == rows.count("/") + 1


def test_rows_between_two_quotes_that_pair_up_earn_a_warning(usvm, frame):
    usvm(TRAIN)
    usvm.put("new.tsv", 'size\ttown\tage / 1\t"Win\t2 / 3\ta 15"\t4')
    assert "--quoting none" in usvm("predict model.json new.tsv").stderr


@pytest.mark.parametrize("tag", ['k "0"', 'k "0", 1'])
def test_quotes_that_a_backslash_escapes(usvm, frame, tag):
    usvm(TRAIN)
    usvm.put("new.csv", 'tag,size,town,age / "{}",1,Oslo,2'.format(tag.replace('"', '\\"')))
    usvm.refuses("predict model.json new.csv", "--quoting backslash")
    usvm("predict model.json new.csv --quoting backslash --id tag -o out.csv")
    assert pd.read_csv("out.csv").tag[0] == tag


@pytest.mark.parametrize(("header", "flags"), [("temp / ", ""), ("", "--no-header --decimal ,")])
def test_one_column_may_have_decimal_commas(usvm, header, flags):
    usvm.put("x.csv", header + " / ".join(f"2{i % 3},{i % 7}" for i in range(40)))
    usvm(f"train x.csv --model one-class {flags}")
    assert [column["span"] for column in usvm.model()["table"]["columns"]] == [[20, 22.6]]


def test_every_row_gets_a_prediction(usvm, frame):
    usvm(TRAIN)
    usvm.put("new.csv", 'size,age,town / 1,2,a 5" pipe / ,, / 3,4,x "y / ,,')
    assert len(usvm.labels("new.csv")) == 4
    assert "2 empty rows" in usvm("predict model.json new.csv").stderr
    usvm(f"{TRAIN} --ignore town --ignore age")
    usvm.put("new.csv", "size\n50\n\n60\n\n")
    assert len(usvm.labels("new.csv")) == 4


@pytest.mark.parametrize("word", ["", "All", "Summe", "Total (60)"])
@pytest.mark.parametrize("summaries", [["sum"], ["mean"], ["mean", "sum", "count", "max"]])
def test_totals_are_told_by_their_values_in_training_only(usvm, frame, word, summaries):
    train = "train x.csv --label age --model svr"
    usvm(train)
    expected = usvm.labels("x.csv")
    footer = frame[["size", "age"]].agg(summaries).round(2).assign(town=word)
    pd.concat([frame, footer]).to_csv("x.csv", index=False)
    assert "of totals or means (91" in usvm(train).stderr
    assert usvm.labels("x.csv")[: -len(summaries)] == expected
    usvm("dual-check x.csv --model-file model.json")


def test_totals_may_be_the_first_row(usvm, frame):
    pd.concat([frame[["size", "age"]].agg(["sum"]), frame]).to_csv("x.csv", index=False)
    assert usvm.json("train x.csv --label age --model svr")["rows"] == 90
    usvm("dual-check x.csv --model-file model.json")


def test_a_last_row_that_only_sounds_like_totals_is_kept(usvm, frame):
    frame.loc[89, "town"] = "Average"
    frame.to_csv("x.csv", index=False)
    assert usvm.json(TRAIN)["rows"] == 90
    frame[-4:].to_csv("new.csv", index=False)
    assert len(usvm.labels("new.csv")) == 4


def test_an_encoding_is_named_and_never_guessed(usvm, frame):
    usvm(TRAIN)
    expected = usvm.scores("x.csv")
    for encoding in ("cp1252", "utf-16"):
        frame.to_csv("new.csv", index=False, encoding=encoding)
        usvm.refuses("predict model.json new.csv", f"--encoding {encoding}")
        assert usvm.scores(f"new.csv --encoding {encoding}") == pytest.approx(expected)
    usvm.put("usvm.yaml", "encoding: utf-16 / skip_rows: 0 / no-header: false / exact: town")
    assert "as written" in usvm.json(TRAIN.replace("x.", "new."))["columns"]["town"]
    usvm.refuses("predict model.json x.csv --encoding hex", "text encoding")


def test_other_files_are_refused_with_the_cause(usvm, frame):
    usvm(TRAIN)
    frame.drop(columns="age").to_csv("less.csv")
    usvm.put("book.csv", b"PK\x03\x04")
    usvm.put("ragged.csv", "size,town,age / 1,Bath, UK,3")
    usvm.put("r.csv", "size,age,town / 1,50,30, / 2,51,31,")
    usvm.put("bad.parquet", "PAR1")
    usvm.put("bare.csv", "50,Oslo,30 / 51,Bath,31")
    usvm.put("header.csv", "size,age,town")
    for name, phrase in [
        ("less.csv", 'needs the column "age"'),
        ("book.xlsx", "save its sheet as CSV"),
        ("book.csv", "save its sheet as CSV"),
        ("x.arff", "ARFF"),
        ("ragged.csv", "has 4 cells"),
        ("r.csv", "has 4 cells"),
        ("bad.parquet", "not Parquet"),
        ("header.csv", "no rows"),
        ("bare.csv", "must name the columns"),
        ("data", "no Parquet files"),
    ]:
        usvm.refuses(f"predict model.json {name}", phrase)
    usvm.refuses("train x.csv", "--label")
    usvm.refuses("train x.csv --label kinds", 'did you mean "kind"')
    usvm.refuses("train x.csv --label town --universum-label NA --model svorm", "--ranks")
    usvm.refuses("train data/iris.txt --ignore a", "for tables")
    usvm.refuses("train x.csv --label kind --ignore size --ignore age --ignore town", "no column")


def test_parquet_in_parts_and_by_other_names_and_zstandard(usvm, frame):
    frame = frame.sort_values("kind", kind="stable")
    frame.to_csv("x.csv", index=False)
    usvm(TRAIN)
    expected = usvm.scores("x.csv")
    Path("parts").mkdir()
    for number in range(12):
        frame[8 * number : 8 * number + 8].to_parquet(f"parts/part-{number}.parquet")
    usvm.put("parts/_SUCCESS", "")
    frame.to_parquet("hive", partition_cols=["kind"])
    frame.to_parquet("x.pq")
    frame.to_parquet("x.parquet.gzip", compression="gzip")
    with pa.CompressedOutputStream("x.csv.zst", "zstd") as stream:
        stream.write(text(frame).encode())
    for name in ("parts", "hive", "x.pq", "x.parquet.gzip", "x.csv.zst"):
        assert usvm.scores(name) == pytest.approx(expected)
        usvm(TRAIN.replace("x.csv", name) + " -o again.json")
        assert usvm.scores("x.csv", "again.json") == pytest.approx(expected)


def test_uuids_and_lists_from_polars(usvm, frame):
    vectors = np.random.default_rng(0).normal(size=(90, 3)).tolist()
    table = pl.from_pandas(frame).with_columns(v=pl.Series([[], *vectors[1:]])).to_arrow()
    ids = [uuid.UUID(int=number) for number in range(90)]
    table = table.append_column("tag", pa.array([each.bytes for each in ids], pa.binary(16)))
    parquet.write_table(table, "x.parquet")
    usvm.refuses("train x.parquet --label kind", "--id tag")
    fates = usvm.json("train x.parquet --label kind --id tag")["columns"]
    assert fates["v"] == "3 numbers; 1 missing, filled and marked"
    usvm("predict model.json x.parquet -o out.csv")
    assert pd.read_csv("out.csv").tag.tolist() == list(map(str, ids))


def test_a_pipe_serves_a_model_and_its_baseline(usvm, frame):
    usvm(TRAIN)
    line = [*COMMAND, "evaluate", "model.json", "-", "--baseline", "model.json"]
    run = subprocess.run(line, input=text(frame), text=True, capture_output=True, check=True)
    assert "against model.json" in run.stdout


def test_the_limits_hold_for_csv_and_parquet_alike(usvm, frame, monkeypatch):
    def refused_in_both(rows, phrase):
        rows.to_csv("x.csv", index=False)
        rows.to_parquet("x.parquet")
        for name in ("x.csv", "x.parquet"):
            usvm.refuses(f"train {name} --label kind --categorical town", phrase)

    monkeypatch.setattr(delimited, "_OPENING_CHARACTERS", 1000)
    monkeypatch.setattr(delimited, "_CHUNK_CHARACTERS", 1000)
    for module in (delimited, parquet_reader):
        monkeypatch.setattr(module, "MAX_LINE_LENGTH", 5000)
    refused_in_both(frame.assign(town=[*frame.town[:-1], "x" * 9000]), "which is the limit")
    monkeypatch.setattr(choosing, "MOST_CATEGORIES", 2)
    refused_in_both(frame, "the limit is 2")
    monkeypatch.setattr(lists, "LONGEST_LIST", 2)
    frame.assign(town=[[1.0, 2.0, 3.0]] * 90).to_parquet("x.parquet")
    usvm.refuses("train x.parquet --label kind", "lists of 3 entries")
    for module in (layout, parquet_reader):
        monkeypatch.setattr(module, "MOST_COLUMNS", 3)
    refused_in_both(frame, "the limit is 3")
