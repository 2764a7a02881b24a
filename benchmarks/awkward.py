"""Awkward but ordinary data: rare classes, wrong targets, offsets, skew and few rows.

Each generator takes a random generator and a number of rows, and returns X and y.
"""

import numpy as np


def rare_class(fraction, distance, width=10):
    def generate(random, rows):
        y = (np.arange(rows) % round(1 / fraction) == 0).astype(int)
        return random.normal(size=(rows, width)) + distance / np.sqrt(width) * y[:, None], y

    return generate


def offset_column(random, rows):
    X, y = rare_class(0.5, 2.5, width=3)(random, rows)
    X[:, 0] += 2020
    return X, y


def skewed_columns(random, rows):
    X, y = rare_class(0.5, 2)(random, rows)
    return np.exp(1.5 * X), y


def rare_classes(random, rows):
    y = random.choice(3, rows, p=[0.9, 0.05, 0.05])
    return random.normal(size=(rows, 6)) + 1.2 * np.eye(3, 6)[y] * (y > 0)[:, None], y


def crowded_rank(random, rows):
    """Most rows have a middle rank, as most ratings do."""
    X = random.normal(size=(rows, 6))
    hidden = X[:, :3].sum(axis=1) / np.sqrt(3) + 1.3 * random.normal(size=rows)
    return X, np.digitize(hidden, [-3, -0.9, 1.3, 3])


def line(random, rows, width=4):
    X = random.normal(size=(rows, width))
    return X, 50 + 10 * X[:, 0] + random.normal(size=rows)


def with_wrong_targets(fraction):
    """A code for "unknown" among the training targets."""

    def spoil(random, y):
        return np.where(random.random(len(y)) < fraction, 99999.0, y)

    return spoil


def skewed_targets(random, rows):
    X = random.normal(size=(rows, 3))
    return X, np.exp(3 * X[:, 0] + 0.3 * random.normal(size=rows))


def mostly_zero(random, rows):
    X = random.normal(size=(rows, 3))
    return X, np.maximum(200 * X[:, 0] + 20 * random.normal(size=rows) - 100, 0)


def two_levels(random, rows):
    """The far targets are the signal here, and most of the others are all but equal."""
    X = random.normal(size=(rows, 3))
    return X, 100 * (X[:, 0] > 0.4) + 0.01 * random.normal(size=rows)


def offset_targets(random, rows):
    X, y = line(random, rows)
    return X + np.array([0, 2020, 0, 0]), y + 1e9


def normal_rows(width, timestamps=0.0):
    """The rows of class -1 are outliers in every column but the timestamp."""

    def generate(random, rows):
        y = np.where(np.arange(rows) % 10 == 0, -1, 1)
        X = random.normal(size=(rows, width))
        X[y < 0] += 6 / np.sqrt(width) * random.choice([-1, 1], X[y < 0].shape)
        if timestamps:
            X[:, 0] = 1.7e9 + timestamps * random.random(rows)
        return X, y

    return generate
