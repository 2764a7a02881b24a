"""<x, z>"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.kernels.kernel import Kernel
from usvm_cli.settings import rounded


@dataclass(frozen=True)
class Linear(Kernel):
    name = libsvm_name = "linear"
    float32_limit = 1e14
    ignores_shifts = is_linear = True
    scale = 1.0

    def addends(self, squared_norms: Floats) -> Floats:
        return np.zeros(len(squared_norms))

    def finish(self, values: Floats, compiled: bool) -> None:
        pass

    def sizes(self, squared_norms: Floats) -> Floats:
        return np.sqrt(squared_norms)

    def grid(self, gamma: float) -> dict[str, list[Any]]:
        decade = round(math.log10(gamma))
        powers = sorted({0, *range(decade - 2, decade + 4)})
        return {"cost": [rounded(10.0**power) for power in powers]}

    def anchored(self) -> Kernel:
        return _Anchored()


@dataclass(frozen=True)
class _Anchored(Linear):
    ignores_shifts = False


KERNEL = Linear
