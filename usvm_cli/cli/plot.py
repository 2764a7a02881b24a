"""The `usvm plot` command, which draws a model over a data set."""

from dataclasses import replace
from typing import Any

import click

from usvm_cli.cli import options, row_options
from usvm_cli.cli.report import Report
from usvm_cli.files.source import Source


@click.command(short_help="Draw a model and its data in a picture.")
@options.reporting
@options.model_input
@click.argument("data", type=options.FILE)
@options.universum
@options.file(
    "-o",
    "--output",
    metavar="PICTURE",
    required=True,
    meaning="Write the picture to this file, whose name must end in .png, .svg or .pdf.",
)
@row_options.flags(*row_options.FOR_PREDICTION)
@options.index_shift("DATA")
def plot(
    model_path: str,
    data: str,
    universum: tuple[str, ...],
    output: str,
    row_flags: dict[str, Any],
    index_shift: int | None,
    report: Report,
) -> None:
    """Draw the saved model MODEL with the rows of DATA.

    With two features, the picture shows the rows, the boundary between the classes, its margins and
    the support vectors (the rows that determine the boundary). With more features, it shows a
    histogram of where each class's rows lie across the boundary. For regression, it shows the
    predicted values against the true ones.

    \b
    Example:
      usvm plot model.json digits.txt -U blanks.txt -o model.png
    """
    from usvm_cli.files import model_reader, pictures
    from usvm_cli.loading import prediction_rows, training_rows
    from usvm_cli.model import Predictor, Tally
    from usvm_cli.runtime import parallel

    pictures.check(output)
    source = Source(data, **row_flags, index_shift=index_shift)
    options.check_outputs([output], [model_path, *source.paths, *universum], report)
    # This imports Matplotlib, so it must follow the check that Matplotlib is installed.
    from usvm_cli.plots.models import draw_models, omissions

    with parallel.threads(None):
        model = model_reader.read(model_path)
        rows = prediction_rows.read_whole(model.schema, source, report.warning)
        rows = replace(rows, target=model.target, columns=model.features.columns)
        rows = training_rows.add_universum(rows, source, universum, report.warning)

        # The rows are scored only for the warnings, which show if they do not suit the model.
        is_labelled = rows.has_label & ~rows.universum
        scored_rows = rows.rows(is_labelled) if is_labelled.any() else rows
        decision = Predictor(model).decide(scored_rows, exact=False)
        _, warnings = Tally.of(model, scored_rows, decision).evaluate()
        report.warn(warnings + omissions(model, rows))

        pictures.write(draw_models([model], rows), output)
    report.result({"picture": output}, [f"Picture written to {output}."])
