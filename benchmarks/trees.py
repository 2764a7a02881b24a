"""`tune` with no settings, beside LightGBM and CatBoost at their defaults, on real tables.

The loss is 1 - AUC + 0.01 for two classes, the error rate + 0.01 for more, and otherwise the RMSE.
"""

import io
import tempfile
from pathlib import Path
from statistics import geometric_mean

import catboost
import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks import measuring as m
from benchmarks.growth import command_peak
from usvm_cli import SVR, USVM, tune

# The number of random splits of each table. Each trains on three quarters of the rows.
_SPLITS = 3

# The first comparison trains on no more than so many rows.
_MOST_ROWS = 3500

# Tables with more rows than this are also tried at their full size.
_LARGE = 9000

# Every third table of the list was kept aside while the steps of the search were chosen.
_ASIDE = slice(2, None, 3)


def run(library):
    if library.folder is None:
        print("This group needs the folder of data sets.")
        return
    folder = library.folder / "tables"
    listed = pd.read_csv(folder / "LIST.tsv", sep="\t")
    jobs = [*zip(listed.file, listed.label, listed.task, strict=True)]
    tables = [_Table(folder / name, label, task) for name, label, task in jobs]
    tables[0].ours(*tables[0].split(0, _MOST_ROWS))  # This loads the compiled loops.

    m.header("Table", "Rows", "usvm's loss", "CatBoost's", "usvm, s", "CatBoost, s", "Kernels")
    results = np.array([_compare(table) for table in tables])
    print()
    m.header("Geometric mean", "usvm's loss", "CatBoost's", "usvm's time over CatBoost's")
    for title, rows in (("All", results), ("Every third", results[_ASIDE])):
        m.row(title, *(geometric_mean(column) for column in rows.T))

    print()
    titles = "usvm's loss", "CatBoost's", "usvm, s", "Peak, MB", "LightGBM, s", "CatBoost, s"
    m.header("Table", "Rows", *titles)
    for table in [*tables, _Table(folder / "diamonds.csv.gz", "price", "regression")]:
        if len(table.frame) > _LARGE:
            _at_full_size(table)


class _Table:
    """One table, and each program's loss and seconds on a split of it."""

    def __init__(self, path, label, task):
        self.name = path.name.removesuffix(".csv.gz")
        self.frame = pd.read_csv(path, na_values=["?"])
        self.label = label
        self.task = task
        self.is_regression = task == "regression"

    def split(self, seed, most_rows):
        shuffled = self.frame.sample(frac=1, random_state=seed)
        count = min(most_rows, len(shuffled) * 3 // 4)
        return shuffled[:count], shuffled[count:]

    def loss(self, test, predicted):
        truth = test[self.label].to_numpy()
        if self.task == "binary":
            return 1.01 - roc_auc_score(truth, predicted)
        if self.task == "multiclass":
            return 0.01 + np.mean(truth != predicted)
        return np.sqrt(np.mean((truth - predicted) ** 2))

    def ours(self, train, test):
        estimator = SVR() if self.is_regression else USVM()
        X, y = train.drop(columns=self.label), train[self.label]
        seconds, model = m.timed(lambda: tune(estimator, X, y), runs=1)
        predict = model.decision_function if self.task == "binary" else model.predict
        return self.loss(test, predict(test.drop(columns=self.label))), seconds, model.kernel

    def lightgbm(self, train, test):
        kind = lightgbm.LGBMRegressor if self.is_regression else lightgbm.LGBMClassifier
        X, words = self._features()
        return self._peer(kind(verbose=-1), X.astype(dict.fromkeys(words, "category")), train, test)

    def catboost(self, train, test):
        kind = catboost.CatBoostRegressor if self.is_regression else catboost.CatBoostClassifier
        X, words = self._features()
        X[words] = X[words].fillna("missing").astype(object)
        model = kind(verbose=0, cat_features=words, allow_writing_files=False)
        return self._peer(model, X, train, test)

    def _features(self):
        """Return the features under names that the peers accept, and those that hold words."""
        X = self.frame.drop(columns=self.label)
        X.columns = [f"column_{index}" for index in range(X.shape[1])]
        return X, [name for name in X if not pd.api.types.is_numeric_dtype(X[name])]

    def _peer(self, model, X, train, test):
        seconds, _ = m.timed(lambda: model.fit(X.loc[train.index], train[self.label]), runs=1)
        new = X.loc[test.index]
        if self.task == "binary":
            return self.loss(test, model.predict_proba(new)[:, 1]), seconds
        return self.loss(test, model.predict(new).ravel()), seconds


def _compare(table):
    """Print a row, and return both losses over LightGBM's, and our time over CatBoost's."""
    rows, kernels = [], set()
    for seed in range(_SPLITS):
        train, test = table.split(seed, _MOST_ROWS)
        loss, seconds, kernel = table.ours(train, test)
        base, _ = table.lightgbm(train, test)
        peer_loss, peer_seconds = table.catboost(train, test)
        rows.append((loss / base, peer_loss / base, seconds, peer_seconds))
        kernels.add(kernel)
    ours, theirs, seconds, peer_seconds = map(geometric_mean, zip(*rows, strict=True))
    cells = f"{ours:.2f}", f"{theirs:.2f}", f"{seconds:.1f}", f"{peer_seconds:.1f}"
    m.row(table.name, f"{len(train):,}", *cells, ", ".join(sorted(kernels)))
    return ours, theirs, seconds / peer_seconds


def _at_full_size(table):
    """Print a row for one split. Our time is that of the whole command, and the peers' of a fit."""
    train, test = table.split(0, len(table.frame))
    with tempfile.TemporaryDirectory() as folder:
        path, model = Path(folder, "rows.csv"), Path(folder, "model.json")
        train.to_csv(path, index=False)
        kind = "svr" if table.is_regression else "usvm"
        words = "tune", path, "--label", table.label, "--model", kind, "-o", model
        seconds, peak = m.timed(lambda: command_peak(*words), runs=1)
        test.drop(columns=table.label).to_csv(path, index=False)
        flags = ["--scores"] if table.task == "binary" else []
        printed = m.command(m.USVM_COMMAND, "predict", model, path, *flags)
    predicted = pd.read_csv(io.StringIO(printed), sep=" ", header=None).iloc[:, -1].to_numpy()
    base, base_seconds = table.lightgbm(train, test)
    peer_loss, peer_seconds = table.catboost(train, test)
    losses = f"{table.loss(test, predicted) / base:.2f}", f"{peer_loss / base:.2f}"
    peer_times = f"{base_seconds:.1f}", f"{peer_seconds:.1f}"
    m.row(table.name, f"{len(train):,}", *losses, f"{seconds:.1f}", peak, *peer_times)
