"""The kinds of column that a table may have.

Each kind says how many features it makes and what they are called, reads itself from cells,
encodes itself, and exports itself to ONNX. Its fields are what a model file keeps of it.
"""

from typing import TypeAlias

from usvm_cli.features.kinds.base import ColumnUse, Counts, Entries
from usvm_cli.features.kinds.categories import MOST_CATEGORIES, Category
from usvm_cli.features.kinds.dates import Date
from usvm_cli.features.kinds.numbers import LONGEST_LIST, Number, NumberList, Time
from usvm_cli.features.kinds.text import Text

type Column = Number | Time | Date | NumberList | Category | Text
