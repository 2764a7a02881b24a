"""What a column's cells mean: codes, words, numbers, ids and labels."""

import numpy as np
import pandas as pd
import pytest
from pets import TRAIN

SIDE = np.resize([0, 1], 90)


def save(frame, name="x.csv", **options):
    frame.to_csv(name, index=False, **options)


def column_of(usvm, name):
    return next(each for each in usvm.model()["table"]["columns"] if each["name"] == name)


def rows(*cells):
    return np.resize(cells, 90)


PROBLEMS = {
    "a word among numbers": lambda f: f.assign(age=["old", *f.age[1:]]),
    "infinity": lambda f: f.assign(age=[np.inf, *f.age[1:]]),
    "two units": lambda f: f.assign(age=[f"{i + 1} {'kg' if i % 3 else 'g'}" for i in f.index]),
    "some percentages": lambda f: f.assign(age=rows("15%", "0.2", "30%")),
    "an open mark": lambda f: f.assign(size=1, age=rows("1,200", "3,400")),
    "thousands that look like decimals": lambda f: f.assign(age=rows("919", "987", "1.131")),
    "an open date": lambda f: f.assign(day=rows("01/02/2024", "03/04/2024")),
    "a short year": lambda f: f.assign(day=rows("31/12/24", "30/11/23")),
    "a word among times": lambda f: f.assign(at=rows("10:30", "11:45", "late")),
    "minutes or hours": lambda f: f.assign(lap=rows("58:10", "1:02:10")),
    "packed dates": lambda f: f.assign(day=pd.date_range("2023", periods=90).strftime("%Y%m%d")),
    "words as ids": lambda f: f.assign(name=[f"n{i}" for i in f.index]),
    "a count of the rows": lambda f: f.assign(row=f.index),
    "rising ids": lambda f: f.assign(customer_no=np.cumsum(1 + 37 * f.index % 11)),
    "genotypes": lambda f: f.assign(gene=rows("AA", "Aa", "aa")),
    "longer genotypes": lambda f: f.assign(gene=rows("AaBb", "AABb", "aabb")),
    "labels that differ in case": lambda f: f.assign(kind=rows("a", "A", "b", "B")),
    "NA among codes": lambda f: f.assign(kind=rows("EU", "NA", "AS")),
    "a word among labels": lambda f: f.assign(kind=[1, 2] * 44 + [1, "?!"]),
    "one name twice": lambda f: f.assign(x=1, y=2).rename(columns={"x": "y"}),
}


@pytest.mark.parametrize("problem", PROBLEMS)
def test_every_flag_that_a_refusal_names_gets_past_it(usvm, frame, problem):
    save(PROBLEMS[problem](frame))
    remedies = usvm.remedies(TRAIN)
    assert remedies
    for flag in remedies:
        usvm([*TRAIN.split(), *flag])
        # The decimal mark is a fact of each file. The model remembers what the others say.
        again = " ".join(flag) if flag[0] == "--decimal" else ""
        assert len(usvm.labels(f"x.csv {again}")) == 90


def test_all_the_problems_are_reported_at_once(usvm, frame):
    for problem in ("a word among numbers", "an open date", "words as ids", "NA among codes"):
        frame = PROBLEMS[problem](frame)
    save(frame)
    flags = "--allow-missing age", "--date-format %d/%m/%Y", "--ignore name", "--exact kind"
    usvm.refuses(TRAIN, "4 problems", *flags)
    usvm(f"{TRAIN} {' '.join(flags)}")


@pytest.mark.parametrize(
    ("cells", "flags", "categories"),
    [
        (("AA", "Aa", "aa"), "--exact c", ["AA", "Aa", "aa"]),
        (("M", "M", "m", "F"), "--ignore-case c", ["F", "M"]),
        (("Male", "Male", "male", "No", "No", "NO"), "", ["Male", "No"]),
        (("02134", "10001"), "", ["02134", "10001"]),
        (("250", "250.00"), "--categorical c", ["250", "250.00"]),
        (("Na", "K", "", "NA", "Calcium"), "", ["", "Calcium", "K", "Na"]),
        (("Low", "Mid", "NA"), "", ["", "Low", "Mid"]),
        (("EU", "NA", ""), "", ["", "EU", "NA"]),
        (("null", "?", ""), "--exact c", ["", "?", "null"]),
        (("36 months", "60 months"), "", ["36 months", "60 months"]),
    ],
)
def test_categories(usvm, frame, cells, flags, categories):
    save(frame.assign(c=rows(*cells)))
    usvm(f"{TRAIN} {flags}")
    assert column_of(usvm, "c")["categories"] == categories
    assert not usvm.json("predict model.json x.csv")["warnings"]


