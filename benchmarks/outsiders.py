"""Turning away rows of no class, with and without a universum."""

import numpy as np

from benchmarks import measuring as m
from usvm_cli import USVM

_RATE, _NONE, _SEEDS = 0.05, -1, range(5)
_MOST_ROWS = 12_000  # of a data set, half of them for training


def run(library):
    _random_splits(library)
    _usps(library)


def _turned_away(X, y, known, universum, test):
    """For each group of `test` rows, without the universum and then with it."""
    model = USVM(kernel="rbf", cost=10, reject=_RATE, universum_label=_NONE)
    own, shares = np.isin(y, known), []
    for rows in (None, X[np.isin(y, universum)]):
        model.fit(X[own], y[own], rows)
        shares.append([np.mean(model.predict(group) == _NONE) for group in test])
    return np.transpose(shares)


def _header(title):
    kinds = ("Known", "Universum's kind", "Never seen")
    m.header(title, *(f"{kind}: {case}" for kind in kinds for case in ("without", "with")))


def _random_splits(library):
    """Of the classes, at random, 60% are known, 20% are the universum and 20% are never seen."""
    _header("Turned away")
    furthest = 0.0
    for name in ("mnist", "usps", "letter.scale", "pendigits", "satimage.scale", "sector.scale"):
        (X, y), shares = library.get(name), []
        for seed in _SEEDS:
            random = np.random.default_rng(seed)
            classes = random.permutation(np.unique(y))
            kinds = np.split(classes, [round(share * len(classes)) for share in (0.6, 0.8)])
            train, test = np.array_split(random.permutation(len(y))[:_MOST_ROWS], 2)
            groups = [X[test[np.isin(y[test], kind)]] for kind in kinds]
            shares.append(_turned_away(X[train], y[train], *kinds[:2], groups))
        furthest = max(furthest, np.abs(np.array(shares)[:, 0] - _RATE).max())
        m.row(name, *(f"{share:.1%}" for share in np.mean(shares, axis=0).ravel()))
    print(f"\nThe known rows' share is at most {100 * furthest:.1f} points from the rate.\n")


def _usps(library):
    """Its own test set, which is harder than its training set."""
    (X, y), (rows, labels) = library.get("usps"), library.get("usps.t")
    kinds = np.split(np.unique(y), [6, 8])
    _header("usps")
    shares = _turned_away(X, y, *kinds[:2], [rows[np.isin(labels, kind)] for kind in kinds])
    m.row("0 to 5; 6 and 7; 8 and 9", *(f"{share:.1%}" for share in shares.ravel()))
