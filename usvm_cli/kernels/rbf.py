"""The Gaussian (RBF) kernel exp(-gamma |x - z|^2)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.compiled import tile_loops
from usvm_cli.kernels.dot_product import DotProductKernel
from usvm_cli.kernels.kernel import COSTS
from usvm_cli.settings import rounded


@dataclass(frozen=True)
class Gaussian(DotProductKernel):
    """Computes the kernel as exp(2 gamma <x, z> - gamma |x|^2 - gamma |z|^2).

    `scale` is the factor of the dot product, `addends` gives the other two terms, and `finish`
    takes the exponential.
    """

    gamma: float

    name = "rbf"
    libsvm_name = "rbf"
    # For points whose `sizes` exceed this, the exponent is a small difference of large numbers,
    # and float32 is too coarse for it.
    float32_limit = 100.0
    ignores_shifts = True
    is_radial = True

    @property
    def scale(self) -> float:
        return 2 * self.gamma

    def addends(self, squared_norms: Floats) -> Floats:
        return -self.gamma * squared_norms

    def finish(self, values: Floats, compiled: bool) -> None:
        if compiled:
            tile_loops().exponentiate(values)
        else:
            np.exp(values, out=values)

    def sizes(self, squared_norms: Floats) -> Floats:
        """Return the scale of each point's rounding errors, which grows with the exponent."""
        return np.sqrt(1 + 2 * self.gamma * squared_norms)

    def radius(self, squared_norms: Floats) -> float:
        return min(1.0, float(np.sqrt(2 * self.gamma * squared_norms.max())))

    def grid(self, gamma: float) -> dict[str, list[Any]]:
        gammas = [rounded(gamma * 4.0**power) if power else gamma for power in range(-2, 3)]
        return {"gamma": gammas, "cost": COSTS}


KERNEL = Gaussian
