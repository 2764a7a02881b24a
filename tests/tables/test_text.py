"""Free text, against scikit-learn's counts and SVM."""

import re
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import splits
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from usvm_cli import USVM
from usvm_cli.model import assembly
from usvm_cli.tables import terms
from usvm_cli.tables.cells import Cells

TOPICS = {
    "bank": "card transfer account balance refund payment",
    "food": "recipe dinner pasta oven salad bake",
    "trip": "flight hotel luggage visa airport booking",
}
COMMON = "please can you help me with my the today what is about"


def queries(seed=0, rows=60, topics=("bank", "food"), on_topic=2):
    random = np.random.default_rng(seed)
    labels = np.resize(topics, rows)
    texts = []
    for label in labels:
        words = [*random.choice(TOPICS[label].split(), on_topic), *random.choice(COMMON.split(), 4)]
        words.append("".join(random.choice(list("bcdfghjklm"), 5)))  # which no other row has
        texts.append(" ".join(random.permutation(words)).capitalize() + "?")
    return pd.DataFrame({"text": texts, "topic": labels})


def peer_scores(train, new):
    """Every term counts towards a row's length, with a document frequency of 0 if it is new."""
    blocks = []
    for counter in (
        CountVectorizer(ngram_range=(1, 2), token_pattern=r"\w+"),
        CountVectorizer(analyzer="char_wb", ngram_range=(3, 4)),
    ):
        counts = counter.fit_transform([*train.text, *new.text])
        weighting = TfidfTransformer(sublinear_tf=True, norm=None).fit(counts[: len(train)])
        blocks.append(normalize(weighting.transform(counts)))
    X = sparse.hstack(blocks, format="csr")
    peer = SVC(kernel="linear", tol=1e-8).fit(X[: len(train)], train.topic)
    return peer.decision_function(X[len(train) :])


def test_the_model_is_that_of_tf_idf_in_scikit_learn(usvm):
    train, new = queries(), queries(1)
    train.to_csv("x.csv", index=False)
    new.to_csv("new.csv", index=False)
    usvm("train x.csv --label topic --tolerance 1e-7")
    expected = peer_scores(train, new)
    assert usvm.scores("new.csv") == pytest.approx(expected, abs=0.01)
    fitted = USVM(tolerance=1e-7).fit(train.text, train.topic)
    assert fitted.decision_function(new) == pytest.approx(usvm.scores("new.csv"), abs=1e-4)
    usvm("dual-check x.csv --model-file model.json")
    usvm("plot model.json new.csv -o new.png")
    usvm.refuses("export model.json -o model.onnx", '"text" is free text')
    usvm.edit(lambda model: model["idf"].__setitem__(5, 1.5))
    assert "idf" in usvm("dual-check x.csv --model-file edited.json", 1).stderr


def test_each_fold_weights_the_terms_by_its_own_rows(usvm):
    frame = queries(on_topic=1)
    frame.loc[::4, "text"] = queries(1, on_topic=0).text
    frame.to_csv("x.csv", index=False)
    scores = np.zeros(60)
    for train, held_out in splits(np.ones((60, 1)), np.resize([0.0, 1.0], 60)):
        scores[held_out] = peer_scores(frame.iloc[train], frame.iloc[held_out])
    found = usvm.json("tune x.csv --label topic --grid cost=1 --metric auc --tolerance 1e-7")
    assert found["score"] == pytest.approx(roc_auc_score(frame.topic, scores), abs=1e-9)
    assert found["score"] < 1


def test_text_works_beside_other_columns_and_inspect_lists_its_words(usvm):
    frame = queries(rows=90, topics=tuple(TOPICS))
    frame["spend"] = np.where(frame.index % 2, 1000.5, 20.5)
    frame["topic"] = frame.topic.where(frame.index % 2 == 0, "rich")
    frame.loc[1, "text"] = None
    frame.to_csv("x.csv", index=False)
    assert usvm.json("train x.csv --label topic")["on_training_rows"]["accuracy"] == 1
    heaviest = usvm.json("inspect model.json --top 1")["heaviest"]
    assert heaviest["rich"][0]["feature"] == "spend"
    for topic, words in TOPICS.items():
        assert heaviest[topic][0]["feature"].removeprefix("text: ") in words.split()
    usvm.put("new.csv", "text,spend / zzz qqq,20.5 / ,20.5 / my hotel,20.5 / my oven,20.5")
    counts = usvm.json("predict model.json new.csv")["columns"]["text"]
    assert (counts["missing"], counts["unseen"]) == (0.25, 0.25)
    assert usvm.labels("new.csv")[2:] == ["trip", "food"]


