"""Kernels, and the owners of their values.

A `Kernel` makes a `KernelMatrix` for training and a `Scorer` for prediction. Each kernel lives in
the module of its name, where `kernel_of` finds it.
"""

from usvm_cli.kernels.cache import MANY_FITS, SMALL_MATRIX_POINTS, RowCache
from usvm_cli.kernels.computed import ComputedKernel, ComputedMatrix
from usvm_cli.kernels.definiteness import check_kernel_matrix
from usvm_cli.kernels.device import training_matrix
from usvm_cli.kernels.embedding import Embedding, centred_points
from usvm_cli.kernels.kernel import COSTS, Kernel, kernel_of
from usvm_cli.kernels.linear import AnchoredLinear, Linear, LinearMatrix
from usvm_cli.kernels.matrix import ROUNDING_SAFETY, Hints, KernelMatrix
from usvm_cli.kernels.parts import PartBlocks
from usvm_cli.kernels.poly import Polynomial
from usvm_cli.kernels.precomputed import support_kernel_values
from usvm_cli.kernels.scorer import ModelWeights, Scorer
from usvm_cli.kernels.tiled import TiledMatrix
from usvm_cli.kernels.tiles import NANOSECONDS_PER_PRODUCT, repays_compiling
from usvm_cli.kernels.whole import whole_if_narrow
