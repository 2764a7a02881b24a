"""The commands: the only code that prints or exits.

Each imports the numerical modules inside its body, so that --help does not wait for NumPy.
"""

from typing import Any

import click

from usvm_cli import __version__
from usvm_cli.cli import compare, dual_check, evaluate, export, inspect, plot, predict, train, tune
from usvm_cli.errors import UsvmError, as_flag, format_settings

INTERRUPTED = 130
_COMMANDS = [train.train, predict.predict, evaluate.evaluate, tune.tune, compare.compare]
_COMMANDS += [inspect.inspect, plot.plot, dual_check.dual_check, export.export]


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UsvmError as error:
            message, status = format_settings(error.message, as_flag), error.exit_status
        except MemoryError as error:
            size = f" ({error})" if str(error) else ""
            message, status = f"out of memory{size}; lower --cache, or use fewer rows.", 2
        except KeyboardInterrupt:  # Click would exit with 1, which means a failed check
            raise SystemExit(INTERRUPTED) from None
        click.echo(f"Error: {message}", err=True)
        raise SystemExit(status)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_Commands,
    commands=_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="usvm")
def usvm() -> None:
    """Train, judge and apply SVMs, with or without a universum, on tables and LIBSVM files.

    Every model is proven near its optimum by a duality gap before it is written. A file may be -
    (standard input or output) or end in .gz, .bz2 or .xz.

    \b
    Exit status:
      0    done
      1    a check or gate failed
      2    bad usage or bad input
      3    no certified solution
      70   a fault in usvm or its installation
      130  interrupted
    """
