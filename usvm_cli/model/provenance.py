"""What a model was trained on, and how to know those rows again."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset


@dataclass(frozen=True, slots=True, eq=False)
class Provenance:
    """What a model was trained on. Its rows are numbered without those left out."""

    fingerprint: str
    labelled_rows: int
    universum_rows: int  # those given; a generated universum is made again from the settings
    data_rows: int  # of DATA or X, with those left out
    left_out: Ints  # rows of weight 0, and a universum that the model has no use for
    row_weights: Floats | None = None
    support_classes: Ints | None = None  # of `Model.support_rows`; format 1 has none
    checksum: str | None = None  # as the model's file had it
    row_groups: Ints | None = None

    @classmethod
    def of(cls, data: Dataset, data_rows: int, left_out: Ints, support_classes: Ints) -> Self:
        labelled, left_out = int(np.count_nonzero(data.labelled)), left_out[left_out < data_rows]
        counts = labelled, len(data) - labelled, data_rows
        return cls(
            data.fingerprint(),
            *counts,
            left_out,
            data.weights,
            support_classes,
            row_groups=data.groups,
        )

    def source_rows(self, rows: Ints) -> Ints:
        """Their places in the user's own data."""
        kept_before = self.left_out - np.arange(len(self.left_out))
        return rows + np.searchsorted(kept_before, rows, side="right")
