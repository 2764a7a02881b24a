"""Problems drawn from a seed: any size, layout, number of classes, model and kernel."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from benchmarks.library import counts
from usvm_cli import KSVCR, SVORM, USVM

TEST_ROWS = 2000
_MOST_ENTRIES = 2e7
_MOST_KERNEL_WORK = 2e11  # in products for the whole kernel matrix, so that a peer takes seconds
_WIDE = 200, 1500  # the features of images and embeddings


class Problem(NamedTuple):
    description: str
    estimator: object
    X: object
    y: np.ndarray
    universum: object
    test: object


def draw(seed):
    random = np.random.default_rng(seed)
    between = partial(_between, random)
    model = random.choice(["svm", "usvm", "ksvcr", "svorm"], p=[0.72, 0.14, 0.07, 0.07])
    kernel = random.choice(["linear", "rbf", "poly"], p=[0.35, 0.5, 0.15])
    kernel = "linear" if model == "svorm" else str(kernel)  # the peers have no other for ranks
    layouts = [_dense, _images, _embeddings, _sparse, _one_hot]
    layout = random.choice(layouts, p=[0.4, 0.1, 0.1, 0.2, 0.2])
    many = 2 if random.random() < 0.55 else between(3, 300)
    classes = int({"svm": many, "usvm": 2}.get(model, between(3, 7)))
    while True:
        rows, width = int(between(100, 100_000)), int(between(2, 20_000))
        if layout in (_images, _embeddings):
            width = int(between(*_WIDE))
        length = min(between(8, 200), width / 4) if layout in (_sparse, _one_hot) else width
        copies = {"svm": 1, "usvm": 1.5}.get(model, classes)
        by_kernel = kernel != "linear" or classes > 2
        work = (copies * rows) ** 2 * (length + 100) * by_kernel
        fits = (rows + TEST_ROWS) * length <= _MOST_ENTRIES and work <= _MOST_KERNEL_WORK
        if fits and length >= 2 and rows >= 8 * classes:
            break
    return _problem(seed, random, model, kernel, layout, (rows, width, int(length)), classes)


def draw_wide(seed):
    """A plain SVM on hundreds of dense features, as images and embeddings have."""
    random = np.random.default_rng(seed)
    kernel = str(random.choice(["linear", "rbf", "poly"], p=[0.15, 0.75, 0.1]))
    layout = random.choice([_dense, _images, _embeddings])
    classes = 2 if random.random() < 0.4 else int(_between(random, 3, 81))
    width = int(_between(random, *_WIDE))
    rows = int(_between(random, 2000, (_MOST_KERNEL_WORK / (width + 100)) ** 0.5))
    return _problem(seed, random, "svm", kernel, layout, (rows, width, width), classes)


def _between(random, least, most):
    return np.exp(random.uniform(np.log(least), np.log(most)))


def _problem(seed, random, model, kernel, layout, shape, classes):
    """Draw the rows, the cost and gamma."""
    rows, width, length = shape
    scaled, extra = random.random() < 0.8, rows // 4 * (model == "usvm")
    y = random.permutation(np.arange(rows) % classes)
    every = np.concatenate([y, random.integers(classes, size=TEST_ROWS), np.full(extra, classes)])
    X = layout(random, every, width, length, scaled, ordered=model == "svorm")
    mistaken = random.random(rows) < random.choice([0, 0.02, 0.1])
    y[mistaken] = random.permutation(y[mistaken])

    settings = {"kernel": kernel, "cost": float(f"{_between(random, 0.01, 1000):.1g}")}
    widths = {"rbf": [0.1, 1, 1, 5], "poly": [1]}.get(kernel)
    words = f"{model}, {kernel}, cost {settings['cost']:g}"
    if widths:
        factor, squares = random.choice(widths), (X.multiply(X) if sparse.issparse(X) else X * X)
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
    """A few hidden factors, bent and mixed into the columns."""
    size = min(width, random.integers(4, 40))
    hidden = _centres(random, y, size, ordered) + random.normal(size=(len(y), size))
    X = np.tanh(hidden @ random.normal(size=(size, width)) / np.sqrt(size))
    X += random.uniform(0.05, 0.6) * random.normal(size=X.shape)
    if not scaled:
        return (X + random.random(width)) * 10 ** random.uniform(-1, 1.5, width)
    return normalize(X) if width > 100 and random.random() < 0.5 else X


def _images(random, y, width, _, scaled, ordered):
    """Bright patches on a grey ground, in grey levels up to 1 or to 255."""
    size, side = random.integers(15, 60), width**0.5
    hidden = _centres(random, y, size, ordered) + random.normal(size=(len(y), size))
    pixels = np.column_stack(np.divmod(np.arange(width), side))
    distances = np.linalg.norm(pixels - side * random.random((size, 1, 2)), axis=2)
    patches = np.exp(-((distances / (side * random.uniform(0.05, 0.3, (size, 1)))) ** 2))
    X = np.maximum(hidden + random.uniform(0, 1), 0) @ patches
    X = X / np.quantile(X[:100], 0.95) + random.uniform(0.02, 0.1) * random.normal(size=X.shape)
    levels = (255 * np.clip(X + random.uniform(0, 0.3), 0, 1)).round()
    return levels / 255 if scaled else levels


def _embeddings(random, y, width, _, scaled, ordered):
    """A direction that all rows share, and ever weaker factors. Scaled, each has length 1."""
    size = random.integers(60, 200)
    hidden = 2 * _centres(random, y, size, ordered) + random.normal(size=(len(y), size))
    X = (
        hidden
        / np.arange(1, size + 1) ** random.uniform(0.2, 0.6)
        @ random.normal(size=(size, width))
    )
    X = X / X.std() + 0.2 * random.normal(size=X.shape)
    X += random.uniform(0.3, 3) * random.normal(size=width)
    return normalize(X) if scaled else X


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
