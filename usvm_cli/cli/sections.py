"""--help in sections, so that what a first run needs comes first."""

import click

_SECTIONS = {  # a command's own options join the first
    "Options": ("label", "universum", "model", "kernel", "cost"),
    "The universum": (
        "universum_label",
        "make_universum",
        "universum_size",
        "universum_cost",
        "epsilon",
    ),
    "The fit": (
        "gamma",
        "degree",
        "coef0",
        "scale",
        "class_weight",
        "nu",
        "false_alarms",
        "multiclass",
        "hard_margin",
        "thresholds",
    ),
    "The answers": ("probability", "positive", "operating_point", "reject", "three_way", "vote"),
    "Rows and columns": (
        "id",
        "ignore",
        "categorical",
        "numeric",
        "ranks",
        "weights",
        "groups",
        "test_label",
        "test_weights",
        "index_shift",
    ),
    "Solving": ("solver", "tolerance", "seed", "time_limit", "cache", "threads", "scheduler"),
    "Settings files and output": ("config", "no_config", "as_json", "quiet", "help"),
}


class Sectioned(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records = {
            option.name: record
            for option in self.get_params(ctx)
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx))
        }
        sections = {
            title: [records.pop(name) for name in names if name in records]
            for title, names in _SECTIONS.items()
        }
        sections["Options"] += records.values()
        for title, own in sections.items():
            with formatter.section(title):
                formatter.write_dl(own)
