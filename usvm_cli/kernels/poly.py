"""The polynomial kernel (gamma <x, z> + coef0)^degree."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.kernels.computed import ComputedKernel
from usvm_cli.kernels.kernel import COSTS


@dataclass(frozen=True)
class Polynomial(ComputedKernel):
    degree: int
    gamma: float
    coef0: float

    name = "poly"
    libsvm_name = "polynomial"
    float32_limit = 1e14  # The product of two sizes must stay in float32's range.

    @property
    def scale(self) -> float:
        return self.gamma

    def addends(self, norms: Floats) -> Floats:
        return np.full(len(norms), self.coef0 / 2)

    def finish(self, values: Floats, compiled: bool) -> None:
        _raise(values, self.degree)

    def sizes(self, norms: Floats) -> Floats:
        return (self.gamma * norms + self.coef0) ** (self.degree / 2)

    def grid(self, gamma: float) -> dict[str, list[Any]]:
        return {"degree": [2, 3], "coef0": [0.0, 1.0], "cost": COSTS}


def _raise(values: Floats, degree: int) -> None:
    """Raise to a power in place by squaring, which is many times faster than NumPy's power."""
    while degree % 2 == 0:
        values *= values
        degree //= 2
    if degree > 1:
        squares = values * values
        _raise(squares, degree // 2)
        values *= squares


KERNEL = Polynomial
