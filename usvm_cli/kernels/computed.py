"""Kernels that are computed from the features of two points, and their matrix."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from usvm_cli.arrays import Floats, Ints, Precision
from usvm_cli.data import Dataset, Points
from usvm_cli.kernels import tiles
from usvm_cli.kernels.embedding import Embedding
from usvm_cli.kernels.expansion import ExpansionScorer
from usvm_cli.kernels.kernel import Kernel
from usvm_cli.kernels.matrix import Hints, KernelMatrix, storage_precision
from usvm_cli.kernels.scorer import ModelWeights, Scorer
from usvm_cli.kernels.sums import TileUser
from usvm_cli.kernels.tiled import TiledMatrix


@dataclass(frozen=True)
class ComputedKernel(Kernel):
    """k(x, z) = finish(scale * <x, z> + addend(x) + addend(z)), or finish(-scale * |x - z|_1).

    The second form has a `norm_power` of 1. Its addend(x) is the value for z = 0. A point's "norm"
    is the sum of its features' magnitudes, each raised to the `norm_power`.
    """

    # The largest size of a point at which float32 is good enough for a first solution.
    float32_limit: ClassVar[float]

    @property
    @abstractmethod
    def scale(self) -> float:
        """The factor of the dot product or of the distance."""

    @abstractmethod
    def addends(self, norms: Floats) -> Floats:
        """Return what each point adds to its scaled dot products, given its norm."""

    @abstractmethod
    def finish(self, values: Floats, compiled: bool) -> None:
        """Turn the sums into kernel values in place, with Numba's loops only if `compiled`."""

    def finished(self, sums: Any, xp: Any) -> Any:
        """Return the kernel values of sums on a device, whose array namespace is `xp`.

        This default suits a `finish` that uses only Python's operators.
        """
        self.finish(sums, compiled=False)
        return sums

    @abstractmethod
    def sizes(self, norms: Floats) -> Floats:
        """Return `KernelMatrix.sizes` for points with these norms."""

    def radius(self, norms: Floats) -> float:
        """Return `KernelMatrix.radius` for points with these norms."""
        return float(np.max(self.sizes(norms)))

    def matrix(self, data: Dataset, compiled: bool) -> KernelMatrix:
        return ComputedMatrix(data.points, self, compiled)

    def scorer(self, model: ModelWeights) -> Scorer:
        return ExpansionScorer(model, self)


class ComputedMatrix(TiledMatrix):
    """Computes its values in tiles from the points, which may be dense or sparse.

    Its `points` are those of the embedding, which may have been moved nearer to the origin.
    """

    def __init__(
        self, points: Points, kernel: ComputedKernel, compiled: bool, origin: Floats | None = None
    ) -> None:
        self.embedding = Embedding(points, kernel, compiled, origin)
        super().__init__(self.embedding.points, kernel, compiled)

    def each_tile(
        self, rows: Ints, columns: Ints, precision: Precision, use: TileUser, width: int
    ) -> None:
        tiles.each_tile(self.embedding, self.embedding, rows, columns, precision, use, width)

    @cached_property
    def hints(self) -> Hints:
        embedding = self.embedding
        return Hints(
            products_per_value=embedding.mean_length,
            precision=np.float32 if embedding.suits_float32 else np.float64,
            storage_precision=storage_precision(embedding.largest_size),
            has_fast_exact_matvec=self.kernel.is_linear,
        )

    @property
    def sizes(self) -> Floats:
        return self.embedding.sizes

    def radius(self, rows: Ints | slice = slice(None)) -> float:
        return self.embedding.kernel.radius(self.embedding.norms[rows])
