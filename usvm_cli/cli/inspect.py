"""The `usvm inspect` command, which describes a saved model."""

from typing import TYPE_CHECKING, Any

import click

from usvm_cli.cli import options
from usvm_cli.cli.report import Report, table
from usvm_cli.errors import InputError, as_flag, printable
from usvm_cli.settings import base_settings, format_value

if TYPE_CHECKING:
    from usvm_cli.model import Model

# The number of features that are shown for each class when --top is not given.
_DEFAULT_TOP = 5

# The number of learnt column weights that are shown then.
_COLUMN_WEIGHTS_SHOWN = 40

# The number of leading characters that are shown of the training rows' fingerprint.
_FINGERPRINT_SHOWN = 12


@click.command(short_help="Describe a saved model and how it was trained.")
@options.reporting
@options.model_input
@click.option(
    "--top",
    type=click.IntRange(min=1),
    metavar="N",
    help="For a linear model, show the N features with the largest weights for each class, "
    "or show N learnt column weights.  "
    f"[default: {_DEFAULT_TOP}, or {_COLUMN_WEIGHTS_SHOWN}]",
)
def inspect(model_path: str, top: int | None, report: Report) -> None:
    """Describe the saved model MODEL and how it was trained.

    For a linear model, also list the features that have the largest weights. For a kernel
    model, list any learnt column weights.

    \b
    Example:
      usvm inspect model.json --top 10
    """
    from usvm_cli.cli import summary
    from usvm_cli.files import model_reader
    from usvm_cli.studies.weights import heaviest, learnt_weights

    model = model_reader.read(model_path)
    if top and not model.kernel.is_linear and model.features.column_weights is None:
        raise InputError(
            "--top is for linear models and learnt column weights, and this model has the "
            f"{model.kernel.name} kernel without those."
        )
    report.warn(summary.model_warnings(model))
    result = summary.model_result(model)
    column_descriptions = model.features.columns.describe()

    facts = [
        *summary.task_facts(model, result),
        *summary.solution_facts(model, result),
        ("settings", _format_settings(model, result["settings"])),
        ("data fingerprint", model.provenance.fingerprint[:_FINGERPRINT_SHOWN]),
    ]
    if model.provenance.row_weights is not None:
        facts.append(("row weights", "the training rows were weighted"))
    lines = [*summary.column_lines(column_descriptions), model.description, *table(facts, left=2)]

    top_weights = heaviest(model, top or _DEFAULT_TOP) if model.kernel.is_linear else {}
    if top_weights:
        lines += ["", *_weight_lines(model, top_weights)]
    column_weights = learnt_weights(model)
    if column_weights:
        lines += ["", *_column_weight_lines(column_weights, top or _COLUMN_WEIGHTS_SHOWN)]
    weights_json = {
        name: [{"feature": feature, "weight": weight} for feature, weight in features]
        for name, features in top_weights.items()
    }
    result |= {
        "fingerprint": model.provenance.fingerprint,
        "columns": column_descriptions or None,
        "column_weights": column_weights or None,
        "heaviest": weights_json or None,
    }
    report.result(result, lines)


def _format_settings(model: Model, values: dict[str, Any]) -> str:
    """Return, as flags, the settings that affect the model and differ from their base values."""
    from usvm_cli.formulations import ineffective_settings

    flags = []
    for name, value in values.items():
        if value == base_settings()[name] or name in ineffective_settings(model.formulation):
            continue
        flags.append(as_flag(name))
        if value is not True:
            flags.append(printable(format_value(value)))
    return " ".join(flags) or "the defaults"


def _column_weight_lines(weights: dict[str, float], shown: int) -> list[str]:
    """Return a titled table of the greatest learnt weights."""
    rows = [(f"  {printable(name)}", f"{weight:.3g}") for name, weight in weights.items()]
    lines = ["The learnt column weights; without them, each would be 1", *table(rows[:shown])]
    if len(rows) > shown:
        lines.append(f"  and {len(rows) - shown:,} more (see --top or --json)")
    return lines


def _weight_lines(model: Model, top_weights: dict[str, list[tuple[str, float]]]) -> list[str]:
    """Return a titled table of each class's features and their weights."""
    title = "The features with the largest weights"
    if model.features.scaling:
        title += ", after scaling"
    rows = []
    for name, features in top_weights.items():
        for index, (feature, weight) in enumerate(features):
            heading = f"for {printable(name)}" if index == 0 else ""
            rows.append((heading, printable(feature), f"{weight:.4g}"))
    return [title, *table(rows, left=2)]
