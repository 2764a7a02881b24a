import click

from usvm_cli.cli import options
from usvm_cli.cli.report import Report, table
from usvm_cli.errors import InputError, as_flag, printable
from usvm_cli.settings import base_settings, format_value

_TOP = 5


@click.command()
@options.reporting
@options.model_input
@click.option(
    "--top",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"For a linear model, how many features to show for each class.  [default: {_TOP}]",
)
def inspect(model_path: str, top: int | None, report: Report) -> None:
    """Say what MODEL is and how it was trained; if it is linear, what weighs most in it.

    \b
    Example:
      usvm inspect model.json --top 10
    """

    from usvm_cli.cli import summary
    from usvm_cli.files import model_reader
    from usvm_cli.formulations import ineffective_settings
    from usvm_cli.studies.weights import heaviest

    model = model_reader.read(model_path)
    if top and not model.kernel.is_linear:
        raise InputError(
            f"--top is for linear models, and this has the {model.kernel.name} kernel."
        )
    report.warn(summary.model_warnings(model))
    figures, kinds = summary.model_figures(model), model.features.columns.describe()
    flags = [
        as_flag(name) + ("" if value is True else f" {printable(format_value(value))}")
        for name, value in figures["settings"].items()
        if value != base_settings()[name] and name not in ineffective_settings(model.formulation)
    ]
    facts = [*summary.task_facts(model, figures), *summary.solution_facts(model, figures)]
    facts += [
        ("settings", " ".join(flags) or "the defaults"),
        ("fingerprint", model.provenance.fingerprint[:12]),
    ]
    facts += [("rows", "weighted")] * (model.provenance.row_weights is not None)
    lines = [*summary.column_lines(kinds), model.description, *table(facts, left=2)]

    weights = heaviest(model, top or _TOP) if model.kernel.is_linear else {}
    if weights:
        lines += ["", f"The heaviest features{', as scaled' * bool(model.features.scaling)}"]
        rows = [
            ("" if place else f"for {printable(name)}", printable(feature), f"{weight:.4g}")
            for name, features in weights.items()
            for place, (feature, weight) in enumerate(features)
        ]
        lines += table(rows, left=2)
    listed = {
        name: [{"feature": one, "weight": weight} for one, weight in pairs]
        for name, pairs in weights.items()
    }
    report.result(
        figures
        | {
            "fingerprint": model.provenance.fingerprint,
            "columns": kinds or None,
            "heaviest": listed or None,
        },
        lines,
    )
