"""Tables: against a scikit-learn pipeline."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pets import TRAIN, drawn
from references import splits
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from usvm_cli import SVR, USVM
from usvm_cli.data import Dataset
from usvm_cli.settings import Settings
from usvm_cli.training import stratified_folds


def pipeline(estimator):
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["size", "age"]),
        (MissingIndicator(error_on_new=False), ["size", "age"]),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["town"]),
    )
    return make_pipeline(columns, estimator)


def test_the_model_is_a_careful_pipelines(usvm, frame):
    new = drawn(1).assign(extra="?")
    new.loc[0, "town"], new.loc[1, "age"] = "Mars", np.nan
    new[new.columns[::-1]].rename(columns=str.upper).to_csv("new.csv", index=False)
    fates = usvm.json(TRAIN)["columns"]
    assert fates["size"] == "a number; 13 missing, filled and marked"
    peer = pipeline(SVC(gamma=0.2, tol=1e-8)).fit(frame, frame.kind)
    expected = peer.decision_function(new.fillna({"town": np.nan}))
    assert usvm.scores("new.csv") == pytest.approx(expected, abs=1e-4)
    assert '"town" has what training never saw (Mars)' in usvm("predict model.json new.csv").stderr
    assert usvm.json("predict model.json new.csv")["labels"] == ["cat", "dog"]
    with pytest.warns(UserWarning, match="Mars|no missing values in age"):
        assert USVM.load("model.json").decision_function(new) == pytest.approx(expected, abs=1e-4)
    usvm("plot model.json new.csv -o new.png")


def test_each_fold_fits_its_own_fills_scales_and_categories(usvm, frame):
    frame.loc[:3, "town"], frame.loc[8, "size"] = ["a", "b", "c", "d"], 900
    frame.to_csv("x.csv", index=False)
    folds = splits(np.ones((90, 1)), np.resize([0.0, 1.0], 90))
    peer = pipeline(SVC(gamma=0.2, tol=1e-8))
    scores = cross_val_predict(peer, frame, frame.kind, cv=folds, method="decision_function")
    expected = roc_auc_score(frame.kind, scores)
    found = usvm.json(TRAIN.replace("train", "tune") + " --grid cost=1 --metric auc")
    assert found["score"] == pytest.approx(expected, abs=1e-9)
    compared = usvm.json(TRAIN.replace("train", "compare") + " --models svm")["models"]["svm"]
    assert compared["accuracy"] == pytest.approx(
        cross_val_score(peer, frame, frame.kind, cv=folds).mean()
    )


def test_parquet_has_lists_and_dates(usvm, frame):
    vectors = np.random.default_rng(0).normal(size=(90, 3))
    frame["day"] = pd.to_datetime("2024-01-01") + pd.to_timedelta(vectors[:, 0].round(1) * 240, "h")
    frame.assign(**{f"v{j}": vectors[:, j] for j in range(3)}).to_csv("x.csv", index=False)
    frame.assign(v=list(vectors), town=frame.town.astype("category")).to_parquet("x.parquet")
    usvm(f"{TRAIN} -o flat.json")
    assert usvm.json(TRAIN.replace("csv", "parquet"))["columns"]["v"] == "3 numbers"
    assert usvm.scores("x.parquet") == pytest.approx(usvm.scores("x.csv", "flat.json"), abs=1e-4)


def test_words_name_the_universum_the_weights_and_the_ranks(usvm, frame):
    frame.loc[:9, "kind"] = None
    frame.to_csv("x.csv", index=False)
    frame[10:].to_csv("own.csv", index=False)
    frame[:10].drop(columns="kind").to_csv("others.csv", index=False)
    flags = "--label kind --universum-cost 1 --class-weight Dog=2"
    usvm(f"train own.csv -U others.csv {flags} -o apart.json")
    assert usvm.json(f"train x.csv --universum-label NA {flags}")["universum_rows"] == 10
    assert usvm.scores("x.csv") == pytest.approx(usvm.scores("x.csv", "apart.json"), abs=1e-3)
    usvm(f"dual-check x.csv {flags} --model-file model.json")
    usvm("dual-check own.csv -U others.csv --model-file apart.json")
    usvm("train own.csv -U others.csv --label kind --reject 0.2")
    assert set(usvm.labels("x.csv")) == {"cat", "dog", "none"}
    usvm.put(
        "usvm.yaml",
        "data: data/flowers.csv / label: species / id: tag / "
        "ranks: [virginica, versicolor, setosa]",
    )
    assert usvm.json("train --model svorm")["classes"] == ["virginica", "versicolor", "setosa"]


@pytest.mark.parametrize(
    "change",
    [
        lambda m: m["fills"].__setitem__(0, 40),
        lambda m: m["table"]["columns"][1]["categories"].reverse(),
    ],
)
def test_dual_check_covers_the_schema(usvm, frame, change):
    usvm(TRAIN)
    usvm.edit(change)
    usvm("dual-check x.csv --model-file edited.json", 1)


def test_weights_come_from_a_column_or_a_file(usvm, frame):
    weights = np.resize([0, 1, 3.0], 90)
    frame.assign(w=weights).to_csv("x.csv", index=False)
    usvm("train x.csv --label age --model svr --weights w")
    usvm("dual-check x.csv --weights w --model-file model.json")
    np.savetxt("other", weights + 1)
    usvm("dual-check x.csv --weights other --model-file model.json", 1)
    assert len(SVR.load("model.json").predict(frame)) == 90

    X = np.random.default_rng(0).normal(size=(90, 2))
    usvm.write("x", X, y := np.sign(X[:, 0] + X[::-1, 1]))
    usvm("train x --weights other --tolerance 1e-7")
    peer = SVC(kernel="linear", tol=1e-8).fit(X, y, weights + 1)
    assert usvm.scores("x") == pytest.approx(peer.decision_function(X), abs=1e-4)
    usvm.refuses("train data/iris.txt --weights other", "90 weights for 150 rows")
    usvm.refuses("train x --weights w", "neither a column nor a file")


@given(st.lists(st.integers(1, 9), min_size=10, max_size=40), st.integers(2, 5))
def test_no_fold_splits_a_group(sizes, count):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    data = Dataset(np.ones((len(groups), 1)), np.array([1]), groups % 2 + 0.0, groups=groups)
    folds = stratified_folds(data, count, Settings())
    assert sorted(np.concatenate(folds)) == list(range(len(groups)))
    assert sum(len(set(groups[fold])) for fold in folds) == len(sizes)
    assert all(len(set(groups[fold] % 2)) == 2 for fold in folds)


def test_groups_keep_near_copies_from_flattering_a_model(usvm):
    X, y = (
        np.random.default_rng(0).normal(size=(40, 5)).repeat(4, 0),
        np.resize([0, 1], 40).repeat(4),
    )
    usvm.write("x", X, y)
    lines = Path("x").read_text().splitlines()
    usvm.put(
        "x", "\n".join(line.replace(" ", f" qid:{i // 4} ", 1) for i, line in enumerate(lines))
    )
    pd.DataFrame(X).add_prefix("x").assign(y=y, who=np.arange(160) // 4).to_csv(
        "x.csv", index=False
    )
    search = "-t rbf -g 1 --grid cost=10"
    assert usvm.json(f"tune x {search}")["score"] > 0.95
    for source in ("x --groups qid", "x.csv --label y --groups who"):
        assert usvm.json(f"tune {source} {search} --probability")["score"] < 0.7
        usvm(f"dual-check {source} --model-file model.json")


def test_a_data_frames_names_serve_a_table(usvm):
    flowers = pd.read_csv("data/flowers.csv")
    model = USVM().fit(flowers.iloc[:, 1:5], flowers.species)
    model.save("model.json")
    assert usvm.labels("data/flowers.csv") == list(model.predict(flowers.iloc[:, 1:5]))
