"""Kernel values. Each kernel is the module of its name."""

from usvm_cli.kernels.cache import MANY_FITS, MOST_SIDE_BY_SIDE, SMALL, KernelCache
from usvm_cli.kernels.definiteness import check_kernel_matrix
from usvm_cli.kernels.kernel import Kernel, kernel_of
from usvm_cli.kernels.linear import Linear
from usvm_cli.kernels.poly import Polynomial
from usvm_cli.kernels.precomputed import space_of
from usvm_cli.kernels.space import Space
from usvm_cli.kernels.sums import WeightedSums
from usvm_cli.kernels.tiles import each_tile
