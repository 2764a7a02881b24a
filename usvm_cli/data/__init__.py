"""Rows, and what their labels and columns mean."""

from usvm_cli.data.coding import NO_CLASS, Coding, kind_of, with_numbers, with_words
from usvm_cli.data.dataset import (
    Dataset,
    as_written,
    check_weights,
    from_indices,
    list_labels,
    listed,
    plain_label,
    spell_label,
)
from usvm_cli.data.gaps import filled, fit_fills
from usvm_cli.data.points import Points, as_dense, from_rows, sample_of
from usvm_cli.data.profiles import Profile, foreign_signs
from usvm_cli.data.scale_check import scale_mismatch
from usvm_cli.data.scaling import Scaling, default_gamma, fit_scaling, scales_differ, spreads_differ
from usvm_cli.data.schema import Columns, Labels, Name, Schema, as_numbers, outliers_marked
from usvm_cli.data.table import GAP_WORDS, MOST_CATEGORIES, MOST_COLUMNS, Column, Table, folded
