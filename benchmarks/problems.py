"""Problems drawn from a seed: any size, layout, number of classes, model and kernel."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from benchmarks.library import counts
from usvm_cli import KSVCR, SVORM, USVM

TEST_ROWS = 2000
_MOST_ENTRIES = 2e7
_MOST_KERNEL_WORK = 2e11  # in products for the whole kernel matrix, so that a peer takes seconds


class Problem(NamedTuple):
    description: str
    estimator: object
    X: object
    y: np.ndarray
    universum: object
    test: object


def draw(seed):
    random = np.random.default_rng(seed)

    def between(least, most):
        return np.exp(random.uniform(np.log(least), np.log(most)))

    model = random.choice(["svm", "usvm", "ksvcr", "svorm"], p=[0.72, 0.14, 0.07, 0.07])
    kernel = random.choice(["linear", "rbf", "poly"], p=[0.35, 0.5, 0.15])
    kernel = "linear" if model == "svorm" else str(kernel)  # the peers have no other for ranks
    layout = random.choice([_dense, _sparse, _one_hot], p=[0.6, 0.2, 0.2])
    many = 2 if random.random() < 0.55 else between(3, 300)
    classes = int({"svm": many, "usvm": 2}.get(model, between(3, 7)))
    while True:
        rows, width = int(between(100, 100_000)), int(between(2, 20_000))
        length = width if layout is _dense else min(between(8, 200), width / 4)
        copies = {"svm": 1, "usvm": 1.5}.get(model, classes)
        by_kernel = kernel != "linear" or classes > 2
        work = (copies * rows) ** 2 * (length + 100) * by_kernel
        fits = (rows + TEST_ROWS) * length <= _MOST_ENTRIES and work <= _MOST_KERNEL_WORK
        if fits and length >= 2 and rows >= 8 * classes:
            break
    scaled, extra = random.random() < 0.8, rows // 4 * (model == "usvm")
    y = random.permutation(np.arange(rows) % classes)
    every = np.concatenate([y, random.integers(classes, size=TEST_ROWS), np.full(extra, classes)])
    X = layout(random, every, width, int(length), scaled, ordered=model == "svorm")
    mistaken = random.random(rows) < random.choice([0, 0.02, 0.1])
    y[mistaken] = random.permutation(y[mistaken])

    settings = {"kernel": kernel, "cost": float(f"{between(0.01, 1000):.1g}")}
    widths = {"rbf": [0.1, 1, 1, 5], "poly": [1]}.get(kernel)
    words = f"{model}, {kernel}, cost {settings['cost']:g}"
    if widths:
        factor, squares = random.choice(widths), (X.multiply(X) if layout is not _dense else X * X)
        settings["gamma"] = factor / (width * (squares.mean() - X.mean() ** 2))
        words += f", gamma x {factor:g}"
    kind = f"{layout.__name__[1:].replace('_', '-')}{'' if scaled else ', unscaled'}"
    description = f"{seed}: {rows:,} x {width:,} {kind}, {classes} classes; {words}"
    universum = X[rows + TEST_ROWS :] if extra else None
    test = X[rows : rows + TEST_ROWS]
    return Problem(description, _estimator(model, settings), X[:rows], y, universum, test)


def _estimator(model, settings):
    """At the settings for which a plain SVM on repeated rows is the same problem, or nearly."""
    third = settings["cost"] / 3
    if model == "svorm":
        return SVORM(thresholds="all", **settings)
    if model == "ksvcr":
        return KSVCR(epsilon=0.999, universum_cost=third, **settings)
    return USVM(epsilon=1, universum_cost=third, **settings)


def _centres(random, y, size, ordered):
    """A hidden position for each row's class."""
    count, apart = y.max() + 1, random.uniform(1.5, 4) / np.sqrt(size)
    if ordered:
        return apart * np.outer(y, random.normal(size=size))
    return apart * random.normal(size=(count, size))[y]


def _dense(random, y, width, _, scaled, ordered):
    """A few hidden factors, bent and mixed into the columns, as in images and embeddings."""
    size = min(width, random.integers(4, 40))
    hidden = _centres(random, y, size, ordered) + random.normal(size=(len(y), size))
    X = np.tanh(hidden @ random.normal(size=(size, width)) / np.sqrt(size))
    X += random.uniform(0.05, 0.6) * random.normal(size=X.shape)
    if not scaled:
        return (X + random.random(width)) * 10 ** random.uniform(-1, 1.5, width)
    return normalize(X) if width > 100 and random.random() < 0.5 else X


def _sparse(random, y, width, length, scaled, ordered):
    """Words by Zipf's law, some of which go with the class."""
    words = (width ** random.random((len(y), length))).astype(int) - 1
    topics = y[:, None] + (random.integers(2, size=words.shape) if ordered else 0)
    topical = random.random(words.shape) < random.uniform(0.1, 0.4)
    words = np.where(topical, (words + (topics + 1) * 7919) % width, words)
    X = counts(words, width)
    return normalize(X) if scaled else X


def _one_hot(random, y, width, length, scaled, ordered):
    """Categories of uneven frequency. Unscaled, the first column is an amount."""
    columns = min(length, 30)
    levels = width // columns
    leaning = _centres(random, y, columns, ordered) + random.normal(size=(len(y), columns))
    places = (levels ** (1 / (1 + np.exp(-leaning))) - 0.5).astype(int)
    X = counts(places + levels * np.arange(columns), width)
    if scaled:
        return X
    amounts = 100 * random.lognormal(size=(len(y), 1))
    return sparse.hstack([amounts, X[:, 1:]], format="csr")
