import numpy as np
import pandas as pd
import pytest
import sklearn
from references import ranks, two_classes
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from usvm_cli import KSVCR, SVORM, SVR, USVM, OneClassSVM
from usvm_cli.settings import DECLARED


@parametrize_with_checks(
    [USVM(), USVM(multiclass="rest"), KSVCR(), SVORM(), SVR(), SVR(kernel="rbf"), OneClassSVM()]
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_the_arguments_are_the_settings():
    arguments = (
        OneClassSVM(nu=0.05).get_params()
        | USVM().get_params()
        | KSVCR().get_params()
        | SVORM().get_params()
        | {"target_transform": SVR().target_transform}
    )
    assert arguments == {
        name: declared.default for name, declared in DECLARED.items() if name != "model"
    } | {"delta": None, "ranks": None, "text": None}


def test_the_attributes_are_svcs():
    X, y, _ = two_classes(0)
    X[:, 1], weights = 0, np.linspace(0.1, 3, len(y))
    model, peer = (
        USVM().fit(X, y, sample_weight=weights),
        SVC(kernel="linear", tol=1e-8).fit(X, y, weights),
    )
    assert model.coef_ == pytest.approx(peer.coef_, abs=1e-5)
    assert model.intercept_ == pytest.approx(peer.intercept_, abs=1e-5)
    assert model.support_.tolist() == sorted(peer.support_)
    assert model.dual_coef_ == pytest.approx(
        peer.dual_coef_[:, np.argsort(peer.support_)], abs=1e-4
    )
    assert not hasattr(USVM(kernel="rbf").fit(X, y), "coef_")
    scaled = USVM(scale="range").fit(X * 9 + 4, y)
    assert X @ scaled.coef_[0] + scaled.intercept_ == pytest.approx(scaled.decision_function(X))


def test_frames_and_string_labels_survive_the_file_and_the_command_line(usvm):
    X, y, U = two_classes(1)
    frame = pd.DataFrame(np.vstack([X, U]), columns=list("abcd"))
    labels = np.array([*np.where(y > 0, "yes", "no"), *["neither"] * len(U)])
    model = USVM(
        kernel="rbf", universum_label="neither", three_way=True, class_weight={"no": 2}
    ).fit(frame, labels)
    model.save("model.json")
    answers = model.predict(frame).tolist()
    assert set(answers) == {"yes", "no", "neither"}
    loaded = USVM.load("model.json")
    assert loaded.predict(frame).tolist() == answers
    assert loaded.class_weight == {"no": 2}
    usvm.write("x", frame.to_numpy())
    assert usvm.labels("x") == answers


@pytest.mark.parametrize("estimator", [USVM, KSVCR, SVORM])
def test_python_and_the_commands_train_and_predict_alike(usvm, estimator):
    X, y = ranks(2)
    usvm.write("x", X, y)
    usvm(f"train x -t rbf --solver working-set --model {estimator.__name__.lower()}")
    fitted = estimator(kernel="rbf").fit(X, y)
    assert np.array_equal(
        estimator.load("model.json").decision_function(X), fitted.decision_function(X)
    )
    estimator(kernel="rbf").fit(X, y, sample_weight=y).save("saved.json")
    usvm("dual-check x --model-file saved.json")
    assert (
        np.array(usvm.labels("x", "saved.json"), dtype=float).tolist()
        == estimator.load("saved.json").predict(X).tolist()
    )


def test_a_model_trained_from_index_0_takes_columns_from_0(usvm):
    usvm.put("x", "1 0:0 1:1 / -1 0:0 1:-1")
    usvm("train x")
    assert USVM.load("model.json").predict([[0, 5], [0, -5]]).tolist() == [1, -1]
    with pytest.raises(ValueError, match="needs 2"):
        USVM.load("model.json").predict([[1]])


def test_hashed_columns_take_no_room():
    X = sparse.csr_array(([1.0, 1.0], ([0, 1], [5, 2**40])), shape=(2, 2**41))
    assert USVM(kernel="rbf").fit(X, [0, 1]).predict(X).tolist() == [0, 1]


def test_in_a_pipeline_and_a_search_the_universum_is_scaled_and_stays_whole():
    X, y, U = two_classes(3, rows=40, universum=40)
    X, U = X * [1, 10, 100, 1000], U * [1, 10, 100, 1000]
    expected = [
        USVM(universum_cost=1, scale="standard")
        .fit(X[train], y[train], U)
        .decision_function(X[test])
        .sum()
        for train, test in KFold(2).split(X)
    ]
    with sklearn.config_context(enable_metadata_routing=True):
        steps = Pipeline(
            [("scale", StandardScaler()), ("svm", USVM())], transform_input=["universum"]
        )
        search = GridSearchCV(
            steps,
            {"svm__universum_cost": [1]},
            cv=KFold(2),
            scoring=lambda model, X, _: model.decision_function(X).sum(),
        )
        search.fit(X, y, universum=(U,))
    assert [search.cv_results_[f"split{k}_test_score"][0] for k in (0, 1)] == pytest.approx(
        expected, abs=1e-3
    )


def test_a_bad_argument_is_named():
    X, y, _ = two_classes(0)
    with pytest.raises(ValueError, match="cost must be a number above 0"):
        USVM(cost=float("nan")).fit(X, y)


def test_ranks_follow_a_declared_order_or_the_numbers_that_they_spell(usvm):
    X, y = ranks(0, count=3, noise=0)
    names = np.array(["low", "medium", "high"])[y.astype(int) - 1]
    declared = pd.Series(pd.Categorical(names, ["low", "medium", "high"], ordered=True))
    assert SVORM(cost=100).fit(X, declared).score(X, declared) > 0.95
    with pytest.warns(UserWarning, match="in the order"):
        SVORM().fit(X, names)
    spelt = np.array(["2", "9", "10"])[y.astype(int) - 1]
    SVORM(cost=100).fit(X, spelt).save("model.json")
    usvm.write("x", X, spelt.astype(float))
    assert usvm.json("predict model.json x")["accuracy"] > 0.95


def test_a_universum_label_survives_the_file(usvm):
    X, y = ranks(0, count=3)
    labels = np.array(["a", "middle", "b"])[y.astype(int) - 1]
    model = USVM(universum_label="middle", universum_cost=1).fit(X, labels)
    model.save("model.json")
    loaded = USVM.load("model.json")
    assert loaded.score(X, labels) == model.score(X, labels) > 0.9
    assert np.array_equal(loaded.support_, model.support_)
    with pytest.raises(ValueError, match="universum is empty"):
        USVM(universum_label="absent").fit(X, labels)


def test_a_failed_fit_leaves_no_model():
    X, y, _ = two_classes(0)
    model = USVM().fit(X, y + 0.5)
    assert model.score(X, y + 0.5) > 0.8
    with pytest.raises(ValueError, match="one class"):
        model.fit(X[:, :2], 0 * y)
    with pytest.raises(NotFittedError):
        model.predict(X[:, :2])
