"""Blocks of a kernel matrix over points that come in parts, such as the rows of each class."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, combinations, pairwise

import numpy as np

from usvm_cli.arrays import Floats, Ints, Precision
from usvm_cli.kernels.cache import RowCache
from usvm_cli.kernels.tiled import TiledMatrix
from usvm_cli.runtime import parallel_map


class PartBlocks:
    """Computes each part's own square once, for all the blocks that contain that part.

    With many classes, those squares would otherwise be half of the work for each pair.
    """

    def __init__(
        self, cache: RowCache, precision: Precision, blocks: Sequence[Sequence[Ints]]
    ) -> None:
        """Prepare for `blocks`, each of which is a list of parts. Parts do not overlap."""
        self._cache = cache
        self._precision = precision
        # A part is known by its first point.
        parts = {part[0]: part for block in blocks for part in block}
        uses = Counter(part[0] for block in blocks for part in block)
        shared = [first for first, count in uses.items() if count > 1]
        size = sum(len(parts[first]) ** 2 for first in shared) * np.dtype(precision).itemsize
        is_cached = precision is np.float32 and cache.is_complete
        if is_cached or size > cache.spare_bytes / 2 or not isinstance(cache.matrix, TiledMatrix):
            shared = []
        squares = parallel_map(lambda first: cache.block(parts[first], precision), shared)
        self._squares = dict(zip(shared, squares, strict=True))

    @property
    def size(self) -> int:
        """The bytes of the squares that it keeps."""
        return sum(square.nbytes for square in self._squares.values())

    def block(self, parts: Sequence[Ints]) -> Floats:
        """Return the kernel matrix of the parts' points, in that order."""
        points, matrix = np.concatenate(parts), self._cache.matrix
        if not all(part[0] in self._squares for part in parts):
            return self._cache.block(points, self._precision)
        assert isinstance(matrix, TiledMatrix)
        block = np.empty((len(points), len(points)), self._precision)
        edges = accumulate(map(len, parts), initial=0)
        places = [slice(start, stop) for start, stop in pairwise(edges)]
        for part, place in zip(parts, places, strict=True):
            block[place, place] = self._squares[part[0]]
        for earlier, later in combinations(places, 2):
            matrix.fill_mirrored(points, block, later, earlier)
        return block
