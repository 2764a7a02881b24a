"""Write the files in this folder from the data sets that ship inside scikit-learn."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits, load_iris

FOLDER = Path(__file__).parent
SEED = 0


def write(name, rows, labels=None):
    lines = []
    for place, row in enumerate(rows):
        words = [] if labels is None else [str(labels[place])]
        words += [f"{index}:{value:g}" for index, value in enumerate(row, start=1) if value]
        lines.append(" ".join(words) + "\n")
    (FOLDER / name).write_text("".join(lines))


def streaky_digits(seed):
    """3s and 8s from a scanner that streaks each pixel column, and blank scans."""
    random, digits = np.random.default_rng(seed), load_digits()

    def scan(images):
        return (images + random.integers(0, 17, (len(images), 1, 8))).reshape(len(images), -1)

    chosen = np.isin(digits.target, (3, 8))
    rows, labels = scan(digits.images[chosen]), digits.target[chosen]
    train = np.zeros(len(labels), dtype=bool)
    for digit in (3, 8):
        train[random.choice(np.flatnonzero(labels == digit), 10, replace=False)] = True
    return (rows[train], labels[train]), (rows[~train], labels[~train]), scan(np.zeros((200, 8, 8)))


def numerals(seed):
    """Digits from 0 to 5, 8s and 9s as universum, and a test with every other digit as -1."""
    digits = load_digits()
    order = np.random.default_rng(seed).permutation(len(digits.target))
    train, test = order[:700], order[700:1300]
    rows, labels = digits.data, np.where(digits.target <= 5, digits.target, -1)
    known, between = train[labels[train] >= 0], train[np.isin(digits.target[train], (8, 9))]
    return (rows[known], labels[known]), (rows[test], labels[test]), rows[between]


def write_flowers(iris):
    lines = ["tag,sepal length,sepal width,petal length,petal width,species"]
    for tag, (row, kind) in enumerate(zip(iris.data, iris.target, strict=True), start=1):
        lines.append(",".join([f"F{tag}", *(f"{one:g}" for one in row), iris.target_names[kind]]))
    (FOLDER / "flowers.csv").write_text("\n".join(lines) + "\n")


def main():
    train, test, blanks = streaky_digits(SEED)
    write("digits.txt", *train)
    write("digits-test.txt", *test)
    write("blanks.txt", blanks)

    train, test, others = numerals(SEED)
    write("numerals.txt", *train)
    write("numerals-test.txt", *test)
    write("numerals-other.txt", others)

    iris = load_iris()
    species, petals = iris.target + 1, iris.data[:, 2:]
    write("iris.txt", iris.data, species)
    write_flowers(iris)
    write("widths.txt", iris.data[:, :3], iris.data[:, 3])
    write("petals.txt", petals[species != 2], species[species != 2])
    write("petals-between.txt", petals[species == 2])


if __name__ == "__main__":
    main()
