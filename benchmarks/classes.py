"""Many classes: one against the rest, and probabilities."""

import numpy as np
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from benchmarks import measuring as m
from benchmarks.library import dense
from usvm_cli import SVORM, USVM

_ORDINAL = "ERA ESL LEV SWD abalone-10 bank1-5 california computer1-5 winequality-white"


def run(library):
    _wide(library)
    _log_losses(library)
    _ranks(library)


def _wide(library):
    (X, y), test = library.get("sector.scale"), library.get("sector.scale.t")
    m.header("sector, linear, cost 1", "Seconds", "Ratio", "Accuracy")
    seconds, model = m.ours(lambda: USVM().fit(X, y))
    m.row("usvm", seconds, "-", f"{model.score(*test):.2%}")
    for loss in ("hinge", "squared_hinge"):
        theirs, peer = m.timed(lambda loss=loss: LinearSVC(loss=loss, tol=0.1).fit(X, y), enough=9)
        m.row(f"LIBLINEAR, {loss}", theirs, m.times(theirs / seconds), f"{peer.score(*test):.2%}")
    seconds, table = m.timed(lambda: model.coef_, runs=1)
    print(f"\n`coef_` is {table.shape[0]} by {table.shape[1]:,}, and takes {seconds:.2f} s.\n")


def _log_losses(library):
    """On each set's own test rows, and on as many drawn at random from both of its files."""
    titles = ("usvm", "LIBSVM", "Better by")
    m.header("Log loss, RBF, cost 10", *titles, *(f"Random split: {title}" for title in titles))
    gains = []
    for name in ("usps", "letter.scale", "satimage.scale", "pendigits", "mnist", "splice"):
        (X, y), (rows, labels) = library.get(name), library.get(f"{name}.t")
        count = len(y[:10_000] if name == "mnist" and not library.slow else y)
        X, y = np.vstack([dense(X[:count]), dense(rows)]), np.append(y[:count], labels)
        cells = []
        for order in (np.arange(len(y)), np.random.default_rng(0).permutation(len(y))):
            train, test = np.split(order, [count])
            models = (
                USVM(kernel="rbf", cost=10, probability=True),
                m.libsvm(C=10, probability=True, random_state=0),
            )
            fitted = (one.fit(X[train], y[train]) for one in models)
            ours, theirs = (log_loss(y[test], one.predict_proba(X[test])) for one in fitted)
            cells += [f"{ours:.4f}", f"{theirs:.4f}", f"{1 - ours / theirs:.0%}"]
            gains += [1 - ours / theirs] if len(np.unique(y)) > 2 else []
        m.row(f"{name}, {count:,} rows", *cells)
    own, random = np.mean(np.reshape(gains, (-1, 2)), axis=0)
    print(f"\nWith many classes, better by {own:.0%} and {random:.0%} in the mean.\n")


def _ranks(library):
    """Up to 2,000 standardised rows to train on, the rest to test on, and the mean of 3 splits."""
    m.header("Test log loss, RBF, cost 1", "SVORM", "As classes: usvm", "As classes: LIBSVM")
    for name in _ORDINAL.split():
        (X, y), losses = library.get(f"ordinal/{name}"), []
        common = np.unique(y, return_counts=True)
        kept = np.isin(y, common[0][common[1] >= 10])
        X, y = StandardScaler().fit_transform(dense(X))[kept], y[kept]
        for seed in range(3):
            train, test = train_test_split(
                np.arange(len(y)),
                train_size=min(2000, 2 * len(y) // 3),
                stratify=y,
                random_state=seed,
            )
            ours = {"kernel": "rbf", "probability": True}
            models = SVORM(**ours), USVM(**ours), m.libsvm(probability=True, random_state=0)
            fitted = (one.fit(X[train], y[train]) for one in models)
            losses.append([log_loss(y[test], one.predict_proba(X[test])) for one in fitted])
        m.row(name, *(f"{loss:.3f}" for loss in np.mean(losses, axis=0)))
