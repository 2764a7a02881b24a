"""The options that the commands share."""

import functools
import os
from collections.abc import Callable
from typing import Any

import click

from usvm_cli import settings
from usvm_cli.cli.report import Report
from usvm_cli.cli.request import DEFAULT_CONFIG, Request
from usvm_cli.errors import InputError
from usvm_cli.settings import DECLARED, Declaration

Command = Callable[..., Any]


class _File(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not value:  # as an unset shell variable gives
            self.fail("the file name is empty.", param, ctx)
        return value  # opened later, with better messages


FILE = _File()

_AMBIGUOUS = {
    "-C": "use --cost (scikit-learn's C) or --universum-cost (UniverSVM's -C)",
    "-e": "use --tolerance (LIBSVM's -e) or --epsilon (half the width of the universum's tube)",
}


def reporting(command: Command) -> Command:
    """Adds --json and -q, and passes a `report`."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
    @click.option("-q", "--quiet", is_flag=True, help="Print no summary, notice or progress.")
    @functools.wraps(command)
    def wrapper(as_json: bool, quiet: bool, **arguments: Any) -> None:
        report = Report(as_json, quiet)
        try:
            command(report=report, **arguments)
        finally:
            report.close()

    return wrapper


def setting(name: str) -> Callable[[Command], Command]:
    """The flag of one setting. Its value is parsed, or None if it was not typed."""
    declared = DECLARED[name]
    flags = declared.flags
    if not declared.metavar:  # --no-... lets a flag undo a settings file
        switch = f"{flags[0]}/--no-{flags[0][2:]}"
        return click.option(switch, name, default=None, help=declared.meaning)
    words = [word for word in declared.metavar.split("|") if word.islower()]
    return click.option(
        *flags,
        name,
        metavar=declared.metavar,
        multiple=name == "class_weight",
        help=declared.meaning + _default_note(declared),
        shell_complete=lambda _context, _option, start: [
            word for word in words if word.startswith(start)
        ],
    )


def _default_note(declared: Declaration) -> str:
    default = declared.notes.get("default", declared.default)
    return "" if default is None else f"  [default: {settings.spell(default)}]"


def universum_option(command: Command) -> Command:
    meaning = "Universum rows; their labels are ignored and may be absent. Repeatable."
    return click.option(
        "-U", "--universum", type=FILE, metavar="FILE", multiple=True, help=meaning
    )(command)


def training_inputs(*without: str) -> Callable[[Command], Command]:
    """Adds DATA, -U, the settings and --config to a `reporting` command, and passes a `request`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(
            data: str | None,
            universum: tuple[str, ...],
            config: str | None,
            no_config: bool,
            **arguments: Any,
        ) -> None:
            given = {name: arguments.pop(name) for name in DECLARED if name not in without}
            typed = {
                name: settings.parse(name, value, settings.flag(name))
                for name, value in given.items()
                if value not in (None, ())
            }
            if config and no_config:
                raise InputError("--config and --no-config contradict each other.")
            if not config and not no_config and os.path.isfile(DEFAULT_CONFIG):
                config = DEFAULT_CONFIG
                arguments["report"].notice(f"Reading settings from {DEFAULT_CONFIG}.")
            command(request=Request.of(typed, data, universum, config), **arguments)

        options: list[Callable[[Command], Command]] = [
            click.argument("data", type=FILE, required=False),
            universum_option,
            *(setting(name) for name in DECLARED if name not in without),
            click.option(
                "--config",
                type=FILE,
                metavar="FILE",
                help=f"Settings in YAML.  [default: {DEFAULT_CONFIG}, if present]",
            ),
            click.option("--no-config", is_flag=True, help=f"Do not read {DEFAULT_CONFIG}."),
            *map(_ambiguous, _AMBIGUOUS),
        ]
        decorated: Command = wrapper
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def _ambiguous(flag: str) -> Callable[[Command], Command]:
    def refuse(_context: click.Context, _option: click.Parameter, value: str | None) -> None:
        if value is not None:
            raise InputError(
                f"there is no {flag}, since programs disagree on it; {_AMBIGUOUS[flag]}."
            )

    return click.option(
        flag,
        f"ambiguous_{flag[1]}",
        hidden=True,
        expose_value=False,
        is_eager=True,
        is_flag=False,
        flag_value="",
        callback=refuse,
    )


def model_output(command: Command) -> Command:
    option = click.option(
        "-o",
        "--output",
        type=FILE,
        metavar="MODEL",
        default="model.json",
        show_default=True,
        help="Where to write the model.",
    )
    return option(command)


def folds_option(command: Command) -> Command:
    meaning = "The number of stratified folds.  [default: 5]"
    return click.option("--folds", type=click.IntRange(min=2), metavar="K", help=meaning)(command)


def check_outputs(outputs: list[str | None], inputs: list[str], report: Report) -> None:
    """Refuse, before any work, an output that cannot be written or would destroy something."""
    from usvm_cli.files import streams

    named = [output for output in outputs if output is not None]
    if inputs.count(streams.STANDARD) > 1:
        raise InputError("standard input can be read only once, and - is given twice.")
    if len({os.path.realpath(output) for output in named}) < len(named):
        raise InputError("two outputs have the same name; give each its own.")
    if streams.STANDARD in named:
        if report.as_json:
            raise InputError("--json and -o - both want standard output; name a file with -o.")
        report.stdout_is_taken = True
    for output in named:
        streams.check_writable(output, inputs)
