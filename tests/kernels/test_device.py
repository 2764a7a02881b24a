"""The code for a GPU, on a real one if there is one, and otherwise on a stand-in.

The stand-in refuses any implicit copy to or from the host.
"""

import sys
from contextlib import nullcontext, suppress
from dataclasses import replace
from importlib import import_module
from types import SimpleNamespace

import array_api_strict
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import KERNELS, ranks, two_classes
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from usvm_cli import USVM, InputError
from usvm_cli.data.points import arranged
from usvm_cli.errors import UsvmError
from usvm_cli.kernels import device_values, kernel_of, tiles
from usvm_cli.kernels.device import DeviceMatrix
from usvm_cli.kernels.rbf import Gaussian
from usvm_cli.runtime import devices
from usvm_cli.settings import Settings


def real_device():
    with suppress(UsvmError), devices.using("cuda"):
        return devices.current()
    return None


GPU = real_device()


def stand_in(free_bytes=1e9):
    if GPU:
        return replace(GPU, free_bytes=lambda: free_bytes)
    handles = map(array_api_strict.Device, ("device1", "CPU_DEVICE"))
    return devices.Device(array_api_strict, *handles, lambda: free_bytes)


@pytest.fixture
def plug_in(monkeypatch):
    """Make `cuda` mean a stand-in, and fail if a job that uses it computes a tile on the CPU."""
    monkeypatch.setattr(device_values, "_TILE_ENTRIES", 2**16)
    monkeypatch.setattr(device_values, "_COPIED_TILE_ENTRIES", 2**14)
    monkeypatch.setattr(device_values, "_TILE_COLUMNS", 200)
    lay_out = tiles._needs_sparse_loops

    def on_the_cpu_alone(*embeddings):
        assert devices.current() is None
        return lay_out(*embeddings)

    def plug(free_bytes=1e9):
        device = stand_in(free_bytes)
        monkeypatch.setattr(devices, "_cuda", lambda: nullcontext(device))

    monkeypatch.setattr(tiles, "_needs_sparse_loops", on_the_cpu_alone)
    return plug


@given(
    st.integers(0, 999),
    st.integers(1, 90),
    st.sampled_from([1, 0.1]),
    st.sampled_from(["poly", "rbf", "laplace"]),
    st.sampled_from([0, 1e9]),
)
def test_values_are_scikit_learns(seed, rows, fill, name, free_bytes):
    X = two_classes(seed, rows, 0, 12, fill)[0]
    chosen = KERNELS.get(name, {"kernel": "laplace", "gamma": 0.05})
    parameters = {key: value for key, value in chosen.items() if key != "kernel"}
    expected = pairwise_kernels(X, metric=name.replace("laplace", "laplacian"), **parameters)
    matrix = DeviceMatrix(arranged(X), kernel_of(Settings(**chosen)), True, stand_in(free_bytes))
    everything, weights = np.arange(rows), np.resize([0, 1.5, -2], rows)
    assert matrix.block(everything, np.float64) == pytest.approx(expected, rel=1e-9, abs=1e-9)
    assert matrix.block(everything, np.float32) == pytest.approx(expected, rel=1e-4, abs=1e-4)
    assert matrix.exact_matvec(weights, everything[::2]) == pytest.approx(
        expected[::2] @ weights, rel=1e-8, abs=1e-8
    )


def test_near_points_far_from_the_origin_keep_their_distance():
    X = np.array([[0.0], [1.0], [3e9], [3e9 + 0.5], [-7e9]])
    found = DeviceMatrix(X, Gaussian(0.3), True, stand_in()).block(np.arange(5), np.float64)
    assert found == pytest.approx(np.exp(-0.3 * cdist(X, X, "sqeuclidean")), abs=1e-12)


@pytest.mark.parametrize("free_bytes", [1e9, 1000])
def test_a_large_fit_is_libsvms_whether_or_not_the_rows_fit_on_the_device(plug_in, free_bytes):
    plug_in(free_bytes)
    X, y, _ = two_classes(1, rows=2600, features=8)
    model = USVM(kernel="rbf", gamma=0.1, device="cuda").fit(X, y)
    peer = SVC(gamma=0.1, tol=1e-5).fit(X, y)
    assert model.decision_function(X) == pytest.approx(peer.decision_function(X), abs=3e-3)
    assert np.mean(model.predict(X) == peer.predict(X)) > 0.999


@pytest.mark.parametrize(
    "arguments",
    [
        "data/digits.txt -U data/blanks.txt -t rbf",
        "data/digits.txt -U data/blanks.txt --solver working-set",
        "data/numerals.txt -t poly --probability",
        "data/numerals.txt -t rbf --model ksvcr",
        "data/numerals.txt -t rbf --model svorm",
        "data/widths.txt -t laplace --model svr --column-weights learn",
        "data/widths.txt -t rbf --model one-class",
    ],
)
def test_each_model_is_the_cpus_and_passes_its_audit(usvm, plug_in, arguments):
    plug_in()
    data = arguments.split()[0]
    usvm(f"train {arguments} -o cpu.json")
    usvm(f"train {arguments} --device cuda")
    usvm(f"dual-check {arguments.partition(' -t')[0].partition(' --')[0]} --model-file model.json")
    assert "device" not in usvm.model()["settings"]
    expected = usvm.scores(data, "cpu.json")
    found = usvm.scores(data, column="--scores --device cuda")
    assert found == pytest.approx(usvm.scores(data), rel=1e-5, abs=1e-5)
    assert found == pytest.approx(expected, abs=0.02 * np.abs(expected).max())


def test_hundreds_of_machines_predict_as_on_the_cpu(plug_in):
    plug_in()
    X, y = ranks(2, rows=350, count=35)
    model = USVM(kernel="rbf", device="cuda").fit(X, y)
    found = model.decision_function(X)
    assert found == pytest.approx(model.set_params(device="cpu").decision_function(X), abs=1e-9)


def test_a_search_names_the_device_in_its_command(usvm, plug_in):
    plug_in()
    line = "tune data/flowers.csv --label species --id tag -t rbf --grid cost=1,10"
    found, expected = usvm.json(f"{line} --device cuda"), usvm.json(line)
    assert found["score"] == pytest.approx(expected["score"], abs=0.01)
    assert "--device cuda" in found["command"]


def test_sparse_rows_that_would_not_fit_when_dense_are_refused(plug_in):
    plug_in(free_bytes=1000)
    X = sparse.eye_array(100, format="csr")
    with pytest.raises(InputError, match="in dense form"):
        USVM(kernel="rbf", device="cuda").fit(X, np.arange(100) % 2)


@pytest.mark.parametrize("line", ["train data/digits.txt", "predict model.json data/digits.txt"])
def test_the_lack_of_the_extra_or_of_a_gpu_is_named(usvm, monkeypatch, line):
    usvm("train data/digits.txt")
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setattr(devices, "load", import_module)
    usvm.refuses(f"{line} --device cuda", "--device cuda", "'cuda' extra")
    torch = SimpleNamespace(cuda=SimpleNamespace(is_available=lambda: False))
    monkeypatch.setattr(devices, "load", lambda _: torch)
    usvm.refuses(f"{line} --device cuda", "needs an NVIDIA GPU")
