"""`device="cuda"` beside all of the CPU's cores, and beside the card's matrix products alone."""

from collections import Counter
from functools import partial
from unittest import mock

import numpy as np
import torch

from benchmarks import measuring as m
from benchmarks.library import dense, gaussian, images, rings
from usvm_cli import USVM
from usvm_cli.kernels.device_values import DeviceValues

# The rows to predict.
_NEW_ROWS = 50_000


def problems(library):
    """Yield a title, the settings, the rows and their labels."""
    X, y = library.get("mnist")
    yield "MNIST, ten classes", {"cost": 10, "gamma": 0.02}, dense(X), y
    yield "MNIST with noise, odd against even", {"cost": 10}, *images(library, 60_000)
    yield "1,000,000 x 8, a clean boundary", {}, *rings(1_000_000)
    yield "200,000 x 100, a noisy boundary", {}, *gaussian(200_000, 100)
    yield "30,000 x 50, Laplace", {"kernel": "laplace"}, *gaussian(30_000, 50)
    yield "5,000 x 20", {}, *gaussian(5000, 20)


def run(library):
    titles = "CPU, s", "GPU, s", "Ratio", "Products alone, s", "Predicting: ratio", "Same labels"
    m.header("Fit", *titles)
    for title, settings, X, y in problems(library):
        new = X[:_NEW_ROWS] * 1.01
        (cpu_fit, cpu_predict, expected), (gpu_fit, gpu_predict, found) = (
            _times(USVM(**{"kernel": "rbf"} | settings, device=device), X, y, new)
            for device in ("cpu", "cuda")
        )
        model = USVM(**{"kernel": "rbf"} | settings, device="cuda")
        products = "-" if model.kernel == "laplace" else _products(partial(model.fit, X, y))
        ratios = m.times(cpu_fit / gpu_fit), products, m.times(cpu_predict / gpu_predict)
        m.row(title, cpu_fit, gpu_fit, *ratios, f"{np.mean(found == expected):.2%}")


def _times(model, X, y, new):
    """Return the seconds to fit and to predict, and the labels. A short fit first warms up."""
    model.fit(X[:5000], y[:5000]).predict(new[:5000])
    fit_seconds, _ = m.timed(lambda: model.fit(X, y))
    return fit_seconds, *m.timed(lambda: model.predict(new))


def _products(fit):
    """Return the seconds that the card needs for the matrix products of a fit, and nothing else."""
    shapes, exponents = Counter(), DeviceValues._exponents

    def noted(values, points, others):
        shapes[points.shape, others.shape, points.dtype] += 1
        return exponents(values, points, others)

    with mock.patch.object(DeviceValues, "_exponents", noted):
        fit()
    seconds = 0.0
    for (*sizes, dtype), count in shapes.items():
        left, right = (torch.rand(size, dtype=dtype, device="cuda") for size in sizes)
        product = left @ right.T
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        torch.matmul(left, right.T, out=product)
        end.record()
        end.synchronize()
        seconds += count * start.elapsed_time(end) / 1000
    return seconds
