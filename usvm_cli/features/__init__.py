"""From the user's columns to the points that a model sees, the same for both front ends."""

from usvm_cli.features.census import Census
from usvm_cli.features.kernel_values import KernelValues
from usvm_cli.features.kinds import (
    LONGEST_LIST,
    MOST_CATEGORIES,
    Category,
    Column,
    ColumnUse,
    Counts,
    Date,
    Number,
    NumberList,
    Text,
    Time,
)
from usvm_cli.features.pipeline import Features
from usvm_cli.features.steps import Clamping, Filling, Step, TermWeighting
from usvm_cli.features.table import MOST_COLUMNS, Table
from usvm_cli.features.table_columns import TableColumns
