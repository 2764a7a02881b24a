"""One property across fitting, the file, both front ends and the audit."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from references import file_scores, ranks
from scipy.special import expit, log_softmax

from usvm_cli import KSVCR, SVORM, USVM, InputError

# Each kind of label, with the numbers that a data file has for it.
LABELS = [
    (np.array([-1, 1, 4]), [-1, 1, 4]),
    (np.array([0.5, 2, 3], np.float32), [0.5, 2, 3]),
    (np.array(["2", "10", "11"]), [2, 10, 11]),
    (np.array(["ant", "bee", "cat"], object), [0, 1, 2]),
    (np.array([2**60, 2**60 + 1, 2**60 + 2]), [0, 1, 2]),
    (np.array(["2020-01-01", "2021-01-01", "2022-01-01"], "datetime64[D]"), [0, 1, 2]),
]


@st.composite
def jobs(draw):
    def one_of(*values):
        return draw(st.sampled_from(values))

    seed, count = draw(st.integers(0, 999)), one_of(2, 3)
    random = np.random.default_rng(seed)
    X, rank = ranks(seed, rows=36, count=count, features=4)
    X = X * (random.random(X.shape) < one_of(1, 0.4))
    arguments = {
        "kernel": one_of("linear", "poly", "rbf", "laplace"),
        "scale": one_of("none", "standard", "range", "maxabs"),
        "cost": one_of(0.1, 1, 10),
        "class_weight": one_of(None, "balanced"),
        "solver": one_of("auto", "working-set"),
    }
    if arguments["kernel"] in ("rbf", "laplace"):
        arguments["column_weights"] = one_of("none", "learn")
        arguments["scale"] = one_of(arguments["scale"], "rank")
    if arguments["scale"] in ("standard", "range"):
        X = X * [1, 100, 1e-3, 1] + [0, 0, 0, one_of(0, 1e9)]
    kind, arguments["probability"] = one_of(USVM, KSVCR, SVORM), one_of(False, True)
    if kind is USVM or count == 2:
        arguments["make_universum"] = one_of(None, "mean")
    if kind is USVM:
        arguments["multiclass"] = one_of("pairs", "rest")
    weights = one_of(None, random.uniform(0.1, 2, 36), 1e-2 * (np.arange(36) % 5))
    names, numbers = one_of(*LABELS)
    places = rank.astype(int) - 1
    if names.dtype.kind in "fU" and count == 3:
        arguments["reject"] = one_of(None, 0.2)
    return kind(**arguments), X, names[places], np.array(numbers)[places], weights


def leaves(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(child, dict | list):
            yield from leaves(child)
        elif child is not None:
            yield node, key


def fields(node):
    """The leaves, grouped so that a long list is no likelier to be edited than one number."""
    groups = {}
    for parent, key in leaves(node):
        groups.setdefault(key if isinstance(key, str) else id(parent), []).append((parent, key))
    return list(groups.values())


def edited(value, random):
    if isinstance(value, bool):
        return not value
    if isinstance(value, str):
        return str(random.choice(["svm", "ksvcr", "tube", "all", "rbf", "poly", "int8", "5"]))
    if isinstance(value, int):
        return value + int(random.choice([-1, 1]))
    return value + float(random.choice([1e-5, -0.02, 1.5])) * (abs(value) or 1)


def coupled(f, form):
    """The log probabilities of three classes, by the formula of docs/mathematics.md."""
    wins = expit(np.clip(f * form["slopes"] + form["offsets"], -20, 20))
    logs = []
    for row in wins:
        terms = np.zeros((3, 3))
        for term, (i, j), chance in zip(terms, combinations(range(3), 2), row, strict=True):
            term[[i, j]] = chance, chance - 1
        system = np.block([[terms.T @ terms, np.ones((3, 1))], [np.ones(3), 0]])
        logs.append(np.log(np.linalg.solve(system, [0, 0, 0, 1])[:3]))
    return log_softmax(form["sharpness"] * np.array(logs), axis=1)


def answers(usvm, kind, path, X, columns):
    """None if the file is refused."""
    try:
        labels = kind.load(path).predict(X).tolist()
    except InputError, ValueError:
        return None
    printed = usvm(f"predict {path} x {columns} --index-shift 0", status=None)
    if printed.exit_code == 2:
        return None
    lines = [line.split() for line in printed.stdout.splitlines()]
    return labels, [line[0] for line in lines], np.array([line[1:] for line in lines], float)


@pytest.mark.filterwarnings("ignore:the ranks are taken")
@settings(max_examples=60)
@given(jobs(), st.integers(0, 999))
def test_a_model_is_the_same_everywhere_and_no_edit_goes_unnoticed(usvm, job, seed):
    estimator, X, y, numbers, weights = job
    kind, two = type(estimator), len(set(y)) == 2
    estimator.fit(X, y, sample_weight=weights).save("model.json")
    usvm.write("x", X, numbers)
    usvm("dual-check x --model-file model.json")
    loaded = kind.load("model.json")
    assert loaded.classes_.dtype == y.dtype
    assert np.array_equal(loaded.classes_, np.unique(y))
    assert np.array_equal(loaded.predict(X), estimator.predict(X))
    assert np.array_equal(loaded.support_, estimator.support_)

    f = file_scores("model.json", X)
    expected = f[:, 0]
    by_number = np.argsort([numbers[y == label][0] for label in loaded.classes_])
    if two:
        in_python = loaded.decision_function(X) * (1 if by_number[0] == 0 else -1)
    elif kind is SVORM:
        in_python = loaded.project(X)
    elif kind is USVM and estimator.multiclass == "rest":
        expected, in_python = f, loaded.decision_function(X)[:, by_number]
    else:
        f, sides = (
            f[:, :3],
            np.array([np.eye(3)[j] - np.eye(3)[i] for i, j in combinations(range(3), 2)]),
        )
        votes, sums = (
            (f >= 0) @ (sides > 0).astype(int) + (f < 0) @ (sides < 0).astype(int),
            f @ sides,
        )
        expected = votes + sums / (3 * (np.abs(sums) + 1))
        if estimator.probability:
            expected = coupled(f, json.loads(Path("model.json").read_text())["probability"])
        in_python = loaded.decision_function(X)[:, by_number]
    assert in_python == pytest.approx(expected, abs=1e-9)
    assert usvm.scores("x") == pytest.approx(expected, abs=1e-9)

    columns = "--scores" + " --probabilities" * estimator.probability
    columns += " --distances" * bool(two and np.ptp(f) > 1e-9)
    before, random = answers(usvm, kind, "model.json", X, columns), np.random.default_rng(seed)
    for _ in range(8):
        stored = json.loads(Path("model.json").read_text())
        groups = fields(stored)
        group = groups[random.integers(len(groups))]
        parent, key = group[random.integers(len(group))]
        parent[key] = edited(parent[key], random)
        Path("edited.json").write_text(json.dumps(stored))
        after = answers(usvm, kind, "edited.json", X, columns)
        if after and (after[:2] != before[:2] or not np.allclose(after[2], before[2], 1e-9, 1e-9)):
            assert usvm("dual-check x --model-file edited.json", status=None).exit_code in (1, 2), (
                key
            )
