"""The Laplace kernel exp(-gamma |x - z|_1), whose distance adds up the features' differences.

Its models may bend sharply along each feature, as a tree's do, so it suits most tables.
"""

from dataclasses import dataclass
from typing import Any

from usvm_cli.kernels.kernel import COSTS
from usvm_cli.kernels.radial import RadialKernel


@dataclass(frozen=True)
class Laplace(RadialKernel):
    name = "laplace"
    libsvm_name = None
    norm_power = 1

    @property
    def scale(self) -> float:
        return self.gamma

    def grid(self, gamma: float) -> dict[str, list[Any]]:
        return {"gamma": [gamma], "cost": COSTS}


KERNEL = Laplace
