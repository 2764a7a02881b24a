"""CSV, TSV, Parquet and data frames, by Apache Arrow. Load this only when there is a table."""

from importlib.util import find_spec

from usvm_cli.errors import MissingExtraError

if find_spec("pyarrow") is None:
    raise MissingExtraError("a table", "pyarrow", "tables")

from usvm_cli.tables.frames import read_frame, read_frame_labels, read_training_frame
from usvm_cli.tables.reader import TableReader
from usvm_cli.tables.training import read_training
from usvm_cli.tables.writing import writing_parquet
