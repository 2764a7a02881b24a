"""The three kernels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.compiled import tile_loops
from usvm_cli.settings import Settings


@dataclass(frozen=True, slots=True)
class Kernel:
    """linear: <x, z>;  poly: (gamma <x, z> + coef0)^degree;  rbf: exp(-gamma |x - z|^2)"""

    name: str = "linear"
    gamma: float = 1.0
    degree: int = 1
    coef0: float = 0.0

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """From settings whose gamma has been resolved."""
        if settings.kernel == "linear":
            return cls()
        assert settings.gamma is not None
        if settings.kernel == "rbf":
            return cls("rbf", settings.gamma)
        return cls("poly", settings.gamma, settings.degree, settings.coef0)

    @property
    def parameters(self) -> dict[str, float]:
        names = {"linear": (), "rbf": ("gamma",), "poly": ("degree", "gamma", "coef0")}[self.name]
        return {name: getattr(self, name) for name in names}

    @property
    def ignores_shifts(self) -> bool:
        """Whether moving every point alike leaves the fitted scores as they are."""
        return self.name != "poly"

    def finish(self, values: Floats, compiled: bool) -> None:
        """Turn what stands inside the formula's brackets into kernel values, in place."""
        if self.name == "poly":
            _raise_to(values, self.degree)
        elif self.name == "rbf" and compiled:
            tile_loops().exponentiate(values)
        elif self.name == "rbf":
            np.exp(values, out=values)


def _raise_to(values: Floats, degree: int) -> None:
    """By squaring, which is many times faster than NumPy's power."""
    base = values.copy() if degree.bit_count() > 1 else values
    for bit in f"{degree:b}"[1:]:
        values *= values
        if bit == "1":
            values *= base
