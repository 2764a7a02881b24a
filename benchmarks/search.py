"""`tune` beside GridSearchCV on the same grid and folds, and the price of the automatic cost."""

import numpy as np
from sklearn.model_selection import GridSearchCV

from benchmarks import measuring as m
from usvm_cli import USVM
from usvm_cli.data.dataset import Dataset
from usvm_cli.runtime.job import Job
from usvm_cli.settings import Requested, Resources
from usvm_cli.studies.grid_search import GridSearch
from usvm_cli.studies.search import Options
from usvm_cli.training.folds import stratified_folds

_COSTS = [0.1, 1.0, 10.0, 100.0]
_USUAL = (2.0 ** np.arange(-15, 4, 2)).tolist(), (2.0 ** np.arange(-5, 16, 2)).tolist()  # LIBSVM's


def run(library):
    m.header(
        "Search, 5 folds",
        "usvm, s",
        "oneDAL, s",
        "Ratio",
        "LIBSVM, s",
        "Ratio",
        "The winner's shortfall",
    )
    X, y = library.digits(5, 8)
    _compare(
        "MNIST 5 against 8, 3,000 rows",
        X[:3000],
        y[:3000],
        [0.005, 0.02, 0.08],
        _COSTS,
        library.slow,
    )
    rows, labels = library.get("a9a")
    _compare("a9a, 4,000 rows", rows[:4000], labels[:4000], [0.0125, 0.05, 0.2], _COSTS)
    large = [part[:10_000] for part in library.get("ijcnn1")]
    _compare("ijcnn1, 10,000 rows", *large, [0.125, 0.5, 2], _COSTS)
    _compare("splice", *library.get("splice"), [0.004, 0.016, 0.064], _COSTS)
    _compare("a9a, 1,000 rows, the usual grid", rows[:1000], labels[:1000], *_USUAL)
    print()
    m.header("MNIST U-SVM", "One fit, s", "With the automatic cost, s", "Ratio")
    universum, kernel = library.digits(3)[0], {"kernel": "rbf", "gamma": 0.02, "cost": 10}
    given = m.ours(lambda: USVM(universum_cost=1, **kernel).fit(X, y, universum))[0]
    automatic = m.timed(lambda: USVM(**kernel).fit(X, y, universum))[0]
    m.row("5 against 8, the 3s as universum", given, automatic, m.times(automatic / given))


def _compare(name, X, y, gammas, costs, with_libsvm=True):
    settings = Requested({"kernel": "rbf"})

    def search():
        with Job.running(Resources()) as job:
            data = Dataset.of(
                X if isinstance(X, np.ndarray) else X.toarray(), np.arange(X.shape[1]) + 1, y
            )
            options = Options({"cost": costs, "gamma": gammas}, fixed=(), metric="accuracy")
            found = GridSearch({None: data}, settings, options, job).run()
            found.estimate  # noqa: B018 (it is part of what the command takes)
            return data, found

    seconds, (data, found) = m.ours(search)
    splits = [
        (np.setdiff1d(np.arange(len(y)), fold), fold)
        for fold in stratified_folds(data, 5, settings.outline)
    ]

    def peer(estimator, rows, jobs):
        grid = GridSearchCV(
            estimator, {"C": costs, "gamma": gammas}, cv=splits, refit=False, n_jobs=jobs
        )
        return m.timed(lambda: grid.fit(rows, y), runs=1)

    fast, grid = peer(m.onedal(), m.single(X), None)
    slow = (
        peer(m.libsvm(), X if isinstance(X, np.ndarray) else X.toarray(), None)[0]
        if with_libsvm
        else None
    )
    scores = grid.cv_results_["mean_test_score"]
    difference = scores.max() - scores[found.candidates.index(found.ranking[0])]
    m.row(
        name,
        seconds,
        fast,
        m.times(fast / seconds),
        slow or "-",
        m.times(slow / seconds) if slow else "-",
        f"{difference:.4f}",
    )
