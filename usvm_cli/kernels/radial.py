"""What the kernels that fall off exponentially with a distance have in common."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.compiled import tile_loops
from usvm_cli.kernels.computed import ComputedKernel


@dataclass(frozen=True)
class RadialKernel(ComputedKernel):
    """k(x, z) = exp(-gamma * the norm of x - z), with the norm as `ComputedKernel` defines it."""

    gamma: float

    # For points whose `sizes` exceed this, the exponent is a small difference of large numbers,
    # and float32 is too coarse for it.
    float32_limit = 100.0
    ignores_shifts = True
    is_radial = True

    def addends(self, norms: Floats) -> Floats:
        return -self.gamma * norms

    def finish(self, values: Floats, compiled: bool) -> None:
        if compiled:
            tile_loops().exponentiate(values)
        else:
            np.exp(values, out=values)

    def finished(self, sums: Any, xp: Any) -> Any:
        return xp.exp(sums)

    def sizes(self, norms: Floats) -> Floats:
        """Return the scale of each point's rounding errors, which grows with the exponent."""
        return np.sqrt(1 + 2 * self.gamma * norms)

    def radius(self, norms: Floats) -> float:
        return min(1.0, float(np.sqrt(2 * self.gamma * norms.max())))
