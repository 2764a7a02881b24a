"""The options that the commands share."""

import functools
import os
from collections.abc import Callable
from typing import Any

import click

from usvm_cli import settings
from usvm_cli.cli.foreign import foreign_flags
from usvm_cli.cli.report import Report
from usvm_cli.cli.request import DEFAULT_CONFIG, Request
from usvm_cli.errors import InputError
from usvm_cli.files import outputs, streams
from usvm_cli.files.source import ROW_OPTIONS
from usvm_cli.settings import DECLARED

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


class _File(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not value:  # as an unset shell variable gives
            self.fail("the file name is empty.", param, ctx)
        return value  # opened later, with better messages


FILE = _File()


def reporting(command: Command) -> Command:
    """Adds --json and -q, and passes a `report`."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
    @click.option("-q", "--quiet", is_flag=True, help="Print no summary, notice or progress.")
    @functools.wraps(command)
    def wrapper(as_json: bool, quiet: bool, **arguments: Any) -> None:
        report = Report(as_json, quiet)
        try:
            with outputs.together():  # so that no file changes unless the summary is written too
                command(report=report, **arguments)
        finally:
            report.close()
        if report.failure:
            click.echo(f"Failed: {report.failure}", err=True)
            click.get_current_context().exit(1)

    return wrapper


def setting(name: str) -> Decorator:
    """The flag of one setting. Its value is parsed, or None if it was not typed."""
    declared = DECLARED[name]
    flags = declared.flags
    if not declared.metavar:  # --no-... lets a flag undo a settings file
        both = f"{flags[0]}/--no-{flags[0][2:]}"
        return click.option(both, name, default=None, help=declared.meaning)
    default = declared.default_in_words or declared.default
    note = "" if default is None else f"  [default: {settings.format_value(default)}]"
    words = [word for word in declared.metavar.split("|") if word.islower()]
    return click.option(
        *flags,
        name,
        metavar=declared.metavar,
        multiple=name == "class_weight",
        help=declared.meaning + note,
        shell_complete=lambda _, __, start: [word for word in words if word.startswith(start)],
    )


def file(*names: str, meaning: str, metavar: str = "FILE", **more: Any) -> Decorator:
    return click.option(*names, type=FILE, metavar=metavar, help=meaning, **more)


def switch(*names: str, meaning: str) -> Decorator:
    return click.option(*names, is_flag=True, help=meaning)


def picture(what: str) -> Decorator:
    return file(
        "--plot", "picture", metavar="PICTURE", meaning=f"Draw {what} to a PNG, SVG or PDF file."
    )


def metric(meaning: str, default: str) -> Decorator:
    return click.option(
        "--metric",
        metavar="NAME",
        help=f"{meaning}: {', '.join(settings.METRICS)}.  [default: {default}]",
        callback=lambda _, __, text: None if text is None else settings.parse_metric(text),
    )


def index_shift(rows: str) -> Decorator:
    meaning = (
        f"Add this to each index of {rows}: 1 if it counts from 0 and the training rows from 1, "
        "-1 for the reverse, 0 to vouch for it as it is."
    )
    return click.option("--index-shift", type=click.IntRange(-1, 1), metavar="N", help=meaning)


_UNIVERSUM = "Universum rows; their labels are ignored and may be absent. Repeatable."
_MODEL = "Where to write the model.  [default: model.json]"
_FOLDS = "The number of stratified folds.  [default: 5]"
universum = file("-U", "--universum", multiple=True, meaning=_UNIVERSUM)
label = click.option(
    "--label",
    metavar="COLUMN",
    help="A table's column to predict; or, for a .npy matrix, a file of one label a line.",
)
row_id = click.option("--id", metavar="COLUMN", help="No feature; it is copied to the predictions.")
_OF_ROWS = [
    label,
    row_id,
    click.option("--ignore", metavar="COLUMN", multiple=True, help="No feature. Repeatable."),
    click.option(
        "--categorical",
        metavar="COLUMN",
        multiple=True,
        help="Codes that look like numbers, or categories that look like an id. Repeatable.",
    ),
    click.option(
        "--numeric",
        metavar="COLUMN",
        multiple=True,
        help="Numbers that look like an id. Repeatable.",
    ),
    click.option(
        "--ranks", metavar="A,B,C", help="The order of labels that are words, from the lowest."
    ),
    click.option(
        "--weights",
        metavar="SOURCE",
        help="Multiply the rows' costs: a column, or a file of one value a row.",
    ),
    click.option(
        "--groups",
        metavar="SOURCE",
        help="No fold splits a group: a column, a file of one value a row, or qid.",
    ),
]
test_weights = click.option(
    "--test-weights",
    metavar="SOURCE",
    help="How much each row of --test counts: a column, or a file of one value a row.  "
    "[default: the column that --weights names]",
)
model_input = click.argument("model_path", metavar="MODEL", type=FILE)
model_output = file("-o", "--output", metavar="MODEL", default="model.json", meaning=_MODEL)
folds = click.option("--folds", type=click.IntRange(min=2), metavar="K", help=_FOLDS)


def training_inputs(*without: str) -> Decorator:
    """Adds DATA, -U, the settings and --config to a `reporting` command, and passes a `request`."""
    names = [name for name in DECLARED if name not in without]
    options = [
        click.argument("data", type=FILE, required=False),
        universum,
        *_OF_ROWS,
        *map(setting, names),
        file("--config", meaning=f"Settings in YAML.  [default: {DEFAULT_CONFIG}, if present]"),
        switch("--no-config", meaning=f"Do not read {DEFAULT_CONFIG}."),
        foreign_flags,
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(config: str | None, no_config: bool, **arguments: Any) -> None:
            given = {
                name: value for name in names if (value := arguments.pop(name)) not in (None, ())
            }
            typed = {
                name: settings.parse_allowing_words(name, value) for name, value in given.items()
            }
            if config and no_config:
                raise InputError("--config and --no-config contradict each other.")
            if not config and not no_config and os.path.isfile(DEFAULT_CONFIG):
                config = DEFAULT_CONFIG
                arguments["report"].notice(f"Reading settings from {DEFAULT_CONFIG}.")
            said = {name: value for name in ROW_OPTIONS if (value := arguments.pop(name))}
            said |= {"ranks": tuple(said["ranks"].split(","))} if "ranks" in said else {}
            request = Request.of(
                typed, said, arguments.pop("data"), arguments.pop("universum"), config
            )
            command(request=request, **arguments)

        decorated: Command = wrapper
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def check_outputs(paths: list[str | None], inputs: list[str], report: Report) -> None:
    """Refuse, before any work, an output that cannot be written or would destroy something."""
    named = [output for output in paths if output is not None]
    if inputs.count(streams.STANDARD_STREAM) > 1:
        raise InputError("standard input can be read only once, and - is given twice.")
    if len({os.path.realpath(output) for output in named}) < len(named):
        raise InputError("two outputs have the same name; give each its own.")
    if streams.STANDARD_STREAM in named:
        if report.as_json:
            raise InputError("--json and -o - both want standard output; name a file with -o.")
        report.stdout_is_taken = True
    for output in named:
        outputs.check_writable(output, inputs)
