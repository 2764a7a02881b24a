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
    universum_rows: int  # only those given; a generated universum is made again from the settings
    data_rows: int  # the number of rows in DATA or X, including those left out
    left_out: Ints  # rows of weight 0, and a universum that the model has no use for
    row_weights: Floats | None = None
    support_classes: Ints | None = None  # the classes of `Model.support_rows`; not in format 1
    checksum: str | None = None  # the digest that the model's file stated
    row_groups: Ints | None = None

    @classmethod
    def of(cls, data: Dataset, data_rows: int, left_out: Ints, support_classes: Ints) -> Self:
        """Describe `data`, which holds the rows that training kept."""
        labelled_rows = int(np.count_nonzero(data.labelled))
        return cls(
            fingerprint=data.fingerprint(),
            labelled_rows=labelled_rows,
            universum_rows=len(data) - labelled_rows,
            data_rows=data_rows,
            left_out=left_out[left_out < data_rows],
            row_weights=data.weights,
            support_classes=support_classes,
            row_groups=data.groups,
        )

    def source_rows(self, rows: Ints) -> Ints:
        """Return the indices that these training rows have in the user's own data."""
        kept_before = self.left_out - np.arange(len(self.left_out))
        return rows + np.searchsorted(kept_before, rows, side="right")
