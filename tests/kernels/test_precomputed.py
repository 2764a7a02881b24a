"""Kernel values that the user brings, as a matrix or a function."""

import shutil
import subprocess
import tracemalloc
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from references import amounts, blobs, two_classes
from sklearn.metrics.pairwise import rbf_kernel, sigmoid_kernel
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

from usvm_cli import SVR, USVM, InputError, OneClassSVM


def write(name, values, labels, numbers=None):
    numbers = range(1, len(values) + 1) if numbers is None else numbers
    lines = (
        " ".join([f"{label:g} 0:{number}", *(f"{j}:{value!r}" for j, value in enumerate(row, 1))])
        for label, number, row in zip(labels, numbers, values.tolist(), strict=True)
    )
    Path(name).write_text("\n".join(lines))


@pytest.fixture
def files(usvm):
    (X, y), (new, truth) = blobs(0, count=3, spread=1), blobs(1, rows=30, count=3, spread=1)
    for name, rows, labels in (("train", X, y), ("test", new, truth)):
        usvm.write(name, rows, labels)
        write(f"{name}.k", rbf_kernel(rows, X, 0.2), labels)
        np.save(f"{name}.npy", rbf_kernel(rows, X, 0.2))
        np.savetxt(f"{name}.labels", labels)
    return X, y


@pytest.mark.parametrize("solver", ["osqp", "working-set"])
@pytest.mark.parametrize(
    "flags",
    [
        "--probability",
        "--multiclass rest",
        "--universum-label 2 --universum-cost 0.5",
        "--universum-label 2 --model svorm",
        "--universum-label 2 --reject 0.1",
        "--hard-margin",
        "--model ksvcr",
        "--model svorm",
        "--model svr",
        "--model one-class",
    ],
)
def test_a_matrix_gives_the_model_of_its_kernel(usvm, files, flags, solver):
    flags += f" --solver {solver} --tolerance 1e-6"
    usvm(f"train train -t rbf -g 0.2 {flags} -o own.json")
    expected = usvm.scores("test", "own.json")
    for source, test in (("train.k", "test.k"), ("train.npy --label train.labels", "test.npy")):
        usvm(f"train {source} -t 4 {flags}")
        assert usvm.scores(test) == pytest.approx(expected, abs=2e-3)
        usvm("dual-check train.k --model-file model.json")


def test_folds_cut_rows_and_columns_alike(usvm, files):
    for line in ("tune {} --grid cost=0.1,10", "compare {} --models svm"):
        own, stored = (
            usvm.json(line.format(one)) for one in ("train -t rbf -g 0.2", "train.k -t 4")
        )
        assert own.get("score") == stored.get("score")
    assert own["models"]["svm"]["accuracy"] == stored["models"]["svm"]["accuracy"]
    usvm("tune train.k -t 4")
    usvm("compare train.npy --label train.labels -t 4 --test test.npy --test-label test.labels")


@pytest.mark.skipif(not shutil.which("svm-predict"), reason="svm-predict is not installed")
def test_some_rows_in_any_order_train_as_in_libsvm_which_applies_the_export(usvm, files):
    X, y = files
    rows = np.flatnonzero(y < 3)[::-1]
    write("some", rbf_kernel(X[rows], X, 0.2), y[rows], rows + 1)
    usvm("train some -t precomputed")
    usvm("export model.json -o ours")
    subprocess.run(["svm-train", "-q", "-t", "4", "some", "theirs"], check=True)
    for model in ("ours", "theirs"):
        subprocess.run(["svm-predict", "-q", "test.k", model, "out"], check=True)
        assert Path("out").read_text().split() == usvm.labels("test.k")


