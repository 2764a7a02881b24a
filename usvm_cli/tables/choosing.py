"""Which columns of a training table become features, and of what kind each one is."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError
from usvm_cli.features import Column, Number, Table, TableColumns
from usvm_cli.settings import Requested
from usvm_cli.tables import survey
from usvm_cli.tables.batches import Batch
from usvm_cli.tables.encoding import Encoder
from usvm_cli.tables.numbers import NumberReader
from usvm_cli.targets import Target

# How far a row with a new category lies from the others, in units of a column's spread. An RBF
# kernel of any usual width has fallen to 0 long before.
_NOVELTY = 1000.0

# The limit on that distance in the user's own units, so that its square cannot overflow.
_LARGEST_NOVELTY = 1e60

# pandas writes its index to Parquet under a name that starts so.
_PANDAS_INDEX = "__index_level_"


@dataclass
class ChosenColumns:
    numbers: NumberReader  # has learnt the file's decimal mark from these columns
    columns: list[Column] = field(default_factory=list)
    values: list[np.ndarray] = field(default_factory=list)
    novelty: float | None = None

    # What became of each column that was surveyed, by its index in the file.
    fates: dict[int, str] = field(default_factory=dict)

    # What each column seems to be that may not be meant as a feature, by its name.
    doubts: dict[str, str] = field(default_factory=dict)

    def rows(self, labels: Floats, label_name: str | None, id_name: str | None) -> Dataset:
        """Return the training rows over the chosen columns."""
        if not self.columns:
            raise InputError("no column is left to learn from.")
        table = Table(tuple(self.columns), label_name, id_name, self.novelty)
        return TableColumns(table=table).encode(self.values, labels).compacted()


def choose_columns(
    batch: Batch,
    normal: Batch,
    skipped: Collection[int],
    declared: Mapping[int, str],
    target: Target,
    requested: Requested,
    way_out: str,
) -> ChosenColumns:
    """Survey the columns on the `normal` rows, which are all but any known outliers.

    `skipped` has the columns that play another part, and `declared` the kinds that the user gave.
    `way_out` says what to do about a cell that should be a number and is not.
    """
    fates, doubts = {}, {}
    surveyed: dict[int, tuple[Column, str]] = {}
    for index, name in enumerate(batch.header.names):
        if index in skipped or name.startswith(_PANDAS_INDEX):
            continue
        cells = normal[batch.header.require(name, "")]
        try:
            column, remark = survey.infer_column(
                name, cells, declared.get(index), not target.needs_labels
            )
        except survey.DoubtfulColumnError as doubt:
            doubts[name] = str(doubt)
            continue
        if column:
            surveyed[index] = column, remark
        else:
            fates[index] = f"{remark}, so left out"

    encoder = Encoder(
        Table(tuple(column for column, _ in surveyed.values())), batch.separator, way_out
    )
    chosen = ChosenColumns(encoder.numbers, fates=fates, doubts=doubts)
    # To a model that flags strange rows even a constant column matters, as it may change later.
    flags_strange_rows = not target.needs_labels or requested["reject"] is not None
    for (index, (column, remark)), values in zip(
        surveyed.items(), encoder.values(batch), strict=True
    ):
        missing = column.count_missing(values)
        is_constant = not missing and (values == values[:1]).all()
        if missing == values.size or (is_constant and not flags_strange_rows):
            fates[index] = f"{'empty' if missing else 'constant'}, so left out"
            continue
        if (
            isinstance(column, Number)
            and index not in declared
            and survey.seems_an_id(column.name, values)
        ):
            doubts[column.name] = "seems to be an id"
        chosen.columns.append(column)
        chosen.values.append(values)
        fates[index] = _describe(column, missing, remark)
    if flags_strange_rows and chosen.values:
        chosen.novelty = _novelty(chosen.values, is_scaled=requested["scale"] != "none")
    return chosen


def _novelty(values: list[np.ndarray], is_scaled: bool) -> float:
    """Return how far from the known categories a new one lies: well beyond the kernel's reach."""
    if is_scaled:
        return _NOVELTY
    widest = max(float(np.nanmax(column) - np.nanmin(column)) for column in values)
    return min(_NOVELTY * max(widest, 1.0), _LARGEST_NOVELTY)


def _describe(column: Column, missing: int, remark: str) -> str:
    parts = [column.description]
    if missing:
        parts.append(
            f"{missing:,} missing, {'filled and marked' if column.is_numeric else 'marked'}"
        )
    if remark:
        parts.append(remark)
    return "; ".join(parts)
