"""The options that several commands share, as decorators, and the check of their output files."""

import functools
import os
from collections.abc import Callable
from typing import Any

import click

from usvm_cli import settings
from usvm_cli.cli import row_options
from usvm_cli.cli.foreign import foreign_flags
from usvm_cli.cli.report import Report
from usvm_cli.cli.request import DEFAULT_CONFIG, Request
from usvm_cli.errors import InputError
from usvm_cli.files import outputs, streams
from usvm_cli.files.source import ROW_OPTIONS
from usvm_cli.settings import DECLARED

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

# The number of cross-validation folds when --folds is not given.
DEFAULT_FOLDS = 5

# The exit status when a model fails a check.
_CHECK_FAILED = 1


class _FileName(click.Path):
    """A file name that Click does not check, since opening it later gives better messages."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not value:  # An unset shell variable gives an empty name.
            self.fail("the file name is empty.", param, ctx)
        return value


FILE = _FileName()


def reporting(command: Command) -> Command:
    """Add --json and -q to a command, pass it a `report`, and exit with 1 if it sets a failure."""

    @click.option(
        "--json", "as_json", is_flag=True, help="Print the result as one JSON object, not as text."
    )
    @click.option(
        "-q",
        "--quiet",
        is_flag=True,
        help="Do not print the summary, warnings or progress. Errors are still printed.",
    )
    @functools.wraps(command)
    def wrapper(as_json: bool, quiet: bool, **arguments: Any) -> None:
        report = Report(as_json, quiet)
        try:
            with outputs.together():  # No file changes unless the summary is printed too.
                command(report=report, **arguments)
        finally:
            report.close_progress_bar()
        if report.failure:
            click.echo(f"Failed: {report.failure}", err=True)
            click.get_current_context().exit(_CHECK_FAILED)

    return wrapper


def setting(name: str) -> Decorator:
    """Return the option for one setting. The command gets its unparsed value, if it was given."""
    declared = DECLARED[name]
    flags = declared.flags
    is_switch = not declared.metavar
    if is_switch:  # The --no-... form lets a flag override the settings file.
        on_and_off = f"{flags[0]}/--no-{flags[0].removeprefix('--')}"
        return click.option(on_and_off, name, default=None, help=declared.meaning)

    description = declared.meaning
    is_repeatable = name == "class_weight"
    if is_repeatable:
        description += " Can be repeated, with one LABEL=WEIGHT each time."
    default = declared.default_in_words or declared.default
    if default is not None:
        description += f"  [default: {settings.format_value(default)}]"

    # In a metavar such as "C|auto", only the lower-case words are typed as they stand.
    keywords = [word for word in declared.metavar.split("|") if word.islower()]

    def complete(_context: click.Context, _option: click.Parameter, prefix: str) -> list[str]:
        return [word for word in keywords if word.startswith(prefix)]

    return click.option(
        *flags,
        name,
        metavar=declared.metavar,
        multiple=is_repeatable,
        help=description,
        shell_complete=complete,
    )


def file(*names: str, meaning: str, metavar: str = "FILE", **attributes: Any) -> Decorator:
    """Return an option whose value is a file name."""
    return click.option(*names, type=FILE, metavar=metavar, help=meaning, **attributes)


def switch(*names: str, meaning: str) -> Decorator:
    """Return an option that takes no value."""
    return click.option(*names, is_flag=True, help=meaning)


def picture(subject: str) -> Decorator:
    """Return the --plot option, whose help says that it draws `subject`."""
    meaning = f"Draw {subject} in this PNG, SVG or PDF file."
    return file("--plot", "picture", metavar="PICTURE", meaning=meaning)


def metric(meaning: str, default: str) -> Decorator:
    """Return the --metric option. `meaning` is a sentence, and `default` is for the help alone."""

    def parse(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
        return None if text is None else settings.parse_metric(text)

    return click.option(
        "--metric",
        metavar="NAME",
        help=f"{meaning} The metrics are {', '.join(settings.METRICS)}.  [default: {default}]",
        callback=parse,
    )


def index_shift(shifted_file: str) -> Decorator:
    """Return the --index-shift option, whose help says that it applies to `shifted_file`."""
    meaning = (
        f"Add N to each feature index of {shifted_file}, if it is LIBSVM text. Give 1 if it "
        "numbers its features from 0 and the training file did so from 1, -1 for the reverse, or 0 "
        "to confirm that the two agree."
    )
    return click.option("--index-shift", type=click.IntRange(-1, 1), metavar="N", help=meaning)


model_input = click.argument("model_path", metavar="MODEL", type=FILE)
model_output = file(
    "-o",
    "--output",
    metavar="MODEL",
    default="model.json",
    meaning="Write the model to this file.  [default: model.json]",
)
universum = file(
    "-U",
    "--universum",
    multiple=True,
    meaning="Read a universum from this file: examples of neither class, which the boundary should "
    "pass through. Any labels in it are ignored. Can be repeated.",
)
test_weights = click.option(
    "--test-weights",
    metavar="SOURCE",
    help="Weight the rows of the --test file in the metrics. SOURCE is a column, or a file with "
    "one weight for each row.  [default: the column that --weights names]",
)
folds = click.option(
    "--folds",
    type=click.IntRange(min=2),
    metavar="K",
    help="Split the rows into K folds for cross-validation, each with the same mix of classes.  "
    f"[default: {DEFAULT_FOLDS}]",
)


def training_inputs(*without: str) -> Decorator:
    """Add DATA, -U, --config and the settings to a `reporting` command, and pass it a `request`.

    The settings named in `without` get no flag.
    """
    setting_names = [name for name in DECLARED if name not in without]
    options = [
        click.argument("data", type=FILE, required=False),
        universum,
        row_options.flags(*ROW_OPTIONS),
        *map(setting, setting_names),
        file(
            "--config",
            meaning="Read settings from this YAML file, which may also name DATA. A flag overrides "
            f"the file.  [default: {DEFAULT_CONFIG}, if present]",
        ),
        switch("--no-config", meaning=f"Do not read settings from {DEFAULT_CONFIG}."),
        foreign_flags,
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(
            data: str | None,
            universum: tuple[str, ...],
            config: str | None,
            no_config: bool,
            row_flags: dict[str, Any],
            **arguments: Any,
        ) -> None:
            setting_flags = _pop_setting_flags(arguments, setting_names)
            config_path = _choose_config(config, no_config, arguments["report"])
            request = Request.of(setting_flags, row_flags, data, universum, config_path)
            command(request=request, **arguments)

        decorated: Command = wrapper
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def _pop_setting_flags(arguments: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """Remove these settings from Click's arguments, and return those that were given, parsed."""
    values = {}
    for name in names:
        value = arguments.pop(name)
        if value not in (None, ()):
            values[name] = settings.parse_allowing_words(name, value)
    return values


def _choose_config(config: str | None, no_config: bool, report: Report) -> str | None:
    """Return the path of the settings file to read, if there is one."""
    if config and no_config:
        raise InputError("--config and --no-config contradict each other; give only one.")
    if not config and not no_config and os.path.isfile(DEFAULT_CONFIG):
        report.notice(f"Reading settings from {DEFAULT_CONFIG}.")
        return DEFAULT_CONFIG
    return config


def check_outputs(paths: list[str | None], inputs: list[str], report: Report) -> None:
    """Refuse, before any work, an output that cannot be written or would overwrite another file.

    A path of None is an output that was not asked for. If one is -, tell the report that stdout is
    taken.
    """
    output_paths = [path for path in paths if path is not None]
    if inputs.count(streams.STANDARD_STREAM) > 1:
        raise InputError("standard input can be read only once, and - is given twice.")
    if len({os.path.realpath(path) for path in output_paths}) < len(output_paths):
        raise InputError("two outputs have the same name; give each its own.")
    if streams.STANDARD_STREAM in output_paths:
        if report.as_json:
            raise InputError("--json and -o - both write to standard output; name a file with -o.")
        report.stdout_is_taken = True
    for path in output_paths:
        outputs.check_writable(path, inputs)
