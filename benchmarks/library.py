"""Data sets by name: from a folder of LIBSVM-format files, or generated."""

import zlib
from functools import cache

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

# Rows, features, the share of nonzeros and classes of each generated stand-in.
_SHAPES = {
    "a9a": (10000, 123, 0.11, 2),
    "w8a": (12000, 300, 0.04, 2),
    "ijcnn1": (12000, 22, 1, 2),
    "mnist": (12000, 784, 0.19, 10),
    "usps": (3000, 256, 1, 10),
    "letter.scale": (4000, 16, 1, 26),
    "reuters": (4000, 8000, 0.006, 2),
    "sector.scale": (4000, 50000, 0.003, 20),
    "ordinal": (2000, 12, 1, 5),
}
_SMALL = (1500, 30, 1, 2)


class Library:
    def __init__(self, folder, slow=False, seeds=()):
        self.seeds = seeds
        self.folder, self.slow = folder, slow
        self.get = cache(self._load)

    def _load(self, name):
        """The points and labels of NAME.gz, or of NAME.t.gz for "NAME.t"."""
        if self.folder is None:
            return _stand_in(name)
        if name.startswith("mnist"):
            stored = np.load(
                self.folder / f"mnist_{'test' if name.endswith('.t') else 'train'}.npz"
            )
            return np.round(stored["X"].reshape(len(stored["y"]), -1) / 255, 4), stored["y"].astype(
                float
            )
        X, y = load_svmlight_file(str(self.folder / f"{name}.gz"))
        if name.endswith(".t"):
            X.resize(len(y), self.get(name[:-2])[0].shape[1])
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        return (X if X.nnz < 0.25 * np.prod(X.shape) else X.toarray()), y

    def digits(self, *chosen, test=False):
        X, y = self.get("mnist.t" if test else "mnist")
        return dense(X[np.isin(y, chosen)]), y[np.isin(y, chosen)]


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def _stand_in(name):
    base = name.removesuffix(".t")
    rows, features, fill, classes = _SHAPES.get(base.split("/")[0], _SMALL)
    random = np.random.default_rng(zlib.crc32(base.encode()))
    X = sparse.random(rows * 5 // 4, features, fill, "csr", random_state=random)
    X = X.toarray() / np.sqrt(max(features / 50, 1)) if fill == 1 else X
    ordinal = base.startswith("ordinal")
    scores = X @ random.normal(size=(features, 1 if ordinal else classes))
    scores = (scores - scores.mean(axis=0)) / scores.std() + 0.2 * random.normal(size=scores.shape)
    y = (
        np.argsort(np.argsort(scores[:, 0])) * classes // len(scores)
        if ordinal
        else scores.argmax(axis=1)
    )
    part = slice(rows, None) if name.endswith(".t") else slice(rows)
    return X[part], y[part].astype(float)


def gaussian(rows, features, seed=0):
    """Dense rows, parted by a plane through noise."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features))
    score = X @ random.normal(size=features) / np.sqrt(features)
    return X, np.sign(score + 0.5 * random.normal(size=rows))


def rings(rows, seed=0):
    """Eight features, and a curved boundary that few rows are near."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 8))
    return X, np.sign(np.hypot(X[:, 0], X[:, 1]) - 1.2 + 0.02 * random.normal(size=rows))


def text(rows, words, seed=0):
    """Documents of about 50 words of a Zipf vocabulary, weighted by rarity and of length 1."""
    random = np.random.default_rng(seed)
    frequency = 1 / np.arange(10, words + 10)
    columns = random.choice(words, 50 * rows, p=frequency / frequency.sum())
    X = sparse.csr_matrix(
        (np.log(columns + 10.0), (np.arange(len(columns)) // 50, columns)), (rows, words)
    )
    X = sparse.csr_matrix(X.multiply(1 / sparse.linalg.norm(X, axis=1)[:, None]))
    return X, np.sign(X @ random.normal(size=words) + 0.3 * random.normal(size=rows))


def images(library, rows):
    """MNIST, odd against even, with noise so that no pixel is 0."""
    X, y = library.get("mnist")
    X = dense(X[:rows])
    return X / X.max() + np.random.default_rng(0).random(X.shape) / 20, y[:rows] % 2


def one_hot(rows, width, amounts=False, seed=0):
    """Twenty categories of uneven frequency, and perhaps a column of unscaled amounts."""
    random, levels = np.random.default_rng(seed), width // 20
    places = (levels ** random.random((rows, 20))).astype(int) - 1 + levels * np.arange(20)
    X = counts(places, width)
    scores = X @ random.normal(size=width) + 2 * random.normal(size=rows)
    if amounts:
        X = sparse.hstack([100 * random.lognormal(size=(rows, 1)), X], format="csr")
    return X, scores > np.median(scores)


def counts(columns, width):
    """Sparse rows that say how often each line of `columns` names each column."""
    starts = np.arange(0, columns.size + 1, columns.shape[1], dtype=np.int32)
    parts = np.ones(columns.size), columns.ravel().astype(np.int32), starts
    X = sparse.csr_matrix(parts, (len(columns), width))
    X.sum_duplicates()
    return X


def write(path, X, y):
    """As LIBSVM text, with indices from 1."""
    X = sparse.csr_matrix(X)
    with open(path, "w") as stream:
        for label, start, stop in zip(y, X.indptr, X.indptr[1:], strict=False):
            pairs = zip(
                (X.indices[start:stop] + 1).tolist(), X.data[start:stop].tolist(), strict=True
            )
            stream.write(
                f"{label:g} {' '.join(f'{index}:{value:.6g}' for index, value in pairs)}\n"
            )
    return str(path)
