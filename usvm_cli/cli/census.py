"""Describes how the columns of a table differ from those that a model was trained on."""

from usvm_cli.cli.report import table
from usvm_cli.errors import printable
from usvm_cli.features import Census
from usvm_cli.words import counted

# At most so many columns are listed. The JSON result has them all.
_COLUMNS_SHOWN = 15


def census_lines(census: Census) -> list[str]:
    """Return a table of the columns that have any unusual rows, with the worst first."""
    totals = {name: sum(filter(None, counts)) for name, counts in census.counts.items()}
    names = sorted((name for name in totals if totals[name]), key=lambda name: -totals[name])
    if not names:
        return []
    rows = [
        [f"Of {counted(census.row_count, 'row')}", "missing", "unseen", "out of training range"]
    ]
    for name in names[:_COLUMNS_SHOWN]:
        cells = ["" if count is None else f"{count:,}" for count in census.counts[name]]
        rows.append([f"  {printable(name)}", *cells])
    lines = table(rows)
    if len(names) > _COLUMNS_SHOWN:
        lines.append(f"  and {len(names) - _COLUMNS_SHOWN:,} more columns (see --json)")
    return lines
