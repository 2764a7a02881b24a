"""What the rest of the package may ask of a kernel."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar

from usvm_cli.arrays import Ints
from usvm_cli.data import Dataset, Points
from usvm_cli.data import points as layout
from usvm_cli.kernels.matrix import KernelMatrix
from usvm_cli.kernels.scorer import ModelWeights, Scorer
from usvm_cli.runtime import load
from usvm_cli.settings import Settings

# The costs that are worth trying where kernel values are about 1.
COSTS = [0.1, 1.0, 10.0, 100.0]


@dataclass(frozen=True)
class Kernel(ABC):
    """A positive semidefinite function k(x, z). Each field is the setting of the same name."""

    name: ClassVar[str]
    libsvm_name: ClassVar[str | None]  # None if LIBSVM lacks it

    # Whether moving every point by the same vector leaves the fitted scores unchanged.
    ignores_shifts: ClassVar[bool] = False

    # Whether it is a function of the distance between two points, which falls off from 1.
    is_radial: ClassVar[bool] = False

    # The power of the features' differences in that distance: 2, or 1 for the L1 distance.
    norm_power: ClassVar[int] = 2

    # Whether w is an explicit vector over the features.
    is_linear: ClassVar[bool] = False

    # Whether the user's rows hold kernel values instead of features.
    is_precomputed: ClassVar[bool] = False

    @property
    def parameters(self) -> dict[str, Any]:
        return asdict(self)

    @abstractmethod
    def matrix(self, data: Dataset, compiled: bool) -> KernelMatrix:
        """Return the kernel matrix of these training rows, which may use Numba if `compiled`."""

    @abstractmethod
    def scorer(self, model: ModelWeights) -> Scorer:
        """Return the scorer of new rows against a model that was trained with this kernel."""

    @abstractmethod
    def grid(self, gamma: float) -> dict[str, list[Any]]:
        """Return the values that `tune` tries for each setting, given the data's default gamma.

        The grid must include the default settings.
        """

    def support_vectors(self, data: Dataset, rows: Ints) -> Points:
        """Return what a model must keep of these training rows for its scorer."""
        return layout.selected(data.points, rows)

    def anchored(self) -> Kernel:
        """Return the kernel for a model that measures from the origin of the feature space."""
        return self


def kernel_of(settings: Settings) -> Kernel:
    """Return the kernel that the settings name. It can compute values once gamma is resolved."""
    kernel_class = load(f"{__package__}.{settings.kernel}").KERNEL
    kernel = kernel_class(*(getattr(settings, field.name) for field in fields(kernel_class)))
    return kernel.anchored() if settings.measures_from_the_origin else kernel
