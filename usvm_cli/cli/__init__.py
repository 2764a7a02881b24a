"""The `usvm` command and its subcommands, which are the only code that prints or exits.

Each subcommand imports the numerical modules inside its body, so that --help does not wait for
NumPy.
"""

from typing import Any

import click

from usvm_cli import __version__
from usvm_cli.cli import compare, dual_check, evaluate, export, inspect, plot, predict, train, tune
from usvm_cli.errors import UsvmError, as_flag, format_settings

# The exit status after Ctrl-C, which by the shell's convention is 128 + SIGINT.
_INTERRUPTED = 130

# The exit status when memory runs out. It is that of bad input, since the remedy is the user's.
_OUT_OF_MEMORY = 2

# The subcommands, in the order in which --help lists them.
_COMMANDS = [
    train.train,
    predict.predict,
    evaluate.evaluate,
    tune.tune,
    compare.compare,
    inspect.inspect,
    plot.plot,
    dual_check.dual_check,
    export.export,
]


class _CommandGroup(click.Group):
    """A group that turns each expected error into a one-line message and an exit status."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UsvmError as error:
            message = format_settings(error.message, as_flag)
            status = error.exit_status
        except MemoryError as error:
            detail = f" ({error})" if str(error) else ""
            message = f"out of memory{detail}; lower --cache, or use fewer rows."
            status = _OUT_OF_MEMORY
        except KeyboardInterrupt:  # Click would exit with 1, which here means a failed check.
            raise SystemExit(_INTERRUPTED) from None
        click.echo(f"Error: {message}", err=True)
        raise SystemExit(status)

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the subcommands in the order of `_COMMANDS`, which Click would sort."""
        return list(self.commands)


@click.group(
    cls=_CommandGroup,
    commands=_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="usvm")
def usvm() -> None:
    """Train, evaluate and apply support vector machines (SVMs) on CSV, TSV or Parquet tables and on
    LIBSVM text files. The models predict classes, ranks or numbers, or find outliers.

    A classifier can also learn from a universum: a set of examples of neither class, which the
    boundary between the classes should pass through. A universum is optional. The models that use
    one follow the paper by Gao, Yang and Jing, "On Universum-Support Vector Machines".

    Every model is certified before it is saved: its duality gap proves that training came within a
    tolerance of the best possible objective.

    A file name may be - for standard input or output, and may end in .gz, .bz2 or .xz for a
    compressed file. Run "usvm COMMAND --help" for a command's options.

    \b
    Example:
      usvm train flowers.csv --label species -o model.json
      usvm predict model.json new-flowers.csv

    \b
    Exit status:
      0    The command succeeded.
      1    The model failed a check that you asked for.
      2    The options or the input are wrong.
      3    No model could be certified.
      70   There is a fault in usvm or its installation.
      130  The command was interrupted.
    """
