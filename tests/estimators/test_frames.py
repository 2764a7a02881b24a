"""A data frame with words, dates and missing values gives the command line's model."""

import copy
import json
import pickle
import pydoc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.svm import SVC

import usvm_cli
from usvm_cli import KSVCR, SVORM, SVR, USVM, OneClassSVM
from usvm_cli.errors import InputError

FEATURES = ["age", "town", "joined", "member"]


def customers(seed=0, rows=240):
    random = np.random.default_rng(seed)
    age = random.normal(40, 12, rows).round(1)
    town = random.choice(["Leeds", "York", "Hull"], rows).astype(object)
    days = random.integers(0, 2000, rows)
    spend = (age + 15 * (town == "York") + days / 100 + random.normal(0, 4, rows)).round(2)
    age[::9], town[::13] = np.nan, None
    return pd.DataFrame(
        {
            "age": age,
            "town": town,
            "joined": pd.Timestamp("2019-01-01") + pd.to_timedelta(days, "D"),
            "member": random.random(rows) < 0.4,
            "shop": random.choice(list("abcdefghijkl"), rows),
            "spend": spend,
            "loyal": np.where(spend > 55, "yes", "no"),
        }
    )


@pytest.mark.parametrize("library", [lambda frame: frame, pl.from_pandas], ids=["pandas", "polars"])
@pytest.mark.parametrize(
    ("estimator", "label", "flags"),
    [
        (USVM(), "loyal", "--ignore spend"),
        (USVM(kernel="rbf", probability=True), "loyal", "--ignore spend -t rbf --probability"),
        (USVM(kernel="rbf", reject=0.1), "loyal", "--ignore spend -t rbf --reject 0.1"),
        (SVR(kernel="rbf"), "spend", "--ignore loyal --model svr -t rbf"),
        (OneClassSVM(), "loyal", "--ignore spend --model one-class"),
    ],
)
def test_a_frame_gives_the_command_lines_model(usvm, library, estimator, label, flags):
    customers().to_csv("train.csv", index=False)
    customers(1).to_csv("new.csv", index=False)
    usvm(f"train train.csv --label {label} --groups shop {flags}")
    frame, new = library(customers()), library(customers(1))
    fitted = copy.copy(estimator).fit(frame[FEATURES], frame[label], groups=frame["shop"])
    fitted.save("python.json")

    ours, theirs = (json.loads(Path(name).read_text()) for name in ("python.json", "model.json"))
    assert str(ours["table"]["columns"]).lower() == str(theirs["table"]["columns"]).lower()
    assert ours["training"]["fingerprint"] == theirs["training"]["fingerprint"]
    assert ours["training"]["row_groups"] == theirs["training"]["row_groups"]
    assert (ours["fills"], ours["scaling"]) == (theirs["fills"], theirs["scaling"])
    # The two front ends may choose different engines, which agree to within the tolerance.
    if label == "spend":
        assert fitted.predict(new) == pytest.approx(
            np.array(usvm.labels("new.csv"), float), abs=0.2
        )
    else:
        assert np.mean(fitted.predict(new).astype(str) == usvm.labels("new.csv")) > 0.98
    usvm(f"dual-check train.csv --label {label} --model-file python.json")


def test_a_frame_is_encoded_as_scikit_learn_would_by_hand():
    frame, new = customers(), customers(1)

    def by_hand(rows):
        numbers = pd.DataFrame({"age": rows.age.fillna(frame.age.mean())})
        known = frame.age.fillna(frame.age.mean())
        towns = pd.get_dummies(rows.town, dummy_na=True).astype(float)
        return np.column_stack(
            [(numbers - known.mean()) / known.std(ddof=0), towns, rows.age.isna()]
        )

    ours = USVM(kernel="rbf", gamma=0.5, cost=2, tolerance=1e-7).fit(
        frame[["age", "town"]], frame.loyal
    )
    peer = SVC(gamma=0.5, C=2, tol=1e-8).fit(by_hand(frame), frame.loyal)
    assert ours.decision_function(new) == pytest.approx(
        peer.decision_function(by_hand(new)), abs=1e-3
    )


def test_a_frame_of_plain_numbers_is_an_array():
    frame = customers().dropna()
    numbers = frame[["age", "member"]]
    from_frame, from_array = (
        USVM().fit(X, frame.loyal) for X in (numbers, numbers.to_numpy(float))
    )
    assert np.array_equal(from_frame.coef_, from_array.coef_)
    assert from_frame.model_.settings.scale == "none"


def test_a_universum_may_be_a_frame(usvm):
    frame, others = customers(), customers(2, 40)
    frame.to_csv("train.csv", index=False)
    others.to_csv("others.csv", index=False)
    usvm("train train.csv --label loyal --ignore spend --id shop -U others.csv --universum-cost 1")
    fitted = USVM(universum_cost=1).fit(frame[FEATURES], frame.loyal, universum=others)
    assert len(fitted.universum_support_)
    assert fitted.decision_function(frame) == pytest.approx(usvm.scores("train.csv"), abs=0.02)


