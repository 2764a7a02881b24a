"""Whole commands on tables, beside a pandas and scikit-learn script; and their growth."""

import json
import sys
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from benchmarks import measuring as m
from benchmarks.growth import command_peak

_SCRIPT = """
import sys, joblib, pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR
path, label, kind, output = sys.argv[1:]
X = pd.read_csv(path)
y = X.pop(label)
numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
columns = make_column_transformer(
    (numbers, make_column_selector(dtype_include="number")),
    remainder=OneHotEncoder(handle_unknown="ignore"), sparse_threshold=0)
svm = SVR(C=y.std(), epsilon=y.std() / 10) if kind == "svr" else SVC()
model = make_pipeline(columns, svm.set_params(cache_size=4000))
if kind == "tune":
    grid = {"svc__C": [0.1, 1, 10, 100], "svc__gamma": [0.01, 0.04, 0.15, 0.6, 2.4]}
    model = GridSearchCV(model, grid)
joblib.dump(model.fit(X, y), output)
"""
_JOBS = [
    ("penguins.csv", "species", "tune", 5),
    ("diamonds.csv.gz", "price", "svr", 1),
    ("diamonds.csv.gz", "cut", "svm", 1),
]


def run(library):
    with tempfile.TemporaryDirectory() as name:
        m.header(
            "RBF, on three quarters of the rows", "usvm, s", "Script, s", "Ratio", "usvm", "Script"
        )
        for path, *job in _JOBS if library.folder else []:
            _race(pd.read_csv(library.folder / "tables" / path), path, *job, Path(name))
        print()
        m.header("Rows", "MB", "train, s", "Peak, MB", "predict, s", "Peak, MB")
        for rows in (100_000, 1_000_000):
            _grow(rows, Path(name))
        print()
        m.header("Rows", "Columns", "Cells", "train, s", "Reading, s", "pandas' reading, s")
        for kind in ("numbers", "words"):
            for shape in ((9500, 10), (50, 1900), (190_000, 10), (1000, 1900), (100, 19_000)):
                _read_shape(*shape, kind, Path(name))


def _read_shape(rows, columns, kind, folder):
    """Time tables that have equally many cells, in a few long columns or in many short ones."""
    path = folder / "shape.csv"
    numbers = np.random.default_rng(0).normal(size=(rows, columns)).round(3)
    words = np.array(["red", "green", "blue"])[np.digitize(numbers, [0, 1])]
    frame = pd.DataFrame(numbers if kind == "numbers" else words).add_prefix("c")
    frame.assign(y=np.where(numbers[:, 0] > 0, "yes", "no")).to_csv(path, index=False)
    train = m.USVM_COMMAND, "train", path, "--label", "y", "-o", folder / "m.json", "--json"
    seconds, printed = m.timed(lambda: m.command(*train))
    peer = m.timed(lambda: pd.read_csv(path))[0]
    m.row(f"{rows:,}", f"{columns:,}", kind, seconds, json.loads(printed)["seconds"]["read"], peer)


def _race(frame, name, label, kind, splits, folder):
    train, test, model, pickle = (folder / one for one in ("a.csv", "b.csv", "m.json", "m.pkl"))
    words = [
        "tune" if kind == "tune" else "train",
        train,
        "--label",
        label,
        "-t",
        "rbf",
        "-o",
        model,
    ]
    words += ["--model", "svr"] * (kind == "svr")
    found = []
    for seed in range(splits):
        held_out = frame.sample(frac=0.25, random_state=seed)
        frame.drop(held_out.index).to_csv(train, index=False)
        held_out.to_csv(test, index=False)
        ours = m.timed(lambda: m.command(m.USVM_COMMAND, *words))[0]
        theirs = m.timed(
            lambda: m.command(sys.executable, "-c", _SCRIPT, train, label, kind, pickle)
        )[0]
        figures = json.loads(m.command(m.USVM_COMMAND, "predict", model, test, "--json"))
        score = joblib.load(pickle).score(held_out.drop(columns=label), held_out[label])
        found.append((ours, theirs, figures["r2" if kind == "svr" else "accuracy"], score))
    ours, theirs, *scores = np.mean(found, axis=0)
    title = f"{words[0]} {name}, {label}"
    m.row(title, ours, theirs, m.times(theirs / ours), *(f"{one:.2%}" for one in scores))


def _grow(rows, folder):
    random, path, model = np.random.default_rng(0), folder / "rows.csv", folder / "m.json"
    numbers, codes = random.normal(size=(rows, 8)).round(4), random.integers(50, size=(rows, 4))
    frame = pd.DataFrame(numbers).add_prefix("x").mask(random.random((rows, 8)) < 0.02)
    frame = frame.join(pd.DataFrame(codes).add_prefix("c").map("word {}".format))
    hidden = numbers[:, 0] + codes[:, 0] % 2 + random.normal(size=rows)
    frame.assign(y=np.where(hidden > 0, "yes", "no")).to_csv(path, index=False)
    commands = (
        ["train", path, "--label", "y", "-o", model],
        ["predict", model, path, "-o", folder / "o.csv"],
    )
    cells = [
        part for words in commands for part in m.timed(lambda own=words: command_peak(*own), runs=1)
    ]
    m.row(f"{rows:,}", path.stat().st_size >> 20, *cells)
