"""What the rest of the package may ask of a kernel."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.runtime import load
from usvm_cli.settings import Settings

COSTS = [0.1, 1.0, 10.0, 100.0]  # worth trying where kernel values are about 1


@dataclass(frozen=True)
class Kernel(ABC):
    """k(x, z) = finish(scale * <x, z> + addend(x) + addend(z)). Its fields are its settings."""

    name: ClassVar[str]
    libsvm_name: ClassVar[str]
    float32_limit: ClassVar[float]  # the greatest size at which float32 gives a first answer
    ignores_shifts: ClassVar[bool] = False  # moving every point alike leaves the fitted scores
    is_linear: ClassVar[bool] = False  # w is a row of numbers
    is_stored: ClassVar[bool] = False  # its values are looked up
    is_radial: ClassVar[bool] = False  # it is exp(-scale / 2 * |x - z|^2)

    @property
    def parameters(self) -> dict[str, Any]:
        return asdict(self)

    @property
    @abstractmethod
    def scale(self) -> float: ...

    @abstractmethod
    def addends(self, squared_norms: Floats) -> Floats: ...

    @abstractmethod
    def finish(self, values: Floats, compiled: bool) -> None:
        """In place."""

    @abstractmethod
    def sizes(self, squared_norms: Floats) -> Floats:
        """sizes[i] * sizes[j] bounds every magnitude met in computing value (i, j)."""

    @abstractmethod
    def grid(self, gamma: float) -> dict[str, list[Any]]:
        """What `tune` tries, around the data's default gamma. It holds the default settings."""

    def radius(self, squared_norms: Floats) -> float:
        """About the furthest that one of these points is from the others, in the kernel's space."""
        return float(np.max(self.sizes(squared_norms)))

    def anchored(self) -> "Kernel":
        """For a model that measures from the origin of the kernel's space."""
        return self


def kernel_of(settings: Settings) -> Kernel:
    """It gives values only once gamma is resolved."""
    kind = load(f"{__package__}.{settings.kernel}").KERNEL
    kernel = kind(*(getattr(settings, field.name) for field in fields(kind)))
    return kernel.anchored() if settings.measures_from_the_origin else kernel