def test_a_frames_types_say_what_looks_like_an_id():
    frame = customers().assign(code=np.arange(240))
    with pytest.raises(InputError, match='column "code" seems to be an id'):
        USVM().fit(frame[["town", "code"]], frame.loyal)
    as_amounts = USVM().fit(frame[["town", "code"]].astype({"code": float}), frame.loyal)
    assert "code" in as_amounts.coef_names_
    codes = frame[["town"]].assign(code=pd.Categorical(frame.code % 3))
    assert "code = 2" in USVM().fit(codes, frame.loyal).coef_names_


def test_groups_are_checked_and_a_search_keeps_its_own():
    frame = customers()
    with pytest.raises(InputError, match="one value for each of the 240 rows"):
        USVM().fit(frame[FEATURES], frame.loyal, groups=[1, 2])
    with pytest.raises(InputError, match="groups has a missing value"):
        USVM().fit(frame[FEATURES], frame.loyal, groups=frame.town)
    search = GridSearchCV(USVM(), {"cost": [0.1, 1]}, cv=GroupKFold(3))
    assert search.fit(frame[FEATURES], frame.loyal, groups=frame.shop).best_score_ > 0.75


@pytest.mark.parametrize(
    ("estimator", "label"),
    [
        (USVM(kernel="rbf", probability=True, reject=0.1), "loyal"),
        (KSVCR(class_weight={"a": 2}), "shop"),
        (SVORM(), "member"),
        (SVR(kernel="poly"), "spend"),
        (OneClassSVM(), "loyal"),
    ],
)
@pytest.mark.parametrize("columns", [["age", "town"], ["age"]], ids=["table", "numbers"])
def test_a_fitted_estimator_survives_skops_and_pickle(estimator, label, columns):
    frame = customers().dropna(subset="age")
    X = frame[columns] if "town" in columns else frame[columns] / 40
    fitted = copy.copy(estimator).fit(X, frame[label])
    saved = skops.io.dumps(fitted)
    own_type = f"{type(fitted).__module__}.{type(fitted).__name__}"
    assert skops.io.get_untrusted_types(data=saved) == [own_type]
    for again in (skops.io.loads(saved, trusted=[own_type]), pickle.loads(pickle.dumps(fitted))):
        assert again.get_params() == fitted.get_params()
        assert again.predict(X).dtype == fitted.predict(X).dtype
        assert again.predict(X).tolist() == pytest.approx(fitted.predict(X).tolist())
        assert again.certificate_ == fitted.certificate_


@pytest.mark.parametrize("name", ["USVM", "KSVCR", "SVORM", "SVR", "OneClassSVM"])
def test_help_documents_every_parameter(name):
    estimator = getattr(usvm_cli, name)
    text = pydoc.render_doc(estimator, renderer=pydoc.plaintext)
    for parameter, default in estimator().get_params().items():
        assert f"  {parameter} : " in text
        assert f"default={default!r}" in text


def test_a_polars_enum_orders_the_ranks():
    frame = pl.from_pandas(customers())
    ranks = ["low", "mid", "high"]
    bands = pl.Series(np.array(ranks)[np.digitize(frame["spend"], [48, 62])], dtype=pl.Enum(ranks))
    assert SVORM().fit(frame[FEATURES], bands).ranks_.tolist() == ranks


@pytest.mark.parametrize("library", [lambda frame: frame, pl.from_pandas], ids=["pandas", "polars"])
def test_categorical_codes_are_categories_even_among_plain_numbers(library):
    codes = np.tile([10, 20, 30, 40], 20)
    X = library(pd.DataFrame({"code": pd.Categorical(codes.astype(str))}))
    assert USVM().fit(X, codes % 20).score(X, codes % 20) == 1


def test_a_frames_labels_are_read_as_a_tables_are():
    frame = customers().assign(age=lambda rows: pd.cut(rows.age, 4))
    y = frame.loyal.astype(object)
    y[::5] = y[::5].str.upper()
    with pytest.warns(UserWarning, match="several spellings"):
        fitted = USVM().fit(frame[FEATURES], y)
    assert np.array_equal(fitted.coef_, USVM().fit(frame[FEATURES], frame.loyal).coef_)

    y = frame.loyal.astype(object).where(frame.index % 10 > 0, None)
    with pytest.raises(InputError, match="y has no label in row 1;"):
        USVM().fit(frame[FEATURES], y)
    fitted = USVM(universum_label="NA").fit(frame[FEATURES], y)
    assert (fitted.classes_.tolist(), fitted.model_.universum_rows) == (["no", "yes"], 24)

    y = (frame.loyal == "yes").astype("boolean")
    assert USVM().fit(frame[FEATURES], y).classes_.dtype == bool


def test_a_duration_means_the_same_in_any_unit():
    frame = customers()
    X = frame[["joined"]] - frame.joined.min()
    fitted = SVR().fit(X.astype("timedelta64[ns]"), frame.spend)
    hours = X / pd.Timedelta(hours=1)
    peer = SVR(scale="standard").fit(hours, frame.spend)
    assert fitted.predict(X.astype("timedelta64[s]")) == pytest.approx(peer.predict(hours))


@pytest.mark.parametrize("dtype", ["str", object])
def test_strings_of_digits_are_codes_and_short_codes_keep_their_case(dtype):
    X = pd.DataFrame({"zip": ["02134", "10001", "90210"] * 9}, dtype=dtype)
    y = ["Aa", "AA", "Aa"] * 9
    fitted = USVM().fit(X, y)
    assert "zip = 02134" in fitted.coef_names_
    assert fitted.predict(X).tolist() == y
