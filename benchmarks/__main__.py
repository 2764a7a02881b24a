import logging
import warnings
from importlib import import_module
from pathlib import Path

import click

from benchmarks.library import Library

SPEED = (
    "drawn",
    "wide",
    "cores",
    "beyond_classes",
    "rbf",
    "kernels",
    "linear",
    "predict",
    "commands",
    "search",
    "tables",
    "text",
    "laplace",
    "exported",
)
OTHERS = ("trees", "defaults", "growth", "universum", "classes", "outsiders", "hard", "gpu")


@click.command()
@click.argument(
    "folder",
    required=False,
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
)
@click.option(
    "--only",
    "groups",
    multiple=True,
    type=click.Choice(SPEED + OTHERS),
    help="Repeatable.  [default: the speed groups]",
)
@click.option("--slow", is_flag=True, help="Also time the peers that need minutes.")
@click.option(
    "--seeds",
    type=(int, int),
    default=(4000, 4060),
    help="Of the drawn problems: first and past last.",
)
def main(folder, groups, slow, seeds):
    """Print Markdown tables for the data sets in FOLDER, or for generated ones of like shapes."""
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    library = Library(folder, slow, range(*seeds))
    for group in groups or SPEED:
        click.echo(f"\n## {group}\n")
        import_module(f"benchmarks.{group}").run(library)


main()
