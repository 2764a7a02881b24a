"""New rows are read as training decided, and their predictions join back to them."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from pets import TRAIN, drawn


def save(frame, name="x.csv", **options):
    frame.to_csv(name, index=False, **options)


def test_unusual_cells_are_counted_by_column(usvm, frame):
    usvm(TRAIN)
    new = drawn(1, 40)
    new.loc[:2, "town"], new.loc[:1, "age"], new.loc[2, "age"] = "Mars", 500, np.nan
    save(new, "new.csv")
    for command in ("predict", "evaluate"):
        columns = usvm.json(f"{command} model.json new.csv")["columns"]
        assert list(columns) == ["size", "town", "age"]
        for name in ("size", "age"):
            outside = (new[name] < frame[name].min()) | (new[name] > frame[name].max())
            expected = {"missing": new[name].isna().mean(), "out_of_range": outside.mean()}
            assert columns[name] == expected | {"unseen": 0}
        assert columns["town"] == {"missing": 4 / 40, "unseen": 3 / 40, "out_of_range": 0}
    stderr = usvm("predict model.json new.csv").stderr
    assert "training had no missing values in age" in stderr
    assert ["town", "4", "3", "0"] in [line.split() for line in stderr.splitlines()]


def test_a_column_that_is_all_missing_is_refused_if_training_had_it_all(usvm, frame):
    usvm(TRAIN)
    save(frame.assign(size="#N/A"), "new.csv")
    assert usvm.json("predict model.json new.csv")["columns"]["size"]["missing"] == 1
    for new in (frame.assign(age="#N/A"), frame.drop(columns="age")):
        save(new, "new.csv")
        usvm.refuses("predict model.json new.csv", "--allow-missing age")
        assert len(usvm.labels("new.csv --allow-missing age")) == 90
    save(frame[:1].assign(age="#N/A"), "new.csv")
    assert len(usvm.labels("new.csv")) == 1


@pytest.mark.parametrize(
    ("trained", "later", "flags"),
    [
        ((True, False), (1, 0), ""),
        ((1, 0), (True, False), ""),
        (("yes", "no"), (1.0, 0.0), ""),
        (("02134", "10001"), (2134, 10001), ""),
        ((7, 1000), (Decimal("7.000"), Decimal("1000.000")), "--categorical c"),
        ((10**12, 7), (1e12, 7.0), "--categorical c"),
        (("$1,200", "$5"), (1200, 5), ""),
    ],
)
def test_spellings_that_change_between_files_are_matched(usvm, frame, trained, later, flags):
    save(frame.assign(c=np.resize(trained, 90)))
    usvm(f"{TRAIN} {flags}")
    new = frame.assign(c=np.resize(later, 90))
    save(new, "new.csv")
    new.to_parquet("new.parquet")
    for name in ("new.csv", "new.parquet"):
        assert usvm.scores(name) == pytest.approx(usvm.scores("x.csv"))


@pytest.mark.parametrize(
    ("trained", "cell", "meaning"),
    [
        (("900.5", "1500.25"), "1,250", 1250),
        (("0,5", "1,75"), "1,250", 1.25),
        (("0,5", "1,75"), "1.5", 1.5),
        (("900,5", "1500,25"), "1.250", 1250),
        (("0.5", "1.75"), "1,250", "--decimal"),
        (("900", "2000"), "1.688", "--decimal"),
        (("900.5", "2000"), "1.688", "--decimal"),
        (("10%", "30%"), "0.2", "--numeric"),
        (("$10", "$30"), "€20", "--numeric"),
    ],
)
def test_a_lone_number_is_read_as_training_knew_or_refused(usvm, trained, cell, meaning):
    save(pd.DataFrame({"c": np.resize(trained, 20), "y": np.resize([0, 1], 20)}))
    usvm("train x.csv --label y")
    save(pd.DataFrame({"c": [cell], "other": "x"}), "new.csv")
    if isinstance(meaning, str):
        for flag in usvm.remedies("predict model.json new.csv"):
            assert flag[0] == meaning
            usvm(["predict", "model.json", "new.csv", *flag])
    else:
        pd.DataFrame({"c": [meaning]}).to_parquet("new.parquet")
        assert usvm.scores("new.csv") == usvm.scores("new.parquet")


def test_only_what_a_spreadsheet_would_run_is_escaped(usvm, frame):
    kept = ["-3", "+", "-", "+/-", "@", 'Smith, "Bob"', " a ", "007"]
    tags = [*kept, "=1+1", "@x", "+cmd", "-2+3", *map(str, range(78))]
    save(frame.assign(tag=tags, kind=frame.kind.replace("dog", "-dog")))
    usvm(f"{TRAIN} --id tag --probability")
    assert ".parquet" in usvm("predict model.json x.csv --probabilities -o out.csv").stderr
    out = pd.read_csv("out.csv")
    assert list(out) == ["tag", "kind", "probability_-dog", "probability_cat"]
    assert list(out.tag[:12]) == [*kept, "'=1+1", "'@x", "'+cmd", "'-2+3"]
    assert set(out.kind) == {"cat", "'-dog"}

    usvm("predict model.json x.csv --probabilities -o out.parquet")
    typed = pd.read_parquet("out.parquet")
    assert (typed.tag.tolist(), set(typed.kind)) == (tags, {"cat", "-dog"})
    assert typed.iloc[:, 2:].to_numpy() == pytest.approx(out.iloc[:, 2:].to_numpy())


@pytest.mark.parametrize(
    ("labels", "flags"),
    [((False, True), ""), ((3, 5), ""), ((0.5, 7.25), "--model svr --epsilon 0")],
)
def test_parquet_keeps_the_types_of_ids_and_labels(usvm, labels, flags):
    side = np.resize([0, 1], 20)
    frame = pd.DataFrame({"tag": 1e12 + np.arange(20), "x": side, "score": np.array(labels)[side]})
    frame.to_parquet("x.parquet")
    usvm(f"train x.parquet --label score --id tag {flags}")
    usvm("predict model.json x.parquet --scores -o out.parquet")
    out = pd.read_parquet("out.parquet")
    assert list(out) == ["tag", "score", "model_score"]
    pd.testing.assert_frame_equal(out[["tag", "score"]], frame[["tag", "score"]], atol=0.01)
    usvm("predict model.json x.parquet -o out.csv")
    assert pd.read_csv("out.csv", dtype=str).tag[0] == "1000000000000"
