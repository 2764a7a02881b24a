"""Rows of points, and what is measured on them before training."""

from usvm_cli.data.bends import Bend, bent, fit_bends
from usvm_cli.data.columns import Columns
from usvm_cli.data.dataset import Dataset, check_weights, from_indices
from usvm_cli.data.gamma import default_gamma, laplace_gamma
from usvm_cli.data.points import Points, as_dense, from_rows, sample_of
from usvm_cli.data.profiles import Profile
from usvm_cli.data.scale_check import scale_mismatch
from usvm_cli.data.scaling import Scaling, fit_scaling
from usvm_cli.data.uneven_scales import scales_differ, spreads_differ