@pytest.mark.parametrize(
    ("cells", "flags", "span"),
    [
        (("$1,200", "-$35.50", "($80)"), "", [-80, 1200]),
        ((" $2,537.63 ", " $(1,476.83)", " $-   "), "", [-1476.83, 2537.63]),
        (("30:00", "1:15:00"), "--date-format %M:%S", [0.5, 1.25]),
        (("15%", "2.5 %", "0"), "", [0, 15]),
        (("CHF 13.50", "CHF 1'250.00"), "", [13.5, 1250]),
        (("1.234,5", "1\u00a0000\u00a0000", "\u22127,25"), "", [-7.25, 1e6]),
        (("1,20,000", "\uff11\uff12"), "", [12, 120_000]),
        (("120.000", "95.500"), "", [95.5, 120]),
        (("120.000", "95.500"), "--decimal ,", [95_500, 120_000]),
        (tuple(f"{i}.5 kg" for i in range(20)), "", [0.5, 19.5]),
        (("007", "120"), "--numeric c", [7, 120]),
        (("10:30", "1:00 PM", "12:15 am"), "", [0.25, 13]),
        (("2 days 04:00:00", "0:00:36"), "", [0.01, 52]),
    ],
)
def test_numbers_as_people_write_them(usvm, frame, cells, flags, span):
    save(frame.assign(c=rows(*cells)))
    usvm(f"{TRAIN} {flags}")
    assert column_of(usvm, "c")["span"] == pytest.approx(span)
    assert usvm.json(f"predict model.json x.csv {flags}")["columns"]["c"]["out_of_range"] == 0


def test_a_string_type_means_a_code_and_a_repeating_hour_is_no_id(usvm, frame):
    frame.assign(zip=rows("10001", "90210"), hour=frame.index % 24).to_parquet("x.parquet")
    fates = usvm.json("train x.parquet --label kind")["columns"]
    assert (fates["zip"], fates["hour"]) == ("2 categories", "a number")


def test_names_that_training_kept_apart_stay_apart(usvm, frame):
    frame = frame.rename(columns={"size": "t", "age": "T"})
    save(frame)
    save(frame.drop(columns="T"), "new.csv")
    for flags in ("", "--ignore t"):
        usvm(f"{TRAIN} {flags}")
        usvm.refuses("predict model.json new.csv", 'needs the column "T"')


@pytest.mark.parametrize(
    ("labels", "flags"),
    [
        (("007", "010"), ""),
        (("3.1", "3.10"), ""),
        (("007", "3.10"), ""),
        (("1.0", "2.0"), ""),
        (("+1", "-1"), ""),
        (("+", "-"), ""),
        (("Na", "Ca"), ""),
        (("a", "A"), "--exact kind"),
        (("NA", "EU"), "--exact kind"),
    ],
)
def test_labels_come_back_as_written(usvm, labels, flags):
    frame = pd.DataFrame({"x": SIDE + 0.5, "kind": np.array(labels)[SIDE]})
    save(frame)
    usvm(f"train x.csv --label kind {flags} --positive {labels[1]}")
    usvm("predict model.json x.csv -o out.csv")
    assert pd.read_csv("out.csv", dtype=str, na_filter=False).kind.tolist() == frame.kind.tolist()
    usvm("predict model.json x.csv -o out.parquet")
    typed = pd.read_parquet("out.parquet").kind.tolist()
    assert typed == frame.kind.tolist() or labels in [("1.0", "2.0"), ("+1", "-1")]
    result = usvm.json("evaluate model.json x.csv")
    assert result["accuracy"] == 1
    assert result["positive"] == labels[1] or result["positive"] == float(labels[1])


@pytest.mark.parametrize(
    "command",
    [
        "train --label kind",
        "train --label age --model svr",
        "tune --label kind --grid cost=1,3 --reject 0.1",
        "compare --label kind --models svm",
    ],
)
def test_rows_without_a_label_are_left_out_and_counted(usvm, frame, command):
    save(frame[10:], "clean.csv")
    frame.loc[:9, ["kind", "age", "town", "size"]] = None, np.nan, "Mars", 999
    save(frame)
    result, expected = (usvm.json(f"{command} {name}") for name in ("x.csv", "clean.csv"))
    assert "left out 10 rows with no" in result["warnings"][0]
    for key in ("primal", "rows", "score", "constant"):
        assert result.get(key) == pytest.approx(expected.get(key))
    if not command.startswith("compare"):
        usvm(f"{command} x.csv")
        usvm("dual-check x.csv --model-file model.json")


def test_a_row_of_units_is_named(usvm, frame):
    usvm.put("x.csv", frame.to_csv(index=False).replace("\n", "\ncm,,years,\n", 1))
    usvm.refuses(TRAIN, 'row 1, column "size"', "units")
    usvm.put("x.csv", frame.to_csv(index=False).replace("\n", "\n-,name,1,sort\n", 1))
    assert "If it holds units" in usvm(TRAIN).stderr
