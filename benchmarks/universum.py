"""What a universum does for accuracy."""

import contextlib
import json
import tempfile

import numpy as np
from click.testing import CliRunner
from sklearn.svm import SVC

from benchmarks import measuring as m
from benchmarks.library import write
from usvm_cli import KSVCR, USVM
from usvm_cli.cli import usvm

_WESTON_SEEDS, _TASK_SEEDS = 3, 10
_UNIVERSUM_ROWS = 3000


def run(library):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        _weston(library)
        print()
        _random_labels()
    for table in (_tasks, _ksvcr):
        print()
        table(library)


def _usvm(line):
    return json.loads(CliRunner().invoke(usvm, f"{line} --json", catch_exceptions=False).stdout)


def _weston(library):
    """MNIST 5 against 8 through the commands (Weston, Collobert, Sinz, Bottou and Vapnik, 2006)."""
    (X, y), others = library.digits(5, 8), library.digits(0, 1, 2, 3, 4, 6, 7, 9)[0]
    write("test", *library.digits(5, 8, test=True))
    random, blank = np.random.default_rng(0), np.zeros(_UNIVERSUM_ROWS)
    write("digits", others[random.permutation(len(others))[:_UNIVERSUM_ROWS]], blank)
    write("noise", random.random((_UNIVERSUM_ROWS, X.shape[1])).round(2), blank)
    given, made = (
        "--universum-cost 1 --epsilon 0.05",
        f"--universum-size {_UNIVERSUM_ROWS} --make-universum",
    )
    variants = {
        "None": "",
        "Noise": f"-U noise {given}",
        "Other digits": f"-U digits {given}",
        "`features`": f"{made} features {given}",
        "`mean`": f"{made} mean {given}",
        "Other digits, `auto`": "-U digits",
    }
    m.header("Training rows", *variants)
    for size in (500, 1000, 2000, 3000):
        errors = np.zeros(len(variants))
        for seed in range(_WESTON_SEEDS):
            chosen = np.random.default_rng(seed).permutation(len(y))[:size]
            write("train", X[chosen], y[chosen])
            for place, options in enumerate(variants.values()):
                _usvm(f"train train -t rbf -g 0.02 -c 10 --seed {seed} {options}")
                errors[place] += 1 - _usvm("predict model.json test")["accuracy"]
        m.row(f"{size:,}", *(f"{error / _WESTON_SEEDS:.2%}" for error in errors))


def _random_labels():
    m.header("Generated universum, random labels", "Cross-validated accuracy")
    write("random", np.random.default_rng(0).normal(size=(600, 100)), np.arange(600) % 2)
    for method in ("mean", "features"):
        found = _usvm(f"tune random -t rbf --make-universum {method} --grid universum_cost=1")
        m.row(f"`{method}`", f"{found['score']:.1%}")


def _tasks(library):
    m.header("Task", "Universum", "Linear: error", "With `auto`", "RBF: error", "With `auto`")
    gains = []
    for name, classes in [
        ("mnist", (5, 8)),
        ("mnist", (4, 9)),
        ("usps", (3, 5)),
        ("pendigits", (1, 2)),
        ("letter.scale", (8, 11)),
        ("satimage.scale", (3, 4)),
        *(
            (name, None)
            for name in ("humanTIS", "splice", "a9a", "reuters", "german.numer", "svmguide1")
        ),
    ]:
        X, y = library.get(name)
        if classes and not np.isin(classes, y).all():
            continue
        cells = []
        for kernel in ("linear", "rbf"):
            errors = np.mean(
                [_errors(name, X, y, classes, kernel, seed) for seed in range(_TASK_SEEDS)], axis=0
            )
            cells += [f"{error:.2%}" for error in errors]
            gains.append(100 * (errors[0] - errors[1]))
        m.row(
            name + (f", {classes[0]} against {classes[1]}" if classes else ""),
            "other classes" if classes else "`mean`",
            *cells,
        )
    print(
        f"\nPoints of error saved: mean {np.mean(gains):+.2f}, "
        f"worst {min(gains):+.2f}, best {max(gains):+.2f}."
    )


def _errors(name, X, y, classes, kernel, seed):
    """Of the plain SVM and the U-SVM, from 200 labelled rows and 300 of universum."""
    random = np.random.default_rng(seed)
    rows = np.flatnonzero(np.isin(y, classes)) if classes else np.arange(len(y))
    if name == "humanTIS":  # neighbouring rows overlap, so the halves are taken by position
        halves = zip(*(np.array_split(rows[y == label], 2) for label in np.unique(y)), strict=True)
        train, test = (random.permutation(np.concatenate(half)) for half in halves)
    else:
        train, test = np.split(random.permutation(rows)[:3200], [200])
    train, scale = (
        train[:200],
        "standard" if name in ("german.numer", "svmguide1", "pendigits") else "none",
    )
    common = {"kernel": kernel, "scale": scale, "seed": seed}
    plain = USVM(**common).fit(X[train], y[train])
    if classes:
        universum = X[random.permutation(np.flatnonzero(~np.isin(y, classes)))[:300]]
        model = USVM(**common).fit(X[train], y[train], universum)
    else:
        model = USVM(make_universum="mean", universum_size=300, **common).fit(X[train], y[train])
    return [1 - one.score(X[test], y[test]) for one in (plain, model)]


def _ksvcr(library):
    m.header("Test accuracy, RBF, default settings", "K-SVCR", "scikit-learn's SVC")
    for name in ("usps", "satimage.scale", "pendigits"):
        train, test = library.get(name), library.get(f"{name}.t")
        m.row(
            name, *(f"{one.fit(*train).score(*test):.2%}" for one in (KSVCR(kernel="rbf"), SVC()))
        )
