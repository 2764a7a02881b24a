"""The Gaussian (RBF) kernel exp(-gamma |x - z|^2)."""

from dataclasses import dataclass
from typing import Any

from usvm_cli.kernels.kernel import COSTS
from usvm_cli.kernels.radial import RadialKernel
from usvm_cli.settings import rounded


@dataclass(frozen=True)
class Gaussian(RadialKernel):
    """Computes the kernel as exp(2 gamma <x, z> - gamma |x|^2 - gamma |z|^2).

    `scale` is the factor of the dot product, `addends` gives the other two terms, and `finish`
    takes the exponential.
    """

    name = "rbf"
    libsvm_name = "rbf"

    @property
    def scale(self) -> float:
        return 2 * self.gamma

    def grid(self, gamma: float) -> dict[str, list[Any]]:
        gammas = [rounded(gamma * 4.0**power) if power else gamma for power in range(-2, 3)]
        return {"gamma": gammas, "cost": COSTS}


KERNEL = Gaussian
