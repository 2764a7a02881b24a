"""Each kind of model at its default settings, beside a constant and plain scikit-learn."""

import numpy as np
import pandas as pd
from sklearn import dummy, linear_model, metrics, svm
from sklearn.model_selection import train_test_split

from benchmarks import awkward
from benchmarks import measuring as m
from benchmarks.library import dense
from usvm_cli import SVORM, SVR, USVM, OneClassSVM

_SEEDS = range(5)
_TEST_ROWS = 10_000
_RECALL = 0.7
_RARE_TABLES = {"lending_club": "Class", "mammography": "target", "churn": "churn"}


def run(library):
    _classes()
    _ranks()
    _regression()
    _one_class()
    _operating_point(library)


def _splits(generate, rows):
    for seed in _SEEDS:
        random = np.random.default_rng(seed)
        yield random, *generate(random, rows), *generate(random, _TEST_ROWS)


def _header(title, names):
    print()
    sides = ("usvm", "scikit-learn", "constant")
    m.header(title, *(f"{name}: {side}" for name in names for side in sides))


def _race(title, splits, models, scorers):
    """One row: the mean over the seeds of each score, for each of the models."""
    scores = [
        [[score(model, X_test, y_test) for model in fitted] for score in scorers]
        for _, X, y, X_test, y_test in splits
        for fitted in [[model.fit(X, y) for model in models]]
    ]
    m.row(title, *np.mean(scores, axis=0).ravel().tolist())


def _auc(model, X, y):
    if len(model.classes_) > 2:
        return metrics.roc_auc_score(y, model.predict_proba(X), multi_class="ovr")
    scores = model.decision_function(X) if hasattr(model, "decision_function") else 0 * y
    return metrics.roc_auc_score(y, scores)


def _accuracy(model, X, y):
    return np.mean(model.predict(X) == y)


def _mae(model, X, y):
    return np.abs(model.predict(X) - y).mean()


def _rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def _classes():
    _header("Classes", ["Accuracy", "AUC"])
    cases = [
        ("a 5% class", awkward.rare_class(0.05, 1), 3000),
        ("a 1% class", awkward.rare_class(0.01, 2), 3000),
        ("a weak 25% class", awkward.rare_class(0.25, 0.5), 1000),
        ("an offset column", awkward.offset_column, 500),
        ("skewed columns", awkward.skewed_columns, 500),
        ("30 rows", awkward.rare_class(0.5, 2), 30),
        ("two 5% classes, probabilities", awkward.rare_classes, 2000),
    ]
    for name, generate, rows in cases:
        many = generate is awkward.rare_classes
        peers = {"linear": linear_model.LogisticRegression(), "rbf": svm.SVC(probability=many)}
        for kernel, peer in peers.items():
            models = USVM(kernel=kernel, probability=many), peer, dummy.DummyClassifier()
            _race(f"{name}, {kernel}", _splits(generate, rows), models, [_accuracy, _auc])


def _ranks():
    _header("Ranks", ["MAE"])
    median = dummy.DummyRegressor(strategy="median")
    for rows in (60, 2000):
        peers = {"linear": linear_model.LogisticRegression(), "rbf": svm.SVC()}
        for kernel, peer in peers.items():
            title = f"crowded middle ranks, {rows:,} rows, {kernel}"
            splits = _splits(awkward.crowded_rank, rows)
            _race(title, splits, (SVORM(kernel=kernel), peer, median), [_mae])


def _regression():
    _header("Regression", ["MAE", "RMSE"])
    cases = [
        ("1.1% wrong targets", awkward.line, 1000, 0.011),
        ("20% wrong targets", awkward.line, 1000, 0.2),
        ("skewed targets", awkward.skewed_targets, 1000, 0),
        ("mostly 0", awkward.mostly_zero, 1000, 0),
        ("two levels", awkward.two_levels, 1000, 0),
        ("offsets", awkward.offset_targets, 1000, 0),
        ("15 rows", awkward.line, 15, 0),
    ]
    for name, generate, rows, wrong in cases:
        spoil = awkward.with_wrong_targets(wrong)
        for kernel in ("linear", "rbf"):
            splits = [
                (random, X, spoil(random, y), *test)
                for random, X, y, *test in _splits(generate, rows)
            ]
            median = dummy.DummyRegressor(strategy="median")
            models = SVR(kernel=kernel), svm.SVR(kernel=kernel), median
            _race(f"{name}, {kernel}", splits, models, [_mae, _rmse])


def _one_class():
    print()
    m.header(
        "One class",
        *(
            f"{name}: {side}"
            for name in ("False alarms", "Outliers caught")
            for side in ("usvm", "scikit-learn")
        ),
    )
    cases = [
        ("50 rows of 5 columns", awkward.normal_rows(5), 55),
        ("200 rows of 20 columns", awkward.normal_rows(20), 222),
        ("5,000 rows of 5 columns", awkward.normal_rows(5), 5555),
        ("timestamps over 3 seconds", awkward.normal_rows(5, timestamps=3), 1000),
        ("timestamps over a year", awkward.normal_rows(5, timestamps=3e7), 1000),
    ]
    for name, generate, rows in cases:
        flagged = [
            [
                [np.mean(model.predict(X_test[y_test == label]) < 0) for model in models]
                for label in (1, -1)
            ]
            for _, X, y, X_test, y_test in _splits(generate, rows)
            for models in [(OneClassSVM().fit(X[y > 0]), svm.OneClassSVM(nu=0.05).fit(X[y > 0]))]
        ]
        m.row(name, *(f"{fraction:.1%}" for fraction in np.mean(flagged, axis=0).ravel()))


def _rare_tasks(library):
    for name, label in _RARE_TABLES.items() if library.folder else ():
        frame = pd.read_csv(library.folder / f"tables/{name}.csv.gz")
        y, numbers = frame.pop(label), frame.select_dtypes("number")
        frame[numbers.columns] = (numbers - numbers.mean()) / numbers.std()
        yield name, pd.get_dummies(frame).to_numpy(float), (y == y.value_counts().idxmin()).values
    X, y = library.get("letter.scale")
    yield "letter, class 8", dense(X), y == 8


def _operating_point(library):
    print()
    m.header(
        f"Recall {_RECALL}, ten splits",
        "Test recall",
        "Least",
        "Most",
        "AUC",
        "Logistic regression",
        "Worst difference",
    )
    for name, X, y in _rare_tasks(library):
        found = []
        for seed in range(10):
            X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=seed)
            ours = USVM(operating_point=f"recall={_RECALL}", seed=seed).fit(X_train, y_train)
            peer = linear_model.LogisticRegression(max_iter=1000).fit(X_train, y_train)
            recall = metrics.recall_score(y_test, ours.predict(X_test))
            found.append([recall, *(_auc(model, X_test, y_test) for model in (ours, peer))])
        recalls, ours, peers = np.transpose(found)
        spread = (f"{value:.0%}" for value in (recalls.mean(), recalls.min(), recalls.max()))
        m.row(name, *spread, ours.mean(), peers.mean(), f"{(ours - peers).min():+.3f}")
