"""Counting, column by column, the rows of a table that are unlike those of training."""

from usvm_cli.features.kinds import Counts


class Census:
    """Adds up the counts of a table's batches. It stays empty if the rows are not a table."""

    def __init__(self) -> None:
        self.row_count = 0
        self.counts: dict[str, Counts] = {}

    def add(self, row_count: int, counts: dict[str, Counts]) -> None:
        """Record a batch, given its counts by the name of each column."""
        self.row_count += row_count
        for name, new in counts.items():
            old = self.counts.get(name, Counts())
            out_of_range = new.out_of_range
            if out_of_range is not None:
                out_of_range += old.out_of_range or 0
            self.counts[name] = Counts(
                old.missing + new.missing, old.unseen + new.unseen, out_of_range
            )

    @property
    def fractions(self) -> dict[str, dict[str, float | None]] | None:
        """The counts as fractions of the rows, for JSON, or None if there are no columns."""
        return {
            name: {
                kind: None if count is None else count / self.row_count
                for kind, count in counts._asdict().items()
            }
            for name, counts in self.counts.items()
        } or None
