"""Divides a training command's --help into sections, with what a first run needs at the top."""

import click

from usvm_cli.files.source import FORMAT_OPTIONS

# The title of the first section, which also takes every option that no section lists.
_MAIN_SECTION = "Main options"

# Each section's title, and the names of its options in the order in which they are shown.
_SECTIONS = {
    _MAIN_SECTION: ("label", "universum", "model", "kernel", "cost"),
    "Universum options": (
        "universum_label",
        "make_universum",
        "universum_size",
        "universum_cost",
        "epsilon",
    ),
    "Kernel and training options": (
        "gamma",
        "degree",
        "coef0",
        "scale",
        "column_weights",
        "target_transform",
        "class_weight",
        "nu",
        "false_alarms",
        "multiclass",
        "hard_margin",
        "thresholds",
    ),
    "Prediction options": (
        "probability",
        "positive",
        "operating_point",
        "reject",
        "three_way",
        "vote",
    ),
    "Row and column options": (
        "id",
        "ignore",
        "categorical",
        "numeric",
        "text",
        "exact",
        "ignore_case",
        "allow_missing",
        "ranks",
        "weights",
        "groups",
        "test_label",
        "test_weights",
        "index_shift",
    ),
    "Table format options": FORMAT_OPTIONS,
    "Solver and resource options": (
        "solver",
        "tolerance",
        "seed",
        "time_limit",
        "cache",
        "threads",
        "device",
        "scheduler",
    ),
    "Settings file and output options": ("config", "no_config", "as_json", "quiet"),
}


class SectionedCommand(click.Command):
    """A command whose --help groups its options under the titles of `_SECTIONS`."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        # Click's help record for an option is the pair of its flags and its description.
        unplaced = {
            option.name: record
            for option in self.get_params(ctx)
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx))
        }
        sections = {}
        for title, names in _SECTIONS.items():
            sections[title] = [unplaced.pop(name) for name in names if name in unplaced]
        sections[_MAIN_SECTION] += unplaced.values()
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)