@pytest.mark.parametrize(
    "flags", ["--reject 0.1", "--reject 0.1 -U others.csv", "--model one-class --false-alarms 0.1"]
)
def test_queries_on_another_topic_are_turned_away_at_the_rate_asked_for(usvm, flags):
    queries(rows=200).to_csv("x.csv", index=False)
    queries(1, 200).to_csv("known.csv", index=False)
    queries(2, 20, ["trip"]).to_csv("others.csv", index=False)
    queries(3, 100, ["trip"], on_topic=3).to_csv("strange.csv", index=False)
    usvm(f"train x.csv --label topic {flags}")
    known, strange = (
        np.isin(usvm.labels(name), ["none", "-1"]).mean() for name in ("known.csv", "strange.csv")
    )
    assert 0.03 < known < 0.2
    assert strange > 0.9
    usvm.put("blank.csv", 'text / "" / N/A')
    assert set(usvm.labels("blank.csv")) <= {"none", "-1"}


def test_short_titles_need_the_flag_and_chinese_does_not(usvm):
    frame = queries()
    titles = frame.assign(text=[f"{topic} x{i}" for i, topic in enumerate(frame.topic)])
    titles.to_csv("x.csv", index=False)
    usvm.refuses("train x.csv --label topic", "--text text")
    assert usvm.json("train x.csv --label topic --text text")["columns"]["text"].startswith("text")
    fitted = USVM(text=["text"]).fit(titles[["text"]], titles.topic)
    assert fitted.predict(pd.DataFrame({"text": ["food y", "bank y"]})).tolist() == ["food", "bank"]

    random = np.random.default_rng(0)
    word = {"bank": "银行", "food": "晚饭"}
    filler = ["".join(random.choice(list("我你的是在有这个"), 6)) for _ in frame.topic]
    frame["text"] = [
        each[:3] + word[t] + each[3:] for each, t in zip(filler, frame.topic, strict=True)
    ]
    frame.to_csv("x.csv", index=False)
    usvm("train x.csv --label topic")
    usvm.put("new.csv", "text / 今天晚饭吃什么 / 去银行")
    assert usvm.labels("new.csv") == ["food", "bank"]


@given(st.lists(st.text("abÉé_1 ,!\n", max_size=12).map("x{}".format), min_size=1, max_size=6))
def test_the_counts_are_those_of_a_plain_loop(texts):
    column = Cells("t", pa.array(texts), np.arange(len(texts)))
    learnt, counts = terms.learn(column, np.ones(len(texts), bool), False)
    assert (terms.TermCounter(learnt).count(column) != counts).nnz == 0
    names = [None, *learnt.words, None, *(f"[{each}]" for each in learnt.fragments)]
    for text, row in zip(texts, counts.toarray(), strict=True):
        words = re.findall(r"\w+", text.lower())
        expected = Counter([*words, *map(" ".join, pairwise(words))])
        for token in text.lower().split():
            padded = f" {token} "
            for size in (3, 4):
                expected.update(f"[{padded[i : i + size]}]" for i in range(len(padded) - size + 1))
        assert {names[index]: row[index] for index in np.flatnonzero(row)} == expected


def test_the_rarest_terms_go_first_at_the_limit(usvm, monkeypatch):
    monkeypatch.setattr(terms, "_MOST_TERMS", 40)
    queries().to_csv("x.csv", index=False)
    queries(1).to_csv("new.csv", index=False)
    usvm("train x.csv --label topic")
    words = usvm.model()["table"]["columns"][0]["words"]
    assert set(COMMON.split()) < set(words)
    assert len(words) <= 40
    assert usvm.json("predict model.json new.csv")["accuracy"] > 0.95


def test_many_classes_keep_only_the_nonzeros_of_w(usvm, monkeypatch):
    frame = queries(rows=90, topics=tuple(TOPICS))
    frame.assign(topic=frame.topic + (frame.index // 6).astype(str)).to_csv("x.csv", index=False)
    usvm("train x.csv --label topic -o dense.json")
    monkeypatch.setattr(assembly, "_SMALL_NORMAL_ENTRIES", 0)
    usvm("train x.csv --label topic")
    assert "w_indices" in usvm.model()["machines"][0]
    assert usvm.scores("x.csv") == pytest.approx(usvm.scores("x.csv", "dense.json"))
    usvm("dual-check x.csv --model-file model.json")
    usvm.edit(lambda model: model["machines"][1]["w_indices"].__setitem__(0, 10**6))
    usvm.refuses("predict edited.json x.csv", "w_indices")
