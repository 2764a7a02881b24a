"""From the user's columns to the points that a model sees, the same for both front ends."""

from usvm_cli.features.column_kinds import (
    MOST_CATEGORIES,
    Category,
    Column,
    ColumnUse,
    Date,
    Number,
    NumberList,
)
from usvm_cli.features.kernel_values import KernelValues
from usvm_cli.features.pipeline import Features
from usvm_cli.features.steps import Filling, Step
from usvm_cli.features.table import MOST_COLUMNS, Table
from usvm_cli.features.table_columns import TableColumns