def test_wrong_files_are_refused(usvm, files):
    usvm("train train.k -t 4")
    np.save("wide.npy", np.ones((3, 61)))
    np.save("gaps.npy", np.full((3, 60), np.nan))
    for line, phrase in [
        ("predict model.json test", "one for each of its 60 training rows"),
        ("predict model.json wide.npy", "61 kernel values a row"),
        ("predict model.json gaps.npy", "NaN"),
        ("train train -t 4", "square"),
        ("train train.k", "--kernel precomputed"),
        ("train train.npy", "--kernel precomputed"),
        ("train train.npy -t 4", "--label"),
        ("train train.npy -t 4 --label test.labels", "30 labels for 60 rows"),
        ("train train.k -t 4 -U test.k --universum-label 2", "--universum-label"),
        ("train train.k -t 4 --scale standard", "--scale is for features"),
    ]:
        usvm.refuses(line, phrase)


@pytest.mark.parametrize("rows", [60, 2000])
def test_only_a_kernels_matrix_is_taken(rows):
    X, y, _ = two_classes(0, rows)
    K, fit = rbf_kernel(X, gamma=0.1), USVM(kernel="precomputed").fit
    expected = SVC(kernel="precomputed").fit(K, y).decision_function(K)
    for rounded in (K.astype(np.float32), K.astype(np.float16), K.round(3), np.asfortranarray(K)):
        assert fit(rounded, y).decision_function(K) == pytest.approx(expected, abs=0.1)

    skewed, spiked, wave = K.copy(), K.copy(), np.cos(np.arange(rows))
    skewed[3, 9] += 0.1
    spiked[3, 9] = spiked[9, 3] = 3
    with pytest.raises(InputError, match=r"not symmetric: row (4|10) "):
        fit(skewed, y)
    for matrix in (
        sigmoid_kernel(X),
        1 - K,
        spiked,
        K + np.eye(rows) - np.outer(wave, wave) * 200 / rows,
    ):
        with pytest.raises(InputError, match="least eigenvalue is") as refusal:
            fit(matrix, y)
        least = float(str(refusal.value).split(" is ")[2].split()[0].rstrip(","))
        assert least == pytest.approx(np.linalg.eigvalsh(matrix)[0], rel=0.05)


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_the_matrix_is_held_once(kind):
    X, y, _ = two_classes(0, 4000)
    K = rbf_kernel(X).astype(kind)
    USVM(kernel="precomputed").fit(K[:1500, :1500].copy(), y[:1500])
    tracemalloc.start()
    USVM(kernel="precomputed").fit(K, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < K.nbytes / 2


def test_a_function_is_a_kernel_on_any_rows():
    (X, y, U), (new, targets) = two_classes(0), amounts(0, features=4)

    def kernel(down, across):
        return rbf_kernel(down, across, 0.3)

    for kind, arguments in ((USVM, (X, y, U)), (SVR, (new, targets)), (OneClassSVM, (X,))):
        own = kind(kernel="rbf", gamma=0.3, tolerance=1e-7).fit(*arguments)
        given = kind(kernel=kernel, tolerance=1e-7).fit(*arguments)
        method = "predict" if kind is SVR else "decision_function"
        assert getattr(given, method)(new) == pytest.approx(getattr(own, method)(new), abs=1e-4)

    def letters_in_common(down, across):
        return [[len(set(one) & set(other)) for other in across] for one in down]

    model = USVM(kernel=letters_in_common).fit(["aab", "abc", "xyz", "yz"], ["a", "a", "z", "z"])
    assert model.predict(["cab", "zy"]).tolist() == ["a", "z"]


def test_scikit_learn_cuts_a_matrix_into_folds():
    X, y, _ = two_classes(0)
    scores = (cross_val_score(kind(kernel="precomputed"), X @ X.T, y) for kind in (USVM, SVC))
    assert next(scores) == pytest.approx(next(scores))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [0, 1e-300, 1e160, 1e305, np.inf])
def test_an_extreme_matrix_brings_no_warning_from_numpy(size):
    with np.errstate(all="ignore"):
        matrix = np.full((3000, 3000), size) * np.resize([1.0, -1.0], 3000)
    with suppress(ValueError, RuntimeError):
        USVM(kernel="precomputed").fit(matrix, np.resize([0, 1], 3000))
