"""Rare classes, on which the plain hinge loss is least at w = 0."""

import numpy as np
import pytest
from references import rare_class
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, recall_score, roc_auc_score
from sklearn.svm import SVC

from usvm_cli import SVORM, USVM

X, y = rare_class(0)
TEST_X, TEST_Y = rare_class(1, rows=20_000)
PEER = LogisticRegression().fit(X, y)
PEER_AUC = roc_auc_score(TEST_Y, PEER.decision_function(TEST_X))


def auc(model):
    return roc_auc_score(TEST_Y, model.decision_function(TEST_X))


@pytest.mark.parametrize("arguments", [{}, {"cost": 1}])
def test_an_operating_point_gets_a_fit_that_ranks(arguments):
    recalls = []
    for seed in range(2, 7):
        model = USVM(operating_point="recall=0.7", seed=seed, **arguments).fit(*rare_class(seed))
        assert auc(model) > PEER_AUC - 0.03
        assert model.cost_ == arguments.get("cost", model.cost_)
        recalls.append(recall_score(TEST_Y, model.predict(TEST_X)))
    # A hundred rare rows fix the recall to about 0.05, and the mean of five fits to 0.02.
    assert recalls == pytest.approx([0.7] * 5, abs=0.14)
    assert np.mean(recalls) == pytest.approx(0.7, abs=0.05)


def test_probabilities_rank_and_keep_the_classes_frequencies():
    model = USVM(probability=True).fit(X, y)
    chances = model.predict_proba(TEST_X)
    assert chances[:, 1].mean() == pytest.approx(0.05, abs=0.005)
    assert log_loss(TEST_Y, chances) < 1.02 * log_loss(TEST_Y, PEER.predict_proba(TEST_X))
    assert (model.predict(TEST_X) == chances.argmax(axis=1)).all()
    weighted = USVM(probability=True, class_weight="balanced").fit(X, y)
    assert weighted.predict_proba(TEST_X)[:, 1].mean() > 0.3


def test_the_default_fit_ranks_and_is_as_accurate_as_a_constant():
    model = USVM().fit(X, y)
    assert auc(model) > PEER_AUC - 0.03
    assert model.score(TEST_X, TEST_Y) > 0.948
    scores = model.decision_function(TEST_X)
    assert scores == pytest.approx(TEST_X @ model.coef_[0] + model.intercept_)
    assert ((scores >= 0) == model.predict(TEST_X)).all()


@pytest.mark.parametrize(
    "arguments", [{"cost": 1}, {"class_weight": None}, {"class_weight": None, "probability": True}]
)
def test_what_was_asked_for_is_solved_exactly(arguments):
    peer = SVC(kernel="linear").fit(X[:600], y[:600])
    dual = np.abs(peer.dual_coef_).sum() - (peer.coef_**2).sum() / 2
    found = USVM(**arguments).fit(X[:600], y[:600]).certificate_["dual"]
    assert found == pytest.approx(dual, rel=1e-3)


def test_reject_turns_away_the_doubtful_rows_and_the_universums_kind():
    others = np.random.default_rng(2).normal(size=(600, X.shape[1])) + 3.5 * np.eye(X.shape[1])[-1]
    model = USVM(reject=0.1, universum_label=9).fit(X, y, others[:300])
    assert model.model_.settings.class_weight == "ranking"
    assert np.mean(model.predict(TEST_X) == 9) == pytest.approx(0.1, abs=0.025)
    assert np.mean(model.predict(others[300:]) == 9) > 0.85
    rejected = USVM(reject=0.1, universum_label=9).fit(X, y).predict(TEST_X) == 9
    assert TEST_Y[rejected].mean() > 3 * TEST_Y[~rejected].mean()


@pytest.mark.parametrize("kind", [USVM, SVORM])
def test_two_rare_classes_are_ranked_too(usvm, kind):
    def three(rows, labels):
        """The rare class, and its mirror image."""
        sides = np.where(np.arange(len(labels)) % 40 == 0, 1, -1)
        return rows * sides[:, None], labels * sides

    rows, labels = three(TEST_X, TEST_Y)
    model = kind(probability=True).fit(*three(X, y))
    assert roc_auc_score(labels == 1, model.predict_proba(rows)[:, 2]) > 0.7
    usvm.write("x", *three(X, y))
    trained = usvm.json(f"train x --model {kind.__name__.lower()}")
    assert trained["settings"]["class_weight"] == "ranking"
    usvm("dual-check x --model-file model.json")
    assert kind.load("model.json").score(rows, labels) > 0.945


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--reject 0.1 --universum-label 9",
        "-t poly -c 0.01 --operating-point recall=0.9",
        "-t poly -c 0.01 --operating-point recall=0.9 --class-weight none",
        "-c 1 --operating-point f1 --class-weight none",
        "-c 1 --reject 0.1 --universum-label 9 --class-weight none",
    ],
)
def test_a_fresh_model_passes_its_audit_even_with_w_near_0(usvm, flags):
    usvm.write("x", X[:1200], y[:1200])
    usvm(f"train x {flags}")
    usvm("dual-check x --model-file model.json")


@pytest.mark.parametrize(
    ("fraction", "distance", "flags", "metric"),
    [
        (0.05, 1, "", "auc"),
        (0.05, 1, "-t linear", "balanced_accuracy"),
        (0.05, 1, "--grid cost=1,10", "balanced_accuracy"),
        (0.05, 1, "--operating-point recall=0.7", "precision"),
        (0.25, 0.45, "", "auc"),
        (0.25, 0.45, "-t linear", "balanced_accuracy"),
    ],
)
def test_tune_saves_no_constant_classifier(usvm, fraction, distance, flags, metric):
    usvm.write("x", *rare_class(0, 1200, fraction, distance))
    usvm.write("test", *rare_class(1, 3000, fraction, distance))
    tuned, judged = usvm.json(f"tune x {flags}"), usvm.json("evaluate model.json test")
    assert (tuned["metric"], tuned["warnings"]) == (metric, [])
    assert judged["recall"] > 0.4
    assert judged["balanced_accuracy"] > 0.55


def test_a_rare_class_in_a_few_groups_is_ranked_too(usvm):
    usvm.write("x", X, y)
    usvm.put(
        "groups", " / ".join(str(row // 400 if y[row] else row % 90 + 9) for row in range(2000))
    )
    found = usvm.json("train x --groups groups --operating-point recall=0.8")
    assert (found["settings"]["class_weight"], found["warnings"]) == ("ranking", [])


@pytest.mark.parametrize("command", ["train", "tune --folds 2"])
def test_crowded_ranks_beat_their_median_even_beside_a_tiny_one(usvm, command):
    def rows(seed, count):
        random = np.random.default_rng(seed)
        features = random.normal(size=(count, 3))
        hidden = features[:, 0] + 1.3 * random.normal(size=count)
        return features, np.digitize(hidden, [-3, -0.9, 1.3, 3])

    features, labels = rows(0, 700)
    labels[:2] = 5
    usvm.write("x", features, labels)
    usvm.write("test", *rows(1, 3000))
    usvm(f"{command} x --model svorm")
    found = usvm.json("evaluate model.json test")
    assert found["mae"] < 0.93 * found["constant"]["mae"]
